"""Experiments, their conditions and their runs as rows, and what is said about the chosen one."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from textual.content import Content
from textual.widget import Widget

from chatlab_tui.core.experiment_types import Trial
from chatlab_tui.experiments.reports import wording
from chatlab_tui.experiments.reports.results import Group, JudgeTally, Listed, Results
from chatlab_tui.experiments.reports.table import bar
from chatlab_tui.text import one_line, plural, preview, visible
from chatlab_tui.ui.widgets.bars import muted


class Row(NamedTuple):
    listed: Listed
    results: Results | None = None  # None while the experiment is folded
    group: Group | None = None
    trial: Trial | None = None

    @property
    def place(self) -> tuple[object, ...]:
        return (
            self.listed.design.id,
            self.group and self.group.condition.key,
            self.trial and self.trial.repeat,
        )


def outline(experiments: list[Listed], unfolded: dict[str, Results]) -> Iterator[Row]:
    for listed in experiments:
        yield Row(listed, results := unfolded.get(listed.design.id))
        for group in results.groups if results else ():
            yield Row(listed, results, group)
            yield from (Row(listed, results, group, trial) for trial in group.trials)


def line(widget: Widget, row: Row) -> Content:
    listed, results, group, trial = row
    if group is None:
        size = wording.headline(results) if results else plural(listed.design.size, "run")
        when = (
            "running" if listed.running else time.strftime("%Y-%m-%d %H:%M", time.localtime(listed.started))
        )
        title = Content.styled(f"{'▾' if results else '▸'} {one_line(listed.design.title, 48)}", "bold")
        return title + muted(widget, f"  {when} · {one_line(size, 200)}")
    if trial is None:
        scores = [f"{t.judge.name}: {', '.join(_scores(t))}" for t in group.tallies if t.scored]
        label = Content.styled(f"  {one_line(group.condition.label, 80)}  ", "$primary")
        return label + muted(widget, one_line(" · ".join([_counts(group), *scores]), 300))
    state = Content.styled(f"{wording.ending(trial):<17}", "$error" if trial.result.state == "failed" else "")
    start = muted(widget, f"  {trial.repeat:>3}  ") + state + muted(widget, " changed since" * trial.changed)
    verdicts = [(j.name, trial.verdicts.get(j.key)) for j in group.condition.judges if trial.finished]
    answers = "".join(
        f" {one_line(f'{name}: {wording.answer(v)}', 40):<{len(name) + 6}}" for name, v in verdicts
    )
    why = next((verdict.reason for _, verdict in verdicts if verdict), trial.result.detail)
    return start + answers + muted(widget, f" {preview(why, 200)}")


def _counts(group: Group) -> str:
    counts = {
        "finished": group.finished,
        "refused": group.refused,
        "failed": group.failed,
        "pending": group.pending,
    }
    return ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)


def _scores(tally: JudgeTally) -> Iterator[str]:
    for name, estimate in wording.shown_estimates(tally).items():
        figures = f"{wording.figure(tally.judge, estimate.value)} {wording.interval(tally.judge, estimate)}"
        yield f"{name} {figures}".strip()


def details(widget: Widget, row: Row) -> Content:
    if row.results is None:
        return muted(widget, "Enter shows its runs.")
    if row.group and row.trial:
        lines = _about_run(widget, row.group, row.trial)
    elif row.group:
        lines = _about_condition(widget, row.group)
    else:
        lines = _about_experiment(widget, row.results)
    return Content("\n").join(lines)


def _about_run(widget: Widget, group: Group, trial: Trial) -> Iterator[Content]:
    for judge in group.condition.judges:
        if verdict := trial.verdicts.get(judge.key):
            answer = Content.styled(one_line(f"{judge.name}: {wording.answer(verdict)}"), "bold")
            said = visible(f"{verdict.problem} {verdict.reason[:4000]}".strip())
            yield answer + muted(widget, " model-judged  ") + said
    facts = f"{trial.result.detail or 'Unfinished.'} {trial.spend.price_text} · {trial.conversation}"
    yield muted(widget, one_line(facts, 400))
    if trial.changed:
        yield Content.styled("Changed since. This is the original; Enter opens it as it is now.", "$warning")


def _about_condition(widget: Widget, group: Group) -> Iterator[Content]:
    yield Content.styled(one_line(group.condition.label, 1000), "bold")
    for heading, (cell,) in wording.facts([group]).items():
        yield muted(widget, f"{heading:<13}") + one_line(cell)
    for tally in group.tallies:
        yield from _chart(widget, [tally], [""])


def _about_experiment(widget: Widget, results: Results) -> Iterator[Content]:
    yield Content(one_line(wording.headline(results)))
    yield from (Content.styled(note, "$warning") for note in wording.notes(results))
    labels = [one_line(group.condition.short_label, 80) for group in results.groups[:50]]
    for tallies in wording.panels(results):
        yield from _chart(widget, tallies[: len(labels)], labels)


def _chart(widget: Widget, tallies: list[JudgeTally], labels: list[str]) -> Iterator[Content]:
    yield Content.styled(f"\n{one_line(f'{tallies[0].judge.name}: {wording.questions(tallies)}')}", "bold")
    yield muted(widget, one_line(wording.method(tallies)))
    for label, tally in zip(labels, tallies, strict=True):
        about = one_line(" · ".join(filter(None, (label, wording.caveats(tally)))))
        if not tally.scored:
            yield muted(widget, about)
        for estimate, score in zip(wording.shown_estimates(tally).values(), _scores(tally), strict=True):
            drawn = Content.styled(bar(wording.along(tally.judge, estimate.value), 12), "$primary")
            yield drawn + f" {one_line(score):<19} " + muted(widget, about)
            about = ""
