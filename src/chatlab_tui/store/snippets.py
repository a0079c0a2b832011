"""The line of a text that a search shows."""

import re

from chatlab_tui.core.history.listing import word_start
from chatlab_tui.text import fold, one_line

_LEAD = 24  # characters before the first term
_LENGTH = 120


def snippet_of(text: str, file_name: str, terms: list[str]) -> tuple[str, tuple[tuple[int, int], ...]]:
    """Returns one line from around the first term, and the spans of the terms in that line."""
    # A term that starts a word is the likelier reason for the hit than the same letters inside one.
    longest_first = sorted(terms, key=len, reverse=True)
    pattern = re.compile("|".join(word_start(term) for term in longest_first))
    line = one_line(text)
    if first := pattern.search(fold(line)):
        line = _from_just_before(line, _unfolded(line, first.start()))
    if file_name:
        line = f"{one_line(file_name, 40)}: {line}"
    line = one_line(line, _LENGTH)
    matches = pattern.finditer(fold(line))
    return line, tuple((_unfolded(line, match.start()), _unfolded(line, match.end())) for match in matches)


def _from_just_before(line: str, position: int) -> str:
    """Drops the start of the line, at a space if there is one near `position`."""
    if position <= _LEAD:
        return line
    space = line.find(" ", position - _LEAD, position)
    start = space + 1 if space >= 0 else position - _LEAD // 2
    return "…" + line[start:]


def _unfolded(text: str, position: int) -> int:
    """Returns the place in `text` of this place in its folded form, which can be longer or shorter."""
    if text.isascii():
        return position
    low = 0
    high = len(text)
    folded_low = 0  # the length of text[:low] when it is folded
    while low < high:
        middle = (low + high + 1) // 2
        folded_middle = folded_low + len(fold(text[low:middle]))
        if folded_middle <= position:
            low = middle
            folded_low = folded_middle
        else:
            high = middle - 1
    return low
