"""A cost limit that holds over requests made at the same time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.usage import Spend
from chatlab_tui.text import dollars


class Budget:
    """Requests in flight hold back what they are likely to cost, so the last few go one at a time."""

    def __init__(self, limit: float | None, spent: Spend) -> None:
        self.limit, self.spent = limit, spent
        self.refused = False
        self.dearest: dict[str, float] = {}  # request, by model
        self._held: list[float] = []
        self._queue, self._settled = asyncio.Lock(), asyncio.Event()

    @property
    def exhausted(self) -> bool:
        return self.refused or (self.limit is not None and self._left <= 0 < self.spent.cost)

    @property
    def _left(self) -> float:
        assert self.limit is not None
        return round(self.limit - self.spent.cost, 10)

    def count(self, model: str, spend: Spend) -> None:
        self.spent += spend
        self.dearest[model] = max(spend.cost, self.dearest.get(model, 0))

    @asynccontextmanager
    async def holding(self, likely_cost: float) -> AsyncIterator[None]:
        if self.limit is not None:
            async with self._queue:
                while sum(self._held) >= self._left > 0:
                    self._settled.clear()
                    await self._settled.wait()
            if self.exhausted or self._left <= 0 < likely_cost:
                self.refused = True
                raise ProviderError("budget", f"the cost limit of {dollars(self.limit)} has been reached.")
        self._held.append(likely_cost)
        try:
            yield
        finally:
            self._held.remove(likely_cost)
            self._settled.set()
