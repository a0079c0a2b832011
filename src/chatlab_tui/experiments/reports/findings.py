"""What the scores say: by condition, in pairs, by any factor, by model, and against their thresholds."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from chatlab_tui.core.experiment_types import Condition, Design, Score, Value, as_text
from chatlab_tui.experiments.reports import statistics
from chatlab_tui.experiments.reports.statistics import Estimate
from chatlab_tui.experiments.reports.summaries import Summary, clustered, summary_of, values_of
from chatlab_tui.experiments.scoring.runs import Run

MAX_ALL_PAIRS = 50  # conditions; of more, each is compared only with the first
_SURE_PAIRS = 6  # all falling one way, the fewest that a sign test accepts
_SURE_RUNS = 4  # on each side and with no overlap, the fewest that a rank test accepts


class Comparison(NamedTuple):
    a: Condition
    b: Condition
    difference: Estimate  # a less b
    pairs: int  # the rows that both have; 0 without a dataset
    is_clear: bool  # its interval excludes 0


class Standing(NamedTuple):
    model: str
    seat: str  # empty across seats
    summary: Summary


class Requirement(NamedTuple):
    condition: Condition
    score: Score
    summary: Summary
    met: bool | None  # None: runs are still to be made or scored, so it is not known


class Findings:
    def __init__(self, design: Design, runs: Sequence[Sequence[Run]]) -> None:
        """`runs` are those of each condition."""
        self._design = design
        self._runs = {condition.key: own for condition, own in zip(design.conditions, runs, strict=True)}
        self._row_means: dict[tuple[str, str], dict[Hashable, float]] = {}
        self.scores = {score.name: score for condition in design.conditions for score in condition.scores}
        self.families = list(dict.fromkeys(score.family for score in self.scores.values() if score.family))
        self.binary = {name for name, score in self.scores.items() if self._is_binary(score)}
        self.summaries = {  # by condition's key, and then by score's name
            condition.key: {
                score.name: summary_of([(run, score.name) for run in own], score.name in self.binary)
                for score in condition.scores
            }
            for condition, own in zip(design.conditions, runs, strict=True)
        }
        self.requirements = [
            self._requirement(condition, score, score.require)
            for condition in design.conditions
            for score in condition.scores
            if score.require is not None
        ]

    def _is_binary(self, score: Score) -> bool:
        if score.judged:
            return any(j.choices for j in self._design.conditions[0].judges if j.name == score.name)
        if score.function and score.equals is None:
            found = values_of((run, score.name) for runs in self._runs.values() for run in runs)
            return bool(found) and all(value in (0, 1) for _, value in found)
        return score.equals is not None or bool(score.all_of)

    def _requirement(self, condition: Condition, score: Score, least: float) -> Requirement:
        summary = self.summaries[condition.key][score.name]
        met = summary.estimate is not None and summary.estimate.value >= least - 1e-12
        whole = len(self._runs[condition.key]) - summary.left_out == self._design.runs_each
        return Requirement(condition, score, summary, met if whole or (summary.n and not met) else None)

    def having(self, name: str) -> list[tuple[Condition, Summary]]:
        own = ((condition, self.summaries[condition.key]) for condition in self._design.conditions)
        return [(condition, summaries[name]) for condition, summaries in own if name in summaries]

    def ranked(self, name: str) -> list[tuple[Condition, Summary]]:
        """Those with a mean, the highest first."""
        return sorted(
            (pair for pair in self.having(name) if pair[1].estimate), key=lambda pair: _rank(pair[1])
        )

    def _means(self, name: str, condition: Condition) -> dict[Hashable, float]:
        if (key := (name, condition.key)) not in self._row_means:
            clusters = clustered(values_of((run, name) for run in self._runs[condition.key]))
            self._row_means[key] = {row: fmean(values) for row, values in clusters.items()}
        return self._row_means[key]

    def compare(self, name: str, a: Condition, b: Condition) -> Comparison | None:
        first, second = self._means(name, a), self._means(name, b)
        if self._design.dataset:
            paired = statistics.paired_difference(first, second)
            return paired and Comparison(a, b, *paired, _is_clear(paired[0], paired[1] >= _SURE_PAIRS))
        if not (first and second):
            return None
        found = statistics.unpaired_difference([*first.values()], [*second.values()])
        return Comparison(a, b, found, 0, _is_clear(found, min(len(first), len(second)) >= _SURE_RUNS))

    def comparisons(self, name: str) -> Iterator[Comparison]:
        conditions = [condition for condition, _ in self.having(name)]
        with_first = ((conditions[0], other) for other in conditions[1:])
        for a, b in combinations(conditions, 2) if len(conditions) <= MAX_ALL_PAIRS else with_first:
            if found := self.compare(name, a, b):
                yield found

    def grouped(self, name: str) -> list[tuple[dict[str, Value], Summary]]:
        """For each combination of the values of the design's `by`, pooled over every other factor."""
        factors, groups = (
            self._design.by,
            dict[tuple[str, ...], tuple[dict[str, Value], list[tuple[Run, str]]]](),
        )
        for condition, _ in self.having(name) if factors else ():
            for run in self._runs[condition.key]:
                values = {f: condition.values.get(f, run.row.values.get(f, "")) for f in factors}
                groups.setdefault(tuple(map(as_text, values.values())), (values, []))[1].append((run, name))
        return [(values, summary_of(observed, name in self.binary)) for values, observed in groups.values()]

    def standings(self, family: str, by_seat: bool = False) -> list[Standing]:
        """Models by their mean over every seat that they held, the highest first."""
        seats = defaultdict[tuple[str, str], list[tuple[Run, str]]](list)
        for condition in self._design.conditions:
            for score in (score for score in condition.scores if score.family == family and score.model):
                seats[score.model, score.who * by_seat] += (
                    (r, score.name) for r in self._runs[condition.key]
                )
        binary = any(self.scores[name].family == family for name in self.binary)
        found = [Standing(*place, summary_of(observed, binary)) for place, observed in seats.items()]
        return sorted(found, key=lambda standing: (standing.seat, _rank(standing.summary)))


def _rank(summary: Summary) -> float:
    return -summary.estimate.value if summary.estimate else float("inf")


def _is_clear(difference: Estimate, many: bool) -> bool:
    """A few runs that all differ alike give an interval of no width, which shows nothing."""
    ends = difference.interval
    return ends is not None and not ends[0] <= 0 <= ends[1] and (bool(difference.error) or many)
