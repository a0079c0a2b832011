"""Asking the person whether a tool call may run."""

from collections.abc import Callable, Iterable
from typing import Any

from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import OptionList, Static

from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.app.session import Session
from chatlab_tui.core.commands import Answer, Consent
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.tool_types import ToolCall
from chatlab_tui.core.tool_words import argument_text
from chatlab_tui.text import one_line, visible
from chatlab_tui.ui.widgets.dialog import Dialog

_ANSWERS: tuple[Answer, ...] = ("no", "once", "conversation")
_OTHER_ROWS = 10
_Key = tuple[str, int, int]  # a conversation, a message and a call


class ConsentDialog(Dialog[Answer]):
    """No letter answers it, and Enter alone refuses: it may open just as someone begins to type."""

    DEFAULT_CSS = """
    ConsentDialog VerticalScroll { height: auto; margin-bottom: 1; }
    ConsentDialog OptionList { height: 3; }
    """
    BINDINGS = [Binding("pageup", "page(-1)", priority=True), Binding("pagedown", "page(1)", priority=True)]
    AUTO_FOCUS = "OptionList"
    hints = (("↑↓", "choose"), ("enter", "answer"), ("pgdn", "scroll"), ("esc", "later"))

    def __init__(self, agent: str, call: ToolCall) -> None:
        super().__init__()
        self.heading, self._call = f"{agent} asks to use a tool", call

    def body(self) -> Iterable[Widget]:
        call = self._call
        given = Content(f"\n{visible(argument_text(call)) or '(no arguments)'}")
        yield VerticalScroll(Static(Content.styled(one_line(call.name), "bold") + given))
        always = f"Yes, and every {one_line(call.subject, 64)} call in this conversation"
        yield OptionList(*map(Content, ("No", "Yes, once", always)))

    def on_resize(self) -> None:
        for arguments in self.query(VerticalScroll):  # so that the answers stay in sight
            arguments.styles.max_height = max(2, self.app.size.height - _OTHER_ROWS)

    def action_page(self, direction: int) -> None:
        arguments = self.query_one(VerticalScroll)
        arguments.scroll_relative(y=direction * max(1, arguments.size.height - 1), animate=False)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.finish(_ANSWERS[event.option_index])


class ConsentAsker:
    """Shows each waiting call in turn, and takes its dialog away if another window answers first."""

    def __init__(self, screen: Screen[Any], session: Session, call_back: Callable[[str], None]) -> None:
        self._screen, self._session, self._call_back = screen, session, call_back
        self._known: set[_Key] = set()
        self._shown: tuple[_Key, ConsentDialog] | None = None
        self._put_off: set[_Key] = set()

    def follow(self, conversation: OpenConversation, may_open: bool) -> bool:
        """Whether a call waits that is not being shown."""
        waiting = {(conversation.id, m.id, place): (m, call) for m, place, call in conversation.waiting_calls}
        if waiting.keys() - self._known:
            self._call_back("A tool call is waiting for you.")
        self._known = set(waiting)
        self._put_off &= self._known
        if self._shown:
            if self._shown[0] not in waiting:
                self._shown[1].finish(None)
            return False
        key = next((key for key in waiting if key not in self._put_off), None)
        if key is None or not may_open:
            return bool(waiting)
        message, call = waiting[key]

        def answered(answer: Answer | None) -> None:
            self._shown = None
            self._put_off.add(key)
            if answer:
                self._session.thread.submit(conversation.send, Consent(message.id, key[2], answer))
            else:
                conversation.mailbox.wake()

        self._shown = key, ConsentDialog(conversation.reader.setup.speaker(message.speaker).name, call)
        self._screen.app.push_screen(self._shown[1], answered)
        return False

    def ask_again(self, conversation: OpenConversation) -> None:
        if not conversation.waiting_calls:
            raise InputError("No tool call is waiting for consent.")
        self._put_off.clear()
        self.follow(conversation, may_open=True)
