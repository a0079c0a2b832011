"""The main screen. It shows what the room reports. Actions work on it, and it knows none of them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Literal

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.timer import Timer

from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.app.session import Session
from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.commands import Command
from chatlab_tui.core.errors import ChatlabError, HeldBack, InputError
from chatlab_tui.core.events import (
    Event,
    Explored,
    MessageChanged,
    Notice,
    PathChanged,
    RunStopped,
    SetupChanged,
)
from chatlab_tui.core.history.listing import conversation_title
from chatlab_tui.core.history.store import Draft
from chatlab_tui.core.messages import Message
from chatlab_tui.core.results.parts import Result
from chatlab_tui.text import one_line, visible
from chatlab_tui.ui.chat import bell, status
from chatlab_tui.ui.chat.consent import ConsentAsker
from chatlab_tui.ui.chat.cost_question import CostAsker
from chatlab_tui.ui.chat.edits import edit_of
from chatlab_tui.ui.chat.home import Home, links_of
from chatlab_tui.ui.chat.input_area import InputArea, Prompt
from chatlab_tui.ui.chat.side_panel import SidePanel
from chatlab_tui.ui.compat.terminal import link_is_behind
from chatlab_tui.ui.keymap import Keymap
from chatlab_tui.ui.transcript import Transcript
from chatlab_tui.ui.widgets.bars import HintBar, TitleBar

Ending = Literal["quit", "detach", "hangup", "terminated"]
_WARM_UP_SECONDS = 0.25
_DRAFT_SECONDS = 0.8
_NOTICE_SECONDS = 6


_WIDE = 120  # columns, from which there is room for the side panel


class ChatScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = "Composer"
    VERTICAL_BREAKPOINTS = [(0, "-cramped"), (20, "-roomy"), (30, "-tall")]

    def __init__(
        self, session: Session, conversation: OpenConversation, keymap: Keymap["ChatScreen"]
    ) -> None:
        super().__init__()
        self.session, self.lab, self.conversation, self.keymap = session, session.lab, conversation, keymap
        self.ending: Ending | None = None
        self._title_bar, self.hint_bar = TitleBar(), HintBar()
        self.transcript = Transcript(conversation.reader)
        self.input = InputArea(conversation.drafts.saved.text, keymap.by_name, session.lab)
        self.seeing_as: Speaker | None = None
        self.home, self._side = Home(keymap), SidePanel()
        self.side_wanted: bool | None = None  # None: where there is room
        self.last_key = time.monotonic()
        self._windows: dict[str, int | None] = {}  # by model
        self._was_waiting = False
        self.external_editor: asyncio.subprocess.Process | None = None
        self.onlookers: list[Callable[[Event], None]] = []  # other screens that follow the room
        self.consent = ConsentAsker(self, session, self._call_back)
        self._cost_asker = CostAsker(self, session, self._call_back)
        self._chosen = conversation.drafts.saved.agent
        self._draft_timer: Timer | None = None
        self._prompted_from_transcript = False
        self._visibility_key = conversation.reader.visibility_key

    def compose(self) -> ComposeResult:
        yield self._title_bar
        yield Horizontal(self.home, self.transcript, self._side, id="middle")
        yield self.input
        yield self.hint_bar

    def on_mount(self) -> None:
        self._listen()
        self.call_after_refresh(self._resume_edit)
        self.call_after_refresh(lambda: self.run_worker(self._fill_home()))
        self.call_after_refresh(self.set_timer, _WARM_UP_SECONDS, self._warm_up)

    def _warm_up(self) -> None:
        self.run_worker(self._learn_windows())

    async def _learn_windows(self) -> None:
        await self.session.thread.call(self.conversation.warm_up)
        for model in {agent.model for agent in self.setup.agents} - {"", *self._windows}:
            with suppress(ChatlabError):  # a reply will say what is wrong
                self._windows[model] = (
                    await self.session.thread.call(self.lab.models.profile, model)
                ).context_window
                self._arrange()

    async def _fill_home(self) -> None:
        if self.home.display:
            with suppress(ChatlabError):  # the library's own screen will say what is wrong
                self.home.set_links(await asyncio.to_thread(links_of, self.lab, self.conversation.id))

    def on_resize(self) -> None:
        with suppress(ChatlabError):
            self._arrange()

    def _arrange(self) -> None:
        """Show the home, or the transcript with or without the side panel."""
        reader = self.conversation.reader
        empty = not (
            self.seeing_as or self.scope == "transcript" or reader.length()
        )  # or undo would lose its key
        self.home.display, self.transcript.display = empty, not empty
        self._side.display = self.shows_side and not empty
        if empty:
            self.home.show(self.setup, self.chosen)
        elif self._side.display:
            self._side.show(reader, self._windows)

    @property
    def shows_side(self) -> bool:
        return self.app.size.width >= _WIDE if self.side_wanted is None else self.side_wanted

    @property
    def conversation_title(self) -> str:
        setup = self.setup
        return conversation_title(setup, () if setup.title else self.conversation.reader.after(None, 5))

    def _call_back(self, text: str) -> None:
        if time.monotonic() - self.last_key > bell.AWAY_SECONDS:
            bell.ring(self.app, text)

    def leave(self, ending: Ending) -> None:
        if self.ending is None:
            self.ending = ending
            if editor := self.external_editor:  # the app cannot end while it waits for this
                with suppress(ProcessLookupError):
                    editor.terminate()
            self.app.exit()

    # The room

    def _listen(self) -> None:
        loop, conversation = asyncio.get_running_loop(), self.conversation
        conversation.mailbox.wake = lambda: loop.call_soon_threadsafe(self.call_later, self._on_news)
        conversation.ask_consent_here()
        recent = conversation.reader.before(None, 50)
        self.input.set_history(
            [m.text for m in recent if m.speaker == conversation.editor.id and m.kind == "speech"]
        )
        self.catch_up()
        self.refresh_bars()

    def show_conversation(self, conversation: OpenConversation) -> None:
        """Show another conversation."""
        self.stop_errand()
        command, self.input.in_flight = self.input.in_flight, []  # which has now done its work
        self.save_draft()
        self.input.in_flight = command
        self.conversation.mailbox.wake = lambda: None
        left_running = self.conversation.owned
        self.conversation, self._chosen, self.seeing_as = conversation, conversation.drafts.saved.agent, None
        self.transcript.set_source(conversation.reader)
        self.input.load_draft(conversation.drafts.saved.text)
        self._listen()
        self.to_composer()
        self._resume_edit()
        self._warm_up()
        self.run_worker(self._fill_home())
        if left_running:
            browse = self.keymap.name_of("browse")
            self.show_notice(
                f"The other conversation is still running. {browse} returns to it; quitting stops it.",
                "warning",
            )

    def _resume_edit(self) -> None:
        draft = self.conversation.drafts.saved
        if not (draft.edit or draft.editing):
            return
        if self.conversation.reader.restricted:  # the edit may be of something that is now a secret
            self.input.remember(draft.edit)
            self.show_notice("You had an edit open. ↑ in the empty input bar recalls what you typed.")
            return
        with suppress(InputError):
            self.begin_edit(draft)
        self.input.composer.fill(draft.edit)

    def _on_news(self) -> None:
        if not link_is_behind(self.app):  # else the news waits in the mailbox, until the link catches up
            self.catch_up()

    def catch_up(self) -> None:
        """Show what the room has reported. Actions call this too, so that the next key sees their result."""
        if not self.app.screen_stack:  # the app ended while an action was waiting for the room
            return
        news = self.conversation.mailbox.take()
        try:
            self.follow_seat()
            for event in news:
                self._show(event)
            if not all(isinstance(e, MessageChanged) and _only_grew(e.message) for e in news):
                self.refresh_bars()
            # A what-if's page follows the room too, and would otherwise wait with no way to answer.
            is_free = bool(self.onlookers) or (self.app.screen is self and not self.input.composer.text)
            if self.consent.follow(self.conversation, may_open=is_free):
                self.show_notice("A tool call is waiting for you. /consent shows it.")
            self._cost_asker.follow(self.conversation)
        except ChatlabError as error:
            self.show_notice(str(error), "error")

    def follow_seat(self) -> None:
        """Read the transcript again if a game has changed which messages the user may see."""
        reader = self.conversation.reader
        if reader.visibility_key == self._visibility_key:
            return
        self._visibility_key = reader.visibility_key
        if not self.seeing_as:
            self.transcript.apply(PathChanged())
        elif reader.restricted and self.seeing_as.player != self.conversation.editor.id:
            self.seeing_as = None
            self.transcript.set_source(reader)

    def _show(self, event: Event) -> None:
        if isinstance(event, MessageChanged) and self._visibility_key:
            if not (seen := self.conversation.reader.seen(event.message)):
                return
            event = MessageChanged(seen, event.on_path)
        for onlooker in self.onlookers:
            onlooker(event)
        if isinstance(event, MessageChanged | PathChanged | SetupChanged) and not self.seeing_as:
            self.transcript.apply(event)
        if isinstance(event, SetupChanged):
            self._warm_up()
        elif isinstance(event, MessageChanged) and event.message.purged:
            prompt = self.input.prompt
            if prompt and prompt.text and prompt.edits and prompt.edits.editing == event.message.id:
                self.close_prompt()
                self.show_notice("The message that you were editing has been purged.", "warning")
            self.input.forget()
        elif isinstance(event, Notice):
            self.show_notice(event.text, event.level)
        elif isinstance(event, RunStopped):
            if event.reason != "user":
                self._call_back(event.detail)
            self.hint_bar.tell(
                status.why_stopped(self.conversation.reader, event, self.keymap.name_of("run")), None
            )
        elif isinstance(event, Explored) and event.finished and not self.onlookers:
            self.show_notice("The what-if is done. Its continuations are in the tree.")

    async def call(self, work: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        """Do something in the room, and show the result."""
        result = await self.session.thread.call(work, *args, **named)
        self.catch_up()
        return result

    async def send(self, command: Command) -> None:
        await self.call(self.conversation.send, command)

    def refresh_bars(self) -> None:
        reader, activity, setup, chosen = (
            self.conversation.reader,
            self.conversation.activity,
            self.setup,
            self.chosen,
        )
        title = (
            f"As {self.seeing_as.name} knows it" if self.seeing_as else self.conversation_title or "chatlab"
        )
        if reader.restricted:
            title += f" · playing {reader.seat.name}" if reader.seat else " · public view"
        self._title_bar.show(title, *status.totals(reader))
        self.input.tabs.show(setup.agents, chosen.id if chosen else "", status.run_state(activity, reader))
        self.input.files.show([file.attachment for file in self.conversation.drafts.files])
        if self.input.panel:
            self.input.panel.show(chosen)
        self.transcript.memory = None if self.seeing_as or not chosen else status.memory(reader, chosen)
        self._arrange()
        run = activity.run
        waiting = bool(reader.turn or (run and run.state == "waiting" and not run.game))
        if waiting and not self._was_waiting:
            self._call_back("It is your turn.")
        self._was_waiting = waiting
        self._refresh_hints()
        if (turn := reader.turn) != self.input.turn:
            self.input.turn = turn
            if self.scope == "input":
                self.input.update_completions(setup)

    def _refresh_hints(self) -> None:
        mode: status.Mode = self.scope
        if prompt := self.input.prompt:
            mode = "edit" if prompt.edits else "line"
        elif mode != "panel" and (self.seeing_as or not self.input.display):
            mode = "seeing as" if self.seeing_as else "watching"
        hints = status.hints(mode, self.keymap, self.conversation.activity, self.conversation.reader)
        self.hint_bar.show(hints, "SELECT" if mode == "transcript" else "")
        if not self.input.prompt:
            self.input.composer.hint(self._invitation())

    def _invitation(self) -> str:
        key, conversation = self.keymap.name_of, self.conversation
        if self.scope == "transcript":
            return f"Letters act on the selected message. {key('write')} comes back here to write"
        if conversation.reader.playing:
            return status.invitation_to_play(conversation.reader, conversation.activity, key("run"))
        if conversation.reader.restricted:
            return "You see what is public. To play, open this with --as NAME; to see it all, /reveal"
        if conversation.drafts.files and self.chosen:
            name = one_line(self.chosen.name, 24)
            return f"Write your question. {key('send')} asks {name}, and {key('all')} asks every agent"
        return status.invitation(conversation.reader, conversation.activity.run, self.chosen, key("send"))

    # What actions work on

    @property
    def scope(self) -> Literal["input", "transcript", "panel"]:
        """Where keys go."""
        if self.focused is self.transcript:
            return "transcript"
        return "input" if self.focused in (None, self.input.composer) else "panel"

    @property
    def setup(self) -> Setup:
        return self.conversation.reader.setup

    @property
    def chosen(self) -> Speaker | None:
        agents = self.setup.agents
        return next((agent for agent in agents if agent.id == self._chosen), agents[0] if agents else None)

    def choose(self, agent_id: str) -> None:
        self._chosen = agent_id
        self.refresh_bars()

    def agent(self, name: str = "") -> Speaker:
        """The agent of this name, or else the one whose tab is chosen."""
        agent = self.setup.named(name) if name else self.chosen
        if agent is None:
            raise InputError("There are no agents yet. Add one with /add NAME.")
        if agent.human:
            raise InputError(f"{agent.name} is a person, not an agent.")
        return agent

    def message(self) -> Message:
        """The selected message, or the last one while no selection shows."""
        if self.seeing_as:  # whose messages have numbers of their own
            raise InputError(f"This is {self.seeing_as.name}'s view. Press Esc to leave it first.")
        shown = self.focused is self.transcript or self.transcript.keep_selection
        if shown and (selected := self.transcript.selected):
            return self.conversation.reader.message(selected.id)
        if last := self.conversation.reader.before(None, 1):
            return last[0]
        raise InputError("There are no messages yet.")

    def result(self) -> Result | None:
        """The result that the selected message ends or, while no selection shows, that of the last job."""
        if self.seeing_as:
            return None
        message = self.message()
        reader = self.conversation.reader
        if message.kind == "ruling":
            return reader.result_shown_at(message) if message.part and message.part.kind == "end" else None
        is_selected = self.focused is self.transcript or self.transcript.keep_selection
        if is_selected or message.kind != "speech" or message.generation is None:
            return None
        return reader.result()

    # Input

    async def attempt(self, work: Awaitable[object]) -> None:
        await self.outcome_of(work)

    async def outcome_of(self, work: Awaitable[object]) -> object:
        """Its result, or None once its failure has been shown."""
        try:
            return await work
        except ChatlabError as error:
            self.show_notice(str(error), "warning" if isinstance(error, HeldBack) else "error")
            return None

    async def open(self, screen: Screen[Any], then: Callable[[Any], Awaitable[object]] | None = None) -> None:
        """Show another screen, and pass on its result unless it was cancelled."""

        async def closed(result: Any) -> None:
            if then and result is not None:
                await self.attempt(then(result))

        await self.app.push_screen(screen, closed)

    def start_errand(self, doing: str, work: Callable[[], Awaitable[None]]) -> None:
        """In the background, so that keys go on working. Stop ends it."""

        async def errand() -> None:
            notice = Notice(f"{doing}… {self.keymap.name_of('stop')} stops it.")
            self.hint_bar.tell(notice, None)
            try:
                await self.attempt(work())
            finally:
                self.hint_bar.withdraw(notice)

        self.run_worker(errand(), group="errand", exclusive=True)

    def stop_errand(self) -> None:
        self.workers.cancel_group(self, "errand")

    def show_notice(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        self.hint_bar.tell(Notice(text, level), _NOTICE_SECONDS if level == "info" else None)

    def to_composer(self) -> None:
        self.input.display = True
        self.set_focus(self.input.composer)
        self.transcript.has_focus = False
        if not self.input.prompt:
            self.transcript.keep_selection = False
            self.transcript.highlight = ""
            self.transcript.select(None)
        self._arrange()
        self._refresh_hints()

    def to_transcript(self) -> None:
        self.home.display, self.transcript.display = False, True
        self.set_focus(self.transcript)
        self.transcript.has_focus = True  # now: Textual would say so only after the next key
        self.input.completions.show([])
        self._refresh_hints()

    def open_prompt(self, prompt: Prompt) -> None:
        if self.input.unsaved_text:
            self.to_composer()
            raise InputError("Save this edit first, or cancel it with Esc.")
        self._prompted_from_transcript = self.focused is self.transcript or self.transcript.keep_selection
        self.transcript.keep_selection = self._prompted_from_transcript
        self.input.open_prompt(prompt)
        self.to_composer()
        self.input.update_completions(self.setup)

    def begin_edit(self, what: Draft) -> None:
        edit = edit_of(self.lab, self.conversation, what)

        async def save(text: str) -> None:
            if text != visible(edit.text) or what.subject == "fork":
                if isinstance(made := await self.call(edit.save, text), Message):
                    self.transcript.select(made.id)
                if edit.done:
                    self.show_notice(edit.done)

        self.open_prompt(Prompt(edit.title, edit.text, save, edits=what))

    def close_prompt(self) -> None:
        self.input.close_prompt()
        if self._prompted_from_transcript:
            self.to_transcript()
        self.transcript.keep_selection = False
        self.refresh_bars()

    def on_text_area_changed(self) -> None:
        if self._draft_timer is None:
            self._draft_timer = self.set_timer(_DRAFT_SECONDS, self.save_draft)

    def save_draft(self) -> Future[None]:
        self._draft_timer = None
        return self.session.thread.submit(self.conversation.drafts.save, self.input.draft(self._chosen))

    def save_typing(self) -> list[tuple[str, Future[None]]]:
        """At the end: store the draft and any setting still being typed. Each text comes with its fate."""
        saving = [
            ("\n\n".join(filter(None, (self.input.unsent, self.input.unsaved_text))), self.save_draft())
        ]
        if typed := self.input.panel and self.input.panel.unsaved_prompt():
            change = self.conversation.editor.change_speaker
            saving.append((typed[1], self.session.thread.submit(change, typed[0], system=typed[1])))
        return saving

    def on_text_selected(self) -> None:
        if self.get_selected_text() and self.input.display and not self.seeing_as:
            self.to_composer()  # marking text is no wish to have letters act on messages

    def on_descendant_focus(self) -> None:
        with suppress(ChatlabError):
            self._refresh_hints()


def _only_grew(message: Message) -> bool:
    """Whether this is just more of a reply, which changes nothing in the bars."""
    return message.status == "streaming" and bool(message.text) and not message.deleted
