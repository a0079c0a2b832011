"""Writing to the terminal: results to stdout, everything else to stderr, and never a control code."""

import sys
from collections.abc import Sequence
from contextlib import suppress

from chatlab_tui.core.text import one_line, visible


def say(text: str, end: str = "\n") -> None:
    sys.stdout.buffer.write((visible(text) + end).encode())
    sys.stdout.buffer.flush()


def report(text: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        print(visible(text), file=sys.stderr, flush=True)


def _width(text: str) -> int:
    import unicodedata

    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def table(rows: Sequence[Sequence[str]]) -> str:
    """Rows in aligned columns. A column that is empty throughout takes no room."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(c + " " * (w - _width(c)) for c, w in zip(row, widths, strict=True) if w).rstrip()
        for row in cells
    )
