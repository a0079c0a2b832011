"""Rounds of replies: one agent, or several at once, each stored the moment that it ends."""

import asyncio
from collections.abc import Callable, Sequence

from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.changes import Step
from chatlab_tui.core.conversation import Conversation
from chatlab_tui.core.errors import StoreError
from chatlab_tui.core.events import Event, MessageChanged
from chatlab_tui.core.messages import Message, Reply, Spend
from chatlab_tui.core.reply import ReplyWriter
from chatlab_tui.core.requests import Models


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
        agents: Sequence[Speaker],
        audience: tuple[str, ...] | None = None,
        *,
        beside: tuple[Message, Step] | None = None,
        off_path_after: int | None = None,
        opened: Callable[[list[int]], None] = lambda ids: None,
    ) -> list[Message]:
        """Rows are made first and in order, so the replies land in that order whoever is quickest."""
        conversation, base, rows = self._conversation, off_path_after, []
        # Not durable: the human's message already is, and an empty row holds no words.
        with conversation.writing(beside[1] if beside else None, durable=False):
            if beside:
                old = beside[0]
                conversation.move_head(old.parent)
                # A reply from a blind round stays blind.
                base = old.reply.recipe.base if old.reply and old.reply.recipe else old.parent
            history, position, parent = conversation.history(base), conversation.position, off_path_after
            for agent in agents:
                row = conversation.add(
                    agent.id,
                    "",
                    parent,
                    status="streaming",
                    audience=audience,
                    reply=Reply(model=agent.model),
                )
                rows.append(row)
                parent = None if parent is None else row.id
        opened([row.id for row in rows])
        writers = [
            ReplyWriter(conversation, self._models, row, agent, history, position, self.prompt_limits)
            for row, agent in zip(rows, agents, strict=True)
        ]
        await self._write_all(writers)
        return [writer.message for writer in writers]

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
                    self._store(writer)
        for result in results:
            if isinstance(result, Exception):
                raise result

    async def _write(self, writer: ReplyWriter) -> None:
        try:
            await writer.write()
        finally:
            self._store(writer)

    def _store(self, writer: ReplyWriter) -> None:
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
                    conversation.records.add_spend(writer.message.speaker, writer.spend)
            self.unsaved.pop(0)

    def add_moderator_spend(self, spend: Spend) -> None:
        self.spend += spend
        self._conversation.records.add_spend("", spend)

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
