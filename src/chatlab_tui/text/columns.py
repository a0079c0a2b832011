"""Plain text in columns."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate

from chatlab_tui.text import one_line


def _character_width(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def width(text: str) -> int:
    """Returns how many columns of a terminal the text takes."""
    return sum(map(_character_width, text))


def cut_to(text: str, columns: int) -> str:
    """Returns the text, cut short with an ellipsis if it takes more than `columns`."""
    if width(text) <= columns:
        return text
    ends = accumulate(map(_character_width, text))
    fitting = [end for end in ends if end < columns]
    return text[: len(fitting)] + "…"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Returns the rows in aligned columns. A column that is empty throughout takes no room."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = [cell + " " * (size - width(cell)) for cell, size in zip(row, widths, strict=True) if size]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def table_under(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Returns a `table` with headings. A column that is empty loses its heading too."""
    shown = [name if any(cells) else "" for name, *cells in zip(headings, *rows, strict=True)]
    return table([shown, *rows])
