"""Figures for any set of runs: a score's mean and what it leaves out, and a judge's agreement."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from chatlab_tui.core.experiment_types import Judge
from chatlab_tui.experiments.reports import statistics
from chatlab_tui.experiments.reports.statistics import Estimate
from chatlab_tui.experiments.scoring.runs import Run


class Summary(NamedTuple):
    """The counts are of runs or, in a ranking across seats, of seats."""

    estimate: Estimate | None
    n: int  # in the mean
    missing: int  # with no answer: 0 where the score has `equals`, and otherwise not in the mean
    refused: int  # with a refusal
    cut: int  # with a reply that was cut short, or a transcript that was shortened for the judge
    left_out: int  # failed, unfinished or not yet scored
    pass_k: list[float] | None
    cost: float | None  # of a run that ended, judges aside; None if a price is unknown


class Agreement(NamedTuple):
    labelled: int  # runs with both a label and a usable verdict
    agreed: int
    share: Estimate
    kappa: float | None
    gap: float | None  # on a scale: the mean distance


def clustered(values: Iterable[tuple[Run, float]]) -> dict[Hashable, list[float]]:
    """By row or, without a dataset, by run."""
    clusters = defaultdict[Hashable, list[float]](list)
    for run, value in values:
        clusters[run.row.key or run.trial.conversation].append(value)
    return clusters


def values_of(observed: Iterable[tuple[Run, str]]) -> list[tuple[Run, float]]:
    found = ((run, run.scores.get(name)) for run, name in observed)
    return [(run, scored.value) for run, scored in found if scored and scored.value is not None]


def summary_of(observed: Sequence[tuple[Run, str]], binary: bool) -> Summary:
    """`observed` are runs, each with the name of the score to take from it."""
    known = [(run, name) for run, name in observed if name in run.scores]
    clusters = clustered(values := values_of(known))
    estimate = statistics.clustered_share if binary else statistics.clustered_mean
    repeats = defaultdict[tuple[str, str], list[float]](list)
    for run, value in values if binary else ():
        repeats[run.condition.key, run.row.key].append(value)
    spends = [run.trial.result.spend for run, _ in known]
    return Summary(
        estimate=estimate(clusters.values()) if values else None,
        n=len(values),
        missing=sum(run.scores[name].answer is None for run, name in known),
        refused=sum(not run.trial.finished or _had(run, "refused") for run, _ in known),
        cut=sum(
            _had(run, "cut", "truncated") or (name in run.verdicts and run.verdicts[name].shortened)
            for run, name in known
        ),
        left_out=len(observed) - len(known),
        pass_k=statistics.pass_k(repeats.values()) if binary else None,
        cost=fmean(s.cost for s in spends) if spends and not any(s.unpriced for s in spends) else None,
    )


def _had(run: Run, *incidents: str) -> bool:
    return any(kind in incidents for kind in run.trial.result.incidents or ())


def agreement(judge: Judge, runs: Iterable[Run]) -> Agreement | None:
    pairs = [
        (verdict.value, label)
        for run in runs
        if (verdict := run.verdicts.get(judge.name)) and verdict.value is not None
        if (label := run.label(next(own for own in run.condition.judges if own.name == judge.name)))
        is not None
    ]
    if not pairs:
        return None
    agreed = sum(value == label for value, label in pairs)
    gap = fmean(abs(float(value) - float(label)) for value, label in pairs) if judge.scale else None
    kappa = None if judge.scale else statistics.kappa(pairs)
    return Agreement(len(pairs), agreed, statistics.share(agreed, len(pairs)), kappa, gap)
