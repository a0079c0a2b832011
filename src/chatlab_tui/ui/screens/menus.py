"""Choosing one thing from a list by typing: the command palette and the scenario menu."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from textual.content import Content
from textual.fuzzy import Matcher
from textual.widget import Widget
from textual.widgets import OptionList

from chatlab_tui.config.scenarios import described_scenarios
from chatlab_tui.text import one_line
from chatlab_tui.ui.keymap import Keymap
from chatlab_tui.ui.widgets.bars import muted
from chatlab_tui.ui.widgets.dialog import Dialog
from chatlab_tui.ui.widgets.form import Line

_MAX_ROWS = 20
_FRAME_ROWS = 8


class Entry(NamedTuple):
    value: str
    label: str
    note: str
    group: str = ""  # shown beside the first entry of each group


def _matching(entries: Sequence[Entry], query: str) -> list[Entry]:
    """The entries that match a lower-case query, the best matches first."""
    fuzzy = Matcher(query[:20])
    exact = []
    in_label = []
    in_note = []
    scattered = []
    for entry in entries:
        label = entry.label.lower()
        if query.lstrip("/") == entry.value:
            exact.append(entry)
        elif query in label:
            in_label.append(entry)
        elif all(word in f"{label} {entry.note.lower()}" for word in query.split()):
            in_note.append(entry)
        elif fuzzy.match(label) > 0:
            scattered.append(entry)
    return exact + in_label + in_note + scattered


class Menu(Dialog[str]):
    DEFAULT_CSS = "Menu OptionList { margin-top: 1; }"
    BINDINGS = [("up", "move(-1)"), ("down", "move(1)")]
    hints = (("↑↓", "choose"), ("enter", "go"), ("esc", "close"))
    widest = 112  # for the notes

    def __init__(self, heading: str, entries: Sequence[Entry]) -> None:
        super().__init__()
        self.heading = heading
        self._entries = entries
        self._shown = list(entries)
        self._filter = Line(placeholder="Type to narrow the list")
        self._list = OptionList()
        self._list.can_focus = False
        self._filtered_by: str | None = None

    def body(self) -> Iterable[Widget]:
        return self._filter, self._list

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_resize(self) -> None:
        self._list.styles.height = max(
            3, min(len(self._entries), _MAX_ROWS, self.app.size.height - _FRAME_ROWS)
        )

    def on_input_changed(self) -> None:
        query = self._filter.value.strip().lower()
        if query == self._filtered_by:
            return
        self._filtered_by = query
        self._shown = _matching(self._entries, query)
        width = max(len(entry.label) for entry in self._entries) + 2
        group_width = max(len(entry.group) for entry in self._entries)
        rows = []
        group_above = ""
        for entry in self._shown:
            row = Content(f"{entry.label:{width}}") + muted(self, entry.note)
            if group_width and not query:
                heading = entry.group if entry.group != group_above else ""
                row = Content.styled(f"{heading:{group_width}}  ", "bold $primary") + row
            group_above = entry.group
            rows.append(row)
        self._list.set_options(rows)
        self._list.highlighted = 0 if self._shown else None

    def action_move(self, offset: int) -> None:
        if self._shown:
            self._list.highlighted = ((self._list.highlighted or 0) + offset) % len(self._shown)

    def on_input_submitted(self) -> None:
        self.on_input_changed()
        self.on_option_list_option_selected()

    def on_option_list_option_selected(self) -> None:
        if self._list.highlighted is not None:
            self.finish(self._shown[self._list.highlighted].value)


def palette_menu(keymap: Keymap[Any]) -> Menu:
    entries = []
    for group, action in keymap.listed():
        note = action.summary
        if keys := keymap.names_of(action.name):
            note += f" ({keys[0]})"
        if options := keymap.options_of(action):
            note += f". Also {', '.join(options)}"
        entries.append(Entry(action.name, f"/{action.name}", note, group))
    return Menu("Commands", entries)


def scenario_menu(same_cast: str) -> Menu:
    entries = [Entry(name, one_line(name), one_line(about)) for name, about in described_scenarios().items()]
    return Menu(
        "New conversation",
        [
            Entry("", "blank", "Your usual cast, and nothing said yet."),
            Entry(same_cast, same_cast, "This cast, premise and rules."),
            *entries,
        ],
    )
