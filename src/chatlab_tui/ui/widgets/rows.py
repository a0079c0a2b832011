"""A list that draws only its visible rows, so that its length does not matter."""

from collections.abc import Callable

from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip


class Rows(ScrollView, can_focus=True, inherit_bindings=False):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Rows { height: 1fr; overflow-x: hidden; background: $background; }"
    BINDINGS = [
        ("up,k", "step(-1)"),
        ("down,j", "step(1)"),
        ("pageup", "page(-1)"),
        ("pagedown", "page(1)"),
        ("home,g", "page(-1000000)"),
        ("end,G", "page(1000000)"),
        ("enter", "pick"),
    ]

    class Picked(Message):
        pass

    class Moved(Message):
        pass

    def __init__(self, count: int, draw: Callable[[int], Content], cursor: int = 0) -> None:
        super().__init__()
        self._count = count
        self._draw = draw
        self.cursor = cursor

    def on_resize(self) -> None:
        self.virtual_size = Size(0, self._count)
        self.call_after_refresh(self.action_step, 0)

    def action_step(self, offset: int) -> None:
        self.cursor = max(0, min(self._count - 1, self.cursor + offset))
        self.scroll_to_region(Region(0, self.cursor - 2, 1, 5), animate=False, immediate=True)
        self.refresh()
        self.post_message(self.Moved())

    def action_page(self, direction: int) -> None:
        self.action_step(direction * self.size.height)

    def action_pick(self) -> None:
        self.post_message(self.Picked())

    def on_click(self, event: events.Click) -> None:
        """A click marks a row, and a click on the marked row picks it."""
        index = self.scroll_offset.y + event.y
        if index == self.cursor:
            self.action_pick()
        elif index < self._count:
            self.action_step(index - self.cursor)

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        width = self.scrollable_content_region.width
        if index >= self._count:
            return Strip.blank(width, self.rich_style)
        at_cursor = index == self.cursor
        row = Content("› " if at_cursor else "  ") + self._draw(index)
        row = row.truncate(width, ellipsis=True, pad=True)
        if at_cursor:
            row = row.stylize_before("bold" if self.app.current_theme.ansi else "bold on $panel")
        return Strip(row.render_segments(self.visual_style), width)
