"""The scores as charts, which the terminal, the page and the screen each draw in their own way."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from chatlab_tui.core.experiment_types import Condition, Design, Score, as_text
from chatlab_tui.experiments.reports.figures import Figures
from chatlab_tui.experiments.reports.results import Results
from chatlab_tui.experiments.reports.statistics import Estimate
from chatlab_tui.experiments.reports.summaries import Summary
from chatlab_tui.text import dollars, listed, one_line

_LONGEST_VALUE = 48
_ALL_PAIRS = 5  # conditions; of more, the highest is compared with the next few
_NEXT_FEW = 8
_MOST_BARS = 100
_WIDEST_MATRIX = 12


class Bar(NamedTuple):
    labels: Sequence[str]  # one for each of its chart's factors
    estimate: Estimate | None
    figure: str
    interval: str
    remarks: str
    caveats: str


class Chart(NamedTuple):
    title: str
    caption: str
    factors: Sequence[str]
    bars: Sequence[Bar]
    low: float
    high: float
    ends: tuple[str, str]  # of the axis
    origin: float = 0  # where the bars start

    def along(self, value: float) -> float:
        """From 0 to 1."""
        return min(max((value - self.low) / (self.high - self.low), 0), 1)


class Matrix(NamedTuple):
    title: str
    caption: str
    corner: str  # names the two factors
    down: list[str]
    across: list[str]
    cells: list[list[Bar]]


def labels(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Shortened, unless they would differ only in what was cut off."""
    short = [[one_line(text, _LONGEST_VALUE) for text in row] for row in rows]
    return short if len(set(map(tuple, short))) == len(set(map(tuple, rows))) else list(map(list, rows))


def charts(results: Results) -> Iterator[Chart | Matrix]:
    findings, ranked = results.findings, set[str]()
    for name, score in findings.scores.items():
        figures = Figures.of(results, name)
        if score.family and score.family not in ranked:
            ranked.add(score.family)
            yield from _standings(results, figures)
        matrix = _matrix(results, figures)
        if not (matrix and score.family):
            yield _by_condition(results, figures)
        yield from filter(None, (matrix, _by_factors(results, figures)))
        if not score.family:
            yield from filter(None, [_differences(results, figures)])


def _meaning(design: Design, score: Score) -> str:
    if score.judged:
        judges = [
            judge for condition in design.conditions for judge in condition.judges if judge.name == score.name
        ]
        questions = " / ".join(list(dict.fromkeys(one_line(judge.question, 200) for judge in judges))[:3])
        counted = f' The share of "{score.equals or judges[0].choices[0]}".' if judges[0].choices else ""
        return f"{questions} Model-judged by {', '.join(dict.fromkeys(j.model for j in judges))}.{counted}"
    if score.all_of:
        return f"The share of runs that pass {listed(score.all_of)}."
    source = (
        score.answer or (score.pattern and f"/{score.pattern}/") or (score.function and f"{score.function}()")
    )
    source = (source or "points") + f" of {score.who}" * bool(score.who and not score.family)
    if score.equals is None:
        return f"The mean of {source}."
    return f"The share of runs in which {source} equals {score.equals}; a missing answer counts as 0."


def _caption(design: Design, figures: Figures) -> str:
    clusters = ", clustered by row" * bool(design.dataset)
    return f"{_meaning(design, figures.score)} 95% {'Wilson' if figures.binary else 't'} intervals{clusters}."


def _bar(names: Sequence[str], figures: Figures, summary: Summary, priced: bool = True) -> Bar:
    remarks, chances = [f"n={summary.n:,}"], summary.pass_k or []
    if len(chances) > 1 and figures.score.require is not None:
        shown = sorted({2, min(4, len(chances)), len(chances)})
        remarks += (f"pass^{k} {figures.value(chances[k - 1])}" for k in shown)
    if summary.cost and priced:
        remarks.append(f"{dollars(summary.cost * 100)} per 100 runs")
    figure = figures.value(summary.estimate.value) if summary.estimate else "no value"
    interval = figures.interval(summary.estimate)
    return Bar(names, summary.estimate, figure, interval, " · ".join(remarks), figures.caveats(summary))


