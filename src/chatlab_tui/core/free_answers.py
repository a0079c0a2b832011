"""An answer to an open question: its bare form, the number in it, and whether two say the same."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from chatlab_tui.text import fold
from chatlab_tui.text.patterns import lazy_pattern

COUNTING = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
NUMBER = r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|[-+]?\.\d+"
_MOST_WRAPPINGS = 8
_WRAPPED = lazy_pattern(
    r"(.*[^.])[.。]|(.*[^\W\d]{2})!|(?:\*\*|`)(.+)|(.+)(?:\*\*|`)|\*(.+)\*|_(.+)_|\\\((.+)\\\)|\$([^$]+)\$"
    r"|[\"“«]([^\"“”«»]+)[\"”»]|['‘](.+)['’]|\[([^][,]+)\]|<([^<>]+)>|\(([^(),]+)\)|([A-Za-z])\)"
)
_QUANTITY = lazy_pattern(
    rf"(?P<minus>-(?=[$€£¥]))?(?P<before>[$€£¥])? ?(?P<number>(?:{NUMBER})(?:e[-+]?\d{{1,3}})?)"
    r"(?: ?(?P<sign>[$€£¥%]|°[cf]?)| (?P<word>[a-z/]+))?"
)
_SAME_UNIT = {"$": "dollar", "usd": "dollar", "€": "euro", "eur": "euro", "£": "pound", "gbp": "pound"}
_SAME_UNIT |= {"¥": "yen", "%": "percent", "°": "degree", "min": "minute", "sec": "second", "meter": "metre"}
# A word after a number may change it, as in "5 million", so only plurals and these are taken for units.
_UNITS = {*_SAME_UNIT, *_SAME_UNIT.values(), "people", "children", "feet", "inch", "hour", "day", "week"}
_UNITS |= {"month", "year", "point", "mile", "km", "cm", "mm", "kg", "g", "mg", "ml", "mph", "km/h", "m/s"}
_NO_UNIT = lazy_pattern(
    r"(?:four|fif|six|seven|eigh|nin|ten|en|ie|d|on)ths$(?<!months)|illions$"
    r"|^(?:halves|thirds|quarters|dozens|tens|hundreds|thousands|less|plus|minus|perhaps|cos|abs)$"
)


class Quantity(NamedTuple):
    number: Decimal
    unit: str

    @property
    def value(self) -> int | float:
        return int(self.number) if self.number == int(self.number) else float(self.number)


def unescaped(text: str) -> str:
    """Without the backslashes of Markdown and LaTeX."""
    return re.sub(r"\\(?:text\w*|math\w*)\{([^{}]*)\}|\\([_*$%#&.\[\]-])|\{(,)\}", r"\1\2\3", text)


def bare(text: str) -> str:
    """Without emphasis, quotes and a final stop. Signs that mean something stay: <5, 5!, f' and [0,1)."""
    said = " ".join(text.split())
    for _ in range(_MOST_WRAPPINGS):
        if not (found := _WRAPPED.fullmatch(said)):
            break
        said = found[found.lastindex or 0].strip()
    return said


@lru_cache(maxsize=4096)
def quantity(text: str) -> Quantity | None:
    """If it is nothing but a number, perhaps with a unit."""
    first, space, rest = bare(unescaped(text)).lower().replace("−", "-").replace("**", "").partition(" ")
    said = f"{COUNTING.index(first) if first in COUNTING else first}{space}{rest}"
    if not (found := _QUANTITY.fullmatch(said)):
        return None
    if (word := found["word"]) and word not in _UNITS:
        if len(word) < 4 or not word.endswith("s") or _NO_UNIT.search(word):
            return None
        word = word.removesuffix("s")
    units = {_SAME_UNIT.get(unit, unit) for unit in (found["before"], found["sign"], word) if unit}
    number = Decimal(found["number"].replace(",", ""))
    return Quantity(number.copy_negate() if found["minus"] else number, " ".join(sorted(units)))


def same_answer(first: str, second: str) -> bool:
    """So that "1,000" is 1000, "paris." is "Paris" and "95 minutes" is 95, but £5 is not $5."""
    a, b = quantity(first), quantity(second)
    if a and b:
        return a.number == b.number and (a.unit == b.unit or not (a.unit and b.unit))
    return not (a or b) and fold(bare(unescaped(first))) == fold(bare(unescaped(second)))
