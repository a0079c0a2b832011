"""The files of a message or of the draft, one at a time."""

import asyncio
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Literal

from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from chatlab_tui.core.attachments import SEARCHED_CHARACTERS, Attachment, ReadContent
from chatlab_tui.text import looks, visible
from chatlab_tui.text.lines import Line, printable, wrapped
from chatlab_tui.text.markdown.document import MAX_HIGHLIGHTED, MAX_HIGHLIGHTED_LINE
from chatlab_tui.text.markdown.syntax import highlight
from chatlab_tui.ui.screens.sections import Pager
from chatlab_tui.ui.transcript.painting import Painter, StyledLine
from chatlab_tui.ui.widgets.dialog import Page

FileOperation = Literal["save", "remove"]


def _pdf_lines(text: str, width: int) -> list[Line]:
    rows: list[Line] = []
    for line in text.removesuffix("\n").split("\n"):
        look = looks.BOLD if line.startswith("[Page ") else 0
        rows += wrapped(((printable(line), look),), width)
    return rows


def _numbered_lines(file: Attachment, text: str, width: int) -> list[Line]:
    """The text with line numbers, and highlighted unless that would be slow."""
    lines = [printable(line) for line in text.removesuffix("\n").split("\n")]
    if len(text) > MAX_HIGHLIGHTED or max(map(len, lines)) > MAX_HIGHLIGHTED_LINE:
        language = ""
    elif file.diff:
        language = "diff"
    else:
        language = PurePath(file.name).suffix[1:].lower()
    styled = highlight.__wrapped__(language, tuple(lines))[0]  # too large to cache
    digits = len(str(len(lines)))
    indent = ((" " * (digits + 2), 0),)
    rows: list[Line] = []
    for number, spans in enumerate(styled, 1):
        label = ((f"{number:>{digits}}  ", looks.MUTED),)
        unshaded = tuple((part, look & ~looks.SHADED) for part, look in spans)
        rows += wrapped(unshaded, width, indent, label, words=False)
    return rows


def _in_half_blocks(data: bytes, width: int, height: int) -> list[Strip]:
    """Draw a picture with two pixels to a cell, which works in any terminal with colours."""
    from chatlab_tui.files.pictures import shrunk

    picture = shrunk(data, width, 2 * height)
    pixels = picture.tobytes()

    def color(x: int, y: int) -> Color | None:
        at = 3 * (y * picture.width + x)
        return Color.from_rgb(*pixels[at : at + 3]) if y < picture.height else None

    strips = []
    for y in range(0, picture.height, 2):
        styles = [Style(color=color(x, y), bgcolor=color(x, y + 1)) for x in range(picture.width)]
        strips.append(Strip(Segment("▀", style) for style in styles).simplify())
    return strips


class _FilePager(Pager):
    rows: Sequence[Line | Strip] = ()

    def show(self, rows: Sequence[Line | Strip]) -> None:
        self.rows = rows
        self.virtual_size = Size(0, len(rows))
        self._painter = Painter(self.app.current_theme, self.rich_style)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        width = self.scrollable_content_region.width
        if index >= len(self.rows):
            return Strip.blank(width, self.rich_style)
        row = self.rows[index]
        if isinstance(row, Strip):
            return row.apply_style(self.rich_style).adjust_cell_length(width, self.rich_style)
        return self._painter.strip(StyledLine(row), width)


class Viewer(Page[tuple[FileOperation, Attachment]]):
    BINDINGS = [
        ("right,l,tab", "step(1)"),
        ("left,h,shift+tab", "step(-1)"),
        ("y", "copy"),
        ("s", "choose('save')"),
        ("d", "choose('remove')"),
        ("o,q", "cancel"),
    ]

    def __init__(self, files: Sequence[Attachment], first: int, read: ReadContent) -> None:
        super().__init__()
        self._files = files
        self._index = first
        self._read = read
        self._pager = _FilePager()
        hints = [("↑↓", "scroll")]
        if len(files) > 1:
            hints.append(("←→", "other files"))
        self.hints = [*hints, ("y", "copy"), ("s", "save"), ("d", "remove"), ("esc", "close")]

    @property
    def _file(self) -> Attachment:
        return self._files[self._index]

    def body(self) -> Iterable[Widget]:
        yield self._pager

    def on_resize(self) -> None:
        self.start(self._show)

    def action_step(self, offset: int) -> None:
        self._index = (self._index + offset) % len(self._files)
        self._pager.scroll_home(animate=False)
        self.start(self._show)

    def _laid_out(self, file: Attachment, size: Size) -> Sequence[Line | Strip]:
        width = max(10, size.width - 3)
        if file.kind == "image":
            return _in_half_blocks(self._read(file.digest), width, max(1, size.height - 2))
        if file.text is None:
            return wrapped(
                (("This PDF holds no text, only pictures. Save it to see them.", looks.MUTED),), width
            )
        start = file.searched_words(self._read)
        rows = _pdf_lines(start, width) if file.kind == "pdf" else _numbered_lines(file, start, width)
        if len(start) == SEARCHED_CHARACTERS:
            rows += wrapped(
                (("This is only the start. Save the file to see the rest.", looks.WARNING),), width
            )
        return rows

    async def _show(self) -> None:
        file = self._file
        size = self.app.size
        details = [file.facts]
        if len(self._files) > 1:
            details.append(f"{self._index + 1} of {len(self._files)}")
        self.title_bar.show(file.name, *details)
        self._pager.show(())
        rows = await asyncio.to_thread(self._laid_out, file, size)
        if (file, size) == (self._file, self.app.size):
            self._pager.show(rows)

    def action_copy(self) -> None:
        if self._file.text is None:
            self.complain("There is no text to copy. Save the file instead.")
        else:
            self.start(self._copy)

    async def _copy(self) -> None:
        self.app.copy_to_clipboard(visible(self._file.words(self._read)))
        self.inform("Sent to the terminal's clipboard. Some terminals drop that.")

    def action_choose(self, operation: FileOperation) -> None:
        self.finish((operation, self._file))
