"""Joining two people's edits of one text."""

import re
from difflib import SequenceMatcher

_MAX_WORDS = 6000  # the comparison is quadratic at worst


def merge_edits(base: str, ours: str, theirs: str) -> str | None:
    """The text with both edits, or None where they touch the same words."""
    original, *versions = (re.findall(r"\s*\S+|\s+", text) for text in (base, ours, theirs))
    if max(len(words) for words in (original, *versions)) > _MAX_WORDS:
        return None
    edits = {
        (start, end, "".join(words[new_start:new_end]))
        for words in versions
        for tag, start, end, new_start, new_end in SequenceMatcher(None, original, words).get_opcodes()
        if tag != "equal"
    }
    merged, at = "", 0
    for start, end, replacement in sorted(edits):
        if start < at:
            return None
        merged += "".join(original[at:start]) + replacement
        at = end
    return merged + "".join(original[at:])
