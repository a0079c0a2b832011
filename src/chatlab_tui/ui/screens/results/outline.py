"""Experiments, their conditions and their runs as a list, with one line for each."""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from textual.content import Content
from textual.widget import Widget

from chatlab_tui.core.experiment_types import Trial
from chatlab_tui.experiments.reports import wording
from chatlab_tui.experiments.reports.figures import ScoreFormat
from chatlab_tui.experiments.reports.results import ConditionRuns, JudgeTally, Results, StoredExperiment
from chatlab_tui.experiments.scoring.runs import ScoredRun
from chatlab_tui.text import one_line, plural, preview
from chatlab_tui.ui.widgets.bars import muted


class OutlineItem(NamedTuple):
    """An experiment, one of its conditions, or one of that condition's runs."""

    experiment: StoredExperiment
    results: Results | None = None  # None while the experiment is folded
    group: ConditionRuns | None = None
    run: ScoredRun | None = None
    title: str = ""  # of a conversation that was judged, and is no run of a sweep

    @property
    def trial(self) -> Trial | None:
        return self.run.trial if self.run else None

    @property
    def place(self) -> tuple[object, ...]:
        """What stays the same about this item when the results are read again."""
        place: tuple[object, ...] = (self.experiment.design.id,)
        if self.group:
            place += (self.group.condition.key,)
        if self.trial:
            place += (self.trial.row, self.trial.repeat)
        return place


def outline(
    experiments: list[StoredExperiment],
    unfolded: dict[str, Results],
    matches: Callable[[ScoredRun], bool] | None,
    titles: dict[str, str],
) -> Iterator[OutlineItem]:
    """With a filter, a condition is listed only if one of its runs `matches`."""
    for experiment in experiments:
        results = unfolded.get(experiment.design.id)
        yield OutlineItem(experiment, results)
        if results is None:
            continue
        for group in results.groups:
            runs = group.runs
            if matches:
                runs = [run for run in runs if matches(run)]
                if not runs:
                    continue
            yield OutlineItem(experiment, results, group)
            for run in runs:
                yield OutlineItem(experiment, results, group, run, titles.get(run.row.key, ""))


def line_of(widget: Widget, item: OutlineItem) -> Content:
    if item.run:
        return _run_line(widget, item.run, item.title)
    if item.results and item.group:
        return _condition_line(widget, item.results, item.group)
    return _experiment_line(widget, item.experiment, item.results)


def _experiment_line(widget: Widget, experiment: StoredExperiment, results: Results | None) -> Content:
    marker = "▾" if results else "▸"
    title = Content.styled(f"{marker} {one_line(experiment.design.title, 48)}", "bold")
    started = time.strftime("%Y-%m-%d %H:%M", time.localtime(experiment.started))
    when = "running" if experiment.running else started
    size = wording.headline(results) if results else plural(experiment.design.size, "run")
    return title + muted(widget, f"  {when} · {one_line(size, 200)}")


def _condition_line(widget: Widget, results: Results, group: ConditionRuns) -> Content:
    counts = wording.listed_counts(
        (group.finished, "finished"),
        (group.refused, "refused"),
        (group.failed, "failed"),
        (group.pending, "pending"),
    )
    figures = score_means(results, group)
    if not figures:
        scored = [tally for tally in group.tallies if tally.scored]
        figures = [f"{tally.judge.name}: {', '.join(judge_figures(tally))}" for tally in scored]
    label = Content.styled(f"  {one_line(group.condition.label, 80)}  ", "$primary")
    return label + muted(widget, one_line(wording.dotted(counts, *figures), 300))


def score_means(results: Results, group: ConditionRuns) -> list[str]:
    """Such as "correct: 25% [5%, 70%] (3 missing)", for each score of the condition."""
    summaries = results.findings.summaries[group.condition.key]
    return [
        f"{name}: {ScoreFormat.of(results, name).with_caveats(summary)}"
        for name, summary in summaries.items()
    ]


def judge_figures(tally: JudgeTally) -> list[str]:
    """Such as "yes 50% [9%, 91%]", for each of the judge's answers that is shown."""
    figures = []
    for answer, estimate in wording.shown_estimates(tally).items():
        figure = wording.judge_figure(tally.judge, estimate.value)
        figures.append(f"{answer} {figure} {wording.judge_interval(tally.judge, estimate)}".strip())
    return figures


def _run_line(widget: Widget, run: ScoredRun, title: str) -> Content:
    trial = run.trial
    number = f"{run.row.number}.{trial.repeat}".rjust(6) if run.row.number else str(trial.repeat).rjust(3)
    style = "$error" if trial.result.state == "failed" else ""
    line = muted(widget, f"  {number}  ") + Content.styled(wording.ending(trial).ljust(17), style)
    if trial.changed:
        line += muted(widget, " changed since")
    line += _answers(run) + " "
    labels = [run.label(judge) for judge in run.condition.judges]
    if given := [wording.value_text(label) for label in labels if label is not None]:
        line += Content.styled(one_line(f"you: {', '.join(given)}", 40) + " ", "$accent")
    return line + muted(widget, preview(_remark(run, title), 200))


def _answers(run: ScoredRun) -> str:
    """The run's scores and verdicts, padded so that those of several runs line up."""
    answers = [one_line(score, 40).ljust(16) for score in wording.run_scores(run)]
    if run.trial.finished:
        for judge in run.condition.judges:
            verdict = wording.verdict_text(run.verdicts.get(judge.name))
            answers.append(one_line(f"{judge.name}: {verdict}", 40).ljust(len(judge.name) + 6))
    return "".join(f" {answer}" for answer in answers)


def _remark(run: ScoredRun, title: str) -> str:
    """What the run is about, and then the first judge's reason or else how the run ended."""
    subject = title or run.row.text
    if run.trial.finished and run.verdicts:
        reason = next(iter(run.verdicts.values())).reason
    elif run.trial.finished and subject:
        reason = ""
    else:
        reason = run.trial.result.detail
    return wording.dotted(one_line(subject, 40 if reason else 200), reason)
