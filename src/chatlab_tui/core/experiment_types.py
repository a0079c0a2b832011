"""What is stored about an experiment: its design, how each run ended, and what the judges said."""

import hashlib
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from chatlab_tui.core.cast import Temperature, Tokens
from chatlab_tui.core.events import StopReason
from chatlab_tui.core.usage import Spend

Value = str | int | float | bool
ScaleEnd = Annotated[int, Meta(ge=-(10**9), le=10**9)] | Annotated[float, Meta(ge=-1e9, le=1e9)]
Threshold = Annotated[float, Meta(ge=-1e15, le=1e15)]
Incident = Literal["cut", "truncated", "refused", "moderator_failed", "rerun"]
INCIDENTS: tuple[Incident, ...] = get_args(Incident)
PLACEHOLDER = re.compile(r"\{\{\s*(\w(?:[\w .-]{0,98}\w)?)\s*\}\}")


def fingerprint(*things: object) -> str:
    return hashlib.sha256(msgspec.json.encode(things, order="sorted")).hexdigest()[:16]


def filled_text(text: str, values: Mapping[str, Value]) -> str:
    """In one pass, so that a value is never filled in itself."""
    return PLACEHOLDER.sub(lambda found: as_text(values[found[1]]), text)


class Judge(Struct, frozen=True, omit_defaults=True, kw_only=True, dict=True):
    name: str
    model: str = ""
    question: str
    choices: tuple[str, ...] = ()
    scale: tuple[ScaleEnd, ...] = ()  # lowest and highest
    temperature: Temperature | None = None
    max_tokens: Tokens | None = None
    effort: str | None = None
    extra: dict[str, Any] = {}
    sees_prompts: bool = False
    equals: str = ""  # the choice that passes
    require: Threshold | None = None

    @cached_property
    def key(self) -> str:
        """A verdict counts only for the very judge that gave it, whatever is then made of it."""
        return fingerprint(replace(self, equals="", require=None))

    @property
    def label_key(self) -> str:
        """By name alone, so that a reworded judge is measured against the same labels."""
        return f"label:{self.name}"


class Score(Struct, frozen=True, omit_defaults=True, kw_only=True, dict=True):
    """One number for each run. It has one source: `answer`, `pattern`, `function`, `points`, and so on."""

    name: str
    answer: str = ""
    pattern: str = ""
    function: str = ""
    points: bool = False
    all_of: tuple[str, ...] = ()
    judged: bool = False  # by the judge of this name
    who: str = ""
    model: str = ""  # that of `who`
    family: str = ""  # the name in the file, where that made a score for each of several seats
    equals: str | float | None = None  # a text is not yet filled in
    otherwise: str = ""  # what it means to have no value
    require: float | None = None

    @cached_property
    def key(self) -> str:
        """Of what is read from a run. Empty if it is worked out from other results."""
        source = (self.answer, self.pattern, self.function, self.points)
        return fingerprint(source, self.who) if any(source) else ""


class Row(Struct, frozen=True, gc=False, array_like=True):
    """One item of a dataset. An experiment without one has only `NO_ROW`."""

    key: str  # follows the columns that the agents are sent, so a corrected answer costs no new run
    number: int  # from 1
    values: dict[str, Value]


NO_ROW = Row("", 0, {})


class Condition(Struct, frozen=True, omit_defaults=True, dict=True):
    values: dict[str, Value]
    judges: tuple[Judge, ...] = ()  # with the values filled in, but for the questions of `by_row`
    by_row: tuple[str, ...] = ()  # the judges whose questions hold a column
    scores: tuple[Score, ...] = ()
    variant: str = ""  # a hash of what its [[sweep.conditions]] table replaces
    models: dict[str, str] = {}  # by agent's name

    @cached_property
    def key(self) -> str:
        return fingerprint(self.values, self.variant) if self.variant else fingerprint(self.values)

    def judges_of(self, row: Row) -> tuple[Judge, ...]:
        if not self.by_row:
            return self.judges
        values = row.values | self.values
        return tuple(
            replace(judge, question=filled_text(judge.question, values))
            if judge.name in self.by_row
            else judge
            for judge in self.judges
        )

    @property
    def label(self) -> str:
        return ", ".join(f"{name}={as_text(value)}" for name, value in self.values.items()) or "all runs"

    @property
    def short_label(self) -> str:
        """Without the names of values that speak for themselves."""
        values = list(self.values.items())
        own = as_text(values.pop(0)[1]) if self.variant else ""  # the name of its table
        is_plain = len(values) == 1 and isinstance(values[0][1], str) and values[0][1]
        rest = ", ".join(as_text(v) if is_plain else f"{name}={as_text(v)}" for name, v in values)
        return f"{own} ({rest})" if own and rest else own or rest or "all runs"


def as_text(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class Design(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """An experiment as it was last run. `id` follows the scenario, and nothing in `[sweep]`."""

    id: str
    title: str
    repeats: int
    conditions: tuple[Condition, ...]
    model: str = ""  # what replaced every model
    replaced: tuple[str, ...] = ()  # the factors that then name models which took no part
    prompts: tuple[int, int] = (1, 1)  # the versions of the views and of the judges' prompt
    rows: tuple[Row, ...] = (NO_ROW,)
    dataset: str = ""  # its name; empty if there is none
    by: tuple[str, ...] = ()  # the factors that results are also grouped by
    sources: dict[str, str] = {}  # TOML, by heading: the file, and the protocols that it names

    @property
    def runs_each(self) -> int:
        """Of a condition."""
        return self.repeats * len(self.rows)

    @property
    def size(self) -> int:
        return self.runs_each * len(self.conditions)

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(name for condition in self.conditions for name in condition.values))

    @property
    def replacement_notes(self) -> list[str]:
        return [
            f'Every model is {self.model}, so the values of "{n}" make no difference.' for n in self.replaced
        ]

    @property
    def columns(self) -> list[str]:
        return list(self.rows[0].values) if self.rows else []


class Reading(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a score found in a run, before it is compared with anything."""

    value: Value | None = None
    problem: str = ""  # why there is no value
    failed: bool = False  # its function raised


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
    readings: dict[str, Reading] = {}  # by score's key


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
    row: str = ""  # its key
    repeat: int  # from 1
    result: TrialResult
    verdicts: dict[str, Verdict]  # by judge's key; a person's labels, by its `label_key`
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
