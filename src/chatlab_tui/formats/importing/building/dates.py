"""Dates as chat apps write them: a timestamp, ISO 8601, or one of SillyTavern's spellings."""

import re
from contextlib import suppress
from datetime import datetime

from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.containers.json_nodes import Node

LATEST = 32_503_680_000  # the year 3000; far beyond it, dates cannot be shown
_SILLYTAVERN_FORMS = (
    "%B %d, %Y %I:%M%p",  # August 16, 2023 11:55am
    "%Y-%m-%d @%Hh %Mm %Ss",  # 2023-8-16 @11h 55m 41s 338ms
    "%Y-%m-%d@%Hh%Mm%Ss",  # 2023-08-16@11h55m41s
)


def read_date(node: Node, context: ImportContext) -> float | None:
    """Returns seconds since 1970. A date that cannot be read is reported, and the chat is still imported."""
    if node.value in (None, ""):
        return None
    text = str(node.value)[:80].strip()
    for reader in (_timestamp, _iso, _sillytavern):
        with suppress(ValueError, OverflowError, OSError):
            seconds = reader(text)
            if 0 <= seconds <= LATEST:
                return seconds
    context.skip("unclear date")
    return None


def _timestamp(text: str) -> float:
    number = float(text)
    is_milliseconds = number > LATEST
    return number / 1000 if is_milliseconds else number


def _iso(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def _sillytavern(text: str) -> float:
    without_milliseconds = re.sub(r" ?\d+ms$", "", text)
    for form in _SILLYTAVERN_FORMS:
        with suppress(ValueError):
            return datetime.strptime(without_milliseconds, form).timestamp()
    raise ValueError(text)
