"""The chosen agent's settings, under the tabs. A field takes effect when the user leaves it."""

from collections.abc import Awaitable, Callable
from typing import get_args

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Label

from chatlab_tui.core.cast import COLORS, Speaker, View
from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.text import visible
from chatlab_tui.ui.widgets.composer import Composer
from chatlab_tui.ui.widgets.form import Choice, Line, as_text, from_text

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
        max-width: 110;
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

    class Edited(Message):
        """A field has been left or stepped, so it is time to `apply`."""

    def __init__(self, change: Callable[..., Awaitable[None]]) -> None:
        """`change` stores fields of an agent."""
        super().__init__()
        self._change = change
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
                await self._change(self._agent, **{name: from_text(Speaker, name, text)})
            except ChatlabError as error:
                self._shown[name] = before
                problems.append(error)
        if problems:
            raise problems[0]
        return bool(changed)

    def unsaved_prompt(self) -> tuple[str, str] | None:
        """With its agent's id. A prompt is worth keeping half-typed, unlike a name or a number."""
        text = self._changed().get("system")
        return (self._agent.id, text) if self._agent and text is not None else None

    def discard(self) -> None:
        agent, self._agent = self._agent, None
        self.show(agent)

    def beside(self, field: Widget, offset: int) -> Widget:
        order = list(map(self._field, _LABELS))
        return order[(order.index(field) + offset) % len(order)] if field in order else order[0]

    def on_choice_changed(self) -> None:
        self.app.post_message(self.Edited())  # on the app's queue, it cannot interleave with a key

    on_descendant_blur = on_choice_changed
