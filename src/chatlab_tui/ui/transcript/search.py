"""Where found text lies in rows that were wrapped after it was written."""

from collections.abc import Sequence

from chatlab_tui.text import fold
from chatlab_tui.text.lines import Line, joined

_REACH = 2  # rows on each side that a match may spill over


def found_ranges(lines: Sequence[Line], index: int, wanted: str) -> list[tuple[int, int]]:
    """The characters of `lines[index]` that are part of `wanted`, which is already folded."""
    lead = joined(lines[max(0, index - _REACH) : index])
    text = lead + joined(lines[index : index + _REACH + 1])
    folded = fold(text)
    if wanted not in folded:
        return []
    # Folding can change the length, so each folded character needs its place in the text.
    origins: Sequence[int] = range(len(text) + 1)
    if not text.isascii():
        parts = [fold(character) for character in text]
        folded = "".join(parts)
        origins = [at for at, part in enumerate(parts) for _ in part] + [len(text)]
    ranges = []
    length = len(lines[index].text)
    at = folded.find(wanted)
    while at >= 0:
        end = at + len(wanted)
        start = origins[at] - len(lead)
        stop = max(origins[end], origins[end - 1] + 1) - len(lead)
        if start < length and stop > 0:
            ranges.append((max(start, 0), min(stop, length)))
        at = folded.find(wanted, end)
    return ranges


def first_found(lines: Sequence[Line], wanted: str) -> int | None:
    """The index of the first line that holds a part of `wanted`, which is already folded."""
    step = 50  # rows that are ruled out at a time
    for start in range(0, len(lines), step):
        if wanted in fold(joined(lines[start : start + step + _REACH])):
            for index in range(start, min(start + step, len(lines))):
                if found_ranges(lines, index, wanted):
                    return index
    return None
