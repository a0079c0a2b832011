"""The one way to call a model. Replies, moderators, judges and checks all retry and count by these rules."""

import asyncio
import math
import random
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, contextmanager, suppress
from functools import partial

from msgspec.structs import replace

from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.prompts.trimming import MAX_TOKEN_RATIO, request_tokens
from chatlab_tui.core.replies.attempt import Attempt, all_tokens
from chatlab_tui.core.replies.budget import Bills, Budget, Estimate, OverBudget
from chatlab_tui.core.replies.consent import Consents
from chatlab_tui.core.requests import Bill, Delta, Models, Permission, Profile, Request, Waiting
from chatlab_tui.core.tool_types import MAX_SEARCHES, FindTools, ToolCall
from chatlab_tui.core.usage import Spend, Usage
from chatlab_tui.text import dollars

MAX_RETRIES = 3
FIRST_WAIT = 1.0
LONGEST_WAIT = 120.0  # a server that asks for more gets no retry
MAX_REPLY = 500_000  # characters; ends a reply that never would
MAX_REPLY_SECONDS = 1800.0
_FINISH_SECONDS = 0.05  # a program often reports its cost just before it says that it has finished
_OVERFLOW_RETRIES = 6
_THROTTLED_RETRIES = 11  # a crowd of requests needs more tries at a rate limit than one chat
_LONG_REPLY = 16_000  # tokens; taken as the most, for a request that sets no limit
_LONG_REPLY_SIZE = 50_000  # characters, which is about as much. A longer reply is counted as it comes.
_COUNTED_EVERY = 5000  # characters
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
# Parts of a request, in the order in which they are given up.
_OPTIONAL = {"schema": "schema", "pdf": "PDFs' pages", "image": "pictures"}

# Makes each attempt afresh, from the model's profile and the most tokens that its request may hold.
Prepare = Callable[[Profile, int | None], Attempt]
# Holds a request to a model back until it may go. It sees how each ends, and waits out rate limits.
Throttle = Callable[[str], AbstractAsyncContextManager[None]]


def _without(profile: Profile, parts: Collection[str]) -> Profile:
    if not parts:
        return profile
    media = tuple(kind for kind in profile.media if kind not in parts)
    return replace(profile, media=media, schema=profile.schema and "schema" not in parts)


