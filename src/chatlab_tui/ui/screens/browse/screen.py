"""The library screen: a search line that always has the focus, the list, and a preview."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from textual import events
from textual.binding import Binding
from textual.containers import Container
from textual.widget import Widget

from chatlab_tui.app import library
from chatlab_tui.app.lab import Lab
from chatlab_tui.app.library import MAX_HITS, Entry, place_of
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.listing import ConversationInfo, Hit
from chatlab_tui.text import one_line, plural
from chatlab_tui.ui.screens.browse.dialogs import ImportDialog, RenameDialog
from chatlab_tui.ui.screens.browse.listing import Listing
from chatlab_tui.ui.transcript import FixedSource, Transcript
from chatlab_tui.ui.widgets.dialog import Confirm, Page
from chatlab_tui.ui.widgets.form import Line

_SIDE_BY_SIDE = 130  # columns
_ROOM_FOR_RULES = 20  # rows
_KEYS = {
    "up": "move(-1)",
    "down": "move(1)",
    "pageup": "page(-1)",
    "pagedown": "page(1)",
    "shift+up": "scroll_preview(-1)",
    "shift+down": "scroll_preview(1)",
    "ctrl+r": "rename",
    "ctrl+y": "duplicate",
    "ctrl+d": "delete",
    "ctrl+o": "import",
}


def _totals(entries: list[Entry]) -> list[str]:
    hits = sum(isinstance(entry, Hit) for entry in entries)
    totals = []
    if hits < len(entries):
        totals.append(plural(len(entries) - hits, "conversation"))
    if hits == MAX_HITS:
        totals.append(f"the newest {plural(hits, 'message')}")
    elif hits:
        totals.append(plural(hits, "message"))
    return totals


class BrowseScreen(Page[tuple[str, int | None]]):
    """Ends with the conversation to open, and the message to go to if a search found one."""

    DEFAULT_CSS = """
    BrowseScreen {
        Line, Line:focus { margin: 0 1 0 2; background: $background; }
        &.tall #panes { border-top: solid $edge; }
        Listing { height: 1fr; }
        #panes { height: 1fr; }
        #preview { height: 1fr; border-top: solid $edge; }
        #preview Transcript { height: 1fr; }
        &.wide #panes { layout: horizontal; }
        &.wide Listing { width: 1fr; }
        &.wide #preview { width: 1fr; border-top: none; border-left: solid $edge; padding-left: 1; }
    }
    """
    BINDINGS = [Binding(key, does, priority=True) for key, does in _KEYS.items()]
    heading = "Conversations"
    hints = (
        ("^r", "rename"),
        ("^y", "duplicate"),
        ("^d", "delete"),
        ("^o", "import"),
        ("enter", "open"),
        ("esc", "close"),
    )

    def __init__(self, lab: Lab, current_id: str) -> None:
        super().__init__()
        self._lab = lab
        self._library = lab.library
        self._current_id = current_id
        self._conversations: list[ConversationInfo] = []
        self.search = Line(placeholder="Type to search every conversation")
        self.listing = Listing(current_id)
        self.preview = Transcript(FixedSource(Setup()))
        self.preview.can_focus = False
        self.preview.keep_selection = True
        self._listed: str | None = None  # the query that the rows answer
        self._previewed: Entry | None = None
        # One read at a time: the keys that come meanwhile are answered together by the next.
        self._listing_lock = asyncio.Lock()
        self._preview_lock = asyncio.Lock()

    def body(self) -> Iterable[Widget]:
        yield self.search
        yield Container(self.listing, Container(self.preview, id="preview"), id="panes")

    def on_mount(self) -> None:
        self.start(self._list)

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _SIDE_BY_SIDE, "wide")
        self.set_class(event.size.height >= _ROOM_FOR_RULES, "tall")

    async def _list(self, changed: bool = False, select: str = "") -> None:
        async with self._listing_lock:
            query = self.search.value
            if query == self._listed and not changed:
                return
            if changed or not self._conversations:
                self._conversations = await asyncio.to_thread(self._library.listing)
            entries = await asyncio.to_thread(library.find, self._lab, self._conversations, query)
            ids = [place_of(entry)[0] for entry in entries]
            cursor = 0
            if select in ids:
                cursor = ids.index(select)
            elif query == self._listed:
                cursor = self.listing.cursor
            self._listed = query
            self.listing.show(
                entries, cursor, "Nothing matches." if query.strip() else "No conversations yet."
            )
            self.title_bar.show(self.heading, *_totals(entries))

    async def _show_preview(self) -> None:
        async with self._preview_lock:
            entry = self.listing.entry
            if entry == self._previewed:
                return
            self._previewed = entry
            source = FixedSource(Setup())
            try:
                if entry:
                    setup, messages = await asyncio.to_thread(library.preview, self._lab, *place_of(entry))
                    source = FixedSource(setup, messages)
            finally:
                self.preview.set_source(source)
            self.preview.highlight = ""
            if isinstance(entry, Hit):
                if entry.marks:
                    start, end = entry.marks[0]
                    self.preview.highlight = entry.snippet[start:end]
                self.preview.select(entry.message)

    def on_input_changed(self) -> None:
        self.hint_bar.clear()
        self.start(self._list)

    def on_rows_moved(self) -> None:
        self.start(self._show_preview)

    def on_input_submitted(self) -> None:
        self.start(self._open)

    on_rows_picked = on_input_submitted

    async def _open(self) -> None:
        await self._list()  # Enter can arrive before the results of what was typed
        if entry := self.listing.entry:
            self.finish(place_of(entry))

    def action_move(self, offset: int) -> None:
        self.listing.action_step(offset)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.listing.size.height - 1))

    def action_scroll_preview(self, direction: int) -> None:
        self.preview.page(direction)

    def _with_chosen(self, work: Callable[[ConversationInfo], Awaitable[None]]) -> None:
        """The conversation is read afresh, because another window may have started or deleted it."""

        async def on_chosen() -> None:
            await self._list()
            if entry := self.listing.entry:
                info = await asyncio.to_thread(self._library.info, self._library.open(place_of(entry)[0]))
                if self.app.screen is self:
                    await work(info)

        self.start(on_chosen)

    def action_rename(self) -> None:
        self._with_chosen(self._rename)

    def action_duplicate(self) -> None:
        self._with_chosen(self._duplicate)

    def action_delete(self) -> None:
        self._with_chosen(self._delete)

    def action_import(self) -> None:
        self.start(self._import)

    async def _rename(self, info: ConversationInfo) -> None:
        title = await self.app.push_screen_wait(RenameDialog(info.title))
        if title is not None and title != info.title:
            await asyncio.to_thread(library.rename, self._lab, info.id, title)
            await self._list(changed=True, select=info.id)

    async def _duplicate(self, info: ConversationInfo) -> None:
        copy = await asyncio.to_thread(self._library.duplicate, self._library.open(info.id))
        await self._list(changed=True, select=copy.id)
        self.inform(f'Made a copy of "{one_line(info.title, 40)}".')

    async def _delete(self, info: ConversationInfo) -> None:
        if info.id == self._current_id:
            raise InputError("That conversation is open. Open another one first.")
        if info.activity.busy:
            raise InputError("That conversation is running. Open it and stop it first.")
        what = f'"{one_line(info.title, 60)}" ({plural(info.length, "message")})'
        if await self.app.push_screen_wait(Confirm(f"Delete {what} for good?", "delete it")):
            erased = await asyncio.to_thread(self._library.delete, self._library.open(info.id))
            await self._list(changed=True)
            self.inform("Deleted." if erased else "Deleted. Traces stay until another program stops reading.")

    async def _import(self) -> None:
        if newest := await self.app.push_screen_wait(ImportDialog(self._lab)):
            self.search.value = ""
            await self._list(changed=True, select=newest)
