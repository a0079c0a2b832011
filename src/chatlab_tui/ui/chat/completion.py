"""Offering slash commands, their arguments, @names and paths while the user types."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from textual.content import Content
from textual.widget import Widget

from chatlab_tui.app.lab import Lab
from chatlab_tui.config.providers import DEFAULT_MODELS
from chatlab_tui.core.cast import MODEL_SETTINGS, AgentSettings, Rules, Setup
from chatlab_tui.core.game_types import Form
from chatlab_tui.paths import expanded
from chatlab_tui.text import fold, one_line
from chatlab_tui.ui.keymap import Action
from chatlab_tui.ui.widgets.bars import muted
from chatlab_tui.ui.widgets.form import choices_of

_ROWS = 6
_MAX_LISTED = 5000  # entries of a folder, since this runs at each key


class Offer(NamedTuple):
    typed: str  # the end of the text, which `text` replaces
    text: str
    label: str
    note: str = ""


def _starting(typed: str, words: Iterable[str], after: str = " ") -> list[Offer]:
    return [Offer(typed, word + after, word) for word in words if fold(word).startswith(fold(typed))]


def _paths(typed: str) -> list[Offer]:
    """A space in a name is written as in a shell, after a backslash."""
    if re.search(r"(?<!\\)\s|\0", typed):
        return []
    folder, slash, start = typed.replace("\\ ", " ").rpartition("/")
    try:
        with os.scandir(expanded(folder + slash)) as listing:
            named = (e for e in islice(listing, _MAX_LISTED) if e.name.lower().startswith(start.lower()))
            found = [
                e.name + "/" * e.is_dir()
                for e in named
                if e.name.isprintable() and (start or e.name[0] != ".")
            ]
    except OSError:
        return []
    return [
        Offer(typed.rpartition("/")[2], name.replace(" ", "\\ ") + " " * (name[-1] != "/"), name)
        for name in sorted(found, key=str.lower)
    ]


def offers(before_cursor: str, setup: Setup, actions: Mapping[str, Action[Any]], lab: Lab) -> list[Offer]:
    if re.fullmatch(r"/[a-z-]*", before_cursor):
        typed = before_cursor[1:]
        found = sorted(
            (a for a in actions.values() if a.name.startswith(typed)), key=lambda a: a.name != typed
        )
        return [Offer(typed, f"{a.name} ", f"/{a.name} {a.argument}", a.summary) for a in found]
    names = [agent.name for agent in setup.agents]
    if mention := re.search(r"(?<!\w)@([^@\n]{0,100})\Z", before_cursor[-102:]):
        return _starting(mention[1], names) + (_paths(mention[1]) if mention[1] else [])
    command = re.fullmatch(r"/([a-z-]+) +(.{0,300})", before_cursor)
    if not command or not (action := actions.get(command[1])):
        return []
    if action.argument.lstrip("[").startswith("NAMES"):
        *done, typed = (part.lstrip() for part in command[2].split(","))
        return _starting(typed, (n for n in names if n not in done)) if all(map(setup.find, done)) else []
    return _arguments(action, command[2], setup, lab)


def known_models(lab: Lab, setup: Setup) -> list[str]:
    """Without a request: those in use, the defaults, and what the providers last listed."""
    config = lab.config
    listed = (f"{name}/{info.id}" for name in config.all_providers for info in lab.models.cached_models(name))
    defaults = (f"{name}/{DEFAULT_MODELS[name]}" for name in config.vendors_with_keys())
    in_use = (agent.model for agent in setup.agents if agent.model)
    return list(dict.fromkeys((*in_use, *config.reachable_models(), *defaults, *listed)))


def _setting_choices(name: str) -> Sequence[str]:
    """The values to offer after `/set NAME` or `/rules NAME`."""
    for kind in (AgentSettings, Rules):
        if name in kind.__struct_fields__:
            return choices_of(kind, name)
    return ()


def _arguments(action: Action[Any], typed: str, setup: Setup, lab: Lab) -> list[Offer]:
    """By the words of the action's own usage, such as AGENT, MODEL or FILE."""
    *done, last = re.split(r"(?<!\\) +", typed)
    usage, found = action.argument, list[Offer]()
    if "AGENT" in usage.partition(" ")[0]:
        found += _starting(typed, (agent.name for agent in setup.agents))
    found += _starting(typed, action.choices())
    key = done[0] if "KEY" in usage and len(done) == 1 else ""
    found += _starting(last, _setting_choices(key)) if key else ()
    names_one = "MODEL" in usage and (done or "NAME" not in usage or "/" in last) and (last or not found)
    if names_one or key in (*MODEL_SETTINGS, "moderator"):
        models = (model for model in known_models(lab, setup) if fold(last) in fold(model) and last != model)
        found += (Offer(last, model, model) for model in models)
    if usage == "PATH" or (last and re.search("FILE|SCENARIO", usage) and ("FORMAT" not in usage or done)):
        is_path = usage == "PATH" or "FILE" in usage.partition("|")[0] or "/" in last or "SCENARIO" in usage
        found += (
            o
            for o in _paths(last)
            if is_path and ("SCENARIO" not in usage or o.label.endswith(("/", ".toml")))
        )
    return found


def legal_answers(before_cursor: str, form: Form) -> list[Offer]:
    """For the line that is being typed: the next field that has no line yet."""
    above, _, line = before_cursor.rpartition("\n")
    left = [field for field in form.fields if f"{field.name}:".lower() not in above.lower()]
    for field in left:
        label = f"{field.name}: "
        after = "\n" * (field is not left[-1])
        if field.kind == "ranking" and line.lower().startswith(label.lower()):
            *placed, typed = (part.strip() for part in line[len(label) :].split(","))
            rest = [str(choice) for choice in field.choices if str(choice) not in placed]
            return [o for o in _starting(typed, rest, ", " if len(rest) > 1 else after) if o.text != typed]
        if field.kind != "choice":
            found = (
                [Offer(line, label, label, field.kind)] if label.startswith(line) and label != line else []
            )
        else:
            found = [
                Offer(line, f"{label}{choice}{after}", f"{label}{choice}")
                for choice in field.choices
                if any(fold(text).startswith(fold(line)) for text in (f"{label}{choice}", str(choice)))
            ]
        if found:
            return [offer for offer in found if offer.text != line]
    return []


class Completions(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    Completions { display: none; height: auto; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def __init__(self) -> None:
        super().__init__()
        self.offers: list[Offer] = []
        self.index = 0
        self.moved = False  # the user has picked a row, so Enter means that row

    def show(self, new: list[Offer]) -> None:
        if new != self.offers:
            self.offers, self.index, self.moved = new, 0, False
            self.display = bool(new)
            self.refresh(layout=True)

    def move(self, offset: int) -> None:
        self.index, self.moved = (self.index + offset) % len(self.offers), True
        self.refresh()

    def render(self) -> Content:
        first = max(0, self.index - _ROWS + 1)
        shown = self.offers[first : first + _ROWS]
        width = max((len(offer.label) for offer in shown), default=0)
        rows = []
        for index, offer in enumerate(shown, first):
            chosen = index == self.index
            label = f"{'›' if chosen else ' '} {one_line(offer.label):{width}}  "
            rows.append(Content.styled(label, "bold $primary" if chosen else "") + muted(self, offer.note))
        return Content("\n").join(rows)
