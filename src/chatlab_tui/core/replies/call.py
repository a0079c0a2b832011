"""The one way to call a model. Replies, moderators, judges and checks all retry and count by these rules."""

import asyncio
import random
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, contextmanager
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.prompts.excerpts import READ, SEARCH
from chatlab_tui.core.prompts.trimming import request_tokens
from chatlab_tui.core.replies.attempt import Attempt
from chatlab_tui.core.replies.budget import Budget, OverBudget
from chatlab_tui.core.replies.consent import Consents
from chatlab_tui.core.replies.metering import Meter, Pricing
from chatlab_tui.core.requests import Delta, Models, Permission, Profile, Request, Waiting
from chatlab_tui.core.tool_types import FindTools, ToolCall
from chatlab_tui.core.usage import Spend

MAX_RETRIES = 3
FIRST_WAIT = 1.0
LONGEST_WAIT = 120.0  # a server that asks for more gets no retry
MAX_REPLY = 500_000  # characters; ends a reply that never would
MAX_REPLY_SECONDS = 1800.0
_OVERFLOW_RETRIES = 6
_SHARE_AFTER_OVERFLOW = 0.7  # of the tokens that were too many
_THROTTLED_RETRIES = 11  # a crowd of requests needs more tries at a rate limit than one chat
# The optional parts of a request, in the order in which they are given up, with their names in a notice.
_OPTIONAL = {"schema": "schema", "pdf": "PDFs' pages", "image": "pictures", "tools": "tools for files"}

# Makes each attempt afresh, from the model's profile and the most tokens that its request may hold.
Prepare = Callable[[Profile, int | None], Attempt]
# Holds a request to a model back until it may go. It sees how each ends, and waits out rate limits.
Throttle = Callable[[str], AbstractAsyncContextManager[None]]
# Is given a notice for the user, or "" as text arrives.
OnChange = Callable[[str], object]


class _Retries(Struct):
    """How often one call has been tried again, by cause."""

    failure: int = 0
    rate_limit: int = 0
    overflow: int = 0
    objection: int = 0


def _without(profile: Profile, parts: Collection[str]) -> Profile:
    """Return the profile of a model that does not take these optional parts."""
    if not parts:
        return profile
    media = tuple(kind for kind in profile.media if kind not in parts)
    schema = profile.schema and "schema" not in parts
    tools = profile.tools and "tools" not in parts
    return replace(profile, media=media, schema=schema, tools=tools)


def _suspected_part(request: Request, error: ProviderError) -> str | None:
    """Return an optional part that may be why this was rejected. Servers have no common word for that."""
    if request.exchanges:  # it was taken with all its parts, and may not change now
        return None
    present: set[str] = {media.attachment.kind for media in request.media}
    if request.schema:
        present.add("schema")
    # An agent's own tools are never given up. Those for large files and a reviewer's were not asked for.
    if request.tools == (SEARCH, READ) or (request.tools and request.read_only):
        present.add("tools")
    suspects = list(error.blamed)
    if error.fault == "request":
        suspects += _OPTIONAL
    return next((part for part in suspects if part in present), None)


@contextmanager
def _paused(time_limit: asyncio.Timeout) -> Iterator[None]:
    """Keep the time that the block takes from counting against this limit."""
    loop = asyncio.get_running_loop()
    deadline = time_limit.when()
    assert deadline is not None
    seconds_left = deadline - loop.time()
    time_limit.reschedule(None)
    yield
    time_limit.reschedule(loop.time() + seconds_left)


