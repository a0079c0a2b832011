"""Telling the user when a file that they attached has changed on disk."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from textual.worker import Worker

from chatlab_tui.core.attachments import Origin
from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.core.events import Notice
from chatlab_tui.text import one_line, plural
from chatlab_tui.ui.chat.layout import ChatLayout

if TYPE_CHECKING:
    from chatlab_tui.app.changed_files import ChangeFinder

CHECK_SECONDS = 1.5


class FileWatch:
    def __init__(self, screen: ChatLayout) -> None:
        self._screen = screen
        self._finder: ChangeFinder | None = None
        self._worker: Worker[None] | None = None
        self._told: set[Origin] = set()
        self._notice: Notice | None = None

    @property
    def finder(self) -> "ChangeFinder":
        from chatlab_tui.app.changed_files import ChangeFinder

        self._finder = self._finder or ChangeFinder()
        return self._finder

    def start(self) -> None:
        self._screen.set_interval(CHECK_SECONDS, self._check_in_background)

    def _check_in_background(self) -> None:
        """The screen must not wait for a slow disk, and a check must not overtake the one before it."""
        if not self._screen.is_active:  # a worker's events would have Textual repaint the screen in front
            return
        if self._worker is None or self._worker.is_finished:
            self._worker = self._screen.run_worker(self._check_quietly())

    async def _check_quietly(self) -> None:
        with suppress(ChatlabError):  # whatever else reads the database will say what is wrong
            await self.check()

    async def check(self) -> None:
        screen = self._screen
        conversation = screen.conversation
        changed = []
        if not conversation.reader.restricted and conversation.file_origins():
            from chatlab_tui.app.changed_files import attached_from_disk

            changed = await asyncio.to_thread(self.finder.changed, attached_from_disk(conversation))
        origins = {each.origin for each in changed}
        if origins == self._told or conversation is not screen.conversation:
            return
        self._told = origins
        if self._notice:
            screen.hint_bar.withdraw(self._notice)
        if not origins:
            return
        names = sorted({origin.name for origin in origins})
        what = one_line(names[0], 60) if len(names) == 1 else plural(len(names), "attached file")
        verb = "sends" if any(each.message for each in changed) else "attaches"
        key = screen.keymap.name_of("resend")
        self._notice = Notice(f"{what} changed on disk. {key} {verb} the new version.", "warning")
        screen.hint_bar.tell(self._notice, None)
