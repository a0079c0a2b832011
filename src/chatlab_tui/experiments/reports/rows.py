"""Results as plain data. These keys are a promise: the `jsonl` report and the Python API both show them."""

from typing import Any

from chatlab_tui.core.experiment_types import INCIDENTS, Condition, Incident, Judge, Trial, Verdict
from chatlab_tui.core.usage import Spend
from chatlab_tui.experiments.reports.results import Group, JudgeTally


def known_cost(spend: Spend) -> float | None:
    return None if spend.unpriced else round(spend.cost, 10)


def _all_incidents(counts: dict[Incident, int]) -> dict[str, int]:
    return {kind: counts.get(kind, 0) for kind in INCIDENTS}


def run_record(condition: Condition, trial: Trial) -> dict[str, Any]:
    result, given = trial.result, trial.verdicts
    return {
        "conversation": trial.conversation,
        "condition": dict(condition.values),
        "repeat": trial.repeat,
        "state": result.state,
        "stop_reason": result.reason,
        "turns": result.turns,
        "words": dict(result.words),
        "cost": known_cost(result.spend),
        "judge_cost": known_cost(trial.judging),
        "changed": trial.changed,
        "error": result.detail if result.state in ("failed", "refused") else None,
        "incidents": None if result.incidents is None else _all_incidents(result.incidents),
        "verdicts": {j.name: _verdict(j, given[j.key]) for j in condition.judges if j.key in given},
    }


def _verdict(judge: Judge, verdict: Verdict) -> dict[str, Any]:
    return {
        "value": verdict.value,
        "reason": verdict.reason,
        "problem": verdict.problem or None,
        "judged_by": judge.model,
        "shortened": verdict.shortened,
    }


def condition_record(group: Group) -> dict[str, Any]:
    return {
        "condition": dict(group.condition.values),
        "finished": group.finished,
        "refused": group.refused,
        "failed": group.failed,
        "incidents": _all_incidents(group.incidents),
        "pending": group.pending,
        "turns": group.turns,
        "stop_reasons": group.stops,
        "words": group.words,
        "cost": known_cost(group.spend),
        "judges": {tally.judge.name: _tally(tally) for tally in group.tallies},
    }


def _tally(tally: JudgeTally) -> dict[str, Any]:
    return {
        "judged_by": tally.judge.model,
        "scored": tally.scored,
        "unusable": tally.unusable,
        "failed": tally.failed,
        "estimates": {
            name: {"value": e.value, "interval": e.interval} for name, e in tally.estimates.items()
        },
    }
