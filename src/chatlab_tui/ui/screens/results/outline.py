"""Experiments, their conditions and their runs as rows, and what is said about the chosen one."""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from textual.content import Content
from textual.widget import Widget

from chatlab_tui.core.experiment_types import Judge, Trial, Verdict
from chatlab_tui.experiments.reports import wording
from chatlab_tui.experiments.reports.charts import charts
from chatlab_tui.experiments.reports.conclusions import conclusions
from chatlab_tui.experiments.reports.figures import Figures
from chatlab_tui.experiments.reports.results import Group, JudgeTally, Listed, Results
from chatlab_tui.experiments.reports.table import bar, chart_lines
from chatlab_tui.experiments.scoring.runs import Run
from chatlab_tui.text import one_line, plural, preview, visible
from chatlab_tui.ui.widgets.bars import muted


class Row(NamedTuple):
    listed: Listed
    results: Results | None = None  # None while the experiment is folded
    group: Group | None = None
    run: Run | None = None
    title: str = ""  # of a conversation that was judged, and is no run of a sweep

    @property
    def trial(self) -> Trial | None:
        return self.run.trial if self.run else None

    @property
    def place(self) -> tuple[object, ...]:
        return (
            self.listed.design.id,
            self.group and self.group.condition.key,
            self.trial and (self.trial.row, self.trial.repeat),
        )


def outline(
    experiments: list[Listed],
    unfolded: dict[str, Results],
    keeps: Callable[[Run], bool] | None,
    titles: dict[str, str],
) -> Iterator[Row]:
    for listed in experiments:
        yield Row(listed, results := unfolded.get(listed.design.id))
        for group in results.groups if results else ():
            runs = list(filter(keeps, group.runs)) if keeps else group.runs
            if runs or not keeps:
                yield Row(listed, results, group)
            yield from (Row(listed, results, group, run, titles.get(run.row.key, "")) for run in runs)


def label_keys(judge: Judge) -> dict[str, str | float]:
    """The answer that each key stands for. A scale that is too fine has nine even steps."""
    if not judge.scale:
        return dict(zip("1234567890", judge.choices, strict=False))
    low, high = judge.scale
    if isinstance(low, int) and isinstance(high, int) and 0 <= low < high <= 10 and high - low < 10:
        return {str(score % 10): float(score) for score in range(low, high + 1)}
    if isinstance(low, int) and isinstance(high, int) and high - low <= 10:
        return dict(zip("0123456789-", map(float, range(low, high + 1)), strict=False))
    return {str(step + 1): low + (high - low) * step / 8 for step in range(9)}


def _shown(label: str | float) -> str:
    return wording.answer(Verdict(value=label))


def line(widget: Widget, row: Row) -> Content:
    listed, results, group, run, about = row
    if group is None or results is None:
        size = wording.headline(results) if results else plural(listed.design.size, "run")
        when = (
            "running" if listed.running else time.strftime("%Y-%m-%d %H:%M", time.localtime(listed.started))
        )
        title = Content.styled(f"{'▾' if results else '▸'} {one_line(listed.design.title, 48)}", "bold")
        return title + muted(widget, f"  {when} · {one_line(size, 200)}")
    if run is None:
        scores = list(_means(results, group)) or [
            f"{t.judge.name}: {', '.join(_scores(t))}" for t in group.tallies if t.scored
        ]
        label = Content.styled(f"  {one_line(group.condition.label, 80)}  ", "$primary")
        return label + muted(widget, one_line(" · ".join([_counts(group), *scores]), 300))
    trial = run.trial
    number = f"{run.row.number}.{trial.repeat}" if run.row.number else trial.repeat
    state = Content.styled(f"{wording.ending(trial):<17}", "$error" if trial.result.state == "failed" else "")
    start = (
        muted(widget, f"  {number:>{6 if run.row.number else 3}}  ")
        + state
        + muted(widget, " changed since" * trial.changed)
    )
    verdicts = [(j.name, run.verdicts.get(j.name)) for j in group.condition.judges if trial.finished]
    answers = "".join(
        f" {one_line(f'{name}: {wording.answer(v)}', 40):<{len(name) + 6}}" for name, v in verdicts
    )
    about = about or ", ".join(map(str, run.row.values.values()))
    why = next(
        (verdict.reason for _, verdict in verdicts if verdict),
        "" if trial.finished and about else trial.result.detail,
    )
    why = " · ".join(filter(None, (one_line(about, 40 if why else 200), why)))
    answers = "".join(f" {one_line(said, 40):<16}" for said in _run_scores(run)) + answers
    labels = [_shown(given) for given in map(run.label, run.condition.judges) if given is not None]
    own = Content.styled(one_line(f"you: {', '.join(labels)}", 40) + " " if labels else "", "$accent")
    return start + answers + " " + own + muted(widget, preview(why, 200))


