"""Keeping a sweep's requests within what each provider will take."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from chatlab_tui.config.config import Config
from chatlab_tui.core.cast import split_model
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.replies import call

_MAX_PAUSES = 6  # in a row, with no reply from the provider between them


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


def throttle(config: Config, concurrency: int, warn: Callable[[str], None]) -> call.Throttle:
    """A gate for each provider, by default `concurrency` requests wide."""
    gates = defaultdict[str, Gate](lambda: Gate(concurrency))
    gates |= {name: Gate(p.concurrency) for name, p in config.all_providers.items() if p.concurrency}

    @asynccontextmanager
    async def admitted(model: str) -> AsyncIterator[None]:
        provider = split_model(model)[0]
        async with gates[provider].entered() as entered:
            try:
                yield
            except ProviderError as error:
                if error.fault == "rate" and error.retryable:
                    if not gates[provider].back_off(entered, error.retry_after):
                        raise ProviderError("quota", str(error)) from None
                    warn(f"{provider} is limiting the rate of requests, so the sweep slows down.")
                raise
            gates[provider].answered()

    return admitted
