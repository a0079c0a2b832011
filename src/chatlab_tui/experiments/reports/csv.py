"""One row for each run, for a spreadsheet or a data frame."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from chatlab_tui.core.experiment_types import INCIDENTS, Judge, as_text
from chatlab_tui.experiments.reports.results import Results
from chatlab_tui.experiments.reports.rows import run_record
from chatlab_tui.text import visible

_FIXED = ("conversation", "repeat", "state", "stop_reason", "turns", "cost", "judge_cost", "changed", "error")
_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff]*[=+\-@＝＋－＠]")


def write(results: Results) -> Iterator[str]:
    first = results.design.conditions[0]
    agents = list(dict.fromkeys(name for _, trial in results.trials() for name in trial.result.words))
    headings = [*first.values, *_FIXED, *(f"words_{name}" for name in agents)]
    headings += [judge.name + part for judge in first.judges for part in ("", "_reason", "_problem")]
    headings += [f"replies_{kind}" for kind in INCIDENTS]
    yield _line(_distinct(headings, reserved_at=len(first.values)))
    for condition, trial in results.trials():
        yield _line(_row(run_record(condition, trial), condition.judges, agents))


def _distinct(headings: list[str], reserved_at: int) -> Iterator[str]:
    """The fixed columns keep their names, whatever the user has called a placeholder or a judge."""
    taken = set(_FIXED)
    for place, heading in enumerate(headings):
        while heading in taken and not reserved_at <= place < reserved_at + len(_FIXED):
            heading += "_"
        taken.add(heading)
        yield heading


def _row(run: dict[str, Any], judges: tuple[Judge, ...], agents: list[str]) -> Iterator[object]:
    yield from run["condition"].values()
    yield from (run[key] for key in _FIXED)
    yield from (run["words"].get(name) for name in agents)
    for judge in judges:
        yield from map(run["verdicts"].get(judge.name, {}).get, ("value", "reason", "problem"))
    yield from map((run["incidents"] or {}).get, INCIDENTS)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return as_text(value)
    if isinstance(value, str):
        return ("'" if _FORMULA.match(value) else "") + visible(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _line(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, values))
    return line.getvalue().removesuffix("\r\n")
