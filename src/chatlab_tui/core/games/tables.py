"""Counting answers, and the small Markdown tables in which the referee shows a count."""

from collections.abc import Iterable, Sequence

from chatlab_tui.core.free_answers import same_answer
from chatlab_tui.core.game_types import FieldValue, Tally
from chatlab_tui.text import listed, one_line


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        return "| " + " | ".join(one_line(str(cell)).replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def tidy(number: float) -> int | float:
    return int(number) if float(number).is_integer() else round(number, 6)


def count(values: Sequence[FieldValue | None]) -> tuple[Tally, str]:
    """Plurality, or mean rank for rankings, and what to announce."""
    given = [value for value in values if value is not None]
    ranked = any(isinstance(value, tuple) for value in given)
    places: dict[str, list[int]] = {}
    # The first spelling of each answer, unless someone gave it as a plain number.
    spellings: dict[str, str | int | float] = {str(v): v for v in given if isinstance(v, int | float)}
    for value in given:
        for place, item in enumerate(value if isinstance(value, tuple) else (value,), 1):
            known = (spelled for spelled in spellings if same_answer(spelled, str(item)))
            spellings.setdefault(spelled := next(known, str(item)), item)
            places.setdefault(spelled, []).append(place)
    totals = {key: tidy(sum(found) / len(found)) if ranked else len(found) for key, found in places.items()}
    totals = dict(sorted(totals.items(), key=lambda pair: pair[1], reverse=not ranked))
    best = [key for key, total in totals.items() if total == next(iter(totals.values()))]
    winner = spellings[best[0]] if len(best) == 1 else None
    if not best:
        result = "Nobody gave a readable answer."
    elif winner is None:
        result = f"It is a tie between {listed(best)}."
    else:
        result = f"{winner} {'ranks first' if ranked else 'has the most votes'}."
    rows = [(key, f"{total:.2f}" if ranked else total) for key, total in totals.items()]
    shown = markdown_table(("Answer", "Mean rank" if ranked else "Votes"), rows) if rows else ""
    return Tally(winner, totals, len(values) - len(given)), f"{shown}\n\n{result}".strip()
