"""Results as plain data. These keys are a promise: the `jsonl` report and the Python API both show them."""

from collections.abc import Iterator
from typing import Any

from chatlab_tui.core.experiment_types import INCIDENTS, Incident, Verdict
from chatlab_tui.core.usage import Spend
from chatlab_tui.experiments.reports.findings import Comparison, Requirement
from chatlab_tui.experiments.reports.results import ConditionRuns, JudgeTally, Results
from chatlab_tui.experiments.reports.summaries import Agreement, Summary, agreement
from chatlab_tui.experiments.scoring.runs import ScoredRun

Record = dict[str, Any]


def known_cost(spend: Spend) -> float | None:
    """The cost in dollars, or None if a price is unknown."""
    return None if spend.unpriced else round(spend.cost, 10)


def _all_incidents(counts: dict[Incident, int]) -> dict[str, int]:
    return {kind: counts.get(kind, 0) for kind in INCIDENTS}


def run_record(run: ScoredRun) -> Record:
    trial = run.trial
    result = trial.result
    verdicts = {}
    labels = {}
    for judge in run.condition.judges:
        if judge.name in run.verdicts:
            verdicts[judge.name] = verdict_record(judge.model, run.verdicts[judge.name])
        if (label := run.label(judge)) is not None:
            labels[judge.name] = label
    return {
        "conversation": trial.conversation,
        "condition": dict(run.condition.values),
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
        "missed_moves": dict(result.missed_moves or {}),
        "verdicts": verdicts,
        "row": run.row.as_given(),
        "row_number": run.row.number or None,
        "models": dict(run.condition.models),
        "scores": {name: scored.value for name, scored in run.scores.items()},
        "answers": {name: scored.answer for name, scored in run.scores.items()},
        "problems": {name: scored.problem for name, scored in run.scores.items() if scored.problem},
        "labels": labels,
    }


def verdict_record(model: str, verdict: Verdict) -> Record:
    return {
        "value": verdict.value,
        "reason": verdict.reason,
        "problem": verdict.problem or None,
        "judged_by": model,
        "shortened": verdict.shortened,
    }


def condition_record(results: Results, group: ConditionRuns) -> Record:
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
        "judges": {tally.judge.name: _tally_record(tally) for tally in group.tallies},
        "scores": {name: _summary_record(summary) for name, summary in summaries.items()},
    }


def _tally_record(tally: JudgeTally) -> Record:
    estimates = {
        name: {"value": estimate.value, "interval": estimate.interval}
        for name, estimate in tally.estimates.items()
    }
    return {
        "judged_by": tally.judge.model,
        "scored": tally.scored,
        "unusable": tally.unusable,
        "failed": tally.failed,
        "estimates": estimates,
    }


def _summary_record(summary: Summary) -> Record:
    estimate = summary.estimate
    record: Record = {
        "mean": summary.mean,
        "error": estimate.error if estimate else None,
        "interval": estimate.interval if estimate else None,
        "n": summary.n,
        "missing": summary.missing,
        "ties": summary.ties,
        "forfeited": summary.forfeited,
        "refused": summary.refused,
        "cut": summary.cut,
        "left_out": summary.left_out,
    }
    if summary.pass_k is not None:
        record["pass_k"] = summary.pass_k
    return record


def finding_records(results: Results) -> Iterator[tuple[str, Record]]:
    """Each finding with its type. An experiment with no scores and no labels has none."""
    findings = results.findings
    for name in findings.scores:
        for comparison in findings.comparisons(name):
            yield "comparison", _comparison_record(name, comparison)
        for values, summary in findings.grouped(name):
            yield "group", {"score": name, "by": values} | _summary_record(summary)
    for family in findings.families:
        for model, seat, summary in findings.standings(family) + findings.standings(family, by_seat=True):
            place = {"score": family, "model": model, "seat": seat or None}
            yield "standing", place | _summary_record(summary)
    for requirement in findings.requirements:
        yield "requirement", _requirement_record(requirement)
    for judge in results.design.conditions[0].judges:
        if found := agreement(judge, results.runs()):
            yield "agreement", _agreement_record(judge.name, found)


def _comparison_record(score_name: str, comparison: Comparison) -> Record:
    return {
        "score": score_name,
        "a": dict(comparison.a.values),
        "b": dict(comparison.b.values),
        "difference": comparison.difference.value,
        "error": comparison.difference.error,
        "interval": comparison.difference.interval,
        "pairs": comparison.pairs,
    }


def _requirement_record(requirement: Requirement) -> Record:
    return {
        "score": requirement.score.name,
        "condition": dict(requirement.condition.values),
        "require": requirement.score.require,
        "mean": requirement.summary.mean,
        "met": requirement.met,
    }


def _agreement_record(judge_name: str, found: Agreement) -> Record:
    return {
        "judge": judge_name,
        "labelled": found.labelled,
        "agreed": found.agreed,
        "interval": found.share.interval,
        "kappa": found.kappa,
        "gap": found.gap,
    }
