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
    """Those that it defines itself, so that a scenario can name nothing that it merely imports."""
    module = ModuleType(f"chatlab_python_{path.stem}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    sys.path.append(str(path.parent))  # for its own modules; last, so that none can replace one of chatlab's
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        raise InputError(f"{error.filename or path}: line {error.lineno}: {error.msg}.") from None
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        place = f"line {lines[-1]}: " if lines else ""
        raise InputError(f"{path}: {place}{type(error).__name__}: {one_line(str(error), 300)}") from None
    return {
        name: value
        for name, value in vars(module).items()
        if callable(value)
        and getattr(value, "__module__", "") == module.__name__
        and not name.startswith("_")
    }
