"""Joining two people's edits of one text."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

_MAX_WORDS = 6000  # the comparison is quadratic at worst


class _Edit(NamedTuple):
    """The words from `start` up to `end` become `replacement`."""

    start: int
    end: int
    replacement: str


def merge_edits(base: str, ours: str, theirs: str) -> str | None:
    """Return the text with both edits, or None if they touch the same words."""
    original = _words(base)
    our_words = _words(ours)
    their_words = _words(theirs)
    if max(len(original), len(our_words), len(their_words)) > _MAX_WORDS:
        return None
    merged = ""
    at = 0
    for edit in sorted(_edits(original, our_words) | _edits(original, their_words)):
        if edit.start < at:
            return None
        merged += "".join(original[at : edit.start]) + edit.replacement
        at = edit.end
    return merged + "".join(original[at:])


def _words(text: str) -> list[str]:
    """Split a text into words, each with the space before it."""
    return re.findall(r"\s*\S+|\s+", text)


def _edits(original: list[str], edited: list[str]) -> set[_Edit]:
    edits = set()
    for tag, start, end, new_start, new_end in SequenceMatcher(None, original, edited).get_opcodes():
        if tag != "equal":
            edits.add(_Edit(start, end, "".join(edited[new_start:new_end])))
    return edits
