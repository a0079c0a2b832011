"""The drawing half of the transcript: it turns the viewport into rows, and repaints those that changed."""

from itertools import islice

from textual.geometry import Offset, Region, Size
from textual.reactive import var
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from chatlab_tui.core.messages import Message
from chatlab_tui.core.text import fold
from chatlab_tui.ui.transcript import picking
from chatlab_tui.ui.transcript.card import Card
from chatlab_tui.ui.transcript.finding import found_ranges
from chatlab_tui.ui.transcript.lines import (
    FOUND,
    MUTED,
    PICKED,
    Line,
    marked,
    printable,
    span_cells,
    wrap,
)
from chatlab_tui.ui.transcript.painting import GUTTER, SELECTED_GUTTER, Painter, Row
from chatlab_tui.ui.transcript.viewport import Place, Viewport

MORE_BELOW = "↓ more below"
_EMPTY = Row()


class Canvas(Widget):
    DEFAULT_CSS = "Canvas { width: 1fr; height: 1fr; }"

    highlight = var("", init=False)
    placeholder = var("", init=False)

    def __init__(self, view: Viewport, *, id: str | None, classes: str | None) -> None:
        super().__init__(id=id, classes=classes)
        self._view = view
        self._drawn_size = Size(0, 0)
        self._shown: list[tuple[Message, Card, int]] = []
        self._more_below = False
        self._rows: list[Row] = []
        self._painter: Painter | None = None
        self._painting = False
        self._picked: Selection | None = None
        self.set_reactive(Widget.auto_links, False)

    def _resized(self, width: int, height: int) -> None:
        raise NotImplementedError

    def _marked_id(self) -> int | None:
        """The message to draw as selected."""
        raise NotImplementedError

    def _redraw(self, streaming: bool = False) -> None:
        width, height = self._drawn_size
        if not width or not height:
            return
        old = self._rows
        self._compose_rows(streaming)
        changed = []
        for y, (was, now) in enumerate(zip(old, self._rows, strict=True)):
            if was != now:
                start, end = now.changed_cells(was, width)
                changed.append(Region(start, y, end - start, 1))
        if changed:
            self.refresh(*changed)

    def _compose_rows(self, streaming: bool = False) -> None:
        view, (width, height) = self._view, self._drawn_size
        view.settle(streaming)
        self._shown = list(islice(view.walk(view.top), height))
        self._more_below = not view.following and not view.shows_end()
        rows = self._message_rows() if self._shown else self._placeholder_rows()
        self._rows = (rows + [_EMPTY] * height)[:height]
        if self._more_below and height > 2:
            indent = " " * (width - len(MORE_BELOW) - 2)
            self._rows[-1] = Row(Line((), ((indent, 0), (MORE_BELOW, MUTED))))

    def _message_rows(self) -> list[Row]:
        wanted, selected = fold(self.highlight), self._marked_id()
        picked = self._picked and self._bounded(self._picked)
        rows = []
        for message, card, index in self._shown:
            line = card.row(index)
            if wanted and 0 <= index - card.body_row < len(card.body):
                for start, end in found_ranges(card.body, index - card.body_row, wanted):
                    line = line._replace(spans=marked(line.spans, start, end, FOUND))
            if picked and (part := picking.picked_range(*picked, (message.id, index))):
                line = line._replace(spans=marked(line.spans, *part, PICKED))
            if card.header_row <= index < card.height - 1:
                rows.append(Row(line, SELECTED_GUTTER if message.id == selected else GUTTER, card.color))
            else:
                rows.append(Row(line))
        return rows

    def _placeholder_rows(self) -> list[Row]:
        width, height = self._drawn_size
        rows = [
            Row(Line(spans, ((" " * ((width - 2 - span_cells(spans)) // 2), 0),)))
            for paragraph in self.placeholder.split("\n")
            for spans, _ in wrap(((printable(paragraph), MUTED),), max(2, width - 4))
        ]
        return [_EMPTY] * ((height - len(rows)) // 2) + rows

    def _fit(self) -> None:
        size = self.size
        if size != self._drawn_size and size.area:
            self._drawn_size = size
            self._resized(*size)
            self._compose_rows()
            self._styles_cache.clear()

    def on_resize(self) -> None:
        self._fit()

    def render_lines(self, crop: Region) -> list[Strip]:
        self._fit()  # the first paint at a new size comes before the event that tells of it
        if self._painter is None or self._painter.theme.name != self.app.theme:
            self._painter = Painter(self.app.current_theme, self.rich_style)
            self._styles_cache.clear()
        self._painting = True
        try:
            return super().render_lines(crop)
        finally:
            self._painting = False

    def render_line(self, y: int) -> Strip:
        if self._painting and self._painter:
            return self._painter.strip(self._rows[y] if y < len(self._rows) else _EMPTY, self.size.width)
        # Outside a paint Textual is asking what lies under the pointer. Offsets are too dear to always add.
        if not self._shown:
            return Strip.blank(self.size.width)
        message, card, index = self._shown[min(y, len(self._shown) - 1)]
        return picking.offset_strip(card.row(index), (message.id, index))

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._painter = None

    def watch_highlight(self) -> None:
        self._redraw()

    def watch_placeholder(self) -> None:
        self._redraw()

    def selection_updated(self, selection: Selection | None) -> None:
        self._picked = selection
        self._redraw()

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        if not self._shown:
            return None
        start, end = self._bounded(selection)
        rows = self._view.walk(picking.to_place(start.y))
        return picking.picked_text(start, end, (((m.id, i), card.row(i)) for m, card, i in rows)), "\n"

    def _bounded(self, selection: Selection) -> tuple[Offset, Offset]:
        last, _, index = self._shown[-1]
        return picking.bounded(selection, self._view.top, (last.id, index))

    def _pick_rows(self, first: Place, last: Place) -> None:
        self.screen.selections = {self: Selection(*picking.bounded(Selection(None, None), first, last))}

    def _drop_picked_text(self) -> None:
        if self._picked:
            self._picked = None
            self.screen.clear_selection()
