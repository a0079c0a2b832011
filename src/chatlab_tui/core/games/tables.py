"""Counting answers, and the small Markdown tables in which the referee shows a count."""

from collections.abc import Iterable, Sequence

from chatlab_tui.core.free_answers import first_spellings
from chatlab_tui.core.game_types import FieldValue, Tally
from chatlab_tui.text import listed, one_line


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        return "| " + " | ".join(one_line(str(cell)).replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def tidy(number: float) -> int | float:
    return int(number) if float(number).is_integer() else round(number, 6)


def count(values: Sequence[FieldValue | None]) -> tuple[Tally, str]:
    """Counts the answers by plurality, or rankings by mean rank. Returns the tally and its announcement."""
    given = [value for value in values if value is not None]
    ranked = any(isinstance(value, tuple) for value in given)
    places = _places(given)

    totals: dict[str, int | float] = {}
    for answer, found in places.items():
        totals[str(answer)] = tidy(sum(found) / len(found)) if ranked else len(found)
    totals = dict(sorted(totals.items(), key=lambda pair: pair[1], reverse=not ranked))

    best_total = next(iter(totals.values()), None)
    best = [answer for answer in places if totals[str(answer)] == best_total]
    winner = best[0] if len(best) == 1 else None
    tally = Tally(winner, totals, missing=len(values) - len(given))
    return tally, _announcement(tally, [str(answer) for answer in best], ranked)


def _places(values: Sequence[FieldValue]) -> dict[str | int | float, list[int]]:
    """Returns each answer's places in the rankings. A single answer is a ranking of one."""
    rankings = [value if isinstance(value, tuple) else (value,) for value in values]
    answers = [answer for ranking in rankings for answer in ranking]
    # An answer goes by its first spelling, unless someone gave it as a plain number.
    numbers = {str(answer): answer for answer in answers if not isinstance(answer, str)}
    spellings = first_spellings([*numbers, *map(str, answers)])

    places: dict[str | int | float, list[int]] = {}
    for ranking in rankings:
        for place, answer in enumerate(ranking, 1):
            spelling = spellings[str(answer)]
            places.setdefault(numbers.get(spelling, spelling), []).append(place)
    return places


def _announcement(tally: Tally, best: Sequence[str], ranked: bool) -> str:
    if not best:
        return "Nobody gave a readable answer."
    if ranked:
        rows = [(answer, f"{total:.2f}") for answer, total in tally.totals.items()]
        table = markdown_table(("Answer", "Mean rank"), rows)
    else:
        table = markdown_table(("Answer", "Votes"), tally.totals.items())

    if tally.winner is None:
        result = f"It is a tie between {listed(best)}."
    elif ranked:
        result = f"{tally.winner} ranks first."
    else:
        result = f"{tally.winner} has the most votes."
    return f"{table}\n\n{result}"
