"""For the terminal: the answer and its charts, a row for each condition, then bars for each judge."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence

from chatlab_tui.core.experiment_types import Condition, as_text
from chatlab_tui.experiments.reports import wording
from chatlab_tui.experiments.reports.charts import Chart, Matrix, charts, labels
from chatlab_tui.experiments.reports.conclusions import conclusions
from chatlab_tui.experiments.reports.results import JudgeTally, Results
from chatlab_tui.text import one_line
from chatlab_tui.text.columns import table, width

_BAR = 20
_EIGHTHS = " ▏▎▍▌▋▊▉"


def write(results: Results) -> Iterator[str]:
    names = condition_columns(results.design.conditions)
    body = list(_body(results, names))
    widest = max(width(line) for block in body[::2] for line in block.splitlines())
    yield one_line(results.design.title)
    yield one_line(wording.headline(results))
    yield from wording.notes(results)
    columns = shutil.get_terminal_size((120, 0)).columns
    if lead := [*conclusions(results), *wording.agreement_lines(results)]:
        yield "\n" + "\n".join(_wrapped(line, columns) for line in lead)
    for chart in charts(results):
        yield "\n" + "\n".join(chart_lines(chart, columns))
    if len(results.groups) > 1 and widest > columns:
        # Lines that wrap are unreadable, so the conditions are spelled out once and then go by number.
        numbers = [["#"], *([str(number)] for number in range(1, len(names)))]
        yield "\n" + table([[*number, *name] for number, name in zip(numbers, names, strict=True)])
        body = list(_body(results, numbers))
    yield "\n" + "\n".join(body)


def _wrapped(text: str, columns: int) -> str:
    return textwrap.fill(one_line(text), max(columns, 40), break_long_words=False, break_on_hyphens=False)


def chart_lines(chart: Chart | Matrix, columns: int) -> list[str]:
    """Its title, its caption and its table. The bars give way where there is no room."""
    if isinstance(chart, Matrix):
        cells = ([f"{b.figure} ({b.caveats})" if b.caveats else b.figure for b in row] for row in chart.cells)
        body = table(
            [[chart.corner, *chart.across], *([n, *c] for n, c in zip(chart.down, cells, strict=True))]
        )
    else:
        for length in (_BAR, _BAR // 2, 0):
            rows = [
                [
                    *item.labels,
                    bar(chart.along(item.estimate.value), length) if item.estimate and chart.low >= 0 else "",
                    *(item.figure, item.interval, item.remarks, item.caveats),
                ]
                for item in chart.bars
            ]
            body = table([[*chart.factors, *[""] * 5], *rows]).lstrip("\n")
            if max(map(width, body.splitlines()), default=0) <= columns:
                break
    return [one_line(chart.title), _wrapped(chart.caption, columns), body]


def condition_columns(conditions: Sequence[Condition]) -> list[list[str]]:
    """A row of headings, and one of values for each condition."""
    factors = list(dict.fromkeys(name for condition in conditions for name in condition.values))
    return [factors, *labels([[as_text(c.values.get(name, "")) for name in factors] for c in conditions])]


def _body(results: Results, names: list[list[str]]) -> Iterator[str]:
    """Tables, with a caption between each and the next."""
    facts = wording.facts(results.groups)
    cells = [list(facts), *zip(*facts.values(), strict=True)]
    yield table([[*name, *row] for name, row in zip(names, cells, strict=True)])
    for tallies in wording.panels(results):
        question = one_line(f"{tallies[0].judge.name}: {wording.questions(tallies)}")
        yield f"\n{question}\n{one_line(wording.method(tallies))}"
        yield table([row for name, t in zip(names[1:], tallies, strict=True) for row in tally_rows(name, t)])


def tally_rows(name: list[str], tally: JudgeTally) -> Iterator[list[str]]:
    judge, caveats = tally.judge, wording.caveats(tally)
    if not tally.scored:
        yield [*name, "", "nothing to score", "", "", "", caveats]
    for answer, estimate in wording.shown_estimates(tally).items():
        figures = [wording.figure(judge, estimate.value), wording.interval(judge, estimate)]
        yield [
            *name,
            answer,
            bar(wording.along(judge, estimate.value)),
            *figures,
            wording.basis(tally, answer),
            caveats,
        ]
        name, caveats = [""] * len(name), ""


def bar(share: float, length: int = _BAR) -> str:
    whole, part = divmod(round(share * length * 8), 8)
    return ("█" * whole + _EIGHTHS[part].strip()).ljust(length, "·")
