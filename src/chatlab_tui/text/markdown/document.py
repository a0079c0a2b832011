"""Markdown to lines, a step at a time, so that a growing text costs only its open end.

A step takes a line, a piece of a long line, a few lines of code or a table row. One that never looked
at the end of the text is settled: more text cannot change it. Each update starts after the last such step.
"""

import re
from typing import NamedTuple

from chatlab_tui.text import looks, maths
from chatlab_tui.text.as_typed import FENCE
from chatlab_tui.text.inline import parse_inline
from chatlab_tui.text.lines import Line, cells, clipped, printable, span_cells, wrapped, wrapped_code
from chatlab_tui.text.looks import Spans, merged
from chatlab_tui.text.markdown import tables
from chatlab_tui.text.markdown.containers import (
    Containers,
    continued,
    entered,
    in_quote,
    is_rule,
    margin_of,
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

_FENCE = lazy_pattern(r"(?P<indent> *)(?P<marks>`{3,}(?=[^`]*$)|~{3,}(?=[^~]*$)) *(?P<language>[^ ]*)")
_HEADING = lazy_pattern(r" {0,3}(?P<marks>#{1,6}) +(?=\S)")
_HEADING_LOOKS = {
    1: looks.BOLD | looks.SPEAKER,
    2: looks.BOLD | looks.SPEAKER,
    3: looks.BOLD | looks.UNDERLINE,
}
_HEADING_RULES = {1: "━", 2: "─"}  # under it, so that it cannot pass for a speaker's name
_DISPLAY_MATHS = {"$$": "$$", "\\[": "\\]"}
_MATHS_LINES = 20
_SPACES_TRIED = 40  # as the end of a piece


class _Flow(NamedTuple):
    """How a line of text is laid out, which its further pieces need too."""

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
    """All that the next step needs to know."""

    at: int = 0
    containers: Containers = ()
    gap: Line | None = None  # a blank line, drawn once something follows it
    inside: _Flow | _Fence | _OpenTable | None = None
    fence: _Fence | None = None  # around a long line


class Document:
    """`lines` depends only on the arguments of the last `update`, however the text arrived."""

    def __init__(self, width: int, verbatim: bool = False, look: int = 0) -> None:
        self.lines: list[Line] = []
        self._width = width
        self._verbatim = verbatim
        self._look = look
        self._text = ""
        self._finished = True
        self._as_typed = False
        self._settled = _State()  # after the last settled step
        self._settled_lines = 0
        self._saw_end = False  # whether a step of this update has looked at the end of the text

    def update(self, text: str, finished: bool = True, as_typed: bool = False) -> None:
        if (finished, as_typed) == (self._finished, self._as_typed) and text == self._text:
            return
        if as_typed != self._as_typed or not text.startswith(self._text):
            self._settle(_State(), 0)
        self._text = text
        self._finished = finished
        self._as_typed = as_typed
        self._saw_end = False
        inside = self._settled.inside
        if finished and isinstance(inside, _OpenTable):
            self._settle(inside.start, inside.line_count)

        state = self._settled
        del self.lines[self._settled_lines :]
        while state.at < len(text) or isinstance(state.inside, _Flow):
            state = self._step(state)
            if not self._saw_end:
                self._settle(state, len(self.lines))

    def _settle(self, state: _State, line_count: int) -> None:
        self._settled = state
        self._settled_lines = line_count

    @property
    def settled(self) -> int:
        """How many of `lines` no further text can change."""
        inside = self._settled.inside
        return inside.line_count if isinstance(inside, _OpenTable) else self._settled_lines

    def _read(self, at: int, limit: int = PIECE) -> tuple[str, int, bool]:
        """Returns the line at `at` or its first piece, where the next starts, and whether it is whole."""
        text = self._text
        end = text.find("\n", at, at + limit + 1)
        if end < 0 and len(text) - at > limit:
            end = at + _cut(text[at : at + limit])
            return printable(text[at:end]), end, False
        if end < 0:
            end = len(text)
            self._saw_end = True
        return printable(text[at:end].removesuffix("\r")), end + 1, True

    def _step(self, state: _State) -> _State:
        inside = state.inside
        if isinstance(inside, _Fence):
            return self._code(state, inside)
        if isinstance(inside, _OpenTable):
            return self._table_row(state, inside)
        line, at, whole = self._read(state.at)
        if inside:
            return self._flow(state._replace(at=at), inside, line, whole)
        if self._verbatim or (self._as_typed and not (whole and FENCE.match(line))):
            return self._flow(state._replace(at=at), _Flow(look=self._look), line, whole)

        kept, line = continued(state.containers, line)
        containers, bullet, line = entered(kept, line, self._width // 2)
        margin = margin_of(containers)
        if whole and not bullet and not line.strip():
            gap = Line((), margin) if self.lines else None
            return _State(at, containers, gap)

        after = _State(at, containers)
        line_count = len(self.lines)
        if state.gap:
            self.lines.append(state.gap if kept == state.containers else Line((), margin_of(kept)))
        if whole and (fence := _FENCE.match(line)):
            return self._open_fence(fence, after, margin, bullet)
        if whole and not bullet:
            if is_rule(line):
                length = min(self._width, READING_WIDTH) - span_cells(margin)
                self.lines.append(Line((("─" * length, looks.EDGE),), margin))
                return after
            if "|" in line and (beyond := self._table(line, after, state, line_count)):
                return beyond
            if line.strip() in _DISPLAY_MATHS and (beyond := self._maths(line.strip(), after)):
                return beyond
        if heading := _HEADING.match(line):
            return self._heading(heading, after, margin, bullet, whole)
        look = looks.ITALIC if in_quote(containers) else 0
        is_indented_code = line.startswith("    ") and not containers
        return self._flow(after, _Flow(margin, look, not is_indented_code, (), bullet), line, whole)

    def _open_fence(self, fence: re.Match[str], after: _State, margin: Spans, bullet: Spans) -> _State:
        language = fence["language"]
        if bullet or language:
            label = clipped(((" " + language, looks.MUTED | looks.SHADED),), self._width - span_cells(margin))
            self.lines.append(Line((), (bullet or margin) + label, "", looks.SHADED))
        return after._replace(inside=_Fence(fence["marks"], len(fence["indent"]), language.lower()))

    def _heading(
        self, heading: re.Match[str], after: _State, margin: Spans, bullet: Spans, whole: bool
    ) -> _State:
        level = len(heading["marks"])
        look = _HEADING_LOOKS.get(level, looks.BOLD | looks.ITALIC)
        first = len(self.lines)
        words = heading.string[heading.end() :]
        after = self._flow(after, _Flow(margin, look, markup=True, bullet=bullet), words, whole)
        if whole and level in _HEADING_RULES:
            length = max(cells(row.text) for row in self.lines[first:]) - span_cells(bullet)
            self.lines.append(Line((), (*margin, (_HEADING_RULES[level] * length, looks.SPEAKER)), ""))
        return after

    def _maths(self, opening: str, after: _State) -> _State | None:
        """Draws the formula that follows a line such as $$. Returns None if there is none."""
        rows: list[str] = []
        at = after.at
        while len(rows) < _MATHS_LINES:
            line, at, whole = self._read(at)
            _, line = continued(after.containers, line, loosely=True)
            line = line.strip()
            if line == _DISPLAY_MATHS[opening] and (formula := maths.in_unicode(" ".join(rows))):
                margin = (*margin_of(after.containers), ("  ", 0))
                for row in formula.split("\n"):
                    self.lines += wrapped(((row, 0),), self._width, margin)
                return after._replace(at=at)
            if not whole or not line or line in _DISPLAY_MATHS.values():
                break
            rows.append(line)
        return None

    def _flow(self, after: _State, flow: _Flow, piece: str, whole: bool) -> _State:
        """Draws a line, or a piece of one. The last row of a piece is carried over to the next."""
        if whole:
            piece = piece.rstrip(" ")
        spans = parse_inline(piece, flow.look) if flow.markup else ((piece, flow.look),)
        if flow.carried:
            spans = merged(flow.carried + spans)
        if flow.look & looks.SHADED:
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
        carried = lines[-1].spans[len(bullet) :]
        return after._replace(inside=flow._replace(carried=carried, bullet=bullet))

    def _code(self, state: _State, fence: _Fence) -> _State:
        """Draws the next few lines of a fenced block."""
        margin = (*margin_of(state.containers), (" ", looks.SHADED))
        language = fence.language if state.at < MAX_HIGHLIGHTED else ""
        code: list[str] = []
        at = state.at
        is_open = True
        while at < len(self._text):
            line, following, whole = self._read(at)
            kept, line = continued(state.containers, line, loosely=True)
            line = line[: fence.indent].lstrip(" ") + line[fence.indent :]
            if kept != state.containers:
                is_open = False
                break
            if not whole or len(line) > MAX_HIGHLIGHTED_LINE:  # a long line is a step of its own
                if code:
                    break
                after = _State(following, kept, fence=fence)
                return self._flow(after, _Flow(margin, looks.SHADED), line, whole)
            at = following
            if self._closes(fence, line):
                is_open = False
                break
            code.append(line.rstrip(" "))
            if len(code) % CODE_LINES == 0:
                _, may_end_here = highlight(language, tuple(code))
                if may_end_here or len(code) == MAX_CODE_LINES:
                    break
        else:
            self._saw_end = True

        highlighted, _ = highlight(language, tuple(code))
        for spans in highlighted:
            self.lines += wrapped_code(spans, self._width, margin)
        return _State(at, state.containers, None, fence if is_open else None)

    def _closes(self, fence: _Fence, line: str) -> bool:
        marks = line.strip(" ")
        if marks.strip(fence.marks[0]) or line.startswith("    "):
            return False
        # Half of a closing fence would flash by as a line of code.
        still_being_written = self._saw_end and not self._finished
        return marks.startswith(fence.marks) or still_being_written

    def _row(self, at: int, containers: Containers) -> tuple[str | None, int]:
        """Returns the table row at `at`, or None if the table has closed, and where the next line starts."""
        line, following, _ = self._read(at, len(self._text))
        kept, line = continued(containers, line)
        still_being_written = following > len(self._text) and not self._finished
        if still_being_written or ("|" in line and kept == containers):
            return line, following
        return None, following

    def _table(self, first: str, after: _State, start: _State, line_count: int) -> _State | None:
        """Draws the table that starts with the line `first`. Returns None if that line starts none."""
        divider, at, whole = self._read(after.at)
        _, divider = continued(after.containers, divider)
        aligns = tables.alignments(first, divider) if whole else ""
        if not aligns:
            return None

        saw_end = self._saw_end
        found, closed = self._rows_from(at, after.containers)
        is_growing = not closed and len(found) > SIZING_ROWS
        if is_growing:  # its first rows decide the widths, so this step does not depend on the end
            found = found[:SIZING_ROWS]
            self._saw_end = saw_end

        rows = [tables.parse_row(line, len(aligns)) for line, _ in found]
        header = tables.parse_row(first, len(aligns), looks.BOLD)
        table = tables.Table.fit(header, aligns, rows, margin_of(after.containers), self._width, is_growing)
        self.lines += table.head(alone=not rows)
        for number, row in enumerate(rows):
            self.lines += table.row(row, first=number == 0)
        if found:
            _, at = found[-1]
        inside = _OpenTable(table, start, line_count) if is_growing else None
        return _State(at, after.containers, None, inside)

    def _rows_from(self, at: int, containers: Containers) -> tuple[list[tuple[str, int]], bool]:
        """Returns each row of a table with the place after it, and whether the table has closed."""
        found: list[tuple[str, int]] = []
        while at < len(self._text):
            line, at = self._row(at, containers)
            if line is None:
                return found, True
            found.append((line, at))
        self._saw_end = True
        return found, self._finished

    def _table_row(self, state: _State, opened: _OpenTable) -> _State:
        line, at = self._row(state.at, state.containers)
        if line is None:
            del self.lines[opened.line_count :]
            return opened.start
        self.lines += opened.table.row(tables.parse_row(line, len(opened.table.aligns)), first=False)
        return state._replace(at=at)


def _cut(window: str) -> int:
    """Returns where to end a piece: before a space and, if one can be found, outside any markup."""
    last = window.rfind(" ", 1)
    at = last
    for _ in range(_SPACES_TRIED):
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
