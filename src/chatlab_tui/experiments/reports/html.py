"""One page that needs nothing else: the table, a chart for each judge, and every transcript."""

from collections.abc import Iterator
from html import escape
from pathlib import Path

from chatlab_tui.core.experiment_types import Condition, Judge, Trial
from chatlab_tui.experiments.reports import statistics, wording
from chatlab_tui.experiments.reports.results import Group, JudgeTally, Results
from chatlab_tui.experiments.reports.statistics import Estimate
from chatlab_tui.formats.export.html import page, transcript_html
from chatlab_tui.text import one_line, plural, visible

_STYLE = Path(__file__).with_name("report.css").read_text("utf-8")
_BODY = "<!-- body -->"


def write(results: Results) -> Iterator[str]:
    """A run at a time, because thousands of transcripts need not fit in memory."""
    before, _, after = page(results.design.title, _BODY, _STYLE).partition(_BODY)
    yield before
    yield f'<header class="masthead"><h1 dir="auto">{_text(results.design.title)}</h1>'
    for line in (wording.headline(results), *wording.notes(results)):
        yield f'<p class="remarks">{_text(line)}</p>'
    yield "</header>"
    for tallies in wording.panels(results):
        yield from _judge_chart(results.groups, tallies)
    yield from _conditions(results.groups)
    yield from _words_chart(results.groups)
    yield "<h2>Transcripts</h2>"
    for number, group in enumerate(results.groups, 1):
        yield f'<h3 id="c{number}" dir="auto">{_text(group.condition.label)}</h3>'
        for trial in group.trials:
            yield from _run(results, group.condition, trial)
    yield after.strip()


def _text(text: str) -> str:
    return escape(visible(text))


def _conditions(groups: list[Group]) -> Iterator[str]:
    facts = wording.facts(groups)
    yield '<h2>Conditions</h2><div class="wide"><table>'
    yield f"<tr>{''.join(f'<th>{heading}</th>' for heading in ('condition', *facts))}</tr>"
    for number, (group, *cells) in enumerate(zip(groups, *facts.values(), strict=True), 1):
        link = f'<a href="#c{number}">{_text(group.condition.short_label)}</a>'
        yield f"<tr>{''.join(f'<td>{cell}</td>' for cell in (link, *map(_text, cells)))}</tr>"
    yield "</table></div>"


def _chart_row(label: str, name: str, marks: str, figures: str) -> str:
    return (
        f'<div dir="auto">{_text(one_line(label, 160))}</div>'
        f'<div class="remarks" dir="auto">{_text(name)}</div>'
        f'<svg class="track" aria-hidden="true">{marks}</svg><div class="figures">{figures}</div>'
    )


def _marks(scale: Judge, estimate: Estimate) -> str:
    """A bar, and whiskers for its interval."""
    marks = f'<rect width="{wording.along(scale, estimate.value):.1%}" height="100%"/>'
    if estimate.interval:
        low, high = (f"{wording.along(scale, end):.1%}" for end in estimate.interval)
        marks += f'<line x1="{low}" x2="{high}" y1="50%" y2="50%"/>'
        marks += "".join(f'<line x1="{end}" x2="{end}" y1="20%" y2="80%"/>' for end in (low, high))
    return marks


def _figures(judge: Judge, estimate: Estimate, *remarks: str) -> str:
    small = " ".join(filter(None, (wording.interval(judge, estimate), *remarks)))
    return f'<b>{wording.figure(judge, estimate.value)}</b> <span class="remarks">{small}</span>'


def _judge_chart(groups: list[Group], tallies: list[JudgeTally]) -> Iterator[str]:
    first = tallies[0].judge
    yield f'<h2 dir="auto">{_text(f"{first.name}: {wording.questions(tallies)}")}</h2>'
    yield f'<p class="remarks">{_text(wording.method(tallies))}</p><div class="chart">'
    for group, tally in zip(groups, tallies, strict=True):
        judge, label, caveats = tally.judge, group.condition.short_label, wording.caveats(tally)
        if not tally.scored:
            yield _chart_row(label, "", "", f'<span class="remarks">{caveats or "no runs"}</span>')
        for name, estimate in wording.shown_estimates(tally).items():
            figures = _figures(judge, estimate, wording.basis(tally, name), caveats and f"· {caveats}")
            yield _chart_row(label, name, _marks(judge, estimate), figures)
            label = caveats = ""
    if len({tally.judge.scale for tally in tallies}) == 1:
        low, high = first.scale or ("0%", "100%")
        yield f'<div class="axis remarks"><span>{low}</span><span>{high}</span></div>'
    yield "</div>"


def _words_chart(groups: list[Group]) -> Iterator[str]:
    rows = [
        (
            "" if place else group.condition.short_label,
            name,
            statistics.mean([trial.result.words[name] for trial in group.trials if trial.finished]),
        )
        for group in groups
        for place, name in enumerate(group.words)
    ]
    if not rows:
        return
    most = max(estimate.interval[1] if estimate.interval else estimate.value for _, _, estimate in rows)
    scale = Judge(name="", question="", scale=(0, int(most) + 1))
    yield '<h2>Words per run</h2><p class="remarks">Means with 95% t intervals.</p><div class="chart">'
    for label, name, estimate in rows:
        yield _chart_row(label, name, _marks(scale, estimate), _figures(scale, estimate))
    yield "</div>"


def _run(results: Results, condition: Condition, trial: Trial) -> Iterator[str]:
    verdicts = [(judge, trial.verdicts.get(judge.key)) for judge in condition.judges if trial.finished]
    answers = "".join(
        f' <span class="verdict">{_text(f"{judge.name}: {wording.answer(v)}")}</span>'
        for judge, v in verdicts
    )
    facts = f"{wording.ending(trial)} · {trial.spend.price_text}"
    yield f'<details class="run"><summary>Run {trial.repeat}{answers} <span class="remarks">{_text(facts)}'
    yield "</span></summary>"
    for judge, verdict in verdicts:
        if verdict:
            said = _text(f"{verdict.reason} {verdict.problem}".strip())
            yield f'<p class="reason plain" dir="auto"><b>{_text(judge.name)}</b>, model-judged: {said}</p>'
    setup, messages = results.transcript(trial)
    yield transcript_html(setup, messages)
    remarks = f"{plural(len(messages), 'message')}. {trial.result.detail}"
    yield f'<p class="remarks">{_text(remarks)} <code>chatlab open {trial.conversation}</code></p></details>'
