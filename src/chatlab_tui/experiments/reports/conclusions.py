"""The sentences that a report leads with."""

from collections.abc import Iterator
from itertools import islice

from chatlab_tui.core.experiment_types import Condition
from chatlab_tui.experiments.reports.figures import Figures
from chatlab_tui.experiments.reports.findings import Requirement
from chatlab_tui.experiments.reports.results import Results
from chatlab_tui.experiments.reports.summaries import Summary
from chatlab_tui.text import listed, one_line, plural

_MOST = 4  # sentences of a kind


def conclusions(results: Results) -> Iterator[str]:
    findings = results.findings
    yield from results.design.replacement_notes  # first, or what follows would credit a model that never ran
    unmet = [requirement for requirement in findings.requirements if not requirement.met]
    shown = unmet[:_MOST] or (findings.requirements if len(findings.requirements) <= _MOST else [])
    yield from (requirement_line(results, requirement) for requirement in shown)
    if len(unmet) > _MOST:
        yield f"{plural(len(unmet) - _MOST, 'more requirement is', 'more requirements are')} not met."
    elif findings.requirements and not shown:
        yield f"Passed: all {len(findings.requirements):,} requirements are met."
    if findings.requirements and len(results.groups) == 1:
        return
    leaders = {score.family or name: name for name, score in findings.scores.items()}
    for title, name in list(leaders.items())[:_MOST]:
        figures = Figures.of(results, name)
        if line := _best_model(results, figures) if title != name else _best_condition(results, figures):
            yield f"{title}: {line}"


def requirement_line(results: Results, requirement: Requirement) -> str:
    condition, score, summary, met = requirement
    figures = Figures.of(results, score.name)
    where = f" with {one_line(condition.label, 80)}" * (len(results.groups) > 1)
    verdict = {True: "Passed", False: "Failed", None: "Undecided"}[met]
    found = f"is {_figure(figures, summary)}" if summary.estimate else "has no value"
    least = f"{(score.require or 0) * 100:g}%" if figures.binary else f"{score.require:g}"
    rest = " Not every run has been scored." * (met is None)
    return f"{verdict}: {score.name}{where} {found}, and {least} is required.{rest}"


def _figure(figures: Figures, summary: Summary) -> str:
    caveats = figures.caveats(summary)
    return (figures.whole(summary.estimate) if summary.estimate else "") + (caveats and f" ({caveats})")


def _best_model(results: Results, figures: Figures) -> str:
    standings = [s for s in results.findings.standings(figures.score.family) if s.summary.estimate]
    places = [f"{one_line(s.model, 60)} at {_figure(figures, s.summary)}" for s in standings[:3]]
    if len(places) < 2:
        return "".join(f"across seats, {place}." for place in places)
    first, second = (standing.summary.estimate for standing in standings[:2])
    if first and second and first.value == second.value:
        return f"across seats, the highest are {listed(places)}."
    ahead, behind = (estimate and estimate.interval for estimate in (first, second))
    doubt = " The first two intervals overlap." * bool(ahead and behind and ahead[0] <= behind[1])
    return f"across seats, the highest is {places[0]}; then {listed(places[1:])}.{doubt}"


def _best_condition(results: Results, figures: Figures) -> str:
    findings, name = results.findings, figures.score.name
    if not (ranked := findings.ranked(name)):
        return "no run has a value."
    (best, top), *others = ranked
    label = one_line(best.short_label, 80)
    if not others:
        return (
            f"{_figure(figures, top)}, from {plural(top.n, 'run')}" + f" of {label}" * bool(best.values) + "."
        )
    second, below = others[0]
    if top.estimate and below.estimate and top.estimate.value == below.estimate.value:
        other = one_line(second.short_label, 80)
        return f"{label} and {other} tie for the highest, at {figures.value(top.estimate.value)}."
    # The best of each other kind of condition, since those are what the experiment sets against each other.
    rivals: dict[str, tuple[Condition, Summary]] = {}
    for pair in others:
        rivals.setdefault(pair[0].variant, pair)
    lines = [f"highest with {label}, at {_figure(figures, top)}."]
    for rival, summary in islice(rivals.values(), 2):
        if found := findings.compare(name, best, rival):
            doubt = "" if found.is_clear else ", which could be chance"
            times = top.cost / summary.cost if top.cost and summary.cost else 0
            cost = f", at {times:,.{(times < 10) + (times < 1)}f} times the cost" * bool(times)
            lead = f"{figures.whole(found.difference, '+')} over {one_line(rival.short_label, 80)}"
            lines.append(f"{'It' if lines[1:] else 'That'} is {lead}{doubt}{cost}.")
    return " ".join(lines)
