"""The functions of a file given with --python. No other file is ever run."""

import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from chatlab_tui.core.errors import InputError
from chatlab_tui.text import one_line


def functions_in(path: Path) -> dict[str, Callable[..., Any]]:
    """Run the file and return the public functions that it defines.

    What it merely imports is left out, so that a scenario cannot name that.
    """
    module = _run_as_module(path)
    functions = {}
    for name, value in vars(module).items():
        is_defined_here = getattr(value, "__module__", "") == module.__name__
        if callable(value) and is_defined_here and not name.startswith("_"):
            functions[name] = value
    return functions


def _run_as_module(path: Path) -> ModuleType:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    module = ModuleType(f"chatlab_python_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))  # for its own modules; last, so that none can replace one of chatlab's
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        raise InputError(f"{error.filename or path}: line {error.lineno}: {error.msg}.") from None
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        problem = f"{type(error).__name__}: {one_line(str(error), 300)}"
        raise InputError(f"{_place_of(error, path)}: {problem}") from None
    return module


def _place_of(error: BaseException, path: Path) -> str:
    """Return the file's name, with the last of its lines that the traceback holds."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == str(path):
            return f"{path}: line {frame.lineno}"
    return str(path)
