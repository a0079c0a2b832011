"""Private names of Textual and Rich, which any release may change, are used in ui/compat/ alone."""

import ast
import importlib
import inspect
import re
from pathlib import Path

import pytest

import chatlab_tui
from chatlab_tui.ui.actions.table import GROUPS
from chatlab_tui.ui.keymap import Keymap

PACKAGE = Path(chatlab_tui.__file__).parent
FILES = sorted((PACKAGE / "ui").rglob("*.py"))


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def foreign_names(kind):
    """The private names that a class inherits from outside chatlab, those set in methods included."""
    names = set()
    for base in kind.__mro__:
        if base.__module__.startswith(("textual", "rich")):
            names |= {*vars(base), *re.findall(r"self\.(_\w+)", inspect.getsource(base))}
    return set(filter(is_private, names))


def private_names(path):
    tree, found = ast.parse(path.read_text(encoding="utf-8")), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("textual", "rich")):
            found |= set(filter(is_private, [*node.module.split("."), *(alias.name for alias in node.names)]))
        elif isinstance(node, ast.Attribute) and is_private(node.attr) and node.attr != "_replace":
            found |= set() if ast.unparse(node.value) == "self" else {node.attr}
    module = importlib.import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
    for node in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        used = {getattr(part, "attr", None) or getattr(part, "name", "") for part in ast.walk(node)}
        found |= used & foreign_names(getattr(module, node.name))
    return found


@pytest.mark.slow
@pytest.mark.parametrize("inside", [True, False])
def test_they_are_all_in_one_folder(inside):
    found = {
        name for path in FILES if (path.parent.name == "compat") == inside for name in private_names(path)
    }
    assert found >= {"_display", "_xterm_parser", "_bindings", "_loop"} if inside else found == set()


def test_every_key_that_a_message_names_belongs_to_an_action():
    source = "".join(path.read_text(encoding="utf-8") for path in FILES)
    named = set(re.findall(r"""(?:name_of|key|short)\(["']([a-z-]+)["']\)""", source))
    assert len(named) > 10 and named <= set(Keymap(GROUPS, {}).by_name)
