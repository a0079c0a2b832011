"""The main screen. It shows what the room reports, and hands every action to the action table."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Literal

from textual import events
from textual.app import ComposeResult
from textual.screen import Screen
from textual.timer import Timer

from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.app.session import Session
from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.commands import Command
from chatlab_tui.core.errors import ChatlabError, InputError
from chatlab_tui.core.events import (
    Event,
    Explored,
    MessageChanged,
    Notice,
    PathChanged,
    RunStopped,
    SetupChanged,
)
from chatlab_tui.core.messages import Message
from chatlab_tui.ui.actions.table import BY_NAME, Keymap
from chatlab_tui.ui.chat import key_routing, status
from chatlab_tui.ui.chat.input_area import InputArea, Prompt
from chatlab_tui.ui.compat.terminal import link_is_behind
from chatlab_tui.ui.transcript import Transcript
from chatlab_tui.ui.widgets.bars import HintBar, Tabs, TitleBar

_DRAFT_SECONDS = 0.8
_NOTICE_SECONDS = 6


class ChatScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = "Composer"
    VERTICAL_BREAKPOINTS = [(0, "-cramped"), (20, "-roomy")]  # noqa: RUF012

    def __init__(self, session: Session, conversation: OpenConversation, keymap: Keymap) -> None:
        super().__init__()
        self.session, self.lab, self.thread, self.conversation, self.keymap = (
            session,
            session.lab,
            session.thread,
            conversation,
            keymap,
        )
        self.title_bar, self.hint_bar = TitleBar(), HintBar()
        self.transcript = Transcript(conversation.reader)
        self.input = InputArea(conversation.draft.text)
        self.seeing_as: Speaker | None = None
        self.external_editor: asyncio.subprocess.Process | None = None
        self.onlookers: list[Callable[[Event], None]] = []  # other screens that follow the room
        self._chosen = conversation.draft.agent
        self._draft_timer: Timer | None = None
        self._prompted_from_transcript = False

    def compose(self) -> ComposeResult:
        yield self.title_bar
        yield self.transcript
        yield self.input
        yield self.hint_bar

    def on_mount(self) -> None:
        self._listen()
        self.call_after_refresh(self._after_first_frame)

    async def _after_first_frame(self) -> None:
        self._resume_edit()
        await self.attempt(self.find_models())
        status.mention_unused_keys(self)
        self.set_timer(0.25, self.warm_up)

    async def find_models(self) -> None:
        """Give a model to the agents that have none, or ask the user for one if there is none to give."""
        agents = self.setup.agents
        if agents and all(agent.model for agent in agents):
            return
        if reachable := self.lab.config.reachable_models():
            await self.call(self.conversation.fill_models, reachable)
        elif not any(agent.model for agent in agents):
            await self.perform("connect")

    def warm_up(self) -> None:
        self.thread.submit(self.conversation.warm_up)

    # The room

    def _listen(self) -> None:
        loop, conversation = asyncio.get_running_loop(), self.conversation
        conversation.mailbox.wake = lambda: loop.call_soon_threadsafe(self.call_later, self._on_news)
        recent = conversation.reader.before(None, 50)
        self.input.set_history(
            [m.text for m in recent if m.speaker == conversation.editor.id and m.audience is None]
        )
        self.catch_up()
        status.refresh(self)

    def show_conversation(self, conversation: OpenConversation) -> None:
        """Show another conversation."""
        self.save_draft()
        self.conversation.mailbox.wake = lambda: None
        left_running = self.conversation.owned
        self.conversation, self._chosen, self.seeing_as = conversation, conversation.draft.agent, None
        self.transcript.set_source(conversation.reader)
        self.input.load_draft(conversation.draft.text)
        self._listen()
        self.to_composer()
        self._resume_edit()
        self.warm_up()
        if left_running:
            browse = self.keymap.name_of("browse")
            self.show_notice(
                f"The other conversation is still running. {browse} returns to it; quitting stops it.",
                "warning",
            )

    def _resume_edit(self) -> None:
        if (draft := self.conversation.draft).editing:
            from chatlab_tui.ui.actions.messages import begin_edit

            begin_edit(self, self.conversation.reader.message(draft.editing))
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
            for event in news:
                self._show(event)
            if not all(isinstance(e, MessageChanged) and status.only_grew(self, e.message) for e in news):
                status.refresh(self)
        except ChatlabError as error:
            self.show_notice(str(error), "error")

    def _show(self, event: Event) -> None:
        for onlooker in self.onlookers:
            onlooker(event)
        if isinstance(event, MessageChanged | PathChanged | SetupChanged) and not self.seeing_as:
            self.transcript.apply(event)
        if isinstance(event, SetupChanged):
            self.warm_up()
        elif isinstance(event, MessageChanged) and event.message.purged:
            self.input.forget()
        elif isinstance(event, Notice):
            self.show_notice(event.text, event.level)
        elif isinstance(event, RunStopped):
            self.hint_bar.tell(status.why_stopped(self, event), None)
        elif isinstance(event, Explored) and event.finished and not self.onlookers:
            self.show_notice("The what-if is done. Its continuations are in the tree.")

    async def call(self, work: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        """Do something in the room, and show the result."""
        result = await self.thread.call(work, *args, **named)
        self.catch_up()
        return result

    async def send(self, command: Command) -> None:
        await self.call(self.conversation.send, command)

    # What actions work on

    @property
    def setup(self) -> Setup:
        return self.conversation.reader.setup

    @property
    def chosen(self) -> Speaker | None:
        agents = self.setup.agents
        return next((agent for agent in agents if agent.id == self._chosen), agents[0] if agents else None)

    def choose(self, agent_id: str) -> None:
        self._chosen = agent_id
        status.refresh(self)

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

    # Input

    async def handle_input(self, event: events.Key | events.Paste) -> bool:
        """Handle a key or a paste, if it is this screen's to handle."""
        try:
            return await key_routing.route(self, event)
        except ChatlabError as error:
            self.show_notice(str(error), "error")
            return True

    async def perform(self, name: str, argument: str = "") -> None:
        await BY_NAME[name].run(self, argument)

    async def attempt(self, work: Awaitable[object]) -> None:
        """For work that does not come from a key, where nothing else would show its failure."""
        try:
            await work
        except ChatlabError as error:
            self.show_notice(str(error), "error")

    async def open(self, screen: Screen[Any], then: Callable[[Any], Awaitable[object]] | None = None) -> None:
        """Show another screen, and pass on its result unless it was cancelled."""

        async def closed(result: Any) -> None:
            if then and result is not None:
                await self.attempt(then(result))

        await self.app.push_screen(screen, closed)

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
        status.refresh_hints(self)

    def to_transcript(self) -> None:
        self.set_focus(self.transcript)
        self.transcript.has_focus = True  # now: Textual would say so only after the next key
        self.input.completions.show([])
        status.refresh_hints(self)

    def open_prompt(self, prompt: Prompt) -> None:
        self._prompted_from_transcript = self.focused is self.transcript or self.transcript.keep_selection
        self.transcript.keep_selection = self._prompted_from_transcript
        self.input.open_prompt(prompt)
        self.to_composer()
        self.input.update_completions(self.setup)

    def close_prompt(self) -> None:
        self.input.close_prompt()
        if self._prompted_from_transcript:
            self.to_transcript()
        self.transcript.keep_selection = False
        status.refresh(self)

    def on_text_area_changed(self) -> None:
        if self._draft_timer is None:
            self._draft_timer = self.set_timer(_DRAFT_SECONDS, self.save_draft)

    def save_draft(self) -> Future[None]:
        self._draft_timer = None
        return self.thread.submit(self.conversation.save_draft, self.input.draft(self._chosen))

    def save_typing(self) -> list[tuple[str, Future[None]]]:
        """At the end: store the draft and any setting still being typed. Each text comes with its fate."""
        saving = [(self.input.unsent, self.save_draft())]
        if panel := self.input.panel:
            saving += panel.save_in_passing()
        return saving

    def on_text_selected(self) -> None:
        if self.get_selected_text() and self.input.display and not self.seeing_as:
            self.to_composer()  # marking text is no wish to have letters act on messages

    async def on_transcript_stepped(self, event: Transcript.Stepped) -> None:
        await self.attempt(self.perform("older" if event.offset < 0 else "newer"))

    def on_descendant_focus(self) -> None:
        with suppress(ChatlabError):
            status.refresh_hints(self)

    async def on_tabs_chosen(self, event: Tabs.Chosen) -> None:
        if event.agent_id is None:
            await self.attempt(self.perform("add"))
        elif self.chosen and event.agent_id == self.chosen.id:
            await self.attempt(self.perform("settings"))
        else:
            await self.attempt(self.perform("agent", self.setup.speaker(event.agent_id).name))
