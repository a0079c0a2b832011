"""Reading the `name: value` lines with which a reply in a game ends."""

import re
from collections.abc import Sequence
from itertools import islice

from chatlab_tui.core.answers.candidates import (
    COLON,
    MOST_CANDIDATES,
    Candidate,
    in_json,
    is_quoted,
    marked,
    unboxed,
)
from chatlab_tui.core.answers.doubts import SEARCHED_FOR_DOUBT, gives_another, retracts
from chatlab_tui.core.answers.values import (
    ANY_NUMBER,
    comparable,
    is_only_a_score,
    read_choice,
    read_ranking,
    read_score,
)
from chatlab_tui.core.free_answers import bare, first_spellings
from chatlab_tui.core.game_types import Field, FieldValue
from chatlab_tui.text.invisible import without_invisible, without_stray_invisible
from chatlab_tui.text.patterns import lazy_pattern

_LARGEST_NUMBER = 1e15
_LONGEST_TEXT = 200  # characters of a text field's value
_LONGEST_BARE_NUMBER = 100  # characters of a reply that is a number with no label
_PLAIN_INTEGER = lazy_pattern(r"0|-?[1-9][0-9]{0,14}")


def read_field(text: str, field: Field, others: Sequence[str] = ()) -> FieldValue | None:
    """Returns the value on the line `name: …`. `others` name the other fields. Prose is never a value."""
    candidates = _candidates(without_stray_invisible(text).strip(), field, others)
    value = _agreed_value(candidates, field)
    if value is None:
        return None

    last = candidates[-1]
    sequel = f"{last.said}\n{last.after}"[:SEARCHED_FOR_DOUBT]
    for name in ("reason", *others):
        sequel = _line_pattern(name).sub("", sequel)
    if retracts(sequel):
        return None
    if field.kind == "text" or isinstance(value, tuple):
        return value
    choices = [str(choice) for choice in field.choices]
    return None if gives_another(sequel, value, choices, numeric=field.kind == "number") else value


def _line_pattern(name: str) -> re.Pattern[str]:
    """Returns the pattern of a field's label, its line, and any numbered list under it."""
    label = "[ _]".join(re.escape(word) for word in re.split("[ _]", name))
    return re.compile(
        rf"""
        (?: ^[ \t\#*_`-]{{0,9}} | (?<=[.!?;,][ ]) [*_`]{{0,3}} )    # at the start of a line or a clause
        (?:my[ ])? (?P<final> final[ ] )? {label} `? {COLON}
        (?P<said> .{{0,1000}} (?: \n{{1,2}} [ \t]{{0,9}} \d{{1,3}}[.)][ ] .{{1,400}} ){{0,100}} )
        """,
        re.VERBOSE | re.IGNORECASE | re.MULTILINE,
    )


def _candidates(text: str, field: Field, others: Sequence[str]) -> list[Candidate]:
    """Returns the places that must all agree."""
    labelled = _labelled(text, field, others)
    if labelled or others:
        return labelled

    # The only field needs no label of its own.
    found = list(marked(text))
    for weight in ("final", "asked for"):
        if of_weight := [candidate for candidate in found if candidate.weight == weight]:
            return of_weight
    return [Candidate("other", text)] if _is_only_a_value(text, field) else []


def _labelled(text: str, field: Field, others: Sequence[str]) -> list[Candidate]:
    """Returns the values under the field's name. One that is called final replaces those before it."""
    found = list(in_json(text, [field.name.lower()]))
    has_final = False
    for line in islice(_line_pattern(field.name).finditer(text), MOST_CANDIDATES):
        if is_quoted(text, line.start()):
            continue
        if line["final"] and not has_final:
            has_final = True
            found.clear()

        said = line["said"]
        if field.kind != "ranking":
            said = said.partition("\n")[0]
        after = text[line.start("said") + len(said) :]
        for other in others:  # as in "price: 47, accept: no"
            said = _line_pattern(other).sub("", said)
        found.append(Candidate("asked for", unboxed(said).strip().rstrip(",;"), after=after))
    return found


def _is_only_a_value(text: str, field: Field) -> bool:
    choices = [str(choice) for choice in field.choices]
    if field.kind == "choice":
        return comparable(text).removeprefix("response ") in map(comparable, choices)
    if field.kind == "ranking":
        longest = sum(len(choice) + 12 for choice in choices)  # with room for "Response " and a separator
        return "\n" not in text and len(text) <= longest
    return len(text) <= _LONGEST_BARE_NUMBER and is_only_a_score(text)


def _agreed_value(candidates: Sequence[Candidate], field: Field) -> FieldValue | None:
    values = [_value(candidate.said, field) for candidate in candidates]
    if not values or None in values:
        return None
    if field.kind == "text":
        spellings = first_spellings([str(value) for value in values])
        agreed = len(set(spellings.values())) == 1
    else:
        agreed = len(set(values)) == 1
    return values[-1] if agreed else None


def _value(said: str, field: Field) -> FieldValue | None:
    if field.means:
        said = re.sub(r"\bresponse ", "", said, flags=re.IGNORECASE)
    if field.kind == "text":
        return _text_value(said)
    if field.kind == "number":
        return _number_value(said)

    choices = {str(choice): choice for choice in field.choices}
    if field.kind == "ranking":
        return read_ranking(said, list(choices))
    chosen = read_choice(said, list(choices))
    return None if chosen is None else choices[chosen]


def _number_value(said: str) -> int | float | None:
    number = read_score(said, ANY_NUMBER)
    if number is None or abs(number) > _LARGEST_NUMBER:
        return None
    return int(number) if number.is_integer() else number


def _text_value(said: str) -> str | int | None:
    """Keeps the spelling, since it may be printed as the result. Only a plain integer becomes a number."""
    if not without_invisible(said).strip(" \t*_`\"'."):
        return None
    value = bare(said)[:_LONGEST_TEXT]
    return int(value) if _PLAIN_INTEGER.fullmatch(value) else value
