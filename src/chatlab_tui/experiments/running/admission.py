"""Spending a cost limit on runs that can finish, and not on the first turns of hundreds."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from chatlab_tui.core.replies.budget import Budget

Place = tuple[str, int]  # a condition's key, and a repeat
_MARGIN = 1.25


class Admission:
    """A run begins once the money left covers it and those under way, or once it would be alone."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._dearest: dict[str, float] = {}  # finished run, by condition
        self._guesses: dict[Place, float] = {}
        self._spent: dict[Place, float] = {}
        self._queue, self._left = asyncio.Lock(), asyncio.Event()

    def learn(self, condition: str, cost: float) -> None:
        self._dearest[condition] = max(cost, self._dearest.get(condition, 0))

    def follow(self, place: Place, spent: float) -> None:
        self._spent[place] = spent

    def _to_come(self, place: Place, guess: float) -> float:
        seen = self._dearest.get(place[0])
        if seen is None and guess == math.inf:  # no price is known, but other runs may have brought bills
            seen = max(self._dearest.values(), default=None)
        return max(0, (guess if seen is None else seen * _MARGIN) - self._spent.get(place, 0))

    def _fits(self, place: Place, guess: float) -> bool:
        limit = math.inf if self._budget.limit is None else self._budget.limit
        if not self._guesses or limit == math.inf or self._budget.exhausted:
            return True
        needed = sum(self._to_come(*pair) for pair in (*self._guesses.items(), (place, guess)))
        return self._budget.spent.cost + needed <= limit

    @asynccontextmanager
    async def admitted(self, place: Place, guess: float) -> AsyncIterator[None]:
        """`guess` is the most that the run can cost. It serves until one of its condition has finished."""
        async with self._queue:
            while not self._fits(place, guess):
                self._left.clear()
                await self._left.wait()
            self._guesses[place] = guess
        try:
            yield
        finally:
            del self._guesses[place]
            self._spent.pop(place, None)
            self._left.set()