def _run_scores(run: Run) -> Iterator[str]:
    known = (score for score in run.condition.scores if score.name in run.scores and not score.judged)
    return (f"{score.name}: {wording.scored(score, run.scores[score.name])}" for score in known)


def _means(results: Results, group: Group) -> Iterator[str]:
    for name, summary in results.findings.summaries[group.condition.key].items():
        figures = Figures.of(results, name)
        caveats = figures.caveats(summary)
        figure = figures.whole(summary.estimate) if summary.estimate else "no value"
        yield f"{name}: {figure}" + (caveats and f" ({caveats})")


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


def details(widget: Widget, row: Row, judge: Judge | None, columns: int) -> Content:
    """`judge` is the one whose question the keys answer."""
    if row.results is None:
        return muted(widget, "Enter shows its runs.")
    if row.run:
        lines = _about_run(widget, row.results, row.run, judge)
    elif row.group:
        lines = _about_condition(widget, row.results, row.group)
    else:
        lines = _about_experiment(widget, row.results, columns)
    return Content("\n").join(lines)


def _about_run(widget: Widget, results: Results, run: Run, labelled: Judge | None) -> Iterator[Content]:
    trial = run.trial
    if labelled:
        own, keys = run.label(labelled), Content()
        for key, label in label_keys(labelled).items():
            keys += (
                Content.styled(
                    one_line(" ".join(dict.fromkeys((key, _shown(label)))), 30), "reverse" * (label == own)
                )
                + "  "
            )
        yield Content(one_line(labelled.question, 300) + "  ") + keys.stylize_before("$accent")
        yield from map(Content, filter(None, [one_line(wording.agreement_line(results, labelled))]))
    if scores := " · ".join(_run_scores(run)):
        yield Content.styled(one_line(scores, 400), "bold")
    if run.row.values:
        yield muted(widget, " · ".join(one_line(f"{k}: {v}", 80) for k, v in run.row.values.items()))
    for judge in run.condition.judges:
        if verdict := run.verdicts.get(judge.name):
            answer = Content.styled(one_line(f"{judge.name}: {wording.answer(verdict)}"), "bold")
            said = visible(f"{verdict.problem} {verdict.reason[:4000]}".strip())
            yield answer + muted(widget, " model-judged  ") + said
    ending = trial.result.detail or f"{trial.result.state.capitalize()}."
    facts = f"{ending} {trial.spend.price_text} · {trial.conversation}"
    yield muted(widget, one_line(facts, 400))
    if trial.changed:
        yield Content.styled("Changed since. This is the original; Enter opens it as it is now.", "$warning")


def _about_condition(widget: Widget, results: Results, group: Group) -> Iterator[Content]:
    yield Content.styled(one_line(group.condition.label, 1000), "bold")
    yield from (Content(one_line(mean)) for mean in _means(results, group))
    for heading, (cell,) in wording.facts([group]).items():
        yield muted(widget, f"{heading:<15}") + one_line(cell)
    for tally in group.tallies:
        yield from _chart(widget, [tally], [""])


def _about_experiment(widget: Widget, results: Results, columns: int) -> Iterator[Content]:
    for said in (*conclusions(results), *wording.agreement_lines(results)):
        yield Content.styled(one_line(said), "bold")
    yield Content(one_line(wording.headline(results)))
    yield from (Content.styled(note, "$warning") for note in wording.notes(results))
    for title, caption, body in (chart_lines(chart, columns) for chart in charts(results)):
        yield from (Content.styled(f"\n{title}", "bold"), muted(widget, caption), Content(body))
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
