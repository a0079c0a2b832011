"""Results as plain data. These keys are a promise: the `jsonl` report and the Python API both show them."""

from collections.abc import Iterator
from typing import Any

from chatlab_tui.core.experiment_types import INCIDENTS, Incident, Verdict
from chatlab_tui.core.usage import Spend
from chatlab_tui.experiments.reports.results import Group, JudgeTally, Results
from chatlab_tui.experiments.reports.summaries import Summary, agreement
from chatlab_tui.experiments.scoring.runs import Run


def known_cost(spend: Spend) -> float | None:
    return None if spend.unpriced else round(spend.cost, 10)


def _all_incidents(counts: dict[Incident, int]) -> dict[str, int]:
    return {kind: counts.get(kind, 0) for kind in INCIDENTS}


def run_record(run: Run) -> dict[str, Any]:
    condition, trial, result, given = run.condition, run.trial, run.trial.result, run.verdicts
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
        "verdicts": {
            j.name: verdict_record(j.model, given[j.name]) for j in condition.judges if j.name in given
        },
        "row": dict(run.row.values),
        "row_number": run.row.number or None,
        "models": dict(condition.models),
        "scores": {name: scored.value for name, scored in run.scores.items()},
        "answers": {name: scored.answer for name, scored in run.scores.items()},
        "problems": {name: scored.problem for name, scored in run.scores.items() if scored.problem},
        "labels": {j.name: label for j in condition.judges if (label := run.label(j)) is not None},
    }


def verdict_record(model: str, verdict: Verdict) -> dict[str, Any]:
    return {
        "value": verdict.value,
        "reason": verdict.reason,
        "problem": verdict.problem or None,
        "judged_by": model,
        "shortened": verdict.shortened,
    }


def condition_record(results: Results, group: Group) -> dict[str, Any]:
    summaries = results.findings.summaries[group.condition.key]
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
        "scores": {name: _summary(summary) for name, summary in summaries.items()},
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


def _summary(summary: Summary) -> dict[str, Any]:
    estimate = summary.estimate
    return {
        "mean": estimate and estimate.value,
        "error": estimate and estimate.error,
        "interval": estimate and estimate.interval,
        "n": summary.n,
        "missing": summary.missing,
        "refused": summary.refused,
        "cut": summary.cut,
        "left_out": summary.left_out,
    } | ({} if summary.pass_k is None else {"pass_k": summary.pass_k})


def finding_records(results: Results) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with its type. An experiment with no scores and no labels has none."""
    findings, design = results.findings, results.design
    for name in findings.scores:
        for a, b, difference, pairs, _ in findings.comparisons(name):
            sides = {"score": name, "a": dict(a.values), "b": dict(b.values), "difference": difference.value}
            yield (
                "comparison",
                sides | {"error": difference.error, "interval": difference.interval, "pairs": pairs},
            )
        for values, summary in findings.grouped(name):
            yield "group", {"score": name, "by": values} | _summary(summary)
    for family in findings.families:
        for model, seat, summary in (*findings.standings(family), *findings.standings(family, by_seat=True)):
            yield "standing", {"score": family, "model": model, "seat": seat or None} | _summary(summary)
    for condition, score, summary, met in findings.requirements:
        mean = summary.estimate and summary.estimate.value
        about = {"score": score.name, "condition": dict(condition.values)}
        yield "requirement", about | {"require": score.require, "mean": mean, "met": met}
    for judge in design.conditions[0].judges:
        if found := agreement(judge, results.runs()):
            figures = {"labelled": found.labelled, "agreed": found.agreed, "interval": found.share.interval}
            yield "agreement", {"judge": judge.name} | figures | {"kappa": found.kappa, "gap": found.gap}
