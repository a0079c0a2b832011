"""Titled stretches of verbatim text, of any length, in one scrolling view."""

from typing import NamedTuple

from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from chatlab_tui.text import one_line, visible
from chatlab_tui.text.lines import plain, wrap
from chatlab_tui.ui.widgets.bars import muted

_TITLE_COLORS = {"system": "$accent", "user": "$primary", "assistant": "$success"}


class Section(NamedTuple):
    title: str
    note: str
    text: str


class Pager(ScrollView, can_focus=True, inherit_bindings=False):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Pager { height: 1fr; padding: 0 0 0 1; overflow: hidden scroll; background: $background; }"
    BINDINGS = [
        ("up,k", "scroll_up"),
        ("down,j", "scroll_down"),
        ("pageup", "page_up"),
        ("pagedown,space", "page_down"),
        ("home,g", "scroll_home"),
        ("end,G", "scroll_end"),
    ]


class Sections(Pager):
    def __init__(self) -> None:
        super().__init__()
        self.sections: list[Section] = []
        self._lines: list[str | Section | None] = []

    @property
    def text(self) -> str:
        return visible("\n\n".join(f"## {s.title}  {s.note}".rstrip() + f"\n{s.text}" for s in self.sections))

    def show(self, sections: list[Section]) -> None:
        self.sections = sections
        self.on_resize()
        self.scroll_home(animate=False)

    def on_resize(self) -> None:
        width = max(8, self.scrollable_content_region.width - 3)
        self._lines = []
        for section in self.sections:
            self._lines += [None, section]  # a blank row, and the title
            if section.text:
                for line in visible(section.text).expandtabs(4).split("\n"):
                    self._lines += [plain(row) for row, _ in wrap(((line, 0),), width)]
        self.virtual_size = Size(0, len(self._lines))
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        width = self.scrollable_content_region.width
        line = self._lines[index] if index < len(self._lines) else None
        if isinstance(line, Section):
            title = Content.styled(line.title, f"bold {_TITLE_COLORS.get(line.title, '$foreground')}")
            row = title + muted(self, "  " + one_line(line.note))
        elif line is None:
            row = Content()
        else:
            row = muted(self, "│ ") + line
        row = row.truncate(width, ellipsis=True, pad=True)
        return Strip(row.render_segments(self.visual_style), width)
