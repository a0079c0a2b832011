"""Regular expressions from shared files. RE2 never backtracks, so none of them can hang a sweep."""

import time
from functools import lru_cache
from typing import Any

from chatlab_tui.core.errors import InputError
from chatlab_tui.text import one_line

_MAX_LENGTH = 1000
_MAX_PROGRAM = 5000  # a search takes at most this many steps for each byte
_SECONDS = 1.0


@lru_cache(maxsize=256)
def compiled(pattern: str) -> Any:
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    try:
        found = re2.compile(f"(?m){pattern}", options) if len(pattern) <= _MAX_LENGTH else None
    except re2.error as error:
        said = one_line(error.args[0].decode(errors="replace").replace("(?m)", ""), 100)
        raise InputError(
            f"pattern: {said}. The syntax is RE2's: no lookaround, and no backreference."
        ) from None
    if found is None or found.programsize > _MAX_PROGRAM:
        raise InputError("pattern: it is too large. Shorten it, or its counted repeats.")
    return found


def last_match(pattern: str, text: str) -> str | None:
    """Its first group that took part, or else the whole of it. Raises TimeoutError."""
    last, deadline = None, time.thread_time() + _SECONDS
    for last in compiled(pattern).finditer(text):  # noqa: B007
        if time.thread_time() > deadline:  # each of very many matches may have read to the end
            raise TimeoutError
    return last and next((str(group) for group in last.groups() if group is not None), last.group())
