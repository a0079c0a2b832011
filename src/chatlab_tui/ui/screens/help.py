"""Every key and command, from the action table."""

from collections.abc import Iterable
from typing import Any

from rich.table import Table
from rich.text import Text
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from chatlab_tui.ui.keymap import Keymap
from chatlab_tui.ui.widgets.dialog import Page

_INTRODUCTION = (
    "Keys marked • work on the transcript, which {history} reaches. Commands are typed in the input bar, "
    "and act on the last message; after {command} on the transcript, on the selected one. "
    "@Name in a draft asks that agent, and @path attaches a file. ↑ in an empty bar recalls what you sent."
)


class HelpScreen(Page[None]):
    DEFAULT_CSS = "HelpScreen VerticalScroll { padding: 0 1; } HelpScreen Static { margin-top: 1; }"
    BINDINGS = [("f1,q", "cancel")]
    heading = "Keys and commands"
    hints = (("↑↓ pagedown", "scroll"), ("esc", "close"))

    def __init__(self, keymap: Keymap[Any]) -> None:
        super().__init__()
        self._keymap = keymap

    def body(self) -> Iterable[Widget]:
        key = self._keymap.name_of
        table = Table.grid(padding=(0, 1))
        for width in (10, 24, None):
            table.add_column(width=width)
        for title, actions in self._keymap.groups.items():
            if table.rows:
                table.add_row()
            table.add_row("", Text(title, "bold blue"))
            for action in actions:
                keys = " ".join(self._keymap.names_of(action.name))
                mark = "• " if keys and action.scope == "transcript" else ""
                command = Text.assemble(f"/{action.name} ", (action.argument, "dim"))
                table.add_row(Text(mark + keys, "bold"), command, Text(action.summary))
        introduction = _INTRODUCTION.format(history=key("history"), command=f'"{key("command")}"')
        yield VerticalScroll(Static(introduction, markup=False), Static(table))
