"""Dates, in the spellings that chat programs have used."""

import re
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

from chatlab_tui.formats.importing.building.builder import ImportContext
from chatlab_tui.formats.importing.containers.json_nodes import Node

LATEST = 32_503_680_000  # the year 3000; far beyond it, dates cannot be shown
_YEAR_FIRST = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ @T]+(\d\d?)[h:] ?(\d\d?)(?:m|m? ?:?(\d\d?)s?(?: ?\d+ms)?)?)?"
)
_SPELLED = [
    f"{day}{clock}"
    for day in ("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y")
    for clock in (" %I:%M%p", " %I:%M:%S%p", " %H:%M", " %H:%M:%S", "")
]


def read_date(node: Node, context: ImportContext) -> float | None:
    """Seconds since 1970. A date that cannot be read is reported: it is no reason to refuse a chat."""
    if node.value in (None, ""):
        return None
    text = " ".join(str(node.value)[:80].split())
    for reader in (_epoch, _iso, _year_first, _spelled, _mail):
        with suppress(ValueError, OverflowError, OSError):
            if 0 <= (seconds := reader(text)) <= LATEST:
                return seconds
    context.skip("unclear date")
    return None


def _epoch(text: str) -> float:
    number = float(text)
    return number / 1000 if number > LATEST else number


def _iso(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def _year_first(text: str) -> float:
    if not (match := _YEAR_FIRST.fullmatch(text)):
        raise ValueError(text)
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
    return datetime(year, month, day, hour, minute, second).timestamp()


def _spelled(text: str) -> float:
    bare = re.sub(r",| at\b| (?=[ap]m$)|(?<=\d)(st|nd|rd|th)\b", "", text.lower())
    for spelling in _SPELLED:
        with suppress(ValueError):
            return datetime.strptime(bare, spelling).timestamp()
    raise ValueError(text)


def _mail(text: str) -> float:
    return parsedate_to_datetime(text).timestamp()
