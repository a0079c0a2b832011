"""Results in words, the same in the terminal, on the page and on the screen."""

from collections.abc import Iterator

from chatlab_tui.core.experiment_types import Judge, Score, Trial, Verdict, as_text
from chatlab_tui.experiments.reports.results import Group, JudgeTally, Results
from chatlab_tui.experiments.reports.statistics import Estimate
from chatlab_tui.experiments.reports.summaries import agreement
from chatlab_tui.experiments.scoring.runs import Run, Scored
from chatlab_tui.text import plural

_INCIDENTS = {
    "cut": "cut at a label",
    "truncated": "truncated",
    "refused": "refused",
    "moderator_failed": "after the moderator failed",
    "rerun": "rerun after a fault",
}


def headline(results: Results) -> str:
    design, failed = results.design, sum(group.failed for group in results.groups)
    refused = sum(group.refused for group in results.groups)
    parts = [
        f"{results.finished:,} of {plural(design.size, 'run')} finished",
        refused and f"{refused:,} refused",
        failed and f"{failed:,} failed",
    ]
    parts += [results.spend.price_text, design.model and f"all on {design.model}"]
    return " · ".join(str(part) for part in parts if part)


def earlier_note(results: Results) -> str:
    if not results.earlier:
        return ""
    some = "These results" if results.earlier >= results.design.size else plural(results.earlier, "run")
    return f"{some} came from an earlier sweep. To run everything again, sweep with --fresh."


def notes(results: Results) -> Iterator[str]:
    yield from filter(None, [earlier_note(results)])
    if changed := sum(trial.changed and trial.finished for _, trial in results.trials()):
        yield f"{plural(changed, 'run')} changed after finishing. The results are those of the original."


def agreement_line(results: Results, judge: Judge) -> str:
    if not (found := agreement(judge, results.runs())):
        return ""
    low, high = found.share.interval or (0, 1)
    parts = [
        f"{judge.name}: the judge agrees with {found.agreed:,} of your {plural(found.labelled, 'label')}",
        f"{found.share.value:.0%} [{low:.0%}, {high:.0%}]",
        "" if found.kappa is None else f"kappa {found.kappa:.2f}",
        "" if found.gap is None else f"{found.gap:.2f} apart on average",
    ]
    return " · ".join(filter(None, parts))


def agreement_lines(results: Results) -> Iterator[str]:
    return filter(None, (agreement_line(results, judge) for judge in results.design.conditions[0].judges))


def facts(groups: list[Group]) -> dict[str, list[str]]:
    """Columns by heading, without those that would be empty."""
    pending, refused = any(group.pending for group in groups), any(group.refused for group in groups)
    columns = {
        "finished": [f"{group.finished:,}" for group in groups],
        "refused": [f"{group.refused:,}" if refused else "" for group in groups],
        "failed": [f"{group.failed:,}" for group in groups],
        "pending": [f"{group.pending:,}" if pending else "" for group in groups],
        "turns": ["" if group.turns is None else f"{group.turns:.1f}" for group in groups],
        "stopped by": [", ".join(f"{why} {count:,}" for why, count in g.stops.items()) for g in groups],
        "replies": [
            ", ".join(f"{n:,} {_INCIDENTS[kind]}" for kind, n in g.incidents.items()) for g in groups
        ],
        "words per run": [", ".join(f"{name} {n:,.0f}" for name, n in g.words.items()) for g in groups],
        "cost": [group.spend.price_text for group in groups],
    }
    return {heading: cells for heading, cells in columns.items() if any(cells)}


def panels(results: Results) -> Iterator[list[JudgeTally]]:
    """For each judge, its tally of every condition, unless its score's chart says as much."""
    for tallies in zip(*(group.tallies for group in results.groups), strict=True):
        if tallies[0].judge.name not in results.findings.scores or len(tallies[0].judge.choices) > 2:
            yield list(tallies)


def questions(tallies: list[JudgeTally]) -> str:
    return " / ".join(dict.fromkeys(tally.judge.question for tally in tallies))


def method(tallies: list[JudgeTally]) -> str:
    models = ", ".join(dict.fromkeys(tally.judge.model for tally in tallies))
    kind = "Means with 95% t intervals" if tallies[0].judge.scale else "Shares with 95% Wilson intervals"
    return f"Model-judged by {models}. {kind}."


def shown_estimates(tally: JudgeTally) -> dict[str, Estimate]:
    """The second of two choices only mirrors the first."""
    return dict(list(tally.estimates.items())[: 1 if len(tally.judge.choices) == 2 else None])


def figure(judge: Judge, value: float) -> str:
    return f"{value:.1f}" if judge.scale else f"{value:.0%}"


def interval(judge: Judge, estimate: Estimate) -> str:
    return f"[{', '.join(figure(judge, end) for end in estimate.interval)}]" if estimate.interval else ""


def along(judge: Judge, value: float) -> float:
    """From 0 to 1, for a chart. A t interval can reach past the ends of the scale."""
    low, high = judge.scale or (0, 1)
    return min(max((value - low) / (high - low), 0), 1)


def basis(tally: JudgeTally, name: str) -> str:
    return f"n={tally.scored:,}" if tally.judge.scale else f"{tally.counts[name]:,}/{tally.scored:,}"


def caveats(tally: JudgeTally) -> str:
    counts = {
        "unusable": tally.unusable,
        "failed": tally.failed,
        "not judged": tally.unasked,
        "shortened": tally.shortened,
        "refused, and left out": tally.refused,
    }
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def answer(verdict: Verdict | None) -> str:
    if verdict is None:
        return "not judged"
    if verdict.value is None:
        return "judge failed" if verdict.failed else "unusable"
    return verdict.value if isinstance(verdict.value, str) else f"{verdict.value:.10g}"


def run_name(run: Run) -> str:
    return f"row {run.row.number}, run {run.trial.repeat}" if run.row.number else f"run {run.trial.repeat}"


def scored(score: Score, found: Scored) -> str:
    """One run's score, and the answer behind it."""
    if found.answer is None:
        return found.problem
    if score.all_of:
        return "pass" if found.value else "fail"
    said = f"{found.answer:.10g}" if isinstance(found.answer, float) else as_text(found.answer)
    return said if score.equals is None else f"{'✓' if found.value else '✗'} {said}"


def ending(trial: Trial) -> str:
    result = trial.result
    if not trial.finished:
        return result.state
    why = "" if result.reason in ("turns", None) else f" ({result.reason})"
    return plural(result.turns, "turn") + why
