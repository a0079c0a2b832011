"""Markdown to lines, a step at a time, so that a growing text costs only its open end.

A step takes a line, a piece of a long line, a few lines of code or a table row. One that never looked
at the end of the text is settled: more text cannot change it. Each update starts after the last such step.
"""

from typing import NamedTuple

from chatlab_tui.text import looks, maths
from chatlab_tui.text.as_typed import FENCE
from chatlab_tui.text.inline import parse_inline
from chatlab_tui.text.lines import Line, cells, clipped, printable, span_cells, wrapped, wrapped_code
from chatlab_tui.text.looks import Spans, merged
from chatlab_tui.text.markdown import tables
from chatlab_tui.text.markdown.containers import (
    Containers,
    enter,
    in_quote,
    is_rule,
    margin_of,
    stay,
)
from chatlab_tui.text.markdown.syntax import highlight
from chatlab_tui.text.patterns import lazy_pattern

PIECE = 1500  # characters of a long line that one step takes
CODE_LINES = 16  # highlighted together; more while a string or comment is open
MAX_CODE_LINES = 128
MAX_HIGHLIGHTED = 200_000  # characters into a message
MAX_HIGHLIGHTED_LINE = 400  # some lexers are quadratic in a line's length
READING_WIDTH = 96  # of prose; code and tables take all that there is
SIZING_ROWS = 12  # of an open table, which decide its column widths

_FENCE = lazy_pattern(r"( *)(`{3,}(?=[^`]*$)|~{3,}(?=[^~]*$)) *([^ ]*)")
_HEADING = lazy_pattern(r" {0,3}(#{1,6}) +(?=\S)")
_HEADING_LOOKS = {
    1: looks.BOLD | looks.SPEAKER,
    2: looks.BOLD | looks.SPEAKER,
    3: looks.BOLD | looks.UNDERLINE,
}
_HEADING_RULES = {1: "━", 2: "─"}  # under it, so that it cannot pass for a speaker's name
_DISPLAY_MATHS = {"$$": "$$", "\\[": "\\]"}
_MATHS_LINES = 20


class _Flow(NamedTuple):
    """How a line is set."""

    margin: Spans = ()
    look: int = 0
    markup: bool = False
    carried: Spans = ()  # the unfinished last row of the piece before
    bullet: Spans = ()


class _Fence(NamedTuple):
    marks: str
    indent: int
    language: str


class _OpenTable(NamedTuple):
    table: tables.Table
    start: "_State"  # to go back to when it closes, and all its rows can be measured
    line_count: int


class _State(NamedTuple):
    at: int = 0
    containers: Containers = ()
    gap: Line | None = None  # a blank line, drawn once something follows it
    inside: _Flow | _Fence | _OpenTable | None = None
    fence: _Fence | None = None  # around a long line


