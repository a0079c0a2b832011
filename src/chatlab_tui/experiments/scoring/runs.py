"""A trial with its row, its verdicts and its scores: a run, as reports show it."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.experiment_types import (
    PLACEHOLDER,
    Condition,
    Judge,
    Reading,
    Row,
    Score,
    Trial,
    Value,
    Verdict,
    as_text,
    filled_text,
)
from chatlab_tui.core.free_answers import is_expected, number_in


class Scored(NamedTuple):
    value: float | None  # None: it is left out of the mean
    answer: Value | None = None  # what was read; None if it is missing
    problem: str = ""


class Run(Struct, frozen=True):
    condition: Condition
    row: Row
    trial: Trial
    verdicts: dict[str, Verdict]  # by judge's name
    scores: dict[str, Scored]  # by name; only of a run that has ended, and only those that are known

    def label(self, judge: Judge) -> str | float | None:
        """A person's answer to the judge's question, if the judge could still give it."""
        value = self.trial.verdicts.get(judge.label_key, Verdict()).value
        if isinstance(value, float) and judge.scale:
            return value if judge.scale[0] <= value <= judge.scale[1] else None
        return value if value in judge.choices else None


def run_of(condition: Condition, row: Row, trial: Trial) -> Run:
    readings = trial.result.readings
    for reading in (readings.get(score.key) for score in condition.scores if score.function):
        if reading and reading.failed:  # as stored it is finished, so that it is not paid for again
            trial = replace(trial, result=replace(trial.result, state="failed", detail=reading.problem))
    judges = condition.judges_of(row) if trial.verdicts else ()
    verdicts = {judge.name: trial.verdicts[judge.key] for judge in judges if judge.key in trial.verdicts}
    run = Run(condition, row, trial, verdicts, {})
    for score in sorted(condition.scores if trial.ended else (), key=lambda score: bool(score.all_of)):
        if scored := _scored(score, run):
            run.scores[score.name] = scored
    return run


def _scored(score: Score, run: Run) -> Scored | None:
    if not run.trial.finished:
        return Scored(0 if score.equals is not None or score.all_of else None, problem="refused")
    if score.all_of:
        return _all_of(score, run)
    if score.judged:
        return _judged(score, run)
    if (reading := run.trial.result.readings.get(score.key)) is None:
        return None
    if reading.value is None:
        return Scored(None if score.equals is None else 0, problem=score.otherwise or reading.problem)
    values = run.row.values | run.condition.values
    question = "\n".join(value for value in values.values() if isinstance(value, str))
    if score.equals is None:
        return _as_number(reading, question)
    answer = reading.value if isinstance(reading.value, float) else as_text(reading.value)
    return Scored(int(is_expected(answer, _expected(score.equals, values), question)), reading.value)


def _expected(equals: str | float, values: dict[str, Value]) -> str | float:
    """Fills in the placeholders. A decimal number stays one, so that it is compared as one."""
    if not isinstance(equals, str):
        return equals
    alone = PLACEHOLDER.fullmatch(equals)
    value = values.get(alone[1]) if alone else None
    return value if isinstance(value, float) else filled_text(equals, values)


def _as_number(reading: Reading, question: str) -> Scored:
    if isinstance(reading.value, int | float):
        return Scored(+reading.value, reading.value)
    number = number_in(str(reading.value), question)
    if number is None or abs(number) > 1e15:
        return Scored(None, problem=f'"{reading.value}" is no number')
    return Scored(int(number) if number == int(number) else float(number), reading.value)


def _judged(score: Score, run: Run) -> Scored | None:
    if (verdict := run.verdicts.get(score.name)) is None or verdict.failed:
        return None
    if verdict.value is None:
        return Scored(None if score.equals is None else 0, problem="unusable verdict")
    if not isinstance(verdict.value, str):
        return Scored(verdict.value, verdict.value)
    first = next(judge.choices[0] for judge in run.condition.judges if judge.name == score.name)
    return Scored(int(verdict.value == (score.equals or first)), verdict.value)


def _all_of(score: Score, run: Run) -> Scored | None:
    names = [other.name for other in run.condition.scores if other.name in score.all_of]
    if not names or any(name not in run.scores for name in names):
        return None
    parts = [run.scores[name] for name in names]
    if any(part.answer is None for part in parts):
        return Scored(0, problem="a part is missing")
    passed = all(part.value == 1 for part in parts)
    return Scored(int(passed), passed)
