"""A cost limit that holds over requests made at the same time."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.usage import Spend, Usage
from chatlab_tui.text import dollars


def lowest_limit(*limits: float | None) -> float | None:
    return min((limit for limit in limits if limit is not None), default=None)


class Bills:
    """What one model's requests have cost. Where no price is listed, that is all there is to go by."""

    dearest = _rate = 0.0

    def add(self, spend: Spend) -> None:
        self.dearest = max(self.dearest, spend.cost)
        self._rate = max(self._rate, spend.cost / _weight(spend.usage))

    def most_for(self, usage: Usage) -> float:
        return max(self.dearest, 2 * self._rate * _weight(usage))


def _weight(usage: Usage) -> float:
    """In tokens of output, which cost about five times as much as those of input."""
    return 1 + usage.output + usage.input / 5


class Budget:
    """Each request in flight holds back the most that it can cost, so only one can pass the limit."""

    def __init__(self, limit: float | None, spent: Spend) -> None:
        self.limit, self.spent = limit, spent
        self.refused = False
        self.bills: dict[str, Bills] = {}  # by model, for all callers that share this budget
        self._held: list[float] = []
        self._queue, self._settled = asyncio.Lock(), asyncio.Event()

    @property
    def exhausted(self) -> bool:
        return self.refused or (self.limit is not None and self._left <= 0 < self.spent.cost)

    @property
    def _left(self) -> float:
        assert self.limit is not None
        return round(self.limit - self.spent.cost, 10)

    @asynccontextmanager
    async def holding(self, most: Callable[[], float]) -> AsyncIterator[None]:
        """`most` is asked when the request's turn has come. It is infinite if nothing is known."""
        hold = 0.0
        if self.limit is not None:
            async with self._queue:
                while sum(self._held) >= self._left > 0:
                    self._settled.clear()
                    await self._settled.wait()
            hold = most()
            if self.exhausted or self._left <= 0 < hold < math.inf:
                self.refused = True
                raise ProviderError("budget", f"the cost limit of {dollars(self.limit)} has been reached.")
        self._held.append(hold)
        try:
            yield
        finally:
            self._held.remove(hold)
            self._settled.set()
