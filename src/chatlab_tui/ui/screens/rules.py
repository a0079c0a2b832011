"""The rules of runs, as a form."""

from collections.abc import Iterable
from typing import Any, get_args

from textual.widget import Widget

from chatlab_tui.config.config import Config
from chatlab_tui.core.cast import Memory, Order, Rules
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.changes import patched
from chatlab_tui.ui.widgets.dialog import Dialog
from chatlab_tui.ui.widgets.form import Choice, FormRow, Line, as_text, from_text

_LINES = {
    "turns": ("Turns", "10; no limit in a game"),
    "max_cost": ("Cost limit, $", "none"),
    "max_seconds": ("Time limit, s", "none"),
    "stop_phrases": ("Stop phrases", "none; separate them with commas"),
    "pause_seconds": ("Pause between turns, s", "0"),
    "blind_rounds": ("Blind rounds first", "0"),
    "moderator": ("Moderator's model", "the first agent's"),
    "memory_model": ("Summaries' model", "each agent's own"),
    "seed": ("Random seed", "this conversation's own"),
}
_CHOICES = {
    "order": ("Order", get_args(Order)),
    "stop_on_loop": ("Stop if they repeat", ("yes", "no")),
    "memory": ("What no longer fits", get_args(Memory)),
    "human_seat": ("Wait for me each round", ("no", "yes")),
}


class RulesForm(Dialog[dict[str, Any]]):
    BINDINGS = [
        ("enter,ctrl+s", "save"),
        ("down", "app.focus_next"),
        ("up", "app.focus_previous"),
    ]
    heading = "Runs"
    hints = (("↑↓", "field"), ("←→", "change"), ("enter", "save"), ("esc", "cancel"))

    def __init__(self, rules: Rules, config: Config) -> None:
        super().__init__()
        self._rules, self._config = rules, config
        self._shown = {name: as_text(getattr(rules, name)) for name in rules.__struct_fields__}
        self.fields: dict[str, Line | Choice] = {
            name: Line(self._shown[name], _LINES[name][1])
            if name in _LINES
            else Choice(_CHOICES[name][1], self._shown[name])
            for name in self._shown
        }

    def body(self) -> Iterable[Widget]:
        for name, field in self.fields.items():
            yield FormRow(((_LINES.get(name) or _CHOICES[name])[0], field), label_width=24)

    def on_input_submitted(self) -> None:
        self.action_save()

    def action_save(self) -> None:
        typed = {name: field.value for name, field in self.fields.items() if field.value != self._shown[name]}
        try:
            changed = {name: from_text(Rules, name, text) for name, text in typed.items()}
            rules = patched(self._rules, changed)
            for model in filter(None, (rules.moderator, rules.memory_model)):
                self._config.check_model(model)
        except InputError as error:
            self.complain(error)
        else:
            self.finish(changed)