class Document:
    """`lines` depends only on the arguments of the last `update`, however the text arrived."""

    def __init__(self, width: int, verbatim: bool = False, look: int = 0) -> None:
        self.lines: list[Line] = []
        self._width, self._verbatim, self._look = width, verbatim, look
        self._text, self._finished, self._as_typed = "", True, False
        self._settled, self._settled_lines = _State(), 0
        self._saw_end = False

    def update(self, text: str, finished: bool = True, as_typed: bool = False) -> None:
        if (finished, as_typed) == (self._finished, self._as_typed) and text == self._text:
            return
        if as_typed != self._as_typed or not text.startswith(self._text):
            self._settled, self._settled_lines, self._as_typed = _State(), 0, as_typed
        self._text, self._finished, self._saw_end = text, finished, False
        state = self._settled
        if finished and isinstance(state.inside, _OpenTable):
            self._settled_lines, state = state.inside.line_count, state.inside.start
            self._settled = state
        del self.lines[self._settled_lines :]
        while state.at < len(text) or isinstance(state.inside, _Flow):
            state = self._step(state)
            if not self._saw_end:
                self._settled, self._settled_lines = state, len(self.lines)

    @property
    def settled(self) -> int:
        """How many of `lines` no further text can change."""
        inside = self._settled.inside
        return inside.line_count if isinstance(inside, _OpenTable) else self._settled_lines

    def _read(self, at: int, limit: int = PIECE) -> tuple[str, int, bool]:
        """The line at `at` or its first piece, where the next starts, and whether the line is all there."""
        text = self._text
        end = text.find("\n", at, at + limit + 1)
        if end < 0 and len(text) - at > limit:
            end = at + _cut(text[at : at + limit])
            return printable(text[at:end]), end, False
        if end < 0:
            end, self._saw_end = len(text), True
        return printable(text[at:end].removesuffix("\r")), end + 1, True

    def _step(self, state: _State) -> _State:
        inside = state.inside
        if isinstance(inside, _Fence):
            return self._code(state, inside)
        if isinstance(inside, _OpenTable):
            return self._table_row(state, inside)
        line, at, whole = self._read(state.at)
        if inside or self._verbatim or (self._as_typed and not (whole and FENCE.match(line))):
            return self._flow(state._replace(at=at), inside or _Flow(look=self._look), line, whole)
        kept, line = stay(state.containers, line)
        containers, bullet, line = enter(kept, line, self._width // 2)
        margin = margin_of(containers)
        if whole and not bullet and not line.strip():
            return _State(at, containers, Line((), margin) if self.lines else None)
        after, line_count = _State(at, containers), len(self.lines)
        if state.gap:
            self.lines.append(state.gap if kept == state.containers else Line((), margin_of(kept)))
        if whole and (fence := _FENCE.match(line)):
            if bullet or fence[3]:
                label = clipped(
                    ((" " + fence[3], looks.MUTED | looks.SHADED),), self._width - span_cells(margin)
                )
                self.lines.append(Line((), (bullet or margin) + label, "", looks.SHADED))
            return after._replace(inside=_Fence(fence[2], len(fence[1]), fence[3].lower()))
        if whole and not bullet and is_rule(line):
            self.lines.append(
                Line((("─" * (min(self._width, READING_WIDTH) - span_cells(margin)), looks.EDGE),), margin)
            )
            return after
        if whole and not bullet and "|" in line and (beyond := self._table(line, after, state, line_count)):
            return beyond
        if (
            whole
            and line.strip() in _DISPLAY_MATHS
            and not bullet
            and (beyond := self._maths(line.strip(), after))
        ):
            return beyond
        look = looks.ITALIC if in_quote(containers) else 0
        if heading := _HEADING.match(line):
            line, look = line[heading.end() :], _HEADING_LOOKS.get(len(heading[1]), looks.BOLD | looks.ITALIC)
        indented_code = line.startswith("    ") and not containers
        first = len(self.lines)
        after = self._flow(after, _Flow(margin, look, not indented_code, (), bullet), line, whole)
        if heading and whole and (stroke := _HEADING_RULES.get(len(heading[1]))):
            length = max(cells(row.text) for row in self.lines[first:]) - span_cells(bullet)
            self.lines.append(Line((), (*margin, (stroke * length, looks.SPEAKER)), ""))
        return after

    def _maths(self, opening: str, after: _State) -> _State | None:
        rows, at = list[str](), after.at
        while len(rows) < _MATHS_LINES:
            line, at, whole = self._read(at)
            line = stay(after.containers, line, loosely=True)[1].strip()
            if line == _DISPLAY_MATHS[opening] and (shown := maths.in_unicode(" ".join(rows))):
                for row in shown.split("\n"):
                    self.lines += wrapped(((row, 0),), self._width, (*margin_of(after.containers), ("  ", 0)))
                return after._replace(at=at)
            if not (whole and line) or line in _DISPLAY_MATHS.values():
                break
            rows.append(line)
        return None

    def _flow(self, after: _State, flow: _Flow, piece: str, whole: bool) -> _State:
        fill = flow.look & looks.SHADED
        piece = piece.rstrip(" ") if whole else piece
        spans = parse_inline(piece, flow.look) if flow.markup else ((piece, flow.look),)
        if flow.carried:
            spans = merged(flow.carried + spans)
        if fill:
            lines = wrapped_code(spans, self._width, flow.margin, continues=bool(flow.carried))
        else:
            lines = wrapped(spans, min(self._width, READING_WIDTH), flow.margin, flow.bullet)
        if whole:
            self.lines += lines
            return _State(after.at, after.containers, None, after.fence)
        if len(lines[-1].text) > PIECE:  # of marks with no width, which would be carried on for ever
            lines.append(Line())
        self.lines += lines[:-1]
        bullet = flow.bullet if len(lines) == 1 else ()
        return after._replace(inside=flow._replace(carried=lines[-1].spans[len(bullet) :], bullet=bullet))

    def _code(self, state: _State, fence: _Fence) -> _State:
        margin = (*margin_of(state.containers), (" ", looks.SHADED))
        language = fence.language if state.at < MAX_HIGHLIGHTED else ""
        code: list[str] = []
        at, inside = state.at, True
        while at < len(self._text):
            line, following, whole = self._read(at)
            kept, line = stay(state.containers, line, loosely=True)
            line = line[: fence.indent].lstrip(" ") + line[fence.indent :]
            if kept != state.containers:
                inside = False
                break
            if not whole or len(line) > MAX_HIGHLIGHTED_LINE:
                if code:
                    break
                after = _State(following, kept, fence=fence)
                return self._flow(after, _Flow(margin, looks.SHADED), line, whole)
            at, marks = following, line.strip(" ")
            only_marks = not marks.strip(fence.marks[0]) and not line.startswith("    ")
            # Half of a closing fence would flash by as a line of code.
            if only_marks and (marks.startswith(fence.marks) or (self._saw_end and not self._finished)):
                inside = False
                break
            code.append(line.rstrip(" "))
            if len(code) % CODE_LINES == 0 and (
                len(code) == MAX_CODE_LINES or highlight(language, tuple(code))[1]
            ):
                break
        else:
            self._saw_end = True
        for spans in highlight(language, tuple(code))[0]:
            self.lines += wrapped_code(spans, self._width, margin)
        return _State(at, state.containers, None, fence if inside else None)

    def _row(self, at: int, containers: Containers) -> tuple[str | None, int]:
        """The table row at `at`, or None if the table has closed. A line still being written may be one."""
        line, following, _ = self._read(at, len(self._text))
        kept, line = stay(containers, line)
        undecided = following > len(self._text) and not self._finished
        return (line if undecided or ("|" in line and kept == containers) else None), following

    def _table(self, first: str, after: _State, start: _State, line_count: int) -> _State | None:
        divider, at, whole = self._read(after.at)
        aligns = whole and tables.alignments(first, stay(after.containers, divider)[1])
        if not aligns:
            return None
        saw_end, closed = self._saw_end, self._finished
        found: list[tuple[str, int]] = []
        end = at
        while end < len(self._text):
            line, end = self._row(end, after.containers)
            if line is None:
                closed = True
                break
            found.append((line, end))
        else:
            self._saw_end = True
        long = not closed and len(found) > SIZING_ROWS
        if long:
            found, self._saw_end = found[:SIZING_ROWS], saw_end
        rows = [tables.parse_row(line, len(aligns)) for line, _ in found]
        header = tables.parse_row(first, len(aligns), looks.BOLD)
        table = tables.Table.fit(header, aligns, rows, margin_of(after.containers), self._width, long)
        self.lines += table.head(alone=not rows)
        for number, row in enumerate(rows):
            self.lines += table.row(row, first=number == 0)
        inside = _OpenTable(table, start, line_count) if long else None
        return _State(found[-1][1] if found else at, after.containers, None, inside)

    def _table_row(self, state: _State, opened: _OpenTable) -> _State:
        line, at = self._row(state.at, state.containers)
        if line is None:
            del self.lines[opened.line_count :]
            return opened.start
        self.lines += opened.table.row(tables.parse_row(line, len(opened.table.aligns)), first=False)
        return state._replace(at=at)


def _cut(window: str) -> int:
    """Where to end a piece: before a space and, if one can be found, outside any markup."""
    last = at = window.rfind(" ", 1)
    for _ in range(40):
        if at <= len(window) // 2:
            break
        head = window[:at]
        paired = not any(head.count(mark) % 2 for mark in ("`", "*", "**", "~~"))
        if paired and head.rfind("[") <= head.rfind("]"):
            return at
        at = window.rfind(" ", 0, at)
    if last > len(window) // 2:
        return last
    return len(window[:-1].rstrip("\r")) or len(window)
