"""One human's stay in the lab: the conversations that they have open, each on the host's thread."""

import asyncio
from contextlib import suppress

from chatlab_tui.app.engine_thread import EngineThread
from chatlab_tui.app.lab import Lab
from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.config.opening import own_name
from chatlab_tui.core.commands import Pause, Stop
from chatlab_tui.core.errors import StoreError
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Message
from chatlab_tui.core.room import Room
from chatlab_tui.store.conversation import SqliteConversationStore


class Session:
    """Call the async methods through `host`."""

    def __init__(self, lab: Lab, name: str = "") -> None:
        self.lab, self.thread = lab, EngineThread()
        self._name = name
        self._open: dict[str, OpenConversation] = {}
        self._current: OpenConversation | None = None
        self._departures: set[asyncio.Task[None]] = set()

    async def start(self, archive: Archive) -> OpenConversation:
        return await self._sit(self.lab.library.create(archive))

    async def open(self, id_prefix: str | None) -> OpenConversation:
        store = self.lab.library.open(id_prefix)
        if not store.length():
            store.touch()  # or the window that made it would discard it
        return await self._sit(store)

    async def _sit(self, store: SqliteConversationStore) -> OpenConversation:
        if (conversation := self._open.get(store.id)) is None:
            room = Room(store, self.lab.models)
            conversation = OpenConversation(
                store, room, self._name or own_name(room.reader.setup, self.lab.config.user.name)
            )
            await room.__aenter__()
            self._open[store.id] = conversation
        previous, self._current = self._current, conversation
        conversation.room.set_human_present(True)
        if previous and previous is not conversation:
            previous.room.set_human_present(False)
            departure = asyncio.create_task(self._leave_when_done(previous))
            self._departures.add(departure)
            departure.add_done_callback(self._departures.discard)
        return conversation

    async def _leave_when_done(self, conversation: OpenConversation) -> None:
        """A conversation that the user has turned away from finishes its run first."""
        await conversation.room.idle()
        if conversation is not self._current and not conversation.room.rounds.unsaved:
            await self._leave(conversation)

    async def _leave(self, conversation: OpenConversation) -> None:
        if self._open.pop(conversation.store.id, None):
            await conversation.room.__aexit__(None, None, None)
            with suppress(StoreError):
                self.lab.library.discard_if_untouched(conversation.store)

    @property
    def working(self) -> bool:
        return any(conversation.room.driving for conversation in tuple(self._open.values()))

    async def finish_work(self) -> None:
        """With nobody watching, let replies and runs reach their own ends."""
        for conversation in self._open.values():
            conversation.room.set_human_present(False)
        await asyncio.gather(*(conversation.room.idle() for conversation in self._open.values()))

    async def pause_runs(self) -> list[str]:
        """Finish the replies in flight. Returns the conversations whose runs were cut short by this."""
        running = [
            conversation
            for conversation in self._open.values()
            if conversation.room.driving
            and (run := conversation.room.activity.run)
            and run.state == "running"
        ]
        for conversation in running:
            conversation.room.send(Pause())
        await self.finish_work()
        return [conversation.store.id for conversation in running if conversation.room.paused_on_request]

    def stop_work(self) -> None:
        for conversation in self._open.values():
            if conversation.room.driving:
                conversation.room.send(Stop())

    async def end(self) -> list[Message]:
        """Stop, save and close everything. Returns the replies that the store would not take."""
        conversations = list(self._open.values())
        await asyncio.gather(*map(self._leave, conversations))
        await self.lab.models.close()
        return [
            writer.message for conversation in conversations for writer in conversation.room.rounds.unsaved
        ]