class Caller:
    def __init__(
        self, models: Models, budget: Budget | None = None, throttle: Throttle | None = None
    ) -> None:
        self.models = models
        self.conversation_id = ""  # under which its costs are recorded
        self.find_tools: FindTools | None = None
        self.consents = Consents()
        self.on_hold: Callable[[bool], object] = lambda held: None  # whether a request waits for its turn
        self.refused_by: Budget | None = None  # the last budget to refuse or stop a request
        self.mentioned: set[str] = set()  # warnings that are given only once
        self.prompt_limits: dict[str, int] = {}  # by model: what overflow errors have taught
        self._budgets = [budget] if budget else []
        self._pricing = Pricing(models, budget.bills if budget else {})
        self._throttle = throttle
        self._requests_on_hold = 0
        self._rejected_parts: dict[str, list[str]] = {}  # by model

    async def profile(self, model: str) -> Profile:
        """Return what is known of the model, less the optional parts that it has rejected."""
        return _without(await self.models.profile(model), self._rejected_parts.get(model, ()))

    def most_cost(self, request: Request, tokens: int) -> float:
        """Return the most that a request with this much input can cost: infinity, while nothing is known."""
        return self._pricing.estimate(request, tokens).most

    @contextmanager
    def limited_by(self, budget: Budget) -> Iterator[None]:
        """Charge the calls within the block to this budget too."""
        self._budgets.insert(0, budget)  # first, so that a wait for it reserves none of a wider budget
        try:
            yield
        finally:
            self._budgets.remove(budget)

    async def call(
        self,
        model: str,
        prepare: Prepare,
        on_spend: Callable[[Spend], object],
        on_change: OnChange | None = None,
        objection: Callable[[Attempt], str] = lambda attempt: "",
    ) -> Attempt:
        """Ask a model, with retries, and return the attempt that ended by itself.

        `on_spend` hears the cost of every attempt, however this ends. Text that `on_change` has been told
        of is never asked for again. If `objection` names a fault in the answer, a model is asked once more.
        """
        profile = await self.profile(model)
        tell = on_change or (lambda notice: None)
        retries = _Retries()
        dropped: list[str] = []  # optional parts
        attempt = prepare(profile, self.prompt_limits.get(model))
        while True:
            try:
                await self._send(attempt, profile, on_spend, tell)
            except OverBudget as error:
                self.refused_by = error.budget
                raise
            except ProviderError as error:
                if attempt.size and on_change:
                    raise
                if part := _suspected_part(attempt.request, error):
                    dropped.append(part)
                    profile = _without(profile, dropped)
                    tell(f"Asking again, without the {_OPTIONAL[part]}. {error}")
                elif error.fault == "overflow" and retries.overflow < _OVERFLOW_RETRIES:
                    retries.overflow += 1
                    attempt = self._shorter_attempt(attempt, error, partial(prepare, profile))
                    tell("The conversation is too long for this model. Trimming it and trying again.")
                    continue
                else:
                    await self._wait_to_retry(error, retries, tell)
            else:
                if dropped:  # only now is it known that they were the trouble
                    self._rejected_parts.setdefault(model, []).extend(dropped)
                # A program may have done its work, even if it said nothing.
                if profile.program or retries.objection:
                    return attempt
                problem = objection(attempt)
                if not problem:
                    return attempt
                retries.objection += 1
                tell(f"{problem} Asking once more.")
            attempt = prepare(profile, self.prompt_limits.get(model))

    def _shorter_attempt(
        self, last: Attempt, error: ProviderError, prepare: Callable[[int], Attempt]
    ) -> Attempt:
        """Prepare a shorter request after an overflow, or raise the error if nothing more can be trimmed."""
        model = last.request.model
        sent = request_tokens(last.request)
        too_many = min(sent, error.context_window or sent, self.prompt_limits.get(model, sent))
        limit = int(_SHARE_AFTER_OVERFLOW * too_many)
        attempt = prepare(limit)
        if attempt.request == last.request:
            # The limit is not kept: this failure says nothing about how long a request may be.
            raise error
        self.prompt_limits[model] = limit
        return attempt

    async def _wait_to_retry(self, error: ProviderError, retries: _Retries, tell: OnChange) -> None:
        """Wait until the next try is due, or raise the error if it is not worth one."""
        if not error.retryable:
            raise error
        if self._throttle and error.fault == "rate" and retries.rate_limit < _THROTTLED_RETRIES:
            retries.rate_limit += 1
            return  # the throttle does the waiting
        wait = error.retry_after
        if wait is None:
            wait = FIRST_WAIT * 2**retries.failure * random.uniform(0.8, 1.2)
        if retries.failure == MAX_RETRIES or wait > LONGEST_WAIT:
            raise error
        retries.failure += 1
        tell(f"Retry {retries.failure} of {MAX_RETRIES} in {wait:.0f} s. {error}")
        await asyncio.sleep(wait)

    async def _send(
        self, attempt: Attempt, profile: Profile, on_spend: Callable[[Spend], object], tell: OnChange
    ) -> None:
        """Wait for money and for the provider's throttle, and then make one attempt."""

        def count(spend: Spend) -> None:
            self.models.charge(attempt.request.model, spend, self.conversation_id)
            on_spend(spend)

        meter = Meter(attempt, self._pricing, list(self._budgets), count)
        async with AsyncExitStack() as reservations:
            with self._waiting_for_turn():
                await meter.reserve(profile.token_ratio, reservations)
                if self._throttle:
                    await reservations.enter_async_context(self._throttle(attempt.request.model))
            async with meter.running():
                await self._read(attempt, meter, tell)

    @contextmanager
    def _waiting_for_turn(self) -> Iterator[None]:
        self._requests_on_hold += 1
        if self._requests_on_hold == 1:
            self.on_hold(True)
        try:
            yield
        finally:
            self._requests_on_hold -= 1
            if self._requests_on_hold == 0:
                self.on_hold(False)

    async def _read(self, attempt: Attempt, meter: Meter, tell: OnChange) -> None:
        attempt.started = time.monotonic()
        try:
            async with (
                asyncio.timeout(MAX_REPLY_SECONDS) as time_limit,
                aclosing(self.models.stream(attempt.request)) as events,
            ):
                async for event in events:
                    if isinstance(event, Waiting):
                        tell(event.notice)
                        continue
                    if isinstance(event, Permission):
                        with _paused(time_limit):  # the person may take as long as they like
                            is_allowed = attempt.permit is not None and await attempt.permit(event.call)
                        event.answer(is_allowed)
                        continue
                    attempt.take(event)
                    meter.take(event)
                    if attempt.size > MAX_REPLY:
                        return
                    if isinstance(event, Delta | ToolCall):
                        tell("")
        except TimeoutError:
            raise ProviderError("protocol", "the reply did not end in time.") from None
        except ProviderError as error:
            if error.fault != "connection":
                # A server that reports its own failure before any token does not bill for it.
                attempt.accepted = False
            raise
