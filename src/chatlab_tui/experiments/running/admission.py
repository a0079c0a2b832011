"""Spending a cost limit on runs that can finish, and not on the first turns of hundreds."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from itertools import islice

from chatlab_tui.core.replies.budget import Budget
from chatlab_tui.core.usage import Spend
from chatlab_tui.text import dollars

Place = tuple[str, str, int]  # the keys of a condition and a row, and a repeat
_MARGIN = 1.25
_CONDITIONS_COMPARED = 8


class Admission:
    """A run begins once the money left covers it and those under way, or once it would be alone."""

    def __init__(self, budget: Budget, worst_case: Callable[[str], float]) -> None:
        """`worst_case` gives the most that a run of a condition can cost."""
        self._budget = budget
        self._worst_case = worst_case
        self._highest: dict[str, float] = {}  # by condition: the cost of its costliest finished run
        self._least_needed: dict[str, float] = {}  # by condition: with less, none of its runs had finished
        self._spent: dict[Place, float] = {}  # by each run under way
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()

    def learn(self, condition: str, spend: Spend) -> None:
        """Record what a finished run has cost."""
        self._highest[condition] = max(spend.cost, self._highest.get(condition, 0))
        # The last request may pass the limit, so the money need only cover those before it.
        needed = round(spend.cost - spend.cost / max(spend.requests, 1), 10)
        self._least_needed[condition] = min(needed, self._least_needed.get(condition, math.inf))

    def follow(self, place: Place, spent: float) -> None:
        """Record what a run under way has spent so far."""
        self._spent[place] = spent
        self._changed.set()  # a first bill may have told what runs cost

    def can_finish(self, condition: str) -> bool:
        """Return whether a new run could finish with the money left. If not, the budget records why."""
        budget = self._budget
        if max(budget.left, 0) >= self._least_needed.get(condition, 0):
            return True
        limit = dollars(budget.limit.dollars)
        budget.refusal(
            f"only {dollars(budget.left)} of {limit} is left, which is too little for another run."
        )
        return False

    def _expected(self, condition: str) -> float:
        """Guess the cost of a run.

        A new condition is taken to come twice as near to its worst case as the latest others did.
        """
        if condition in self._highest:
            return self._highest[condition] * _MARGIN
        shares = []
        for other, cost in islice(reversed(self._highest.items()), _CONDITIONS_COMPARED):
            worst = self._worst_case(other)
            if cost and 0 < worst < math.inf:
                shares.append(2 * cost / worst)
        share = min(max(shares, default=1), 1)
        return self._budget.amount_to_reserve(self._worst_case(condition)) * share

    def _fits(self, place: Place) -> bool:
        if not self._spent or not self._budget.limit.is_set or self._budget.is_spent:
            return True
        expected = cache(self._expected)
        needed = expected(place[0])
        for (condition, _, _), spent in self._spent.items():
            needed += max(0, expected(condition) - spent)
        return needed <= self._budget.left

    @asynccontextmanager
    async def admitted(self, place: Place) -> AsyncIterator[None]:
        async with self._queue:
            while not self._fits(place):
                self._changed.clear()
                await self._changed.wait()
            self._spent[place] = 0
        try:
            yield
        finally:
            del self._spent[place]
            self._changed.set()
