"""What one human can do to a conversation without calling a model."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Literal

from msgspec.structs import replace

from chatlab_tui.core.attachments import Attachment, File, check_amount
from chatlab_tui.core.cast import Speaker, split_model
from chatlab_tui.core.commands import WhatIf
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.events import Notice
from chatlab_tui.core.game_types import Part
from chatlab_tui.core.hearing import Listener
from chatlab_tui.core.history.changes import UndoStep
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.merging import merge_edits
from chatlab_tui.core.history.reading import alternatives, continuations
from chatlab_tui.core.history.undo import revert
from chatlab_tui.core.messages import Message
from chatlab_tui.text import well_formed

MAX_MESSAGE = 2_000_000  # characters
_ERASED = {"text": "", "attachments": []}


def checked_text(text: str, has_files: bool = False) -> str:
    if not (text.strip() or has_files):
        raise InputError("A message cannot be empty. Delete it instead.")
    if len(text) > MAX_MESSAGE:
        raise InputError(f"A message can hold {MAX_MESSAGE:,} characters, and this has {len(text):,}.")
    return well_formed(text).strip("\n").rstrip()


class Editor:
    def __init__(
        self,
        conversation: Conversation,
        name: str,
        follow: Callable[[Message], Notice | None] = lambda changed: None,
    ) -> None:
        """Joins the conversation as the human called `name`. `follow` writes what a change leads to."""
        self._follow = follow
        self._conversation = conversation
        self._store = conversation.store
        me = conversation.setup.find(name)
        if me is None:
            with conversation.writing():
                if (me := conversation.setup.find(name)) is None:
                    me = conversation.setup.newcomer(well_formed(name), human=True)
                    conversation.add_speaker(me)
        if not me.human:
            raise InputError(f'"{name}" is an agent in this conversation. Choose another name.')
        self.id = me.id

    def _step(self, label: str) -> AbstractContextManager[None]:
        return self._conversation.writing(UndoStep(self.id, label))

    @contextmanager
    def _changing(self, label: str, changed: list[int]) -> Iterator[None]:
        """A step that changes what these messages say. The list may be filled meanwhile."""
        with self._step(label):
            yield
            notices = [self._follow(self._store.message(message_id)) for message_id in changed]
        for notice in filter(None, notices):
            self._conversation.emit(notice)

    def _settled(self, message_id: int) -> Message:
        message = self._store.message(message_id)
        if message.status == "streaming":
            raise InputError("That reply is still being written. Stop it first.")
        return message

    def post(
        self,
        text: str,
        speaker: str = "",
        audience: Iterable[str] | None = None,
        files: Sequence[File] = (),
        part: Part | None = None,
    ) -> Message:
        """Add a message, as this human or as any agent. An empty audience makes it a note."""
        listeners = None if audience is None else tuple(audience)
        text, attachments = checked_text(text, bool(files)), tuple(file.attachment for file in files)
        check_amount(attachments)
        with self._step("post"):
            post = self._conversation.add(
                speaker or self.id, text, audience=listeners, attachments=attachments, part=part
            )
            self._store.add_contents(content for file in files for content in file.contents)
            return post

    def direct(self, text: str, agents: Iterable[str] = (), standing: bool = False) -> Message:
        """For these agents, or all. It serves each one's next turn or, if `standing`, every turn."""
        with self._step("direction"):
            return self._conversation.add(
                self.id, checked_text(text), audience=(), directs=tuple(agents), pinned=standing
            )

    @contextmanager
    def undoable(self, label: str) -> Iterator[None]:
        """A transaction for writes of this human's that are made elsewhere. One undo takes them back."""
        with self._step(label):
            yield

    def withdraw(self, directions: Iterable[int]) -> None:
        with self._step("withdrawal"):
            for message_id in directions:
                self._conversation.change("message", message_id, hidden=True)

    def recast(self, title: str, premise: str, agents: Sequence[dict[str, Any]]) -> None:
        """Put these in the place of the agents, who keep their messages."""
        conversation = self._conversation
        with self._step("new cast"):
            for old in conversation.setup.agents:
                conversation.change("speaker", old.id, removed=True)
            for fields in agents:
                conversation.add_speaker(self._store.setup().newcomer(**fields))
            conversation.change("setup", title=title or conversation.setup.title, premise=premise)

    def unattach(self, message_id: int, attachments: Collection[Attachment]) -> None:
        with self._step("removal of a file"):
            left = tuple(a for a in self._settled(message_id).attachments if a not in attachments)
            self._conversation.change("message", message_id, attachments=left, edited=True)

    def edit(self, message_id: int, text: str, started_from: str | None = None) -> None:
        """Revise in place. `started_from` is the text as it was when the editing began."""
        with self._changing("edit", [message_id]):
            message = self._settled(message_id)
            text, notice = checked_text(text, bool(message.attachments)), ""
            if message.deleted:
                notice = "Someone deleted this message meanwhile. Your edit shows if they undo that."
            current = message.text
            if started_from is not None and current not in (started_from, text):
                merged = merge_edits(started_from, text, current)
                text = merged or text
                notice = "Someone else edited this meanwhile. " + (
                    "Both edits are in." if merged else "The inspector keeps theirs, and undo brings it back."
                )
            if text != current:
                self._conversation.change("message", message_id, text=text, edited=True, purged=False)
        if notice:
            self._conversation.emit(Notice(notice, "warning"))

    def delete(self, message_id: int) -> None:
        with self._changing("delete", [message_id]):
            self._conversation.change("message", message_id, deleted=True)

    def toggle(self, message_id: int, flag: Literal["hidden", "pinned"]) -> bool:
        with self._step("hiding" if flag == "hidden" else "pin"):
            value = not getattr(self._store.message(message_id), flag)
            self._conversation.change("message", message_id, **{flag: value})
        return value

    def purge(self, message_id: int) -> bool:
        """Erase a message's text and files, in every revision. False if traces must wait for a reader."""
        message = self._settled(message_id)
        copies = [*self._copies(message), *self._summaries_of(message)]  # sought before the lock is taken
        with self._conversation.writing():
            for erased in {message_id, *copies}:
                self._erase(self._settled(erased))
        return self._store.scrub()

    def _summaries_of(self, message: Message) -> list[int]:
        """With those that carry on from it, or were copied from it, if it is a summary itself."""
        if own := message.summary:
            later = self._store.summaries(own.until - 1)
            return [
                m.id
                for m in later
                if m.text == message.text or (m.speaker == message.speaker and m.id > message.id)
            ]
        return [
            m.id
            for m in self._store.summaries(message.id)
            if Listener(m.speaker).is_meant_to_hear(message) or not (m.summary and m.summary.basis)
        ]

    def _copies(self, message: Message) -> list[int]:
        """Writing one answer of a blind round again carries the others onto the new branch."""
        if not (made := message.generation) or not made.recipe:
            return []
        alike = self._store.replies_to(made.recipe.base)
        return [
            m.id
            for m in alike
            if m.speaker == message.speaker
            and m.generation
            and (m.generation.recipe, m.generation.raw) == (made.recipe, made.raw)
        ]

    def _erase(self, message: Message) -> None:
        reply = message.generation and replace(
            message.generation, raw="", reasoning="", notice="", tool_use=None
        )
        self._store.update(replace(message, text="", attachments=(), purged=True, generation=reply))
        self._store.drop_contents(message.id)
        self._store.drop_edits(message.id)
        for edit in self._store.edits(message.id):
            blank = {name: value for name, value in _ERASED.items() if name in edit.after}
            self._store.rewrite(replace(edit, before=edit.before | blank, after=edit.after | blank))
        self._conversation.log("message", message.id)

    def branch(self, message_id: int) -> None:
        """End the transcript at this message. What followed stays as another branch."""
        with self._step("branch"):
            self._conversation.move_head(message_id)

    def edit_into_branch(self, message_id: int, text: str) -> Message:
        made = list[int]()
        with self._changing("branch", made):
            old = self._store.message(message_id)
            self._conversation.move_head(old.parent)
            new = self._conversation.add_copy(old, text=checked_text(text, bool(old.attachments)))
            made.append(new.id)
            return new

    def jump(self, message_id: int) -> None:
        """Show the branch that holds this message."""
        with self._step("change of branch"):
            if not self._store.on_path(message_id):
                self._conversation.move_head(self._store.last_leaf(message_id))

    def switch(self, message_id: int, offset: int) -> int:
        """Show a neighbouring alternative and return its id; at the end of a cut branch, what followed."""
        choices = alternatives(self._store, self._store.message(message_id))
        index = choices.index(message_id) + offset if message_id in choices else -1
        if 0 <= index < len(choices):
            message_id = choices[index]
        elif offset > 0 and not self._store.page(message_id, 1, backwards=False):
            message_id = (continuations(self._store, message_id) or [message_id])[-1]
        self.jump(message_id)
        return message_id

    def adopt(self, what_if: WhatIf, last_message: int) -> None:
        """Carry on with one continuation of a what-if, and with the model and prompt that made it."""
        with self._step("what-if"):
            self._conversation.move_head(last_message)
            tried = {"model": what_if.model, "system": what_if.system}
            if fields := {name: value for name, value in tried.items() if value is not None}:
                self._conversation.change("speaker", what_if.agent, **fields)

    def add_agent(self, name: str, **fields: Any) -> Speaker:
        with self._step("new agent"):
            agent = self._conversation.setup.newcomer(name, **fields)
            self._conversation.add_speaker(agent)
        return agent

    def change_speaker(self, speaker_id: str, **fields: Any) -> None:
        with self._step("removal" if fields.get("removed") else "change of settings"):
            self._conversation.change("speaker", speaker_id, **fields)

    def take_seat(self, agent_id: str | None) -> None:
        """Answer for this agent in games, in place of its model, and give up any other seat."""
        with self._step("change of seat"):
            setup = self._conversation.setup
            if agent_id and (seat := setup.speaker(agent_id)).player not in ("", self.id):
                holder = setup.speaker(seat.player).name
                raise InputError(
                    f"{holder} plays {seat.name}. To join them in that seat, open this with --as {seat.name}."
                )
            for agent in setup.agents:
                if agent.id == agent_id or agent.player == self.id:
                    self._conversation.change("speaker", agent.id, player=self.id * (agent.id == agent_id))

    def move_agent(self, agent_id: str, offset: int) -> None:
        with self._step("reordering"):
            agents = self._conversation.setup.agents
            at = [agent.id for agent in agents].index(agent_id)
            if 0 <= at + offset < len(agents):
                mover, neighbour = agents[at], agents[at + offset]
                self._conversation.change("speaker", mover.id, rank=neighbour.rank)
                self._conversation.change("speaker", neighbour.id, rank=mover.rank)

    def change_setup(self, **fields: Any) -> None:
        with self._step(f"change of {' and '.join(fields)}"):
            self._conversation.change("setup", **fields)

    def change_rules(self, **fields: Any) -> None:
        for model in filter(None, map(fields.get, ("moderator", "memory_model"))):
            split_model(model)
        with self._step("change of run rules"):
            self._conversation.change("rules", **fields)

    def undo(self) -> tuple[str, int | None]:
        return revert(self._conversation, self.id, "undo")

    def redo(self) -> tuple[str, int | None]:
        return revert(self._conversation, self.id, "redo")
