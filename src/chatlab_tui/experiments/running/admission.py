"""Spending a cost limit on runs that can finish, and not on the first turns of hundreds."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from itertools import islice

from chatlab_tui.core.replies.budget import Budget

Place = tuple[str, str, int]  # the keys of a condition and a row, and a repeat
_MARGIN = 1.25


class Admission:
    """A run begins once the money left covers it and those under way, or once it would be alone."""

    def __init__(self, budget: Budget, worst_case: Callable[[str], float]) -> None:
        """`worst_case` is the most that a run of a condition can cost."""
        self._budget, self._worst_case = budget, worst_case
        self._dearest: dict[str, float] = {}  # finished run, by condition
        self._spent: dict[Place, float] = {}  # by each run under way
        self._queue, self._left = asyncio.Lock(), asyncio.Event()

    def learn(self, condition: str, cost: float) -> None:
        self._dearest[condition] = max(cost, self._dearest.get(condition, 0))

    def follow(self, place: Place, spent: float) -> None:
        self._spent[place] = spent
        self._left.set()  # a first bill may have told what runs cost

    def _expected(self, condition: str) -> float:
        """A new condition is taken to come as near to its worst case as the latest others did, and more."""
        if condition in self._dearest:
            return self._dearest[condition] * _MARGIN
        others = (
            (cost, self._worst_case(other)) for other, cost in islice(reversed(self._dearest.items()), 8)
        )
        share = max((2 * cost / worst for cost, worst in others if cost and 0 < worst < math.inf), default=1)
        return self._budget.amount_to_reserve(self._worst_case(condition)) * min(share, 1)

    def _fits(self, place: Place) -> bool:
        if not self._spent or not self._budget.limit.is_set or self._budget.is_spent:
            return True
        runs, expected = (*self._spent.items(), (place, 0)), cache(self._expected)
        needed = sum(max(0, expected(condition) - spent) for (condition, *_), spent in runs)
        return needed <= self._budget.left

    @asynccontextmanager
    async def admitted(self, place: Place) -> AsyncIterator[None]:
        async with self._queue:
            while not self._fits(place):
                self._left.clear()
                await self._left.wait()
            self._spent[place] = 0
        try:
            yield
        finally:
            del self._spent[place]
            self._left.set()
