"""Charts as HTML, with no script."""

from collections.abc import Iterator, Sequence
from html import escape

from chatlab_tui.experiments.reports.charts import Bar, Chart, Matrix
from chatlab_tui.text import visible

_OPEN_BARS = 12  # a longer chart shows the rest on a click


def text(words: str) -> str:
    return escape(visible(words))


def cells(tag: str, contents: Sequence[str]) -> str:
    return "".join(f'<{tag} dir="auto">{text(content)}</{tag}>' for content in contents)


def chart_html(chart: Chart | Matrix) -> Iterator[str]:
    yield f'<h2 dir="auto">{text(chart.title)}</h2><p class="remarks">{text(chart.caption)}</p>'
    yield from _matrix(chart) if isinstance(chart, Matrix) else _bars(chart)


def _bars(chart: Chart) -> Iterator[str]:
    folds = len(chart.bars) > _OPEN_BARS * 1.5
    axis = "".join(f"<span>{end}</span>" for end in chart.ends)
    yield f'<div class="wide"><table class="bars{" folded" * folds}"><tr>{cells("th", chart.factors)}'
    yield f'<th class="plot"><div class="axis">{axis}</div></th><th></th><th></th></tr>'
    for place, bar in enumerate(chart.bars):
        yield ('<tr class="rest">' if folds and place >= _OPEN_BARS else "<tr>") + cells("td", bar.labels)
        yield f'<td class="plot"><svg class="track" aria-hidden="true">{_marks(chart, bar)}</svg></td>'
        yield f'<td class="figure">{_figure(bar)}</td><td class="remarks">{_remarks(bar)}</td></tr>'
    yield "</table>"
    yield f'<details class="more"><summary>All {len(chart.bars)}</summary></details>' * folds + "</div>"


def _figure(bar: Bar) -> str:
    return f'<b>{bar.figure}</b> <span class="remarks">{bar.interval}</span>'


def _remarks(bar: Bar) -> str:
    parts = (("", bar.remarks), ("caveat", bar.caveats))
    return " ".join(f'<span class="{kind}">{text(words)}</span>' for kind, words in parts if words)


def _marks(chart: Chart, bar: Bar) -> str:
    """A bar, and whiskers for its interval."""
    if not bar.estimate:
        return ""
    start, end = sorted((chart.along(chart.origin), chart.along(bar.estimate.value)))
    marks = f'<rect x="{start:.1%}" width="{end - start:.1%}" height="100%"/>'
    if chart.low < chart.origin:
        marks += (
            f'<line class="zero" x1="{chart.along(0):.1%}" x2="{chart.along(0):.1%}" y1="-25%" y2="125%"/>'
        )
    if bar.estimate.interval:
        low, high = (f"{chart.along(end):.1%}" for end in bar.estimate.interval)
        marks += f'<line x1="{low}" x2="{high}" y1="50%" y2="50%"/>'
        marks += "".join(f'<line x1="{end}" x2="{end}" y1="20%" y2="80%"/>' for end in (low, high))
    return marks


def _matrix(matrix: Matrix) -> Iterator[str]:
    values = [bar.estimate.value for row in matrix.cells for bar in row if bar.estimate]
    low, high = min(values, default=0), max(values, default=0)
    yield f'<div class="wide"><table class="matrix"><tr>{cells("th", [matrix.corner, *matrix.across])}</tr>'
    for name, row in zip(matrix.down, matrix.cells, strict=True):
        yield f"<tr>{cells('th', [name])}"
        for bar in row:
            shade = (bar.estimate.value - low) / (high - low) if bar.estimate and high > low else 0
            small = "".join(
                f'<div class="remarks">{text(part)}</div>' for part in (bar.interval, bar.caveats) if part
            )
            yield f'<td style="--shade:{0.06 + shade * 0.5:.2f}"><b>{bar.figure}</b>{small}</td>'
        yield "</tr>"
    yield "</table></div>"
