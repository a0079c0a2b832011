"""Charts as HTML, with no script."""

from collections.abc import Iterator, Sequence
from html import escape

from chatlab_tui.experiments.reports.charts import Bar, Chart, Matrix
from chatlab_tui.text import visible

_OPEN_BARS = 12  # a longer chart shows the rest on a click


def escaped(words: str) -> str:
    return escape(visible(words))


def cells(tag: str, contents: Sequence[str]) -> str:
    return "".join(f'<{tag} dir="auto">{escaped(content)}</{tag}>' for content in contents)


def chart_html(chart: Chart | Matrix) -> Iterator[str]:
    yield f'<h2 dir="auto">{escaped(chart.title)}</h2><p class="remarks">{escaped(chart.caption)}</p>'
    if isinstance(chart, Matrix):
        yield from _matrix(chart)
    else:
        yield from _bars(chart)


def _bars(chart: Chart) -> Iterator[str]:
    is_folded = len(chart.bars) > _OPEN_BARS * 1.5
    classes = "bars folded" if is_folded else "bars"
    axis = "".join(f"<span>{end}</span>" for end in chart.axis_labels)
    yield f'<div class="wide"><table class="{classes}"><tr>{cells("th", chart.factors)}'
    yield f'<th class="plot"><div class="axis">{axis}</div></th><th></th><th></th></tr>'
    for place, bar in enumerate(chart.bars):
        start = '<tr class="rest">' if is_folded and place >= _OPEN_BARS else "<tr>"
        yield start + cells("td", bar.labels)
        yield f'<td class="plot"><svg class="track" aria-hidden="true">{_marks(chart, bar)}</svg></td>'
        yield f'<td class="figure">{_figure(bar)}</td><td class="remarks">{_remarks(bar)}</td></tr>'
    yield "</table>"
    if is_folded:
        yield f'<details class="more"><summary>All {len(chart.bars)}</summary></details>'
    yield "</div>"


def _figure(bar: Bar) -> str:
    return f'<b>{bar.figure}</b> <span class="remarks">{bar.interval}</span>'


def _remarks(bar: Bar) -> str:
    parts = (("", bar.remarks), ("caveat", bar.caveats))
    return " ".join(f'<span class="{kind}">{escaped(words)}</span>' for kind, words in parts if words)


def _marks(chart: Chart, bar: Bar) -> str:
    """The SVG of a bar, with whiskers for its interval."""
    if not bar.estimate:
        return ""
    start, end = sorted((chart.position_of(chart.origin), chart.position_of(bar.estimate.value)))
    marks = f'<rect x="{start:.1%}" width="{end - start:.1%}" height="100%"/>'
    if chart.low < chart.origin:
        zero = f"{chart.position_of(0):.1%}"
        marks += f'<line class="zero" x1="{zero}" x2="{zero}" y1="-25%" y2="125%"/>'
    if bar.estimate.interval:
        low, high = (f"{chart.position_of(end):.1%}" for end in bar.estimate.interval)
        marks += f'<line x1="{low}" x2="{high}" y1="50%" y2="50%"/>'
        marks += "".join(f'<line x1="{end}" x2="{end}" y1="20%" y2="80%"/>' for end in (low, high))
    return marks


def _matrix(matrix: Matrix) -> Iterator[str]:
    values = [bar.estimate.value for row in matrix.cells for bar in row if bar.estimate]
    low = min(values, default=0)
    high = max(values, default=0)
    yield f'<div class="wide"><table class="matrix"><tr>{cells("th", [matrix.corner, *matrix.across])}</tr>'
    for name, row in zip(matrix.down, matrix.cells, strict=True):
        yield f"<tr>{cells('th', [name])}"
        for bar in row:
            shade = 0.0
            if bar.estimate and high > low:
                shade = (bar.estimate.value - low) / (high - low)
            small = "".join(
                f'<div class="remarks">{escaped(part)}</div>' for part in (bar.interval, bar.caveats) if part
            )
            yield f'<td style="--shade:{0.06 + shade * 0.5:.2f}"><b>{bar.figure}</b>{small}</td>'
        yield "</tr>"
    yield "</table></div>"
