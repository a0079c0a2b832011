"""Reading a choice, a number or a ranking from the few words that give an answer."""

import math
import re
from collections.abc import Sequence

from chatlab_tui.core.free_answers import NUMBER, NUMBER_WORDS, unescaped
from chatlab_tui.text import fold
from chatlab_tui.text.invisible import without_invisible
from chatlab_tui.text.patterns import lazy_pattern

Answer = str | float
ANY_NUMBER = (-math.inf, math.inf)

_DECORATION = " \t*_`\"'“”‘’«»[]<>.!。"
_YES_OR_NO = {"true": "yes", "false": "no"}
_CLAUSE_END = r"""
    [*_`"'”’\]]*
    (?: [.,;:!] (?:\s|$) | [。，] | [ ][-–—(] | — | [ ]because\b )
"""
_AT_CLAUSE_END = lazy_pattern(_CLAUSE_END, re.VERBOSE)
_YES_OR_NO_WITHOUT_COMMA = lazy_pattern(r"^(yes|no) (?=(they|he|she|it|both|there)\b)")
_NUMBER_WORD = lazy_pattern(rf"\b({'|'.join(NUMBER_WORDS)})\b")
_SCORE = lazy_pattern(
    rf"""
    [$€£¥]? [ ]? (?P<number> {NUMBER} ) [*_]*
    (?: [ ]? (?P<percent> % ) | [ ]? [$€£] | [ ] (?:points?|dollars|euros|usd|eur) )?
    (?: [ ]? (?:/|out[ ]of) [ ]? (?:{NUMBER}) )?
    (?: $ | {_CLAUSE_END} (?! \s*\d+\W*$ ) )    # not if a second number follows, as in "7 - 8"
    """,
    re.VERBOSE,
)
# The top of a scale, beside the score: "7/10", "7 out of 10", "7 (max 10)" or "7 (1 to 10)".
TOP_OF_SCALE = lazy_pattern(
    rf"""
    (?: / | \bout[ ]of | \(of | \bmax\w*:?(?:[ ]of)? | \(\d+[ ]?(?:to|[-–]) )
    [ ]? (?P<top> {NUMBER} )
    """,
    re.VERBOSE,
)
# The top of a scale, anywhere in the reply. Each alternative has one group.
_NAMED_SCALE = lazy_pattern(
    rf"""
      scale[ ] (?:of[ ]|from[ ])? (?:[\d.]+[ ]?)? (?:to|[-–]) [ ]? ({NUMBER})   # a scale of 1 to 5
    | (?<![\d.]) (\d+) (?:[- ](?:point|star))? [ ]scale                         # a 5-point scale
    | \( [01] [ ]? (?:to|[-–]) [ ]? (\d+) \)                                    # (1-5)
    | (?<!\d[ ]) out[ ]of[ ] (\d+)                                              # rated out of 5
    """,
    re.VERBOSE,
)
_SEARCHED_FOR_SCALE = 20_000  # characters
_RANKING_FILLER = lazy_pattern(r"\([^()]*\)|(?<=,) then\b")
_RANKING_SEPARATOR = lazy_pattern(r"[,;>→]| then | (?=\d{1,3}[.)] )")
_LIST_NUMBER = lazy_pattern(r"^\s*\d{1,3}[.)] ")


def comparable(text: str) -> str:
    """Returns the text without case, accents, invisible characters, or the marks of Markdown and LaTeX."""
    plain = fold(unescaped(without_invisible(text)))
    return " ".join(plain.strip(_DECORATION).split())


def read_choice(answer: str, choices: Sequence[str]) -> str | None:
    """Returns the choice that is the whole answer, or its whole first clause."""
    said = comparable(answer)
    by_form = {comparable(choice): choice for choice in choices}
    for whole in (said, said.strip("()"), _YES_OR_NO.get(said)):
        if whole in by_form:
            return by_form[whole]

    said = _YES_OR_NO_WITHOUT_COMMA.sub(r"\1, ", said)
    for form in sorted(by_form, key=len, reverse=True):
        if said.startswith(form) and _AT_CLAUSE_END.match(said, len(form)):
            return by_form[form]
    return None


def read_ranking(answer: str, choices: Sequence[str]) -> tuple[str, ...] | None:
    """Returns the choices in order, if each is there once. A list has one a line, perhaps with a reason."""
    if "\n" in answer:
        places = answer.split("\n")
    else:
        places = _RANKING_SEPARATOR.split(_RANKING_FILLER.sub("", answer))

    ranking: list[str] = []
    for place in places:
        if not place.strip():
            continue
        choice = read_choice(_LIST_NUMBER.sub("", place), choices)
        if choice is None:
            return None
        ranking.append(choice)
    if len(ranking) != len(choices) or set(ranking) != set(choices):
        return None
    return tuple(ranking)


def read_score(answer: str, scale: Sequence[float], reply: str = "") -> float | None:
    """Returns the number that opens the answer, if it is within the scale and the reply names no other."""
    low, high = scale
    said = _in_digits(answer)
    found = _SCORE.match(said)
    if not found or (found["percent"] and high != 100):
        return None
    score = _as_float(found["number"])

    if high == math.inf:  # with no scale, "3/4" is a fraction and not a score of 3
        return None if TOP_OF_SCALE.search(found[0]) else score

    tops = TOP_OF_SCALE.findall(said)
    for groups in _NAMED_SCALE.findall(_in_digits(reply[:_SEARCHED_FOR_SCALE])):
        tops.append("".join(groups))
    if any(_as_float(top) != high for top in tops):
        return None
    return score if low <= score <= high else None


def is_only_a_score(text: str) -> bool:
    return _SCORE.fullmatch(_in_digits(text)) is not None


def _as_float(number: str) -> float:
    return float(number.replace(",", ""))


def _in_digits(text: str) -> str:
    """Returns the comparable text, with its numbers in the one form that `_SCORE` reads."""
    with_leading_zero = re.sub(r"^([\s*_]*)\.(?=\d)", r"\g<1>0.", text)
    said = comparable(with_leading_zero).replace("−", "-")
    said = re.sub(r"^-([$€£¥])", r"\1-", said)
    return _NUMBER_WORD.sub(lambda word: str(NUMBER_WORDS.index(word[1])), said)