def _suspect(request: Request, error: ProviderError) -> str | None:
    """An optional part that may be why this was rejected. Servers have no common word for that."""
    if request.exchanges:  # it was taken with all its parts, and may not change now
        return None
    present = [*(media.attachment.kind for media in request.media), *["schema"] * bool(request.schema)]
    suspects = (*error.blamed, *(_OPTIONAL if error.fault == "request" else ()))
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
        self.models, self._budgets, self._throttle = models, [budget] if budget else [], throttle
        self._bills = budget.bills if budget else {}
        self.on_hold: Callable[[bool], object] = lambda held: None  # whether a request waits for its turn
        self.find_tools: FindTools | None = None
        self.consents = Consents()
        self.refused_by: Budget | None = None  # the last budget to refuse or stop a request
        self._held = 0
        self.mentioned: set[str] = set()  # warnings that are given only once
        self.prompt_limits: dict[str, int] = {}  # by model: what overflow errors have taught
        self._refused: dict[str, list[str]] = {}  # by model: the optional parts that it has not taken

    async def profile(self, model: str) -> Profile:
        """What is known of the model, and what its refusals have taught."""
        return _without(await self.models.profile(model), self._refused.get(model, ()))

    @contextmanager
    def limited_by(self, budget: Budget) -> Iterator[None]:
        self._budgets.insert(0, budget)  # first, so that a wait for it holds back none of a wider budget
        try:
            yield
        finally:
            self._budgets.remove(budget)

    async def call(
        self,
        model: str,
        prepare: Prepare,
        on_spend: Callable[[Spend], object],
        on_change: Callable[[str], object] | None = None,
        objection: Callable[[Attempt], str] = lambda attempt: "",
    ) -> Attempt:
        """The attempt that ended by itself. `on_spend` hears of every attempt, however this ends.

        `on_change` gets a notice, or "" as text arrives; text that it has been told of is never asked for
        again. If `objection` names a fault in the answer, a model is asked once more, but no program.
        """
        profile, tell = await self.profile(model), on_change or (lambda notice: None)
        tries, dropped = Counter[str](), list[str]()
        attempt = prepare(profile, self.prompt_limits.get(model))
        while True:
            try:
                await self._send(attempt, profile, on_spend, tell)
                if dropped:  # only now is it known that they were the trouble
                    self._refused[model] = [*self._refused.get(model, ()), *dropped]
                if profile.program:  # it may have done its work, even if it said nothing
                    return attempt
                if tries["objection"] or not (problem := objection(attempt)):
                    return attempt
                tries["objection"] += 1
                tell(f"{problem} Asking once more.")
            except OverBudget as error:
                self.refused_by = error.budget
                raise
            except ProviderError as error:
                if attempt.size and on_change:
                    raise
                part = _suspect(attempt.request, error)
                if error.fault == "overflow" and not part and tries["overflow"] < _OVERFLOW_RETRIES:
                    tries["overflow"] += 1
                    attempt = self._shrunk(attempt, error, partial(prepare, profile))
                    tell("The conversation is too long for this model. Trimming it and trying again.")
                    continue
                if part:
                    dropped.append(part)
                    profile = _without(profile, dropped)
                    tell(f"Asking again, without the {_OPTIONAL[part]}. {error}")
                else:
                    await self._wait_to_retry(error, tries, tell)
            attempt = prepare(profile, self.prompt_limits.get(model))

    def _shrunk(self, last: Attempt, error: ProviderError, prepare: Callable[[int], Attempt]) -> Attempt:
        model, sent = last.request.model, request_tokens(last.request)
        limit = int(0.7 * min(sent, error.context_window or sent, self.prompt_limits.get(model, sent)))
        if (attempt := prepare(limit)).request == last.request:
            # Nothing more can go, so this failure says nothing about how long a request may be.
            raise error
        self.prompt_limits[model] = limit
        return attempt

    async def _wait_to_retry(
        self, error: ProviderError, tries: Counter[str], tell: Callable[[str], object]
    ) -> None:
        """Raises the error if it is not worth another try."""
        if (
            self._throttle
            and error.fault == "rate"
            and error.retryable
            and tries["rate"] < _THROTTLED_RETRIES
        ):
            tries["rate"] += 1
            return
        wait = error.retry_after
        if wait is None:
            wait = FIRST_WAIT * 2 ** tries["failure"] * random.uniform(0.8, 1.2)
        if not error.retryable or tries["failure"] == MAX_RETRIES or wait > LONGEST_WAIT:
            raise error
        tries["failure"] += 1
        tell(f"Retry {tries['failure']} of {MAX_RETRIES} in {wait:.0f} s. {error}")
        await asyncio.sleep(wait)

    async def _send(
        self,
        attempt: Attempt,
        profile: Profile,
        on_spend: Callable[[Spend], object],
        tell: Callable[[str], object],
    ) -> None:
        model = attempt.request.model
        budgets = list(self._budgets)

        def count(spend: Spend) -> None:
            """Add what has not been counted yet of this attempt's cost."""
            added = replace(spend, cost=spend.cost - attempt.cost_counted)
            attempt.cost_counted = spend.cost
            for budget in budgets:
                budget.spent += added
            on_spend(added)

        async with AsyncExitStack() as waits:
            with self._on_hold():
                binding = await self._reserve(attempt, profile, budgets, waits)
                if self._throttle:
                    await waits.enter_async_context(self._throttle(model))
            try:
                await self._read_within(binding, attempt, count, tell)
            finally:
                if usage := attempt.usage():
                    spend = attempt.spend(self.models.price(model, usage))
                    self._bills.setdefault(model, Bills()).add(spend)
                    count(spend)

    async def _reserve(
        self, attempt: Attempt, profile: Profile, budgets: list[Budget], waits: AsyncExitStack
    ) -> list[Budget]:
        """Reserve money in each budget. Return the budgets that the person has not chosen to pass."""
        estimate = partial(self._estimate, attempt.request, all_tokens(attempt.request), profile.token_ratio)
        binding = []
        for budget in budgets:
            try:
                await waits.enter_async_context(budget.reserving(estimate))
                binding.append(budget)
            except OverBudget as error:
                if not (budget.may_ask and attempt.confirm_cost):
                    raise
                if not await attempt.confirm_cost(error.problem):
                    raise
        return binding

    async def _read_within(
        self,
        budgets: list[Budget],
        attempt: Attempt,
        count: Callable[[Spend], None],
        tell: Callable[[str], object],
    ) -> None:
        """Read the reply, and stop it if its cost so far passes a limit."""
        passed: Budget | None = None

        def count_so_far(cost: float) -> None:
            nonlocal passed
            count(Spend(cost=cost))
            if passed is None:
                passed = next((budget for budget in budgets if budget.left < 0), None)
                if passed:
                    cutoff.reschedule(asyncio.get_running_loop().time() + _FINISH_SECONDS)

        with suppress(TimeoutError):
            async with asyncio.timeout(None) as cutoff:
                await self._read(attempt, tell, count_so_far)
        if passed and not attempt.finish:
            raise passed.refusal(
                f"the cost limit of {dollars(passed.limit.dollars)} has been passed.",
                f"The reply was stopped after it had cost {dollars(attempt.cost_counted)}.",
            )

    @contextmanager
    def _on_hold(self) -> Iterator[None]:
        self._held += 1
        if self._held == 1:
            self.on_hold(True)
        try:
            yield
        finally:
            self._held -= 1
            if not self._held:
                self.on_hold(False)

    async def _read(
        self, attempt: Attempt, tell: Callable[[str], object], on_cost: Callable[[float], None]
    ) -> None:
        attempt.started = time.monotonic()
        next_count = _LONG_REPLY_SIZE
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
                            event.answer(await attempt.permit(event.call) if attempt.permit else False)
                        continue
                    attempt.take(event)
                    if isinstance(event, Bill) and event.so_far and event.dollars:
                        on_cost(event.dollars)
                    elif attempt.size >= next_count:
                        next_count = attempt.size + _COUNTED_EVERY
                        if cost := self.models.price(attempt.request.model, attempt.usage() or Usage()):
                            on_cost(cost)
                    if attempt.size > MAX_REPLY:
                        return
                    if isinstance(event, Delta | ToolCall):
                        tell("")
        except TimeoutError:
            raise ProviderError("protocol", "the reply did not end in time.") from None
        except ProviderError as error:
            # A server that reports its own failure before any token does not bill for it.
            attempt.accepted &= error.fault == "connection"
            raise

    def most_cost(self, request: Request, tokens: int) -> float:
        """Return the most that a request with this much input can cost: infinity, while nothing is known."""
        return self._estimate(request, tokens, token_ratio=1).most

    def _estimate(self, request: Request, tokens: int, token_ratio: float) -> Estimate:
        searches = MAX_SEARCHES if request.searches else 0
        largest = Usage(MAX_TOKEN_RATIO * tokens, _longest_reply(request), searches=searches)
        listed = self.models.price(request.model, largest)
        bills = self._bills.get(request.model)
        if listed is None:  # it may yet bring a bill
            return Estimate(input=0, most=bills.most_for(largest) if bills else math.inf)
        input_cost = self.models.price(request.model, Usage(input=int(tokens * token_ratio))) or 0
        return Estimate(input_cost, most=max(listed, bills.highest if bills else 0))


def _longest_reply(request: Request) -> int:
    """Return the most tokens that the reply can have, by any limit in its settings or their `extra`."""
    extra = request.settings.extra
    limits = [request.settings.max_tokens or 0]
    for table in (extra, *extra.values()):
        if isinstance(table, dict):
            limits += [table[name] for name in _LIMIT_FIELDS if isinstance(table.get(name), int)]
    longest = max(limits)
    return longest if longest > 0 else _LONG_REPLY
