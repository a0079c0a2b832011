"""A conversation as a session has it open."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import cycle

from chatlab_tui.app.mailbox import Mailbox
from chatlab_tui.core.commands import Ask
from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.core.history.drafts import Draft
from chatlab_tui.core.history.editing import Editor
from chatlab_tui.core.room import Room
from chatlab_tui.store.conversation import SqliteConversationStore

_PRELOAD_LIMIT = 5000  # messages; a longer history is read when a model first needs it


class OpenConversation:
    """A place in one room. `reader` and `mailbox` serve any thread; the rest belongs to the host's."""

    def __init__(self, store: SqliteConversationStore, room: Room, name: str) -> None:
        self.store, self.room, self.reader = store, room, room.reader
        self.editor = Editor(room.conversation, name)
        self.draft = store.draft(self.editor.id)  # as this window last read or wrote it
        self.mailbox = Mailbox()
        room.conversation.listeners.append(self.mailbox.put)

    @property
    def has_content(self) -> bool:
        return self.store.next_id() > 1

    def say(
        self,
        text: str,
        repliers: Iterable[str] = (),
        audience: tuple[str, ...] | None = None,
        speaker: str = "",
    ) -> None:
        """Post `text`, if there is any, and have these agents reply in turn, to the same audience."""
        if text.strip():
            self.editor.post(text, speaker, audience)
        for agent in repliers:
            self.room.send(Ask((agent,), audience))

    def save_draft(self, draft: Draft) -> None:
        """Only a change is written, or a window left idle would erase what was typed in a newer one."""
        if draft != self.draft:
            self.store.save_draft(self.editor.id, draft)
            self.draft = draft

    def fill_models(self, models: Sequence[str]) -> None:
        """Give these models, in turn, to the agents that have none."""
        conversation = self.room.conversation
        lacking = [agent for agent in conversation.setup.agents if not agent.model]
        if lacking and models:
            with conversation.writing():
                for agent, model in zip(lacking, cycle(models)):
                    conversation.change("speaker", agent.id, model=model)

    async def warm_up(self) -> None:
        """Load what the first request will need."""
        for model in dict.fromkeys(agent.model for agent in self.reader.setup.agents if agent.model):
            with suppress(ChatlabError):  # a reply will say what is wrong
                await self.room.models.profile(model)
        if self.reader.length() <= _PRELOAD_LIMIT:
            self.room.conversation.history()
