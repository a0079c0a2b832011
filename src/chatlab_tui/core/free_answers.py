"""Comparing answers to an open question. Two spellings are one answer only if they surely mean the same."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from chatlab_tui.text.invisible import without_invisible
from chatlab_tui.text.patterns import lazy_pattern

NUMBER_WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
NUMBER = r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|[-+]?\.\d+"

_MOST_WRAPPINGS = 8
# Each alternative has one group, which is the text inside the wrapping.
_WRAPPED = lazy_pattern(
    r"""
      (.*[^.]) [.。]                 # a final stop, but not an ellipsis
    | (.*[^\W\d]{2}) !              # an exclamation, but not a factorial
    | (?:\*\*|`) (.+) | (.+) (?:\*\*|`) | \* (.+) \* | _ (.+) _     # Markdown
    | \\\( (.+) \\\) | \$ ([^$]+) \$                                # LaTeX
    | ["“«] ([^"“”«»]+) ["”»] | ['‘] (.+) ['’]                      # quotes
    | \[ ([^][,]+) \] | < ([^<>]+) > | \( ([^(),]+) \)              # brackets, but not an interval
    | ([A-Za-z]) \)                 # the letter of an option
    """,
    re.VERBOSE,
)
_ESCAPE = lazy_pattern(
    r"""
      \\(?:text\w*|math\w*) \{ (?P<styled>[^{}]*) \}
    | \\ (?P<escaped>[_*$%\#&.\[\]-])
    | \{ (?P<comma>,) \}
    """,
    re.VERBOSE,
)
_QUANTITY = lazy_pattern(
    rf"""
    (?P<minus> -(?=[$€£¥]) )?
    (?P<currency> [$€£¥] )? [ ]?
    (?P<number> (?:{NUMBER}) (?:[eE][-+]?\d{{1,3}})? )
    (?: [ ]? (?P<sign> [$€£¥%] | °[CFcf]? ) | [ ] (?P<word> [^\W\d_]+ (?:/[^\W\d_]+)? ) )?
    """,
    re.VERBOSE,
)
# A word after a number is part of the answer, because it may change it: "5 million", "3 fifths", "2 lakhs".
# The only exceptions are the names of the signs, and the measures of time.
_SIGN_NAMES = {"dollar": "$", "euro": "€", "percent": "%", "degree": "°"}
_TIME_UNITS = ("second", "minute", "hour", "day", "week", "month", "year")
_SHORT_SYMBOL = lazy_pattern(r"(?<=\d)( ?[^\W\d_]{1,3})\b")  # its case counts: 5 mW is not 5 MW
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


class Quantity(NamedTuple):
    """An answer that is a number, perhaps with a unit."""

    digits: str  # as written, but without separators
    unit: str  # a sign or a measure of time, which cannot change the number
    word: str  # any other word that follows the number

    @property
    def number(self) -> Decimal:
        return Decimal(self.digits)


def unescaped(text: str) -> str:
    """Returns the text without the backslashes of Markdown and LaTeX."""
    return _ESCAPE.sub(r"\g<styled>\g<escaped>\g<comma>", text)


def bare(text: str) -> str:
    """Removes emphasis, quotes and a final stop. Signs that mean something stay: <5, 5!, f' and [0,1)."""
    answer = " ".join(text.split())
    for _ in range(_MOST_WRAPPINGS):
        wrapped = _WRAPPED.fullmatch(answer)
        if not wrapped:
            break
        answer = wrapped[wrapped.lastindex or 0].strip()
    return answer


@lru_cache(maxsize=4096)
def _plain(text: str) -> str:
    text = unicodedata.normalize("NFC", without_invisible(text)).translate(_FULL_WIDTH)
    return bare(unescaped(text)).replace("−", "-").replace("’", "'")


def _without_case(text: str) -> str:
    pieces = _SHORT_SYMBOL.split(text)
    pieces[::2] = [piece.lower() for piece in pieces[::2]]
    return "".join(pieces)


@lru_cache(maxsize=4096)
def _quantity(text: str) -> Quantity | None:
    first, space, rest = _plain(text).replace("**", "").partition(" ")
    if first.lower() in NUMBER_WORDS:
        first = str(NUMBER_WORDS.index(first.lower()))
    found = _QUANTITY.fullmatch(first + space + rest)
    if not found:
        return None

    digits = found["number"].replace(",", "")
    if found["minus"]:
        if digits[0] in "+-":
            return None
        digits = "-" + digits

    units = {sign.upper() for sign in (found["currency"], found["sign"]) if sign}
    word = found["word"] or ""
    singular = word.lower().removesuffix("s")
    if singular in _SIGN_NAMES or singular in _TIME_UNITS:
        units.add(_SIGN_NAMES.get(singular, singular))
        word = ""
    elif len(word) > 3:
        word = word.lower()
    return Quantity(digits, " ".join(sorted(units)), word)


def _spelling(digits: str) -> str:
    """Drops only the zeros that cannot matter. 7.0 is 7 and .5 is 0.5, but 3.10 and 007 may be names."""
    with_leading_zero = re.sub(r"^([-+]?)\.", r"\g<1>0.", digits)
    return re.sub(r"\.0+$", "", with_leading_zero)


def _same_amount(first: Quantity, second: Quantity, as_numbers: bool) -> bool:
    if first.unit and second.unit and first.unit != second.unit:
        return False
    if as_numbers or first.unit or second.unit:
        return first.number == second.number
    return _spelling(first.digits) == _spelling(second.digits)


def same_answer(first: str, second: str) -> bool:
    """Whether two texts surely mean the same: "1,000" and "1000" do, but "3.1" and "3.10" do not."""
    first_quantity = _quantity(first)
    second_quantity = _quantity(second)
    if first_quantity and second_quantity:
        same_word = first_quantity.word == second_quantity.word
        return same_word and _same_amount(first_quantity, second_quantity, as_numbers=False)
    return _without_case(_plain(first)) == _without_case(_plain(second))


def first_spellings(answers: list[str]) -> dict[str, str]:
    """Maps each answer to the first one that means the same.

    "95" is the same as "95 minutes" and as "95 hours". Where both are given, it is counted with neither.
    """
    distinct = list(dict.fromkeys(answers))
    same = {answer: {other for other in distinct if same_answer(answer, other)} for answer in distinct}
    ambiguous = {answer for answer in distinct if any(not same[answer] <= same[o] for o in same[answer])}
    spellings: dict[str, str] = {}
    for answer in distinct:
        if answer in ambiguous:
            group = {other for other in same[answer] if same[other] == same[answer]}
        else:
            group = same[answer] - ambiguous
        spellings[answer] = min(group, key=distinct.index)
    return spellings


def _asked_quantity(text: str, question: str) -> Quantity | None:
    """Returns the quantity, unless it has a word that the question does not name as the unit."""
    found = _quantity(text)
    if not found or not found.word:
        return found
    word = re.escape(found.word.removesuffix("s"))
    names_unit = re.search(rf"\b(?:how many (?:\w+ )?|in ){word}s?\b", question, re.IGNORECASE)
    return found if names_unit else None


def number_in(text: str, question: str = "") -> Decimal | None:
    """Returns the number that the text gives: 21 for "21 hats", if the question asks how many hats."""
    found = _asked_quantity(text, question)
    return found.number if found else None


def is_expected(answer: str | float, expected: str | float, question: str = "") -> bool:
    """Whether the answer is the expected one. If either is a float, they are compared as numbers."""
    given = _asked_quantity(str(answer), question)
    wanted = _asked_quantity(str(expected), question)
    if given and wanted and (given.word == wanted.word or not given.word or not wanted.word):
        as_numbers = isinstance(answer, float) or isinstance(expected, float)
        return _same_amount(given, wanted, as_numbers)
    return same_answer(str(answer), str(expected))
