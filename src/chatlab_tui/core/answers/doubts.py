"""Signs that the words after an answer take it back."""

import re
from collections.abc import Sequence

from chatlab_tui.core.answers.values import TOP_OF_SCALE, Answer, comparable
from chatlab_tui.text.patterns import lazy_pattern

SEARCHED_FOR_DOUBT = 4000  # characters, from the answer on

_RETRACTION = lazy_pattern(
    r"""
    # Words that retract only where they open a clause:
      (?: ^ | [.!?,;:(—–-][ ]? ) (?: (?:but|no|oh|well) ,?[ ] )?
      (?: wait\b(?![ ]for|[ ]until) | actually\b | hmm | oops | sorry\b | correction | edit: | update: )
    # Phrases that retract anywhere:
    | on[ ](?:second[ ]thought|reflection) | scratch[ ]that | make[ ]that | take[ ](?:that|it)[ ]back
    | \bI[ ]meant?\b | \bI[ ](?:was[ ]wrong|misread) | let[ ]me[ ]reconsider | \blooking[ ]again
    | \b(?:change|changing|revise|revising)[ ](?:my|that|it[ ]to)\b | \brevised[ ]to\b
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_CLAUSE_BREAK = lazy_pattern(
    r"[.,;:!?](?:\s|$) | [。，()\n—–] | [ ]-[ ] | [ ](?=(?:or|and|but)\b)",
    re.VERBOSE,
)
_CONCLUDING = lazy_pattern(
    r"^(?:or|and|but|maybe|perhaps|possibly|probably|rather|so|thus|hence)\b | \b(?:i|it['’]?s|is)\b",
    re.VERBOSE,
)
_LAST_NUMBER = lazy_pattern(r"(?:^| )(?P<number>\d+(?:\.\d+)?)$")


def retracts(text: str) -> bool:
    """Whether the text has words such as "wait" or "on second thought"."""
    return _RETRACTION.search(text) is not None


def gives_another(text: str, value: Answer, choices: Sequence[str], numeric: bool) -> bool:
    """Whether a later clause is, or ends in, another answer: "yes, or maybe no", "so I give it 9"."""
    other_choices = {comparable(choice) for choice in choices} - {comparable(str(value))}
    for later in _CLAUSE_BREAK.split(text)[1:]:
        clause = comparable(later)
        if _concludes_with(clause, other_choices):
            return True
        if numeric and _ends_in_another_number(clause, value):
            return True
    return False


def _concludes_with(clause: str, choices: set[str]) -> bool:
    if clause in choices:
        return True
    ends_in_choice = any(clause.endswith(f" {choice}") for choice in choices)
    return ends_in_choice and _CONCLUDING.search(clause) is not None


def _ends_in_another_number(clause: str, value: Answer) -> bool:
    found = _LAST_NUMBER.search(clause)
    if not found or TOP_OF_SCALE.search(clause):
        return False
    return float(found["number"]) != value
