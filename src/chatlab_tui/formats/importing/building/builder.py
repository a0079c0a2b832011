"""Putting a conversation together from another program's file."""

import time
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from chatlab_tui.core.attachments import Blob, File, check_amount
from chatlab_tui.core.cast import MAX_NAME, Setup, Speaker
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.editing import checked_text
from chatlab_tui.core.messages import ROOT, Generation, Message
from chatlab_tui.core.replies.cleaning import without_reasoning
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.containers.json_nodes import Node
from chatlab_tui.formats.importing.containers.spool import Spool
from chatlab_tui.text import one_line

MAX_SPEAKERS = 1000


def plain_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _with_reasoning_apart(text: str, generation: Generation | None) -> tuple[str, Generation | None]:
    """Moves reasoning that stands in tags from a reply's text to its generation."""
    cleaned = without_reasoning(text)
    if cleaned.text == text:
        return text, generation
    generation = generation or Generation(model="")
    passages = [passage for passage in (generation.reasoning, cleaned.reasoning) if passage]
    return cleaned.text, replace(generation, reasoning="\n".join(passages))


class ConversationBuilder:
    def __init__(
        self,
        context: ImportContext,
        title: str = "",
        premise: str = "",
        created: float | None = None,
        provider: str = "",
    ) -> None:
        """Where the user has a model of this `provider`, the agents get it."""
        self._context = context
        self._provider = provider
        self.setup = Setup(title=one_line(title, 200), premise=plain_lines(premise).strip())
        self.head = ROOT
        self._messages = Spool(Message)
        self._contents = Spool(Blob)
        self._created = created
        self._agents: set[str] = set()
        self._ids: dict[tuple[str, bool], str] = {}  # by folded name, and whether it is a human's
        self._clock = time.time() if created is None else created  # for messages with no date

    def speaker(self, name: str, human: bool) -> str:
        """Returns the id for this name, and adds a new one to the cast. A nameless human is the user."""
        if known := self._ids.get((name.casefold(), human)):
            return known
        name = one_line(name, MAX_NAME - 20)  # with room for a suffix
        if not name:
            name = self._context.config.user.name if human else "Assistant"
        key = (name.casefold(), human)
        if key not in self._ids:
            self._ids[key] = self._add_speaker(name, human)
        return self._ids[key]

    def _add_speaker(self, name: str, human: bool) -> str:
        if len(self._ids) == MAX_SPEAKERS:
            raise InputError(f"a conversation can have at most {MAX_SPEAKERS:,} speakers.")
        # The user's own name stays free, so that they can join.
        while self.setup.find(name) or (not human and self._is_user(name)):
            name += " (human)" if human else " (agent)"
        model = "" if human else self._context.spare_model(len(self.setup.agents), self._provider)
        speaker = self.setup.newcomer(name, human=human, model=model)
        self.setup = self.setup.including(speaker)
        if not human:
            self._agents.add(speaker.id)
        return speaker.id

    def ensure_agent(self) -> None:
        """Whoever imports a conversation needs someone to answer, so a cast always has an agent."""
        if not self.setup.agents:
            self.speaker("", human=False)

    def _is_user(self, name: str) -> bool:
        return name.casefold().split() == self._context.config.user.name.casefold().split()

    def change(self, speaker: Speaker, **fields: Any) -> None:
        self.setup = self.setup.including(replace(speaker, **fields))

    def add(
        self,
        speaker: str,
        text: str,
        source: Node,
        created: float | None = None,
        files: Sequence[File] = (),
        generation: Generation | None = None,
        **fields: Any,
    ) -> None:
        """Adds a message after `head`, and moves `head` on to it. An empty message is skipped."""
        if speaker in self._agents:
            text, generation = _with_reasoning_apart(text, generation)
        reasoning = generation.reasoning if generation else ""
        if not (text.strip() or files or reasoning or fields.get("played_by")):
            self._context.skip("empty message")
            return

        attachments = tuple(file.attachment for file in files)
        with source.locating_errors():
            text = checked_text(plain_lines(text)) if text.strip() else ""
            check_amount(attachments)
        for file in files:
            for content in file.contents:
                self._contents.append(content, len(content.data))

        if created is not None:
            self._clock = created
        if self._created is None:
            self._created = self._clock
        message = Message(
            id=len(self._messages) + 1,
            parent=self.head,
            speaker=speaker,
            text=text,
            created=self._clock,
            attachments=attachments,
            generation=generation,
            **fields,
        )
        self._messages.append(message, len(text) + len(reasoning))
        self.head = message.id
        self._context.count_message()

    def archive(self) -> Archive:
        self.ensure_agent()
        return Archive(
            setup=self.setup,
            messages=self._messages.finished(),
            contents=self._contents.finished(),
            head=self.head,
            created=self._created,
        )
