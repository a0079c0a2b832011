"""For the terminal: a row for each condition, then bars for each judge."""

import shutil
from collections.abc import Iterator, Sequence

from chatlab_tui.core.experiment_types import Condition, as_text
from chatlab_tui.experiments.reports import wording
from chatlab_tui.experiments.reports.results import JudgeTally, Results
from chatlab_tui.text import one_line
from chatlab_tui.text.columns import table, width

_BAR = 20
_EIGHTHS = " ▏▎▍▌▋▊▉"
_LONGEST_VALUE = 48


def write(results: Results) -> Iterator[str]:
    names = condition_columns(results.design.conditions)
    body = list(_body(results, names))
    widest = max(width(line) for block in body[::2] for line in block.splitlines())
    yield one_line(results.design.title)
    yield one_line(wording.headline(results))
    yield from wording.notes(results)
    if len(results.groups) > 1 and widest > shutil.get_terminal_size((120, 0)).columns:
        # Lines that wrap are unreadable, so the conditions are spelled out once and then go by number.
        numbers = [["#"], *([str(number)] for number in range(1, len(names)))]
        yield "\n" + table([[*number, *name] for number, name in zip(numbers, names, strict=True)])
        body = list(_body(results, numbers))
    yield "\n" + "\n".join(body)


def condition_columns(conditions: Sequence[Condition]) -> list[list[str]]:
    """A row of headings, and one of values for each condition."""
    rows = [
        [one_line(as_text(v), _LONGEST_VALUE) for v in condition.values.values()] for condition in conditions
    ]
    if len(set(map(tuple, rows))) < len(rows):  # they differ only in what was cut off
        rows = [[as_text(value) for value in condition.values.values()] for condition in conditions]
    return [list(conditions[0].values), *rows]


def _body(results: Results, names: list[list[str]]) -> Iterator[str]:
    """Tables, with a caption between each and the next."""
    facts = wording.facts(results.groups)
    cells = [list(facts), *zip(*facts.values(), strict=True)]
    yield table([[*name, *row] for name, row in zip(names, cells, strict=True)])
    for tallies in wording.panels(results):
        question = one_line(f"{tallies[0].judge.name}: {wording.questions(tallies)}")
        yield f"\n{question}\n{one_line(wording.method(tallies))}"
        yield table([row for name, t in zip(names[1:], tallies, strict=True) for row in _rows(name, t)])


def _rows(name: list[str], tally: JudgeTally) -> Iterator[list[str]]:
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
