"""One request to a model, and what has come back so far."""

import math
import time
from collections.abc import Awaitable, Callable
from copy import deepcopy

from msgspec.structs import astuple, replace

from chatlab_tui.core.prompts.trimming import MAX_TOKEN_RATIO, estimate_tokens, request_tokens
from chatlab_tui.core.replies.cleaning import Cleaned, Cleaner
from chatlab_tui.core.requests import Accepted, Bill, Exchange, Finish, ReplyEvent, Request
from chatlab_tui.core.tool_types import Source, Step, ToolCall
from chatlab_tui.core.usage import Spend, Usage
from chatlab_tui.text import well_formed

MAX_RESULT = 20_000  # characters of a tool's output
_MAX_TOKENS = 10**8


def cut_result(text: str) -> str:
    if len(text) > MAX_RESULT:
        text = f"{text[:MAX_RESULT]}\n[Cut to the first {MAX_RESULT:,} of {len(text):,} characters.]"
    return well_formed(text)


def all_tokens(request: Request) -> int:
    """An estimate that includes its tools and the steps so far."""
    if not request.tools:
        return request_tokens(request)
    return request_tokens(request) + estimate_tokens(str((request.tools, request.exchanges)))


class Attempt:
    def __init__(self, request: Request, cleaner: Cleaner | None = None) -> None:
        self.request = request
        self.finish: Finish | None = None
        self.accepted = False
        self.size = 0  # characters
        self.first_token_seconds: float | None = None
        self.writing_seconds = 0.0  # from the first token to the newest event
        self.started = time.monotonic()
        self._cleaner = cleaner or Cleaner("Assistant")
        self._unused_cleaner = deepcopy(self._cleaner)
        self.exchange: Exchange | None = None  # the calls that it asks chatlab to make
        self.steps: list[Step] = []  # those that the vendor or the program has made by itself
        self.sources: list[Source] = []
        self.permit: Callable[[ToolCall], Awaitable[bool]] | None = None  # without it, a program is refused
        # Asks the person whether to send it although it passes the cost limit, given the reason.
        self.confirm_cost: Callable[[str], Awaitable[bool]] | None = None
        self.cost_counted = 0.0  # while it was in flight
        self._reported: Usage | None = None
        self._bill: Bill | None = None
        self._raw: list[str] = []
        self._reasoning: list[str] = []

    def take(self, event: ReplyEvent) -> None:
        if isinstance(event, Accepted):
            self.accepted = True
        elif isinstance(event, Bill):
            self._bill = self._bill if event.dollars is None and self._bill else event
        elif isinstance(event, Usage):
            if all(0 <= count <= _MAX_TOKENS for count in astuple(event)):  # else it is estimated
                self._reported = event
        elif isinstance(event, Finish):
            self.finish = self.finish if self.finish and self.finish.kind != "complete" else event
        elif isinstance(event, Exchange):
            self.exchange = replace(event, calls=tuple(map(_storable, event.calls)))
        elif isinstance(event, ToolCall):
            self._note(_storable(event))
        elif isinstance(event, Source):
            self.sources.append(Source(well_formed(event.url), well_formed(event.title)))
        elif event.text or event.reasoning:
            if self.first_token_seconds is None:
                self.first_token_seconds = round(time.monotonic() - self.started, 3)
            self.size += len(event.text) + len(event.reasoning)
            self._raw.append(event.text)
            self._reasoning.append(event.reasoning)
            self._cleaner.feed(event.text)
        if self.first_token_seconds is not None:
            self.writing_seconds = max(0, time.monotonic() - self.started - self.first_token_seconds)

    def _note(self, call: ToolCall) -> None:
        for index, step in enumerate(self.steps):
            if (known := step.calls[0]).id == call.id:
                # A program reports a refusal as a failure of its own. But it may also ask again.
                if known.state != "refused" or call.state == "waiting":
                    self.steps[index] = replace(step, calls=(call,))
                return
        self.size += 1 + len(call.name)  # like text, a call that has been seen is never asked for again
        self.steps.append(Step(text=self.set_text_aside(), calls=(call,)))

    def set_text_aside(self) -> str:
        """What has been said so far, which a call has shown not to be the final text."""
        said, self._cleaner = self._cleaner.result(True), deepcopy(self._unused_cleaner)
        self._reasoning.append(said.reasoning)
        return said.text

    @property
    def raw(self) -> str:
        return _joined(self._raw)

    def cleaned(self, final: bool = True) -> Cleaned:
        result = self._cleaner.result(final)
        reasoning = "\n".join(filter(None, (_joined(self._reasoning).strip(), result.reasoning)))
        text = result.text
        if final and not text and self.finish and self.finish.kind == "complete" and not self.exchange:
            # A program may give its answer, and then tidy up with one more call.
            text = next((step.text for step in reversed(self.steps) if step.text), "")
        return replace(result, text=text, reasoning=reasoning)

    def usage(self) -> Usage | None:
        """The server's final count, or else an estimate. None if nothing shows that it did any work."""
        if self._reported and self.finish and self._reported != Usage(searches=self._reported.searches):
            return self._reported
        if not (self.accepted or self._reported or self._bill or self.size or self.finish):
            return None
        known, written = self._reported or Usage(), self.raw + _joined(self._reasoning)
        output = max(known.output, estimate_tokens(written) if written else 0)
        return replace(known, input=known.input or all_tokens(self.request), output=output, estimated=True)

    def spend(self, listed: float | None) -> Spend:
        """`listed` is the price of `usage` at the known rates, which a limit counts if no bill is known."""
        usage = self.usage() or Usage()
        if self._bill is None:
            return Spend.of(usage, listed)
        if self._bill.dollars is None:
            return Spend(1, usage, listed or 0, unpriced=1)
        return Spend.of(usage, self._bill.dollars)

    @property
    def token_ratio(self) -> float | None:
        """How far the estimate of this request fell short. A short one is mostly the vendor's framing."""
        if not self._reported or not self._reported.input or (estimate := request_tokens(self.request)) < 200:
            return None
        if self.request.media or self.request.tools or self.steps:
            # Vendors count these in ways of their own, which say nothing about text
            return None
        return min(max(math.ceil(20 * self._reported.input / estimate) / 20, 1), MAX_TOKEN_RATIO)


def _storable(call: ToolCall) -> ToolCall:
    texts = {name: well_formed(getattr(call, name)) for name in ("id", "name", "arguments", "kind")}
    return replace(call, result=cut_result(call.result), **texts)


def _joined(parts: list[str]) -> str:
    parts[:] = ["".join(parts)]
    return well_formed(parts[0])
