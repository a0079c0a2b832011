"""Keeping a sweep's requests within what each provider will take."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from chatlab_tui.config.config import Config
from chatlab_tui.core.cast import split_model
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.replies import call

_MAX_PAUSES = 6  # in a row, with no reply from the provider between them


class RequestLimiter:
    """Limits one provider's requests. A 429 pauses them and halves their number; replies raise it again."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._allowed = float(limit)
        self._in_flight = 0
        self._paused_at = -math.inf
        self._resumes_at = -math.inf
        self._pauses = 0
        self._queue = asyncio.Lock()
        self._request_ended = asyncio.Event()

    @asynccontextmanager
    async def entered(self) -> AsyncIterator[float]:
        """Wait until a request may be sent, and give that time."""
        async with self._queue:
            await self._wait_for_room()
            self._in_flight += 1
        try:
            yield time.monotonic()
        finally:
            self._in_flight -= 1
            self._request_ended.set()

    async def _wait_for_room(self) -> None:
        while True:
            pause = self._resumes_at - time.monotonic()
            if pause > 0:
                await asyncio.sleep(pause)
            elif self._in_flight >= int(self._allowed):
                self._request_ended.clear()
                await self._request_ended.wait()
            else:
                return

    def answered(self) -> None:
        self._pauses = 0
        self._allowed = min(self._limit, self._allowed + 0.25)

    def back_off(self, entered: float, retry_after: float | None) -> bool:
        """Pause after a 429 for a request that was sent at `entered`. False if waiting will not help."""
        if retry_after is not None and retry_after > call.LONGEST_WAIT:
            return False
        now = time.monotonic()
        if entered > self._paused_at:  # requests that were refused together count once
            self._paused_at = now
            self._pauses += 1
            self._allowed = max(1, min(self._allowed, self._in_flight) / 2)
        if retry_after is None:
            doublings = min(max(self._pauses, 1), _MAX_PAUSES) - 1
            retry_after = call.FIRST_WAIT * 2**doublings
        self._resumes_at = max(self._resumes_at, now + retry_after)
        return self._pauses <= _MAX_PAUSES


def throttle(config: Config, concurrency: int, warn: Callable[[str], None]) -> call.Throttle:
    """Limit each provider to its own `concurrency` of requests at once, or else to this one."""
    limiters: dict[str, RequestLimiter] = defaultdict(lambda: RequestLimiter(concurrency))
    for name, provider in config.all_providers.items():
        if provider.concurrency:
            limiters[name] = RequestLimiter(provider.concurrency)

    @asynccontextmanager
    async def admitted(model: str) -> AsyncIterator[None]:
        name = split_model(model)[0]
        limiter = limiters[name]
        async with limiter.entered() as entered:
            try:
                yield
            except ProviderError as error:
                if error.fault == "rate" and error.retryable:
                    if not limiter.back_off(entered, error.retry_after):
                        raise ProviderError("quota", str(error)) from None
                    warn(f"{name} is limiting the rate of requests, so the sweep slows down.")
                raise
            limiter.answered()

    return admitted
