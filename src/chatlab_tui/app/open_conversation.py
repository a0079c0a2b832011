"""A conversation as a session has it open: the only door to its room."""

import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from typing import Self

from msgspec.structs import replace

from chatlab_tui.app.mailbox import Mailbox
from chatlab_tui.core import inspection
from chatlab_tui.core.attachments import Attachment, File, check_amount, loaded
from chatlab_tui.core.cast import folder_readers
from chatlab_tui.core.commands import Ask, Start
from chatlab_tui.core.errors import ChatlabError, InputError, StoreError
from chatlab_tui.core.events import Activity, Run, RunStopped
from chatlab_tui.core.game_types import GameProtocol, Part
from chatlab_tui.core.games.position import Functions, Position, find_referee, opening
from chatlab_tui.core.games.replay import replies_due
from chatlab_tui.core.games.replies import read_form
from chatlab_tui.core.games.rulings import follow_change, write_rulings
from chatlab_tui.core.games.seat import SeatReader
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.editing import Editor
from chatlab_tui.core.history.store import Draft
from chatlab_tui.core.messages import Message
from chatlab_tui.core.ownership import Ownership
from chatlab_tui.core.prompts.version_2_games import form_cue
from chatlab_tui.core.replies.call import Caller
from chatlab_tui.core.replies.tool_offer import offer_for
from chatlab_tui.core.room import Room
from chatlab_tui.core.running.steps import is_turn
from chatlab_tui.core.tool_types import FILES, ToolCall
from chatlab_tui.core.usage import UNLIMITED, CostLimit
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
        user_limit: CostLimit = UNLIMITED,
        functions: Functions | None = None,
    ) -> None:
        """With a `name`, that human is here and sees replies grow. Without, it costs far less."""
        self.id, self._store = store.id, store
        self._conversation = Conversation(store, watched=bool(name))
        self._room = Room(self._conversation, caller, whole_rounds, user_limit, functions)
        self._ownership = Ownership(self._room)
        self.mailbox, self._functions = Mailbox(), functions or {}
        self.send, self.idle, self.leave = self._ownership.send, self._ownership.idle, self._ownership.leave
        self._consents = caller.consents
        self.listen = self._conversation.listeners.append
        if name:
            self.editor = Editor(
                self._conversation, name, partial(follow_change, self._conversation, self._functions)
            )
            self.draft = store.draft(self.editor.id)  # as this window last read or wrote it
            # With their bytes, because another window of the same person may empty the stored draft.
            self.files = [loaded(attachment, store.content) for attachment in self.draft.attachments]
            self.listen(self.mailbox.put)

        self.reader = SeatReader(self._conversation, self.editor.id if name else "nobody")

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

    def set_human_present(self, present: bool) -> None:
        self._room.runner.set_human_present(present)
        self._consents.set_human_present(present)

    def ask_consent_here(self) -> None:
        """For a front end that can answer `waiting_calls`. Until then, such calls are refused."""
        self._consents.has_screen = True

    @property
    def waiting_calls(self) -> list[tuple[Message, int, ToolCall]]:
        """The calls that wait for a Consent, in any process, each with its place in its reply."""
        return [
            (message, place, call)
            for message in tuple(self._conversation.live.values())
            if message.generation and (use := message.generation.tool_use)
            for place, call in enumerate(use.calls)
            if call.state == "waiting"
        ]

    @property
    def cost_questions(self) -> dict[int, str]:
        """The replies that wait for a Consent to their cost, each with the reason why it is needed."""
        return dict(self._consents.cost_questions)

    def open_folder(self, folder: str) -> None:
        """Let agents read in this checked folder; "" closes it. If none has the tool for that, all get it."""
        conversation = self._conversation
        with conversation.writing():
            agents = conversation.setup.agents
            conversation.change("setup", access=replace(conversation.setup.access, folder=folder))
            for agent in folder_readers(agents) if folder else ():
                conversation.change("speaker", agent.id, tools=(*agent.tools, FILES))

    def revoke_consents(self) -> None:
        with self._conversation.writing():
            self._conversation.change("setup", access=replace(self._conversation.setup.access, allowed=()))

    async def run(self, turns: int | None = None) -> RunStopped:
        """Run to the end, and say why it came."""
        self.send(Start(turns))
        if not self.owned:
            raise InputError("This conversation is already running in another process.")
        await self.idle()
        assert self.stopped
        return self.stopped

    async def ask_all(self, agents: Sequence[str]) -> RunStopped:
        """One blind round, told as a run. It is an error only if no answer came."""
        started, before = time.monotonic(), self.reader.head()
        self.send(Ask(tuple(agents)))
        if not self.owned:
            raise InputError("This conversation is running in another process, which will get the answers.")
        await self.idle()
        replies = [message for message in self.reader.scan(before) if message.generation]
        run = Run(turns=len(agents), done=sum(map(is_turn, replies)), seconds=time.monotonic() - started)
        lacked_money = any(reply.generation and reply.generation.fault == "budget" for reply in replies)
        budget = self._room.rounds.caller.refused_by
        by_ceiling = lacked_money and budget is not None and budget.limit.is_ceiling
        if not run.done:
            return RunStopped("error", "No answer came.", run, by_ceiling=by_ceiling)
        detail = f"{run.done} of {run.turns} answered." if run.done < run.turns else ""
        return RunStopped("turns", detail, run, by_ceiling=by_ceiling)

    def say(
        self,
        text: str,
        repliers: Iterable[str] = (),
        audience: tuple[str, ...] | None = None,
        speaker: str = "",
    ) -> None:
        """Post `text` and the draft's files, if any. These agents reply in turn, to the same audience."""
        if text.strip() or self.files:
            self._post(text, speaker, audience)
        for agent in repliers:
            self.send(Ask((agent,), audience))

    def _post(
        self, text: str, speaker: str, audience: tuple[str, ...] | None, part: Part | None = None
    ) -> None:
        self.editor.post(text, speaker, audience, self.files, part)
        self.files = []
        with suppress(StoreError):  # the post stands, and the next change to the draft tries again
            self.save_draft(self.draft)

    def begin(self, protocol: GameProtocol, text: str = "", players: Collection[str] = ()) -> None:
        """Post `text`, if any, and open a game for these agents or the unmuted ones. A run then plays it."""
        if self.activity.busy:
            raise InputError("Wait for the reply, or stop the run, before another game begins.")
        if protocol.referee:
            find_referee(protocol.referee, self._functions)
        setup = self._conversation.setup
        if players:
            setup = replace(
                setup, speakers=tuple(replace(s, muted=s.id not in players) for s in setup.speakers)
            )
        start = opening(protocol, setup, self.id, self.reader.length())
        if text.strip() or not players:  # from the shell, the screen's draft stays as it is
            self.say(text)
        with self._conversation.writing():
            write_rulings(self._conversation, Position([start]))

    def answer(self, text: str, speaker: str) -> bool:
        """Give a player's answer to the open question, and play on. False if none is due from them."""
        self._conversation.catch_up()
        waiting = replies_due(self._conversation.setup, self._conversation.path())
        if not (due := next((due for due in waiting if due.speaker == speaker), None)):
            return False
        if due.part.form.fields and read_form(text, due.part.form) is None:
            raise InputError(f"That gives no clear answer. {form_cue(due.part.form, None)}")
        self._post(text, speaker, due.audience, due.part)
        if not (run := self._store.ownership.activity().run) or run.state == "paused":
            self.send(Start())
        return True

    def save_draft(self, draft: Draft) -> None:
        """Only a change is written, or a window left idle would erase what was typed in a newer one."""
        draft = replace(draft, attachments=tuple(file.attachment for file in self.files))
        if draft != self.draft:
            self._store.save_draft(
                self.editor.id, draft, self.files if draft.attachments != self.draft.attachments else ()
            )
            self.draft = draft

    def attach(self, files: Sequence[File]) -> None:
        """Add files to the draft. One that it already has is brought up to date."""
        by_name = {file.attachment.name: file for file in (*self.files, *files)}
        check_amount([file.attachment for file in by_name.values()])
        had, self.files = self.files, list(by_name.values())
        try:
            self.save_draft(self.draft)
        except StoreError:
            self.files = had
            raise

    def unattach(self, attachments: Collection[Attachment]) -> None:
        self.files = [file for file in self.files if file.attachment not in attachments]
        self.save_draft(self.draft)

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
        caller = self._room.rounds.caller
        seen = await inspection.next_request(self._conversation, caller, agent_id)
        if not seen.agent.tools:
            return seen
        with suppress(ChatlabError):  # the request can be previewed without a key
            profile, folder = await caller.profile(seen.agent.model), seen.setup.access.folder
            offer = await offer_for(seen.agent, profile, caller.find_tools, folder)
            seen = replace(seen, recipe=replace(seen.recipe, tools=offer.specs))
        return seen

    async def warm_up(self) -> None:
        """Load what the first request will need."""
        for model in dict.fromkeys(agent.model for agent in self.reader.setup.agents if agent.model):
            with suppress(ChatlabError):  # a reply will say what is wrong
                await self._room.rounds.caller.models.profile(model)
        count = _PRELOADED if self.reader.length() <= _PRELOADED else _RECENT
        list(islice(reversed(self._conversation.path()), count))
