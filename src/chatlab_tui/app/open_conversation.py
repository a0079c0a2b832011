"""A conversation as a session has it open: the only door to its room."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import cycle, islice
from typing import Self

from chatlab_tui.app.mailbox import Mailbox
from chatlab_tui.core import inspection
from chatlab_tui.core.commands import Ask, Start
from chatlab_tui.core.errors import ChatlabError, InputError
from chatlab_tui.core.events import Activity, RunStopped
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.editing import Editor
from chatlab_tui.core.history.reading import Reader
from chatlab_tui.core.history.store import Draft
from chatlab_tui.core.messages import Message
from chatlab_tui.core.ownership import Ownership
from chatlab_tui.core.replies.call import Caller
from chatlab_tui.core.room import Room
from chatlab_tui.store.conversation import SqliteConversationStore

_PRELOADED = 5000  # messages; of a longer path, only the end is read before a model needs it
_RECENT = 500


class OpenConversation:
    """Use as `async with`, on one event loop. `reader`, `mailbox` and the properties serve any thread."""

    def __init__(
        self,
        store: SqliteConversationStore,
        caller: Caller,
        name: str = "",
        whole_rounds: bool = False,
        cost_ceiling: float | None = None,
    ) -> None:
        """With a `name`, that human is here and sees replies grow. Without, it costs far less."""
        self.id, self._store = store.id, store
        self._conversation = Conversation(store, watched=bool(name))
        self._room = Room(self._conversation, caller, whole_rounds, cost_ceiling)
        self._ownership = Ownership(self._room)
        self.reader, self.mailbox = Reader(self._conversation), Mailbox()
        self.send, self.idle, self.leave = self._ownership.send, self._ownership.idle, self._ownership.leave
        self.set_human_present = self._room.runner.set_human_present
        self.listen = self._conversation.listeners.append
        if name:
            self.editor = Editor(self._conversation, name)
            self.draft = store.draft(self.editor.id)  # as this window last read or wrote it
            self.listen(self.mailbox.put)

    async def __aenter__(self) -> Self:
        self._ownership.open()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._ownership.close()

    @property
    def activity(self) -> Activity:
        return self._ownership.activity

    @property
    def owned(self) -> bool:
        """Whether this process is the one that calls its models just now."""
        return self._ownership.owned

    @property
    def stopped(self) -> RunStopped | None:
        """Why this process's last run of it ended."""
        return self._room.runner.stopped

    @property
    def unsaved(self) -> list[Message]:
        """The replies that the store would not take."""
        return [writer.message for writer in self._room.rounds.unsaved]

    async def run(self, turns: int | None = None) -> RunStopped:
        """Run to the end, and say why it came."""
        self.send(Start(turns))
        if not self.owned:
            raise InputError("This conversation is already running in another process.")
        await self.idle()
        assert self.stopped
        return self.stopped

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
            self.send(Ask((agent,), audience))

    def save_draft(self, draft: Draft) -> None:
        """Only a change is written, or a window left idle would erase what was typed in a newer one."""
        if draft != self.draft:
            self._store.save_draft(self.editor.id, draft)
            self.draft = draft

    def fill_models(self, models: Sequence[str]) -> None:
        """Give these models, in turn, to the agents that have none."""
        lacking = [agent for agent in self.reader.setup.agents if not agent.model]
        if lacking and models:
            with self._conversation.writing():
                for agent, model in zip(lacking, cycle(models)):
                    self._conversation.change("speaker", agent.id, model=model)

    def past_request(self, message_id: int) -> inspection.Inspection | None:
        return inspection.past_request(self._conversation, self.reader.message(message_id))

    async def next_request(self, agent_id: str) -> inspection.Inspection:
        return await inspection.next_request(self._conversation, self._room.rounds.caller, agent_id)

    async def warm_up(self) -> None:
        """Load what the first request will need."""
        for model in dict.fromkeys(agent.model for agent in self.reader.setup.agents if agent.model):
            with suppress(ChatlabError):  # a reply will say what is wrong
                await self._room.rounds.caller.models.profile(model)
        count = _PRELOADED if self.reader.length() <= _PRELOADED else _RECENT
        list(islice(reversed(self._conversation.path()), count))
