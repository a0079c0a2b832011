"""The log file: where bugs happened. It holds no variable and no error's text, so no key and no message."""

import os
import threading
import time
from collections.abc import Iterator
from typing import Any

from chatlab_tui import paths

MAX_BYTES = 1_000_000  # then it becomes the .old file


def _trace(error: BaseException, seen: set[int]) -> Iterator[str]:
    import traceback

    seen.add(id(error))
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for inner in (*members, error.__cause__ or error.__context__):
        if inner and id(inner) not in seen:
            yield from _trace(inner, seen)
    yield "Traceback (most recent call last):\n"
    yield from traceback.format_tb(error.__traceback__)
    yield f"{type(error).__name__}\n"


def log_bug(error: BaseException, doing: str) -> str:
    """Write down an error that nothing expected, and return what to tell the user."""
    path = paths.log_file()
    problem = f"Internal error: {type(error).__name__}."
    heading = f"{time.strftime('%Y-%m-%d %H:%M:%S %z')} process {os.getpid()}, while {doing}\n"
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if path.is_file() and path.stat().st_size > MAX_BYTES:
            path.replace(f"{path}.old")
        with os.fdopen(os.open(path, os.O_CREAT | os.O_APPEND | os.O_WRONLY, 0o600), "ab") as file:
            file.write(f"{heading}{''.join(_trace(error, set()))}\n".encode(errors="replace"))
    except OSError as failure:
        return f"{problem} The log {path} cannot be written: {failure.strerror}."
    return f"{problem} The details are in {path}"


def log_loop_error(loop: object, context: dict[str, Any]) -> None:
    """An event loop's exception handler. The usual one prints over the screen."""
    if error := context.get("exception"):
        log_bug(error, "running a background task")


def log_thread_errors() -> None:
    """For chatlab's own processes. A program that uses the API keeps its own hook."""
    threading.excepthook = lambda hook: log_bug(hook.exc_value or hook.exc_type(), "running a thread")
