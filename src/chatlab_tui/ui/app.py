"""The application: its themes, the order of its keys, and the ways in which it can end."""

import asyncio
import signal
import threading
from contextlib import suppress
from typing import ClassVar, Literal

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen

from chatlab_tui.app.crashes import describe_crash
from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.app.session import Session
from chatlab_tui.ui.actions.table import Keymap
from chatlab_tui.ui.chat.screen import ChatScreen
from chatlab_tui.ui.compat.frames import lean
from chatlab_tui.ui.compat.terminal import Terminal, link_is_behind
from chatlab_tui.ui.theme import THEMES, use_themes

Ending = Literal["quit", "detach", "hangup", "terminated"]


class ChatlabApp(App[None]):
    CSS_PATH = "app.tcss"
    TITLE = "chatlab"
    ENABLE_COMMAND_PALETTE = False  # chatlab has its own, on the action table
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "screen.copy_text", show=False)]

    def __init__(self, session: Session, conversation: OpenConversation, keymap: Keymap) -> None:
        super().__init__(driver_class=Terminal)
        self.session, self.lab, self.thread = session, session.lab, session.thread
        self.chat = ChatScreen(session, conversation, keymap)
        self.ending: Ending = "quit"
        self.animation_level = "none"
        use_themes(self, self.lab.config.ui.theme)

    def get_default_screen(self) -> Screen[None]:
        return self.chat

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {name: THEMES[0].variables[name] for name in ("muted", "edge")}

    def on_mount(self) -> None:
        if not self.is_headless and threading.current_thread() is threading.main_thread():
            loop = asyncio.get_running_loop()
            loop.add_signal_handler(signal.SIGHUP, self.leave, "hangup")
            loop.add_signal_handler(signal.SIGTERM, self.leave, "terminated")
            loop.add_signal_handler(signal.SIGINT, self._interrupt)

    def _interrupt(self) -> None:
        if not self.chat.external_editor:  # there, Ctrl+C is the editor's business
            self.leave("terminated")

    def leave(self, ending: Ending) -> None:
        if not self._exit:
            self.ending = ending
            if editor := self.chat.external_editor:  # the app cannot end while it waits for this
                with suppress(ProcessLookupError):
                    editor.terminate()
            self.exit()

    def on_hung_up(self) -> None:
        self.leave("hangup")

    def on_caught_up(self) -> None:
        self.chat.catch_up()
        self.screen.refresh()

    def _display(self, screen: Screen[object], renderable: RenderableType | None) -> None:
        if not link_is_behind(self):
            super()._display(screen, lean(renderable))

    async def on_event(self, event: events.Event) -> None:
        """Keys are handled here, each to its end, because they would overtake each other between widgets."""
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded and self.screen_stack:
            if not self.app_focus:
                self.app_focus = True
            if await self.chat.handle_input(event):
                return
        await super().on_event(event)

    def _handle_exception(self, error: Exception) -> None:
        """Textual's own display shows local variables, and one of them could be a key."""
        self._return_code = 1
        if self._exception is None:
            self._exception = error
            self._exception_event.set()
        self.panic(Text(describe_crash(getattr(error, "error", None) or error)))
