"""When a failed request is tried again, and asking a model one question on those terms."""

import asyncio
import random
from contextlib import aclosing

from msgspec import Struct

from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.prompts.trimming import estimate_tokens, request_tokens
from chatlab_tui.core.replies.cleaning import Cleaner
from chatlab_tui.core.requests import Delta, Finish, Models, Request
from chatlab_tui.core.usage import Spend, Usage

MAX_RETRIES = 3
FIRST_WAIT = 1.0
LONGEST_WAIT = 120.0  # a server that asks for more gets no retry
MAX_REPLY = 500_000  # characters; ends a reply that never would
MAX_REPLY_SECONDS = 1800.0


def retry_wait(error: ProviderError, retries_so_far: int) -> float | None:
    """Seconds until the next try, or None to give up."""
    if not error.retryable or retries_so_far >= MAX_RETRIES:
        return None
    if error.retry_after is not None:
        return error.retry_after if error.retry_after <= LONGEST_WAIT else None
    return FIRST_WAIT * 2.0**retries_so_far * random.uniform(0.8, 1.2)


def estimated_usage(request: Request, written: str, reported: Usage | None = None) -> Usage:
    """For a reply that ended before the server's final count."""
    known = reported or Usage()
    return Usage(
        known.input or request_tokens(request),
        max(known.output, estimate_tokens(written) if written else 0),
        known.cached,
        known.cache_write,
        known.reasoning,
        estimated=True,
    )


class Answer(Struct, frozen=True):
    text: str  # without reasoning
    finish: Finish | None
    spend: Spend


async def ask_once(models: Models, request: Request) -> Answer:
    """A whole answer that is not part of the conversation, such as a moderator's or a judge's."""
    retries = 0
    while True:
        try:
            async with asyncio.timeout(MAX_REPLY_SECONDS):
                return await _answer(models, request)
        except TimeoutError:
            raise ProviderError("protocol", "The answer never ended.") from None
        except ProviderError as error:
            if (wait := retry_wait(error, retries)) is None:
                raise
            retries += 1
            await asyncio.sleep(wait)


async def _answer(models: Models, request: Request) -> Answer:
    cleaner, size, usage, finish = Cleaner("Assistant"), 0, None, None
    async with aclosing(models.stream(request)) as events:
        async for event in events:
            if isinstance(event, Delta):
                cleaner.feed(event.text)
                size += len(event.text) + len(event.reasoning)
                if size > MAX_REPLY:
                    break
            elif isinstance(event, Usage):
                usage = event
            elif isinstance(event, Finish):
                finish = event
    cleaned = cleaner.result()
    usage = usage or estimated_usage(request, cleaned.text + cleaned.reasoning)
    return Answer(cleaned.text, finish, Spend.of(usage, models.price(request.model, usage)))
