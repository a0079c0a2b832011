"""The chosen agent's settings, under the tabs. A field takes effect when the user leaves it."""

from concurrent.futures import Future
from typing import TYPE_CHECKING, get_args

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Label

from chatlab_tui.core.cast import COLORS, Speaker, View
from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.text import visible
from chatlab_tui.ui.actions.cast import change_agent
from chatlab_tui.ui.widgets.composer import Composer
from chatlab_tui.ui.widgets.form import Choice, Line, as_text, from_text

if TYPE_CHECKING:
    from chatlab_tui.ui.chat.screen import ChatScreen

_LABELS = {
    "name": "Name",
    "model": "Model",
    "system": "Prompt",
    "view": "View",
    "color": "Colour",
    "muted": "Muted",
    "temperature": "Temp.",
    "max_tokens": "Max tokens",
    "effort": "Effort",
    "context_tokens": "Context",
    "extra": "Extra",
}


class AgentPanel(VerticalScroll, can_focus=False, inherit_bindings=False):
    DEFAULT_CSS = """
    AgentPanel {
        height: auto;
        max-height: 55vh;
        padding: 0 1;
        border: round $edge;
        layout: grid;
        grid-size: 6;
        grid-columns: 8 6fr 11 6fr 7 4fr;
        grid-rows: auto;
        &:focus-within { border: round $primary; }
        Label { color: $primary; width: 100%; text-align: right; padding-right: 1; }
        #model, #extra { column-span: 3; }
        Composer { column-span: 5; min-height: 2; max-height: 25vh; padding: 0; }
        Composer:focus { background: $panel; }
        Line:ansi:focus { text-style: underline; }
    }
    """

    def __init__(self, chat: "ChatScreen") -> None:
        super().__init__()
        self._chat = chat
        self._agent: Speaker | None = None
        self._shown: dict[str, str] = {}
        self.system = Composer()
        self.system.compact = True
        self.system.hint("Who this agent is, and how it should speak")
        self.fields: dict[str, Line | Choice] = {
            "name": Line(),
            "model": Line(placeholder="Enter opens the list"),
            "view": Choice(["default", *get_args(View)]),
            "color": Choice(COLORS),
            "muted": Choice(["no", "yes"]),
            "temperature": Line(placeholder="default"),
            "max_tokens": Line(placeholder="default"),
            "effort": Line(placeholder="default"),
            "context_tokens": Line(placeholder="auto"),
            "extra": Line(placeholder="none, or such as: top_p = 0.9"),
        }

    def _field(self, name: str) -> Widget:
        return self.system if name == "system" else self.fields[name]

    def compose(self) -> ComposeResult:
        for name, label in _LABELS.items():
            self._field(name).id = name
            yield Label(label)
            yield self._field(name)

    def _typed(self) -> dict[str, str]:
        return {name: field.value for name, field in self.fields.items()} | {"system": self.system.text}

    def show(self, agent: Speaker | None) -> None:
        """What the user is in the middle of typing stays, unless another agent is shown."""
        if agent is None or agent == self._agent:
            return
        typed, same = self._typed(), self._agent is not None and self._agent.id == agent.id
        for name, now in typed.items():
            text = visible(as_text(getattr(agent, name))) or ("default" if name == "view" else "")
            if text != now and (not same or now == self._shown[name]):
                if name == "system":
                    self.system.load_text(text)
                else:
                    self.fields[name].value = text
            self._shown[name] = text
        self._agent = agent

    def _changed(self) -> dict[str, str]:
        return {name: text for name, text in self._typed().items() if text != self._shown.get(name, text)}

    async def apply(self) -> bool:
        """Store what was changed, and say whether anything was. A wrong field holds no other back."""
        changed, problems = self._changed(), []
        for name, text in changed.items():
            assert self._agent
            before, self._shown[name] = self._shown[name], text
            try:
                await change_agent(self._chat, self._agent, **{name: from_text(Speaker, name, text)})
            except ChatlabError as error:
                self._shown[name] = before
                problems.append(error)
        if problems:
            raise problems[0]
        return bool(changed)

    def save_in_passing(self) -> list[tuple[str, Future[None]]]:
        """When the app ends: the prompt is worth keeping half-typed, unlike a name or a number."""
        if self._agent is None or (text := self._changed().get("system")) is None:
            return []
        chat = self._chat
        return [
            (text, chat.thread.submit(chat.conversation.editor.change_speaker, self._agent.id, system=text))
        ]

    def discard(self) -> None:
        agent, self._agent = self._agent, None
        self.show(agent)

    async def take(self, key: str) -> bool:
        chat = self._chat
        focused = chat.focused
        order = list(map(self._field, _LABELS))
        moves = {"tab": 1, "shift+tab": -1} | ({} if focused is self.system else {"down": 1, "up": -1})
        if key in ("escape", "ctrl+s"):
            try:
                await self.apply()
            finally:  # a value that was refused must not keep the user in the panel
                self.discard()
                chat.to_composer()
        elif key in moves and focused in order:
            await self.apply()
            chat.set_focus(order[(order.index(focused) + moves[key]) % len(order)])
        elif key == "enter" and focused is not self.system:
            if not await self.apply() and focused is self.fields["model"]:
                await chat.perform("model")
        elif key in ("left", "right", "space") and isinstance(focused, Choice):
            focused.action_step(-1 if key == "left" else 1)
        else:
            return False
        return True

    def on_choice_changed(self) -> None:
        self._apply_soon()

    def on_descendant_blur(self) -> None:
        self._apply_soon()

    def _apply_soon(self) -> None:
        # On the app's queue, so that it cannot interleave with a key.
        self.app.call_later(lambda: self._chat.attempt(self.apply()))
