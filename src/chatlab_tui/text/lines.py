"""Styled lines that know nothing of themes, and wrapping them to a width in cells."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, split_graphemes

from chatlab_tui.text import looks, visible
from chatlab_tui.text.looks import Span, Spans, merged

# Rich takes whatever follows a joiner for part of an emoji, and gives it no width.
_STRAY_JOINER = re.compile("\u200d+(?![\u2190-\u2bff\U0001f000-\U0001faff])")
_NO_LINE_START = frozenset("，。、！？：；）」』】》〉”’ー…,.!?:;)")
_SPACES = re.compile(" *")


class Line(NamedTuple):
    spans: Spans = ()
    margin: Spans = ()  # indentation and bars before the text; never copied
    glue: str = "\n"  # what stood between this line and the next before wrapping
    fill: int = 0  # the look of the rest of the row

    @property
    def text(self) -> str:
        return plain(self.spans)


def plain(spans: Iterable[Span]) -> str:
    return "".join([text for text, _ in spans])


def cells(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def span_cells(spans: Iterable[Span]) -> int:
    return sum([cells(text) for text, _ in spans])


def printable(text: str) -> str:
    """One line of outside text, as it can be measured and drawn."""
    if text.isprintable():
        return text
    return _STRAY_JOINER.sub("", visible(text.expandtabs(4)))


def marked(spans: Spans, start: int, end: int, flag: int) -> Spans:
    """With `flag` added to the characters from `start` to `end`."""
    result: list[Span] = []
    for text, look in spans:
        left, right = max(start, 0), max(end, 0)
        result += (text[:left], look), (text[left:right], look | flag), (text[right:], look)
        start, end = start - len(text), end - len(text)
    return merged(result)


def clipped(spans: Spans, width: int) -> Spans:
    """At most `width` cells, ending in an ellipsis if anything was left out."""
    if span_cells(spans) <= width:
        return spans
    result: list[Span] = []
    room = width - 1
    for text, look in spans:
        if cells(text) > room:
            end = 0
            for _, stop, size in split_graphemes(text)[0]:
                if (room := room - size) < 0:
                    break
                end = stop
            return (*result, (text[:end] + "…", look)) if width > 0 else ()
        result.append((text, look))
        room -= cells(text)
    return tuple(result)


def _code_break(text: str, start: int, limit: int) -> int:
    """After a comma, or else a space, or else a bracket, if there is one in the row's second half."""
    middle = (start + limit) // 2
    for marks in ((", ",), (" ",), "([{,/."):
        if ends := [at + len(mark) for mark in marks if (at := text.rfind(mark, middle, limit)) >= 0]:
            return max(ends)
    return limit


def _ascii_breaks(text: str, width: int, words: bool) -> Iterator[tuple[int, int]]:
    start = 0
    while len(text) - start > width:
        if not words:
            start = _code_break(text, start, start + width)
            yield start, start
            continue
        space = text.rfind(" ", start, start + width + 1)
        end = start + len(text[start:space].rstrip(" ")) if space > start else start
        if end == start:
            end = start + width
        start = _after_spaces(text, end)
        yield end, start


def _unicode_breaks(text: str, width: int, words: bool) -> Iterator[tuple[int, int]]:
    start = used = chance = used_at_chance = 0
    after_wide = after_space = False
    for at, _, size in split_graphemes(text)[0]:
        if at < start:
            continue
        space = text[at] == " "
        if not words and after_space and not space and used > width // 2:
            chance, used_at_chance = at, used
        if words and (after_space or space or ((size > 1 or after_wide) and text[at] not in _NO_LINE_START)):
            chance, used_at_chance = at, used
        after_wide, after_space = size > 1, space
        while used + size > width and at > start:
            if not text[start:chance].strip(" "):
                chance, used_at_chance = at, used
            end = start + len(text[start:chance].rstrip(" ")) if words else chance
            start = _after_spaces(text, chance) if words else chance
            used -= used_at_chance
            yield end, start
        if at >= start:
            used += size


def _after_spaces(text: str, at: int) -> int:
    spaces = _SPACES.match(text, at)
    return spaces.end() if spaces else at


def wrap(spans: Spans, width: int, words: bool = True) -> list[tuple[Spans, str]]:
    """Rows of at most `width` cells, each with its glue. Without `words`, rows break anywhere."""
    text = plain(spans)
    if cells(text) <= width:
        return [(spans, "\n")]
    breaks = (_ascii_breaks if text.isascii() else _unicode_breaks)(text, max(width, 1), words)
    rows: list[tuple[Spans, str]] = []
    start = index = offset = 0  # `offset` is where spans[index] starts
    for end, following in (*breaks, (len(text), -1)):
        row: list[Span] = []
        while start < end:
            part, look = spans[index]
            if piece := part[start - offset : end - offset]:
                row.append((piece, look))
                start += len(piece)
            if start >= offset + len(part):
                index, offset = index + 1, offset + len(part)
        rows.append((tuple(row), "\n" if following < 0 else text[end:following]))
        start = following
    return rows


def wrapped(
    spans: Spans, width: int, margin: Spans = (), bullet: Spans = (), words: bool = True, fill: int = 0
) -> list[Line]:
    """Lines behind `margin`. On the first one, `bullet` stands in its place and counts as text."""
    rows = wrap(spans, width - span_cells(margin), words)
    lines = [Line(row, margin, glue, fill) for row, glue in rows]
    if bullet:
        lines[0] = Line(bullet + rows[0][0], (), rows[0][1], fill)
    return lines


def wrapped_code(spans: Spans, width: int, margin: Spans, continues: bool = False) -> list[Line]:
    """The margin's last cell marks each row that goes on from the one above."""
    lines = wrapped(spans, width, margin, words=False, fill=looks.SHADED)
    arrow = (*margin[:-1], ("↪", looks.MUTED | looks.SHADED))
    return [line._replace(margin=arrow) if index or continues else line for index, line in enumerate(lines)]


def joined(lines: Sequence[Line]) -> str:
    return "".join([line.text + line.glue for line in lines])
