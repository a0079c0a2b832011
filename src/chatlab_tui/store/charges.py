"""The record of all that was billed. It outlives conversations, so it holds none of their words."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from chatlab_tui.core.errors import StoreError
from chatlab_tui.core.usage import Spend, Usage
from chatlab_tui.store.database import Database

Grouping = Literal["model", "day", "conversation"]
_GROUP_KEYS = {
    "model": "model",
    "day": "date(time, 'unixepoch', 'localtime')",
    "conversation": "conversation",
}


class Charges:
    """Implements `core.usage.Ledger`. The database is opened only when there is something to record."""

    def __init__(self, open_database: Callable[[], Database]) -> None:
        self._open_database = open_database
        self._unsaved: list[tuple[object, ...]] = []

    def add(self, model: str, spend: Spend, conversation_id: str) -> None:
        usage = spend.usage
        counts = (spend.requests, usage.input, usage.output, spend.cost, spend.unpriced)
        self._unsaved.append((time.time(), model, conversation_id, *counts))
        self.save()

    def save(self) -> None:
        if not self._unsaved:
            return
        with suppress(StoreError):  # the reply must go on, and storing it will report the cause
            database = self._open_database()
            with database.transaction(durable=False):
                database.many("INSERT INTO charges VALUES (?, ?, ?, ?, ?, ?, ?, ?)", self._unsaved)
            self._unsaved = []


def totals(database: Database, by: Grouping, since: float) -> dict[str, Spend]:
    """Returns what was billed from this time on. The key "" stands for no model or no conversation."""
    sql = (
        f"SELECT {_GROUP_KEYS[by]}, sum(requests), sum(input), sum(output), total(cost), sum(unpriced) "
        "FROM charges WHERE time >= ? GROUP BY 1 ORDER BY 1"
    )
    found = {}
    for key, requests, input_tokens, output_tokens, cost, unpriced in database.rows(sql, since):
        found[key] = Spend(requests, Usage(input_tokens, output_tokens), cost, unpriced)
    return found
