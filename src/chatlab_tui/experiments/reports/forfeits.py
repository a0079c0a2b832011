"""Counting a crash or a missed move against the player at fault, as a tournament would."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from chatlab_tui.core.experiment_types import Score
from chatlab_tui.experiments.scoring.runs import FORFEITED, ScoredRun, ScoreValue


def with_forfeits(runs_by_condition: Sequence[Sequence[ScoredRun]]) -> Sequence[Sequence[ScoredRun]]:
    """The same runs, with each forfeited game scored as a walkover.

    The player at fault gets the lowest score of any game that was played out, and at most 0. The others
    get the highest. Leaving such games out would let a bot come first by crashing when it is losing.
    """
    if not any(run.trial.result.missed_moves for runs in runs_by_condition for run in runs):
        return runs_by_condition
    extremes = _extremes(run for runs in runs_by_condition for run in runs)
    return [[_rescored(run, extremes) for run in runs] for runs in runs_by_condition]


def _extremes(runs: Iterable[ScoredRun]) -> dict[str, tuple[float, float]]:
    """By the score's name in the file: what a forfeit gives the player at fault, and what the others."""
    values: dict[str, list[float]] = defaultdict(list)
    for run in runs:
        if run.trial.result.missed_moves:
            continue
        for score in run.condition.scores:
            scored = run.scores.get(score.name)
            if scored and scored.value is not None:
                values[score.title].append(scored.value)
    return {title: (min(0, *seen), max(seen)) for title, seen in values.items()}


def _rescored(run: ScoredRun, extremes: dict[str, tuple[float, float]]) -> ScoredRun:
    at_fault = run.trial.result.missed_moves
    if not at_fault:
        return run
    scores = dict(run.scores)
    for score in run.condition.scores:
        lowest, highest = extremes.get(score.title, (0, 0))
        if score.who in at_fault and _can_be_forfeited(score, run):
            scores[score.name] = ScoreValue(lowest, problem=FORFEITED)
        elif score.points:
            scores[score.name] = ScoreValue(highest, highest)
    return replace(run, scores=scores)


def _can_be_forfeited(score: Score, run: ScoredRun) -> bool:
    """A seat's other scores stand, unless the run failed and so has none."""
    return score.points or (bool(score.family) and score.name not in run.scores)
