"""Plain text in columns."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate

from chatlab_tui.text import one_line


def width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def cut_to(text: str, columns: int) -> str:
    if width(text) <= columns:
        return text
    return text[: sum(end < columns for end in accumulate(map(width, text)))] + "…"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Rows in aligned columns. A column that is empty throughout takes no room."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(c + " " * (w - width(c)) for c, w in zip(row, widths, strict=True) if w).rstrip()
        for row in cells
    )


def table_under(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Without the headings of empty columns."""
    return table([[name if any(cells) else "" for name, *cells in zip(headings, *rows, strict=True)], *rows])
