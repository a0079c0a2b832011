"""Setting up a what-if: how many turns, how many times, and what differs."""

from collections.abc import Iterable

from textual.widget import Widget

from chatlab_tui.config.config import Config
from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.commands import WhatIf
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.reading import Reader
from chatlab_tui.core.messages import Message
from chatlab_tui.core.presence import without_absent
from chatlab_tui.core.running import what_if
from chatlab_tui.text import one_line, visible
from chatlab_tui.ui.widgets.composer import Composer
from chatlab_tui.ui.widgets.dialog import Dialog
from chatlab_tui.ui.widgets.form import Choice, FormRow, Line, from_text

_RECENT = 400  # messages, which is as far back as an order looks


class WhatIfForm(Dialog[WhatIf]):
    DEFAULT_CSS = """
    WhatIfForm FormRow { margin-top: 1; }
    WhatIfForm Composer { min-height: 2; max-height: 20vh; padding: 0; }
    WhatIfForm Composer:focus { background: $panel; }
    """
    BINDINGS = [("ctrl+s,enter", "start")]
    hints = (("tab", "next field"), ("enter", "run it"), ("esc", "cancel"))
    _TEXT_HINTS = (("tab", "next field"), ("enter", "new line"), ("^s", "run it"), ("esc", "cancel"))

    def __init__(self, reader: Reader, config: Config, message: Message, agent: Speaker) -> None:
        super().__init__()
        self._reader = reader
        self._config = config
        self._message = message
        self._agents = reader.setup.agents
        self.heading = f"What if, after {one_line(reader.setup.speaker(message.speaker).name, 30)}'s message"
        self.turns = Line(placeholder="2")
        self.times = Line(placeholder="3")
        self.text = Composer(message.text)
        self.text.compact = True
        self.who = Choice([each.name for each in self._agents], agent.name)
        self.model = Line(agent.model)
        self.system = Composer(agent.system)
        self.system.compact = True

    def body(self) -> Iterable[Widget]:
        yield FormRow(("Turns", self.turns), ("Times", self.times))
        yield FormRow(("Message", self.text))
        yield FormRow(("Agent", self.who), ("Model", self.model))
        yield FormRow(("Prompt", self.system))

    def on_mount(self) -> None:
        """Start with the agent who speaks first, where the order settles that without a model or dice."""
        setup = self._reader.setup
        path = [*self._reader.before(self._message.id, _RECENT), self._message]
        first = what_if.first_speaker(without_absent(setup, self._reader.path()), path)
        if first and setup.rules.order != "random":
            self.who.value = first.name
            self.on_choice_changed()

    def on_descendant_focus(self) -> None:
        self.hint_bar.show(list(self._TEXT_HINTS if isinstance(self.focused, Composer) else self.hints))

    @property
    def _agent(self) -> Speaker:
        return next(agent for agent in self._agents if agent.name == self.who.value)

    def on_choice_changed(self) -> None:
        self.model.value = visible(self._agent.model)
        self.system.load_text(visible(self._agent.system))
        self.system.move_cursor(self.system.document.end)

    def on_input_submitted(self) -> None:
        self.action_start()

    def action_start(self) -> None:
        def changed(typed: str, original: str) -> str | None:
            return None if typed == visible(original) else typed

        try:
            plan = WhatIf(
                message=self._message.id,
                turns=from_text(WhatIf, "turns", self.turns.value.strip() or self.turns.placeholder),
                times=from_text(WhatIf, "times", self.times.value.strip() or self.times.placeholder),
                text=changed(self.text.text, self._message.text),
                agent=self._agent.id,
                model=changed(self._config.expand_alias(self.model.value.strip()), self._agent.model),
                system=changed(self.system.text, self._agent.system),
            )
            what_if.check(plan, self._reader.setup)
            if plan.model:
                self._config.check_model(plan.model)
        except InputError as error:
            self.complain(error)
        else:
            self.finish(plan)
