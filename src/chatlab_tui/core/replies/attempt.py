"""One request to a model, and what has come back so far."""

import math
import time

from msgspec.structs import astuple, replace

from chatlab_tui.core.prompts.trimming import MAX_TOKEN_RATIO, estimate_tokens, request_tokens
from chatlab_tui.core.replies.cleaning import Cleaned, Cleaner
from chatlab_tui.core.requests import Accepted, Bill, Delta, Finish, Request
from chatlab_tui.core.usage import Spend, Usage
from chatlab_tui.text import well_formed

_MAX_TOKENS = 10**8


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
        self._reported: Usage | None = None
        self._bill: Bill | None = None
        self._raw: list[str] = []
        self._reasoning: list[str] = []

    def take(self, event: Accepted | Delta | Usage | Bill | Finish) -> None:
        if isinstance(event, Accepted):
            self.accepted = True
        elif isinstance(event, Bill):
            self._bill = self._bill if event.dollars is None and self._bill else event
        elif isinstance(event, Usage):
            if all(0 <= count <= _MAX_TOKENS for count in astuple(event)):  # else it is estimated
                self._reported = event
        elif isinstance(event, Finish):
            self.finish = self.finish if self.finish and self.finish.kind != "complete" else event
        elif event.text or event.reasoning:
            if not self.size:
                self.first_token_seconds = round(time.monotonic() - self.started, 3)
            self.size += len(event.text) + len(event.reasoning)
            self._raw.append(event.text)
            self._reasoning.append(event.reasoning)
            self._cleaner.feed(event.text)
        if self.first_token_seconds is not None:
            self.writing_seconds = max(0, time.monotonic() - self.started - self.first_token_seconds)

    @property
    def raw(self) -> str:
        return _joined(self._raw)

    def cleaned(self, final: bool = True) -> Cleaned:
        result = self._cleaner.result(final)
        reasoning = "\n".join(filter(None, (_joined(self._reasoning).strip(), result.reasoning)))
        return replace(result, reasoning=reasoning)

    def usage(self) -> Usage | None:
        """The server's final count, or else an estimate. None if nothing shows that it did any work."""
        if self._reported and self.finish:
            return self._reported
        if not (self.accepted or self._reported or self._bill or self.size or self.finish):
            return None
        known, written = self._reported or Usage(), self.raw + _joined(self._reasoning)
        output = max(known.output, estimate_tokens(written) if written else 0)
        return replace(
            known, input=known.input or request_tokens(self.request), output=output, estimated=True
        )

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
        if self.request.media:  # vendors count it in ways of their own, which say nothing about text
            return None
        return min(max(math.ceil(20 * self._reported.input / estimate) / 20, 1), MAX_TOKEN_RATIO)


def _joined(parts: list[str]) -> str:
    parts[:] = ["".join(parts)]
    return well_formed(parts[0])
