"""One page that needs nothing else: the answer, its charts, how to repeat it, and transcripts."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from chatlab_tui.core.experiment_types import Design, Judge, as_text, fingerprint
from chatlab_tui.experiments.reports import statistics, wording
from chatlab_tui.experiments.reports.charts import Bar, Chart, charts
from chatlab_tui.experiments.reports.conclusions import conclusions
from chatlab_tui.experiments.reports.html_charts import cells, chart_html, text
from chatlab_tui.experiments.reports.results import Group, JudgeTally, Results
from chatlab_tui.experiments.reports.statistics import Estimate
from chatlab_tui.experiments.reports.summaries import clustered
from chatlab_tui.experiments.scoring.runs import Run
from chatlab_tui.formats.export.html import page, transcript_html
from chatlab_tui.text import listed, one_line, plural

_STYLE = Path(__file__).with_name("report.css").read_text("utf-8")
_BODY = "<!-- body -->"
_MOST_TRANSCRIPTS = 300  # with a dataset
_FEW = 12  # conditions; of more, the details are folded


def write(results: Results) -> Iterator[str]:
    """A run at a time, because thousands of transcripts need not fit in memory."""
    before, _, after = page(results.design.title, _BODY, _STYLE).partition(_BODY)
    yield before
    yield f'<header class="masthead"><h1 dir="auto">{text(results.design.title)}</h1>'
    for line in (*conclusions(results), *wording.agreement_lines(results)):
        yield f'<p class="answer" dir="auto">{text(line)}</p>'
    for line in (wording.headline(results), *wording.notes(results)):
        yield f'<p class="remarks">{text(line)}</p>'
    yield "</header>"
    for chart in (*charts(results), *(_judge_chart(results, t) for t in wording.panels(results))):
        yield from chart_html(chart)
    yield from _conditions(results)
    if not results.findings.scores and (words := _words_chart(results)):
        yield from chart_html(words)
    yield from _method(results.design)
    yield from _transcripts(results)
    yield after.strip()


def _names(results: Results, group: Group) -> list[str]:
    return [one_line(as_text(group.condition.values.get(name, "")), 160) for name in results.design.factors]


def _conditions(results: Results) -> Iterator[str]:
    groups, facts = results.groups, wording.facts(results.groups)
    yield f"<h2>Conditions</h2><details{' open' * (len(groups) <= _FEW)}>"
    yield "<summary>Runs, turns and cost</summary>"
    yield f'<div class="wide"><table><tr>{cells("th", ["#", *results.design.factors, *facts])}</tr>'
    for number, (group, *row) in enumerate(zip(groups, *facts.values(), strict=True), 1):
        yield f'<tr><td><a href="#c{number}">{number}</a></td>'
        yield f"{cells('td', [*_names(results, group), *row])}</tr>"
    yield "</table></div></details>"


def _bar(names: list[str], scale: Judge, estimate: Estimate, remarks: str = "", caveats: str = "") -> Bar:
    figure, interval = wording.figure(scale, estimate.value), wording.interval(scale, estimate)
    return Bar(names, estimate, figure, interval, remarks, caveats)


def _judge_chart(results: Results, tallies: list[JudgeTally]) -> Chart:
    bars = []
    for group, tally in zip(results.groups, tallies, strict=True):
        names, caveats = _names(results, group), wording.caveats(tally)
        if not tally.scored:
            bars.append(Bar([*names, ""], None, "", "", "", caveats or "no runs"))
        for name, estimate in wording.shown_estimates(tally).items():
            bars.append(_bar([*names, name], tally.judge, estimate, wording.basis(tally, name), caveats))
            names, caveats = [""] * len(names), ""
    ends = [end for tally in tallies for end in tally.judge.scale or (0, 1)]
    axis = (str(min(ends)), str(max(ends))) if tallies[0].judge.scale else ("0%", "100%")
    title, factors = f"{tallies[0].judge.name}: {wording.questions(tallies)}", results.design.factors
    return Chart(
        title, wording.method(tallies), [*factors, "answer"], bars, min(ends), max(ends), axis, min(ends)
    )


def _words_chart(results: Results) -> Chart | None:
    scale, bars = Judge(name="", question="", scale=(0, 1)), []
    for group in results.groups:
        for name in group.words:
            counts = clustered(
                (run, run.trial.result.words[name]) for run in group.runs if run.trial.finished
            )
            bars.append(
                _bar([*_names(results, group), name], scale, statistics.clustered_mean(counts.values()))
            )
    ends = (end for bar in bars if bar.estimate for end in bar.estimate.interval or [bar.estimate.value])
    most, factors = int(max(ends, default=0)) + 1, [*results.design.factors, "agent"]
    chart = Chart("Words per run", "Means with 95% t intervals.", factors, bars, 0, most, ("0", str(most)))
    return chart if bars else None


def _method(design: Design) -> Iterator[str]:
    models = {
        model for c in design.conditions for model in (*c.models.values(), *(j.model for j in c.judges))
    }
    facts = [f"Models: {listed(sorted(models))}.", f"{plural(design.repeats, 'repeat')} of each condition."]
    if design.dataset:
        digest = fingerprint([row.values for row in design.rows])
        facts.append(f"{plural(len(design.rows), 'row')} from {design.dataset} (hash {digest}).")
    yield f"<h2>How to repeat it</h2><p>{text(' '.join(facts))} Made by chatlab {version('chatlab-tui')}.</p>"
    for heading, source in design.sources.items():
        yield f'<details class="text"><summary>{text(heading)}</summary>'
        yield f"<pre><code>{text(source)}</code></pre></details>"


def _transcripts(results: Results) -> Iterator[str]:
    design = results.design
    each = max(_MOST_TRANSCRIPTS // len(results.groups), 2) if design.dataset else design.runs_each
    yield "<h2>Transcripts</h2>"
    if each < design.runs_each:
        yield f'<p class="remarks">{each} of each condition: the lowest scores, and the highest.'
        yield "All are in <code>/results</code>.</p>"
    for number, group in enumerate(results.groups, 1):
        runs = group.runs
        if len(runs) > each:
            runs = sorted(runs, key=lambda run: [s.value or 0 for s in run.scores.values()])
            runs = runs[: each // 2] + runs[-(each - each // 2) :]
        is_open = len(results.groups) * len(runs) <= _FEW * 3
        yield f'<details class="runs"{" open" * is_open}><summary id="c{number}" dir="auto">'
        yield f"{text(one_line(group.condition.label, 300))}</summary>"
        for run in runs:
            yield from _run(results, run)
        yield "</details>"


def _run(results: Results, run: Run) -> Iterator[str]:
    trial, scores = run.trial, [s for s in run.condition.scores if s.name in run.scores and not s.judged]
    answers = [f"{score.name}: {wording.scored(score, run.scores[score.name])}" for score in scores]
    answers += (
        f"{j.name}: {wording.answer(run.verdicts.get(j.name))}"
        for j in run.condition.judges
        if trial.finished
    )
    chips = "".join(f' <span class="verdict">{text(one_line(answer, 80))}</span>' for answer in answers)
    facts = f"{wording.ending(trial)} · {trial.spend.price_text}"
    yield f'<details class="run"><summary>{wording.run_name(run).capitalize()}{chips}'
    yield f'<span class="remarks">{text(facts)}</span></summary>'
    if row := " · ".join(
        f"{name}: {one_line(as_text(value), 200)}" for name, value in run.row.values.items()
    ):
        yield f'<p class="remarks" dir="auto">{text(row)}</p>'
    for name, verdict in run.verdicts.items():
        said = text(f"{verdict.reason} {verdict.problem}".strip())
        yield f'<p class="reason plain" dir="auto"><b>{text(name)}</b>, model-judged: {said}</p>'
    setup, messages = results.transcript(trial)
    yield transcript_html(setup, messages)
    remarks = f"{plural(len(messages), 'message')}. {trial.result.detail}"
    yield f'<p class="remarks">{text(remarks)} <code>chatlab open {trial.conversation}</code></p></details>'