def _chart(
    title: str, caption: str, factors: Sequence[str], bars: Sequence[Bar], figures: Figures, sign: str = "-"
) -> Chart:
    if len(bars) > _MOST_BARS:
        caption += f" The first {_MOST_BARS} of {len(bars):,}; the jsonl report has all."
    bars = bars[:_MOST_BARS]
    values = [0, *(bar.estimate.value for bar in bars if bar.estimate)]
    ends = [*values, *(end for bar in bars if bar.estimate for end in bar.estimate.interval or ())]
    low, high = min(ends) if min(values) < 0 else 0, max(ends) or 1
    if sign == "+":
        low, high = -(reach := max(map(abs, ends)) or 1), reach
    elif figures.binary:
        high = 1
    names = labels([bar.labels for bar in bars])
    bars = [bar._replace(labels=own) for bar, own in zip(bars, names, strict=True)]
    return Chart(
        title, caption, factors, bars, low, high, (figures.value(low, sign), figures.value(high, sign))
    )


def _by_condition(results: Results, figures: Figures) -> Chart:
    name, factors = figures.score.name, results.design.factors
    found, caption = results.findings.having(name), _caption(results.design, figures)
    if len(found) > _ALL_PAIRS * 2:
        found = [*results.findings.ranked(name), *(pair for pair in found if not pair[1].estimate)]
        caption += " Highest first."
    bars = [_bar([as_text(c.values.get(f, "")) for f in factors], figures, summary) for c, summary in found]
    return _chart(f"{name} by {listed(factors)}" if factors else name, caption, factors, bars, figures)


def _by_factors(results: Results, figures: Figures) -> Chart | None:
    name, factors = figures.score.name, results.design.by
    bars = [
        _bar([*map(as_text, values.values())], figures, s) for values, s in results.findings.grouped(name)
    ]
    pooled = [factor for factor in results.design.factors if factor not in factors]
    caption = f"Pooled over {listed(pooled)}. " * bool(pooled) + _caption(results.design, figures)
    return _chart(f"{name} by {listed(factors)}", caption, factors, bars, figures) if bars else None


def _standings(results: Results, figures: Figures) -> Iterator[Chart]:
    family, caption = figures.score.family, _caption(results.design, figures)
    across = [_bar([s.model], figures, s.summary, False) for s in results.findings.standings(family)]
    yield _chart(f"{family} by model, across seats", f"{caption} n counts seats.", ["model"], across, figures)
    within = [
        _bar([s.seat, s.model], figures, s.summary, False) for s in results.findings.standings(family, True)
    ]
    yield _chart(f"{family} by seat and model", caption, ["seat", "model"], within, figures)


def _matrix(results: Results, figures: Figures) -> Matrix | None:
    """Where exactly two factors vary, in every combination."""
    found = results.findings.having(figures.score.name)
    levels = {
        f: list(dict.fromkeys(as_text(c.values.get(f, "")) for c, _ in found)) for f in results.design.factors
    }
    if len(varied := {factor: values for factor, values in levels.items() if len(values) > 1}) != 2:
        return None
    (first, down), (second, across) = varied.items()
    if len(down) * len(across) != len(found) or len(across) > _WIDEST_MATRIX:
        return None
    at = {tuple(as_text(c.values.get(factor, "")) for factor in varied): summary for c, summary in found}
    return Matrix(
        f"{figures.score.name}: {first} (down) by {second} (across)",
        _meaning(results.design, figures.score),
        f"{first} \\ {second}",
        [name for (name,) in labels([[value] for value in down])],
        [name for (name,) in labels([[value] for value in across])],
        [[_bar((), figures, at[one, other]) for other in across] for one in down],
    )


def _differences(results: Results, figures: Figures) -> Chart | None:
    findings, name = results.findings, figures.score.name
    ranked: list[Condition] = [condition for condition, _ in findings.ranked(name)]
    few = len(ranked) <= _ALL_PAIRS
    bars = []
    for a, b in combinations(ranked, 2) if few else ((ranked[0], b) for b in ranked[1 : _NEXT_FEW + 1]):
        if found := findings.compare(name, a, b):
            estimate, remarks = found.difference, f"{found.pairs:,} rows" * bool(found.pairs)
            shown = figures.value(estimate.value, "+"), figures.interval(estimate, "+")
            doubt = "" if found.is_clear else "could be chance"
            counts = figures.caveats(*(findings.summaries[side.key][name] for side in (a, b)))
            caveats = " · ".join(filter(None, (doubt, counts)))
            bars.append(Bar([a.short_label, b.short_label], estimate, *shown, remarks, caveats))
    parts = (
        "In percentage points." * figures.binary,
        "Paired by row, with 95% t intervals" if results.design.dataset else "With 95% Welch intervals",
    )
    caption = " ".join(filter(None, parts)) + (", each taken alone." if len(bars) > 1 else ".")
    caption += "" if few else " The highest against the next few, so chance alone favours it."
    factors = listed(results.design.factors)
    title = f"{name}: differences by {factors}"
    return _chart(title, caption, ["this", "less this"], bars, figures, "+") if bars else None
