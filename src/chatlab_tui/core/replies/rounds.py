"""Rounds of replies: one agent, or several at once, each stored the moment that it ends."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.errors import StoreError
from chatlab_tui.core.events import Event, MessageChanged, Notice
from chatlab_tui.core.games.replay import Due
from chatlab_tui.core.history.changes import UndoStep
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.messages import Generation, Message
from chatlab_tui.core.replies.call import Caller
from chatlab_tui.core.replies.summarising import Summariser
from chatlab_tui.core.replies.writer import ReplyWriter
from chatlab_tui.core.usage import Spend


class ReplySpec(Struct, frozen=True):
    """Who writes a reply, perhaps with another model or prompt than its own."""

    agent: str
    model: str | None = None
    system: str | None = None
    moderator_failed: bool = False
    resumes: Message | None = None  # the unfinished reply that it replaces, whose calls must not run again

    due: Due | None = None  # in a game


class Rounds:
    def __init__(self, conversation: Conversation, caller: Caller) -> None:
        self.conversation, self.caller = conversation, caller
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self.unsaved: list[ReplyWriter] = []  # ended while the store was failing
        self.spend = Spend()  # since this room was opened
        self.on_spend: Callable[[], None] = lambda: None
        self._unsaved_spend: list[tuple[str, Spend]] = []  # each with its speaker's id
        self._summariser = Summariser(conversation, caller, self.add_spend)
        conversation.listeners.append(self._stop_deleted)

    async def reply(
        self,
        specs: Sequence[ReplySpec],
        audience: tuple[str, ...] | None = None,
        off_path_after: int | None = None,
        opened: Callable[[list[int]], None] = lambda ids: None,
    ) -> list[Message]:
        """Rows are made first and in order, so the replies land in that order whoever is quickest."""
        conversation, writers, parent = self.conversation, [], off_path_after
        for spec in specs:
            parent = await self._remember(spec, parent)
        # Not durable: the human's message already is, and an empty row holds no words.
        with conversation.writing(durable=False):
            base = conversation.store.head() if parent is None else parent
            blind_after = base if len(specs) > 1 else None
            blank = Generation(model="", round=conversation.store.next_id(), blind_after=blind_after)
            for spec in specs:
                if not conversation.setup.speaker(spec.agent).removed:
                    writers.append(self._open(spec, blank, audience, base, parent))
                    parent = None if parent is None else writers[-1].message.id
        opened([writer.message.id for writer in writers])
        await self._write_all(writers)
        return [writer.message for writer in writers]

    async def rewrite(
        self, old: Sequence[Message], specs: Mapping[int, ReplySpec], step: UndoStep | None = None
    ) -> list[Message]:
        """Put a new branch in the place of `old`, the end of one round. Those without a spec are copied."""
        conversation, writers, ids = self.conversation, [], []
        was, parent = old[0].generation or Generation(model=""), old[0].parent
        if was.blind_after is None and was.recipe and was.recipe.base == parent and old[0].id in specs:
            parent = await self._remember(specs[old[0].id], parent) or parent  # an edit may have outdated it
        with conversation.writing(step, durable=False):
            conversation.move_head(parent)
            seen = was.recipe.base if was.recipe and was.recipe.base < old[0].parent else None
            # Format 1 did not mark the answer that mended a blind round; what it saw gives that away.
            blind_after = seen if was.blind_after is None else was.blind_after
            base = parent if blind_after is None else blind_after
            blind_after = base if len(old) > 1 else blind_after
            blank = Generation(
                model="", round=was.round or conversation.store.next_id(), blind_after=blind_after
            )
            for message in old:
                if spec := specs.get(message.id):
                    writers.append(self._open(spec, blank, message.audience, base, None))
                ids.append((writers[-1].message if spec else conversation.add_copy(message)).id)
        await self._write_all(writers)
        return [conversation.store.message(message_id) for message_id in ids]

    async def _remember(self, spec: ReplySpec, after: int | None) -> int | None:
        agent = self.conversation.setup.speaker(spec.agent)
        agent = replace(
            agent,
            model=spec.model or agent.model,
            system=agent.system if spec.system is None else spec.system,
        )
        return await self._summariser.update(agent, spec.due.part if spec.due else None, after)

    def _tell_of_forgetting(self, reply: Message) -> None:
        conversation, recipe = self.conversation, reply.generation.recipe if reply.generation else None
        if not (recipe and recipe.trim) or "forgetting" in self.caller.mentioned:
            return
        self.caller.mentioned.add("forgetting")
        earlier = (
            m.generation.recipe for m in islice(reversed(conversation.path(recipe.base)), 100) if m.generation
        )
        agent = conversation.setup.speaker(reply.speaker)
        if not (any(old and old.trim for old in earlier) or conversation.setup.memory_model(agent)):
            conversation.emit(
                Notice(
                    f"{agent.name} has begun to forget the older messages, which no longer fit its context. "
                    'For summaries of them, type /memory, or set memory = "summary".',
                    "warning",
                )
            )

    def _open(
        self,
        spec: ReplySpec,
        blank: Generation,
        audience: tuple[str, ...] | None,
        base: int,
        parent: int | None,
    ) -> ReplyWriter:
        conversation = self.conversation
        model = spec.model or conversation.setup.speaker(spec.agent).model
        blank = replace(blank, model=model, moderator_failed=spec.moderator_failed)
        part, audience = (spec.due.part, spec.due.audience) if spec.due else (None, audience)
        row = conversation.add(
            spec.agent, "", parent, status="streaming", audience=audience, generation=blank, part=part
        )
        on_spend = partial(self.add_spend, spec.agent)
        return ReplyWriter(conversation, row, base, spec.system, spec.resumes, on_spend)

    def rest_of_round(self, reply: Message) -> list[Message]:
        """The answers after this one in its blind round. They never saw it, so a new one keeps them."""
        if not reply.generation or (base := reply.generation.blind_after) is None:
            return []
        later = self.conversation.store.page(reply.id, len(self.conversation.setup.speakers), False)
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

        for writer in writers:
            self._tell_of_forgetting(writer.message)

    async def _write(self, writer: ReplyWriter) -> None:
        try:
            await writer.write(self.caller)
        finally:
            self._finish(writer)

    def _finish(self, writer: ReplyWriter) -> None:
        self.unsaved.append(writer)
        try:
            self.save()
        except StoreError:
            self.conversation.show(writer.message)
            raise

    def save(self) -> None:
        conversation = self.conversation
        self._save_spend()
        while self.unsaved:
            writer = self.unsaved[0]
            with conversation.writing(durable=False):
                conversation.finish(writer.message)
            self.unsaved.pop(0)

    def add_spend(self, speaker_id: str, spend: Spend) -> None:
        """Store a request's cost as it ends, so that no crash loses it. A moderator has the id ""."""
        self.spend += spend
        self._unsaved_spend.append((speaker_id, spend))
        with suppress(StoreError):  # `save` tries again, and reports it
            self._save_spend()
        self.on_spend()

    def _save_spend(self) -> None:
        while self._unsaved_spend:
            self.conversation.store.add_spend(*self._unsaved_spend[0])
            self._unsaved_spend.pop(0)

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
