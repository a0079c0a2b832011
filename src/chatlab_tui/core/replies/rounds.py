"""Rounds of replies: one agent, or several at once, each stored the moment that it ends."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import takewhile

from msgspec import Struct

from chatlab_tui.core.errors import StoreError
from chatlab_tui.core.events import Event, MessageChanged
from chatlab_tui.core.history.changes import UndoStep
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.messages import Generation, Message
from chatlab_tui.core.replies.writer import ReplyWriter
from chatlab_tui.core.requests import Models
from chatlab_tui.core.usage import Spend


class ReplySpec(Struct, frozen=True):
    """An agent's part in a round, perhaps with another model or prompt than its own."""

    agent: str
    model: str | None = None
    system: str | None = None


class Rounds:
    def __init__(self, conversation: Conversation, models: Models) -> None:
        self._conversation, self._models = conversation, models
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self.prompt_limits: dict[str, int] = {}
        self.unsaved: list[ReplyWriter] = []  # ended while the store was failing
        self.spend = Spend()  # since this room was opened
        conversation.listeners.append(self._stop_deleted)

    async def reply(
        self,
        parts: Sequence[ReplySpec],
        audience: tuple[str, ...] | None = None,
        *,
        beside: tuple[Message, UndoStep] | None = None,
        off_path_after: int | None = None,
        opened: Callable[[list[int]], None] = lambda ids: None,
    ) -> list[Message]:
        """Rows are made first and in order, so the replies land in that order whoever is quickest."""
        conversation, writers, parent = self._conversation, [], off_path_after
        # Not durable: the human's message already is, and an empty row holds no words.
        with conversation.writing(beside[1] if beside else None, durable=False):
            base = conversation.store.head() if parent is None else parent
            blind, peers = len(parts) > 1, []
            if beside:
                old, peers = beside[0], self._later_in_round(beside[0])
                conversation.move_head(old.parent)
                blind = old.generation is not None and old.generation.blind_after is not None
                base = (old.generation.blind_after or 0) if old.generation and blind else old.parent
            for part in parts:
                if (agent := conversation.setup.speaker(part.agent)).removed:
                    continue
                blank = Generation(model=part.model or agent.model, blind_after=base if blind else None)
                row = conversation.add(
                    agent.id, "", parent, status="streaming", audience=audience, generation=blank
                )
                writers.append(
                    ReplyWriter(conversation, self._models, row, base, part.system, self.prompt_limits)
                )
                parent = None if parent is None else row.id
            for peer in peers:
                conversation.add_copy(peer)
        opened([writer.message.id for writer in writers])
        await self._write_all(writers)
        return [writer.message for writer in writers]

    def _later_in_round(self, reply: Message) -> list[Message]:
        """The answers after this one in its blind round. They never saw it, so a new one keeps them."""
        if not reply.generation or (base := reply.generation.blind_after) is None:
            return []
        later = self._conversation.store.page(
            reply.id, len(self._conversation.setup.speakers), backwards=False
        )
        return list(takewhile(lambda m: m.generation is not None and m.generation.blind_after == base, later))

    async def _write_all(self, writers: list[ReplyWriter]) -> None:
        tasks = {writer.message.id: asyncio.create_task(self._write(writer)) for writer in writers}
        self._tasks |= tasks
        try:
            # A cancelled gather cancels its tasks and, with return_exceptions, waits for them to store.
            results = await asyncio.gather(*tasks.values(), return_exceptions=True)
        finally:
            for writer in writers:
                del self._tasks[writer.message.id]
                if writer.message.status == "streaming":  # cancelled before its first step
                    writer.abandon()
                    self._finish(writer)
        for result in results:
            if isinstance(result, Exception):
                raise result

    async def _write(self, writer: ReplyWriter) -> None:
        try:
            await writer.write()
        finally:
            self._finish(writer)

    def _finish(self, writer: ReplyWriter) -> None:
        self.spend += writer.spend
        self.unsaved.append(writer)
        try:
            self.save()
        except StoreError:
            self._conversation.show(writer.message)
            raise

    def save(self) -> None:
        conversation = self._conversation
        while self.unsaved:
            writer = self.unsaved[0]
            with conversation.writing(durable=False):
                conversation.finish(writer.message)
                if writer.spend.requests:
                    conversation.store.add_spend(writer.message.speaker, writer.spend)
            self.unsaved.pop(0)

    def add_moderator_spend(self, spend: Spend) -> None:
        self.spend += spend
        self._conversation.store.add_spend("", spend)

    def stop(self, message_id: int) -> None:
        if task := self._tasks.get(message_id):
            task.cancel()

    def _stop_deleted(self, event: Event) -> None:
        if (
            isinstance(event, MessageChanged)
            and event.message.deleted
            and event.message.status == "streaming"
        ):
            self.stop(event.message.id)
