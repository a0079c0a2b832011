"""What is said about the chosen experiment, condition or run, and the keys that label a run."""

from collections.abc import Iterator

from textual.content import Content
from textual.widget import Widget

from chatlab_tui.core.experiment_types import Judge
from chatlab_tui.experiments.reports import wording
from chatlab_tui.experiments.reports.charts import charts
from chatlab_tui.experiments.reports.conclusions import conclusions
from chatlab_tui.experiments.reports.results import ConditionRuns, JudgeTally, Results
from chatlab_tui.experiments.reports.table import bar, chart_lines
from chatlab_tui.experiments.scoring.runs import ScoredRun
from chatlab_tui.text import one_line, visible
from chatlab_tui.ui.screens.results.outline import OutlineItem, judge_figures, score_means
from chatlab_tui.ui.widgets.bars import muted

_MOST_CONDITIONS_CHARTED = 50
_LONGEST_REASON = 4000  # characters


def label_keys(judge: Judge) -> dict[str, str | float]:
    """The answer that each key stands for. A scale that is too fine has nine even steps."""
    if not judge.scale:
        return dict(zip("1234567890", judge.choices, strict=False))
    low, high = judge.scale
    if not isinstance(low, int) or not isinstance(high, int) or high - low > 10:
        return {str(step + 1): low + (high - low) * step / 8 for step in range(9)}
    scores = range(low, high + 1)
    if low >= 0 and high <= 10 and len(scores) <= 10:  # each has its own digit, and 10 has 0
        return {str(score % 10): float(score) for score in scores}
    return {key: float(score) for key, score in zip("0123456789-", scores, strict=False)}


def details_of(widget: Widget, item: OutlineItem, judge: Judge | None, columns: int) -> Content:
    """`judge` is the one whose question the keys answer."""
    if item.results is None:
        return muted(widget, "Enter shows its runs.")
    lines: list[Content] = []
    if item.run:
        if judge:
            lines += _labelling(item.results, item.run, judge)
        lines += _about_run(widget, item.run)
    elif item.group:
        lines += _about_condition(widget, item.results, item.group)
    else:
        lines += _about_experiment(widget, item.results, columns)
    return Content("\n").join(lines)


def _labelling(results: Results, run: ScoredRun, judge: Judge) -> Iterator[Content]:
    """The judge's question with the keys that answer it, and the judge's agreement so far."""
    given = run.label(judge)
    keys = Content()
    for key, label in label_keys(judge).items():
        answer = wording.value_text(label)
        text = key if answer == key else f"{key} {answer}"
        keys += Content.styled(one_line(text, 30), "reverse" if label == given else "") + "  "
    yield Content(one_line(judge.question, 300) + "  ") + keys.stylize_before("$accent")
    if agreement := wording.agreement_line(results, judge):
        yield Content(one_line(agreement))


def _about_run(widget: Widget, run: ScoredRun) -> Iterator[Content]:
    trial = run.trial
    if scores := wording.run_scores(run):
        yield Content.styled(one_line(wording.dotted(*scores), 400), "bold")
    if missed := trial.result.missed_moves:
        counts = ", ".join(f"{name} {count:,}" for name, count in missed.items())
        yield Content.styled(one_line(f"Missed moves: {counts}"), "$warning")
    if run.row.values:
        cells = [one_line(f"{column}: {value}", 80) for column, value in run.row.values.items()]
        yield muted(widget, wording.dotted(*cells))
    for name, verdict in run.verdicts.items():
        answer = Content.styled(one_line(f"{name}: {wording.verdict_text(verdict)}"), "bold")
        reason = visible(f"{verdict.problem} {verdict.reason[:_LONGEST_REASON]}".strip())
        yield answer + muted(widget, " model-judged  ") + reason
    ending = trial.result.detail or f"{trial.result.state.capitalize()}."
    yield muted(widget, one_line(f"{ending} {trial.spend.price_text} · {trial.conversation}", 400))
    if trial.changed:
        yield Content.styled("Changed since. This is the original; Enter opens it as it is now.", "$warning")


def _about_condition(widget: Widget, results: Results, group: ConditionRuns) -> Iterator[Content]:
    yield Content.styled(one_line(group.condition.label, 1000), "bold")
    for mean in score_means(results, group):
        yield Content(one_line(mean))
    for heading, cells in wording.condition_facts([group]).items():
        yield muted(widget, heading.ljust(15)) + one_line(cells[0])
    for tally in group.tallies:
        yield from _judge_chart(widget, [tally], [""])


def _about_experiment(widget: Widget, results: Results, columns: int) -> Iterator[Content]:
    for sentence in (*conclusions(results), *wording.agreement_lines(results)):
        yield Content.styled(one_line(sentence), "bold")
    yield Content(one_line(wording.headline(results)))
    for note in wording.notes(results):
        yield Content.styled(note, "$warning")
    for chart in charts(results):
        title, caption, body = chart_lines(chart, columns)
        yield Content.styled(f"\n{title}", "bold")
        yield muted(widget, caption)
        yield Content(body)
    groups = results.groups[:_MOST_CONDITIONS_CHARTED]
    labels = [one_line(group.condition.short_label, 80) for group in groups]
    for tallies in wording.tallies_by_judge(results):
        yield from _judge_chart(widget, tallies[: len(labels)], labels)


def _judge_chart(widget: Widget, tallies: list[JudgeTally], labels: list[str]) -> Iterator[Content]:
    yield Content.styled(f"\n{one_line(wording.judge_heading(tallies))}", "bold")
    yield muted(widget, one_line(wording.judge_caption(tallies)))
    for label, tally in zip(labels, tallies, strict=True):
        remark = one_line(wording.dotted(label, wording.judge_caveats(tally)))
        if not tally.scored:
            yield muted(widget, remark)
        estimates = wording.shown_estimates(tally).values()
        for estimate, figure in zip(estimates, judge_figures(tally), strict=True):
            drawn = Content.styled(bar(wording.share_of_scale(tally.judge, estimate.value), 12), "$primary")
            yield drawn + f" {one_line(figure):<19} " + muted(widget, remark)
            remark = ""  # only the first of a condition's bars has it
