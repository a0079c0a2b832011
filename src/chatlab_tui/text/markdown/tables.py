"""Tables: columns where they fit, and one record under another where they do not."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from chatlab_tui.text import looks
from chatlab_tui.text.inline import parse_inline
from chatlab_tui.text.lines import Line, cells, clipped, plain, span_cells, wrap, wrapped
from chatlab_tui.text.looks import Span, Spans, merged

Row = list[Spans]

_BORDER = re.compile(r"(?<!\\)\|")
_DIVIDER = re.compile(r":?-+:?")
_BREAK = re.compile(r"<br ?/?>")
_GAP = 2
_NARROWEST = 8  # cells; a column squeezed below this is harder to read than a record
_ROOM_TO_GROW = 4
_MAX_COLUMNS = 32  # every row pays for every column, however short its source


def split_row(line: str) -> list[str]:
    parts = _BORDER.split(line.strip().removeprefix("|"))
    if len(parts) > 1 and not parts[-1]:
        parts.pop()
    return [part.strip().replace("\\|", "|") for part in parts]


def alignments(header: str, divider: str) -> str:
    """One of `<^>` for each column, or nothing if these two lines do not start a table."""
    parts = split_row(divider)
    if "|" not in divider or len(parts) > _MAX_COLUMNS or len(parts) != len(split_row(header)):
        return ""
    if not all(map(_DIVIDER.fullmatch, parts)):
        return ""
    return "".join("<" if part[-1] != ":" else "^" if part[0] == ":" else ">" for part in parts)


def parse_row(line: str, columns: int, look: int = 0) -> Row:
    parts = split_row(line)
    parts[columns - 1 :] = [" | ".join(parts[columns - 1 :])]  # surplus cells are still someone's words
    return [parse_inline(_BREAK.sub(" ", part), look) for part in parts] + [()] * (columns - len(parts))


class Table(NamedTuple):
    header: Row
    aligns: str
    widths: list[int]  # empty: records
    margin: Spans
    width: int
    spaced: bool  # rows wrap, so they need something between them

    @staticmethod
    def fit(header: Row, aligns: str, rows: Sequence[Row], margin: Spans, width: int, grow: bool) -> "Table":
        """With `grow`, spare cells are shared out, for rows that are yet to come."""
        room = width - span_cells(margin) - _GAP * (len(aligns) - 1)
        columns = [[plain(cell) for cell in column] for column in zip(header, *rows, strict=True)]
        wanted = [max(2, *map(cells, column)) for column in columns]
        if (spare := room - sum(wanted)) >= 0:
            extra = min(spare // len(wanted), _ROOM_TO_GROW) if grow else 0
            return Table(header, aligns, [size + extra for size in wanted], margin, width, False)
        widths = [min(size, _NARROWEST) for size in wanted]
        if sum(widths) > room:
            return Table(header, aligns, [], margin, width, True)
        # Whole words come first, then the narrowest column that still wraps.
        words = [max(map(cells, " ".join(column).split()), default=0) for column in columns]
        for goals in ([min(word, 2 * _NARROWEST) for word in words], wanted):
            while sum(widths) < room and (short := [i for i, goal in enumerate(goals) if widths[i] < goal]):
                widths[min(short, key=widths.__getitem__)] += 1
        return Table(header, aligns, widths, margin, width, True)

    def head(self, alone: bool) -> list[Line]:
        if not self.widths:
            names = merged(span for cell in self.header for span in ((" · ", looks.MUTED), *cell))[1:]
            return wrapped(names, self.width, self.margin) if alone else []
        rule = (" " * _GAP).join("─" * width for width in self.widths)
        return [*self._columns(self.header), Line(((rule, looks.EDGE),), self.margin)]

    def row(self, row: Row, first: bool) -> list[Line]:
        lines = [Line((), self.margin)] if self.spaced and not first else []
        if self.widths:
            return lines + self._columns(row)
        for name, cell in zip(self.header, row, strict=True):
            if cell:
                label = (*clipped(name, self.width), (": ", looks.BOLD)) if name else ()
                lines += wrapped((*label, *cell), self.width, self.margin)
        return lines

    def _columns(self, row: Row) -> list[Line]:
        columns = [wrap(cell, width) for cell, width in zip(row, self.widths, strict=True)]
        lines = []
        for y in range(max(map(len, columns))):
            spans: list[Span] = []
            owed = 0
            for column, width, align in zip(columns, self.widths, self.aligns, strict=True):
                part = column[y][0] if y < len(column) else ()
                spare = width - span_cells(part)
                left = 0 if align == "<" else spare if align == ">" else spare // 2
                if part:
                    spans += (" " * (owed + left), 0), *part
                    owed = -left
                owed += spare + _GAP
            lines.append(Line(merged(spans), self.margin))
        return lines
