"""Tokens and cost, by agent."""

from collections.abc import Iterable

from rich.table import Table
from rich.text import Text
from textual.widget import Widget
from textual.widgets import Static

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.usage import Spend
from chatlab_tui.text import one_line
from chatlab_tui.ui.widgets.dialog import Dialog


class CostsDialog(Dialog[None]):
    heading = "Tokens and cost, over all branches"

    def __init__(self, setup: Setup, spend: dict[str, Spend]) -> None:
        super().__init__()
        self._names = setup.labels | {"": "Moderator and /summary"}
        self._spend = spend

    def body(self) -> Iterable[Widget]:
        table = Table(box=None, expand=True, pad_edge=False)
        for title in ("Agent", "Requests", "Input", "Cached", "Output", "Cost"):
            table.add_column(title, justify="left" if title == "Agent" else "right")
        total = sum(self._spend.values(), Spend())
        rows = [(name, self._spend[key]) for key, name in self._names.items() if key in self._spend]
        for name, spend in (*rows, ("Total", total)):
            counts = (spend.requests, spend.usage.input, spend.usage.cached, spend.usage.output)
            cells = (one_line(name, 24), *(f"{count:,}" for count in counts), spend.price_text)
            table.add_row(*map(Text, cells), style="bold" if spend is total else None)
        yield Static(table)
        if total.usage.estimated:
            yield Static("\nSome counts are estimates: a reply ended before the server gave its own.")
        if total.unpriced:
            yield Static("\nFor an unknown price, add the model to [prices] in your config.", markup=False)
