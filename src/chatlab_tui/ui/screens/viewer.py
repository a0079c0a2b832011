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

from chatlab_tui.core.attachments import Attachment, ReadContent
from chatlab_tui.text import looks, visible
from chatlab_tui.text.lines import Line, printable, wrapped
from chatlab_tui.text.markdown.document import MAX_HIGHLIGHTED, MAX_HIGHLIGHTED_LINE
from chatlab_tui.text.markdown.syntax import highlight
from chatlab_tui.ui.screens.sections import Pager
from chatlab_tui.ui.transcript.painting import Painter, Row
from chatlab_tui.ui.widgets.dialog import Page

Deed = Literal["save", "remove"]


def _numbered(file: Attachment, text: str, width: int) -> list[Line]:
    lines = [printable(line) for line in text.removesuffix("\n").split("\n")]
    if file.kind == "pdf":
        return [
            row for line in lines for row in wrapped(((line, looks.BOLD * line.startswith("[Page ")),), width)
        ]
    language = "diff" if file.diff else PurePath(file.name).suffix[1:].lower()
    quick = len(text) <= MAX_HIGHLIGHTED and max(map(len, lines)) <= MAX_HIGHLIGHTED_LINE
    styled = highlight.__wrapped__(language if quick else "", tuple(lines))[0]  # too large to cache
    digits, rows = len(str(len(lines))), list[Line]()
    for number, spans in enumerate(styled, 1):
        label = ((f"{number:>{digits}}  ", looks.MUTED),)
        rows += wrapped(
            tuple((part, look & ~looks.SHADED) for part, look in spans),
            width,
            ((" " * (digits + 2), 0),),
            label,
            words=False,
        )
    return rows


def _in_half_blocks(data: bytes, width: int, height: int) -> list[Strip]:
    """Two pixels to a cell, which works in any terminal with colours."""
    from chatlab_tui.files.pictures import shrunk

    picture = shrunk(data, width, 2 * height)
    pixels = picture.tobytes()

    def color(x: int, y: int) -> Color | None:
        at = 3 * (y * picture.width + x)
        return Color.from_rgb(*pixels[at : at + 3]) if y < picture.height else None

    return [
        Strip(
            Segment("▀", Style(color=color(x, y), bgcolor=color(x, y + 1))) for x in range(picture.width)
        ).simplify()
        for y in range(0, picture.height, 2)
    ]


class _Rows(Pager):
    rows: Sequence[Line | Strip] = ()

    def show(self, rows: Sequence[Line | Strip]) -> None:
        self.rows, self.virtual_size = rows, Size(0, len(rows))
        self._painter = Painter(self.app.current_theme, self.rich_style)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        if index >= len(self.rows):
            return Strip.blank(width, self.rich_style)
        if isinstance(row := self.rows[index], Strip):
            return row.apply_style(self.rich_style).adjust_cell_length(width, self.rich_style)
        return self._painter.strip(Row(row), width)


class Viewer(Page[tuple[Deed, Attachment]]):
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
        self._files, self._at, self._read, self._rows = files, first, read, _Rows()
        others = [("←→", "other files")] * (len(files) > 1)
        self.hints = [
            ("↑↓", "scroll"),
            *others,
            ("y", "copy"),
            ("s", "save"),
            ("d", "remove"),
            ("esc", "close"),
        ]

    @property
    def _file(self) -> Attachment:
        return self._files[self._at]

    def body(self) -> Iterable[Widget]:
        yield self._rows

    def on_resize(self) -> None:
        self.start(self._show)

    def action_step(self, offset: int) -> None:
        self._at = (self._at + offset) % len(self._files)
        self._rows.scroll_home(animate=False)
        self.start(self._show)

    def _laid_out(self, file: Attachment, size: Size) -> Sequence[Line | Strip]:
        width = max(10, size.width - 3)
        if file.kind == "image":
            return _in_half_blocks(self._read(file.digest), width, max(1, size.height - 2))
        if file.text is None:
            return wrapped(
                (("This PDF holds no text, only pictures. Save it to see them.", looks.MUTED),), width
            )
        return _numbered(file, file.words(self._read), width)

    async def _show(self) -> None:
        file, size = self._file, self.app.size
        place = [f"{self._at + 1} of {len(self._files)}"] * (len(self._files) > 1)
        self.title_bar.show(file.name, file.facts, *place)
        self._rows.show(())
        rows = await asyncio.to_thread(self._laid_out, file, size)
        if (file, size) == (self._file, self.app.size):
            self._rows.show(rows)

    def action_copy(self) -> None:
        if self._file.text is None:
            self.complain("There is no text to copy. Save the file instead.")
        else:
            self.start(self._copy)

    async def _copy(self) -> None:
        self.app.copy_to_clipboard(visible(self._file.words(self._read)))
        self.inform("Sent to the terminal's clipboard. Some terminals drop that.")

    def action_choose(self, deed: Deed) -> None:
        self.finish((deed, self._file))
