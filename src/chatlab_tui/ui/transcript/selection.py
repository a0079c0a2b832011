"""Selecting text with the mouse. Textual's `y` is made to hold a place, so a selection survives scrolling."""

from collections.abc import Iterable
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Offset
from textual.selection import Selection
from textual.strip import Strip

from chatlab_tui.text.lines import Line, span_cells
from chatlab_tui.ui.transcript.painting import INDENT
from chatlab_tui.ui.transcript.viewport import Place

_ROWS = 1 << 24  # more than any message has
LINE_END = 1 << 16


def to_y(place: Place) -> int:
    message_id, row = place
    return message_id * _ROWS + row


class TextSelection(NamedTuple):
    start: Offset
    end: Offset

    @staticmethod
    def within(selection: Selection, first: Place, last: Place) -> "TextSelection":
        """A drag that leaves the widget has an open end, which stops at what is on screen."""
        start, end = selection
        return TextSelection(
            Offset(0, to_y(first)) if start is None else start,
            Offset(LINE_END, to_y(last)) if end is None else end,
        )

    @property
    def first(self) -> Place:
        return divmod(self.start.y, _ROWS)

    def range_in(self, place: Place) -> tuple[int, int] | None:
        """The columns that are selected in this row, if any are."""
        y = to_y(place)
        if not self.start.y <= y <= self.end.y:
            return None
        left = self.start.x if y == self.start.y else 0
        right = self.end.x if y == self.end.y else LINE_END
        return left, right

    def text(self, rows: Iterable[tuple[Place, Line]]) -> str:
        """The selected text, with wrapped rows joined again."""
        parts: list[str] = []
        for place, line in rows:
            if to_y(place) > self.end.y:
                break
            if columns := self.range_in(place):
                left, right = columns
                parts += [line.text[left:right], line.glue]
        return "".join(parts[:-1])


def offset_strip(line: Line, place: Place) -> Strip:
    """A row as Textual reads it to learn which character is under the pointer."""
    y = to_y(place)
    at_start = Style.from_meta({"offset": (0, y)})
    margin = [Segment(" ", at_start)] * (INDENT + span_cells(line.margin))
    return Strip([*margin, Segment(line.text, at_start)])
