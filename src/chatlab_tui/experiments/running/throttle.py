"""What makes a sweep safe to leave: one budget, and one gate for each provider, around every request."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress

from chatlab_tui.config.config import Config
from chatlab_tui.core.cast import split_model
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.prompts.trimming import request_tokens
from chatlab_tui.core.replies import call
from chatlab_tui.core.requests import Delta, Models, Profile, Request, StreamEvent
from chatlab_tui.core.usage import Spend, Usage

OUT_OF_MONEY = "The experiment has reached its cost limit."
_USUAL_REPLY = 500  # tokens
_MAX_REFUSALS = 12  # of one request
_MAX_PAUSES = 6  # in a row, with no reply from the provider between them


class Budget:
    """Requests in flight hold back what they are likely to cost, so the last few go one at a time."""

    def __init__(self, limit: float | None, spent: Spend) -> None:
        self.limit, self.spent = limit, spent
        self.refused = False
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
    async def holding(self, likely_cost: float) -> AsyncIterator[None]:
        if self.limit is not None:
            async with self._queue:
                while sum(self._held) >= self._left > 0:
                    self._settled.clear()
                    await self._settled.wait()
            if self.exhausted or self._left <= 0 < likely_cost:
                self.refused = True
                raise ProviderError("quota", OUT_OF_MONEY)
        self._held.append(likely_cost)
        try:
            yield
        finally:
            self._held.remove(likely_cost)
            self._settled.set()


class Gate:
    """One provider's requests. A 429 pauses them all and halves their number, which replies win back."""

    def __init__(self, limit: int) -> None:
        self._limit, self._allowed, self._inside = limit, float(limit), 0
        self._paused_at = self._opens_at = float("-inf")
        self._pauses = 0
        self._queue, self._left = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def entered(self) -> AsyncIterator[float]:
        """Gives the time of entry."""
        async with self._queue:
            while (pause := self._opens_at - time.monotonic()) > 0 or self._inside >= int(self._allowed):
                self._left.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause if pause > 0 else None):
                        await self._left.wait()
            self._inside += 1
        try:
            yield time.monotonic()
        finally:
            self._inside -= 1
            self._left.set()

    def answered(self) -> None:
        self._pauses = 0
        self._allowed = min(self._limit, self._allowed + 0.25)

    def back_off(self, entered: float, retry_after: float | None) -> bool:
        """False if waiting is not going to help."""
        if retry_after is not None and retry_after > call.LONGEST_WAIT:
            return False
        now = time.monotonic()
        if entered > self._paused_at:  # requests that were refused together count once
            self._paused_at, self._pauses = now, self._pauses + 1
            self._allowed = max(1, min(self._allowed, self._inside) / 2)
        if retry_after is None:
            retry_after = call.FIRST_WAIT * 2 ** (min(max(self._pauses, 1), _MAX_PAUSES) - 1)
        self._opens_at = max(self._opens_at, now + retry_after)
        return self._pauses <= _MAX_PAUSES


class ThrottledModels:
    """`Models`, under a sweep's limits."""

    def __init__(
        self, models: Models, budget: Budget, config: Config, concurrency: int, warn: Callable[[str], None]
    ) -> None:
        self._models, self._budget, self._warn = models, budget, warn
        self._gates = {name: Gate(p.concurrency or concurrency) for name, p in config.all_providers.items()}
        self._dearest: dict[str, float] = {}  # reply, by model

    async def profile(self, model: str) -> Profile:
        return await self._models.profile(model)

    def price(self, model: str, usage: Usage) -> float | None:
        return self._models.price(model, usage)

    async def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        """Unlike other `Models`, this waits out a 429 itself: a crowd needs more tries than one chat."""
        provider = split_model(request.model)[0]
        gate = self._gates[provider]
        for refusals in range(1, _MAX_REFUSALS + 1):
            async with gate.entered() as entered, self._budget.holding(self._likely_cost(request)):
                written: list[str] = []
                usage: Usage | None = None
                try:
                    async with aclosing(self._models.stream(request)) as events:
                        async for event in events:
                            if isinstance(event, Delta):
                                written += (event.text, event.reasoning)
                            elif isinstance(event, Usage):
                                usage = event
                            yield event
                    gate.answered()
                    return
                except ProviderError as error:
                    if error.fault != "rate":
                        raise
                    hopeful = gate.back_off(entered, error.retry_after)
                    if written:
                        raise
                    if not hopeful or refusals == _MAX_REFUSALS:
                        raise ProviderError("quota", str(error)) from None
                    self._warn(f"{provider} is limiting the rate of requests, so the sweep slows down.")
                finally:
                    if usage or written:
                        self._count(request, "".join(written), usage)

    def _likely_cost(self, request: Request) -> float:
        if self._budget.limit is None:
            return 0
        reply = min(request.settings.max_tokens or _USUAL_REPLY, _USUAL_REPLY)
        guess = self.price(request.model, Usage(request_tokens(request), reply)) or 0
        return max(guess, self._dearest.get(request.model, 0))

    def _count(self, request: Request, written: str, usage: Usage | None) -> None:
        if usage is None or not usage.output:
            usage = call.estimated_usage(request, written, usage)
        spend = Spend.of(usage, self.price(request.model, usage))
        self._budget.spent += spend
        self._dearest[request.model] = max(spend.cost, self._dearest.get(request.model, 0))
