"""What is stored about an experiment: its design, how each run ended, and what the judges said."""

import hashlib
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from chatlab_tui.core.cast import Temperature, Tokens
from chatlab_tui.core.events import StopReason
from chatlab_tui.core.usage import Spend

Value = str | int | float | bool
ScaleEnd = Annotated[int, Meta(ge=-(10**9), le=10**9)] | Annotated[float, Meta(ge=-1e9, le=1e9)]
Incident = Literal["cut", "truncated", "refused", "moderator_failed", "rerun"]
INCIDENTS: tuple[Incident, ...] = get_args(Incident)


def fingerprint(*things: object) -> str:
    return hashlib.sha256(msgspec.json.encode(things, order="sorted")).hexdigest()[:16]


class Judge(Struct, frozen=True, omit_defaults=True, kw_only=True):
    name: str
    model: str = ""
    question: str
    choices: tuple[str, ...] = ()
    scale: tuple[ScaleEnd, ...] = ()  # lowest and highest
    temperature: Temperature | None = None
    max_tokens: Tokens | None = None
    effort: str | None = None
    extra: dict[str, Any] = {}

    @property
    def key(self) -> str:
        """A verdict counts only for the very judge that gave it."""
        return fingerprint(self)


class Condition(Struct, frozen=True):
    values: dict[str, Value]
    judges: tuple[Judge, ...] = ()  # with the values filled in

    @property
    def key(self) -> str:
        return fingerprint(self.values)

    @property
    def label(self) -> str:
        return ", ".join(f"{name}={as_text(value)}" for name, value in self.values.items()) or "all runs"

    @property
    def short_label(self) -> str:
        """Without the names of values that speak for themselves."""
        parts = (v if isinstance(v, str) and v else f"{name}={as_text(v)}" for name, v in self.values.items())
        return ", ".join(parts) or "all runs"


def as_text(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class Design(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """An experiment as it was last run. `id` follows the scenario, and nothing in `[sweep]`."""

    id: str
    title: str
    repeats: int
    conditions: tuple[Condition, ...]
    model: str = ""  # what replaced every model
    prompts: tuple[int, int] = (1, 1)  # the versions of the views and of the judges' prompt

    @property
    def size(self) -> int:
        return self.repeats * len(self.conditions)


class TrialResult(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A run as it stood when the sweep left it, whatever is done to the conversation later."""

    state: Literal["finished", "refused", "failed", "unfinished"]  # a refusal, unlike a failure, is final
    reason: StopReason | None = None
    detail: str = ""
    turns: int = 0
    words: dict[str, int] = {}  # by agent's name
    incidents: dict[Incident, int] | None = None  # in replies; None if they were not counted
    spend: Spend = Spend()
    head: int = 0
    position: int = 0  # in the log


class Verdict(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Without a value, it is never scored."""

    value: str | float | None = None
    reason: str = ""  # the judge's; the whole answer where that is unusable
    problem: str = ""  # in chatlab's words
    failed: bool = False  # no answer came, so the next sweep asks again
    shortened: bool = False  # the transcript did not fit the judge's window
    spend: Spend = Spend()


class Trial(Struct, frozen=True, kw_only=True):
    """One run of an experiment."""

    conversation: str
    condition: str  # its key
    repeat: int  # from 1
    result: TrialResult
    verdicts: dict[str, Verdict]  # by judge's key
    judging: Spend  # earlier judges included
    changed: bool  # the conversation has moved on since the outcome

    @property
    def finished(self) -> bool:
        return self.result.state == "finished"

    @property
    def ended(self) -> bool:
        """Whether no sweep will play it again."""
        return self.result.state in ("finished", "refused")

    @property
    def spend(self) -> Spend:
        return self.result.spend + self.judging

    def unasked(self, judges: tuple[Judge, ...]) -> list[Judge]:
        unanswered = (j for j in judges if (verdict := self.verdicts.get(j.key)) is None or verdict.failed)
        return list(unanswered) if self.finished else []
