"""The rules of runs, as a form."""

from collections.abc import Iterable
from typing import Any

from textual.widget import Widget

from chatlab_tui.config.config import Config
from chatlab_tui.core.cast import Rules
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.changes import patched
from chatlab_tui.ui.widgets.dialog import Dialog
from chatlab_tui.ui.widgets.form import Choice, FormRow, Line, as_text, choices_of, from_text

_FIELDS = {  # each rule's label, and what its empty field shows
    "turns": ("Turns", "10; no limit in a game"),
    "order": ("Order", ""),
    "max_cost": ("Cost limit, $", "none"),
    "max_seconds": ("Time limit, s", "none"),
    "stop_phrases": ("Stop phrases", "none; separate them with commas"),
    "stop_on_loop": ("Stop if they repeat", ""),
    "pause_seconds": ("Pause between turns, s", "0"),
    "seed": ("Random seed", "this conversation's own"),
    "moderator": ("Moderator's model", "the first agent's"),
    "blind_rounds": ("Blind rounds first", "0"),
    "human_seat": ("Wait for me each round", ""),
    "seat_wait_seconds": ("Wait for a lost player, s", "30"),
    "memory": ("What no longer fits", ""),
    "memory_model": ("Summaries' model", "each agent's own"),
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
        self._rules = rules
        self._config = config
        self._shown = {name: as_text(getattr(rules, name)) for name in _FIELDS}
        self.fields: dict[str, Line | Choice] = {}
        for name, text in self._shown.items():
            _, placeholder = _FIELDS[name]
            choices = choices_of(Rules, name)
            self.fields[name] = Choice(choices, text) if choices else Line(text, placeholder)

    def body(self) -> Iterable[Widget]:
        for name, field in self.fields.items():
            label, _ = _FIELDS[name]
            yield FormRow((label, field), label_width=27)

    def on_input_submitted(self) -> None:
        self.action_save()

    def action_save(self) -> None:
        typed = {name: field.value for name, field in self.fields.items() if field.value != self._shown[name]}
        try:
            changed = {name: from_text(Rules, name, text) for name, text in typed.items()}
            rules = patched(self._rules, changed)
            for model in (rules.moderator, rules.memory_model):
                if model:
                    self._config.model_named(model)
        except InputError as error:
            self.complain(error)
        else:
            self.finish(changed)
