"""Making text from outside safe to store, show and compare."""

import re
import unicodedata
from collections.abc import Sequence

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MARKS = re.compile("[\u0300-\u036f]")
_FRAMING = re.compile(r"^ {0,3}(?:#{1,6} |`{3,}[\w+-]*$)", re.MULTILINE)  # headings and fences
_MARKED = re.compile(
    r"""
      (?<!`) (?P<ticks> `{1,3} ) (?P<code> [^`].*? ) (?P=ticks)
    # Marks inside a word or before a space are arithmetic, a name or a file pattern.
    | (?<![A-Za-z0-9*_\\]) (?! __[a-z0-9_]+__ | \*\.\w )
      (?P<marks> \*{1,3} | _{1,3} | ~~ ) (?P<words> [^\s*_].*? ) (?<!\s) (?P=marks) (?![A-Za-z0-9*])
    """,
    re.VERBOSE,
)
_CONTROL_PICTURES = 0x2400  # the start of Unicode's pictures of the first 32 codes


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code < 0x20:
        return chr(_CONTROL_PICTURES + code)
    return "␡" if code == 0x7F else "�"


def visible(text: str) -> str:
    """Returns text that a terminal cannot take as a command: control codes become their pictures."""
    return _CONTROL.sub(_picture, text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """Returns the `visible` text on a single line of at most `limit` characters."""
    if limit is not None:
        text = text[: limit * 4]  # enough to fill the line once its spaces are collapsed
    line = " ".join(visible(text).split())
    if limit is None or len(line) <= limit:
        return line
    return line[: limit - 1].rstrip() + "…"


def preview(text: str, limit: int) -> str:
    """Returns `one_line` of Markdown, without the marks of emphasis, code and headings."""

    def unmarked(match: re.Match[str]) -> str:
        return match["code"] or _MARKED.sub(unmarked, match["words"])

    start = text[: limit * 4]
    line = _MARKED.sub(unmarked, one_line(_FRAMING.sub("", start)))
    if len(start) == limit * 4:  # the closing marks may lie beyond the cut
        line = line.lstrip("*")
    return one_line(line, limit)


def well_formed(text: str) -> str:
    """Returns text that UTF-8 can hold: surrogate pairs are joined and lone ones replaced."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def fold(text: str) -> str:
    """Returns the form in which text is searched, with no case and no accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _MARKS.sub("", unicodedata.normalize("NFKD", text.casefold())))


def plural(count: int, noun: str, many: str = "") -> str:
    """Returns a count with its noun. `many` is the plural, if that is not made with an s."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {many or noun + 's'}"


def listed(names: Sequence[str]) -> str:
    """Returns "Ann, Bob and Cy"."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def short_count(count: int) -> str:
    if count < 1000:
        return str(count)
    return f"{round(count / 1000, 1):g}k" if count < 999_950 else f"{round(count / 1e6, 1):g}M"


def dollars(cost: float | None) -> str:
    """Formats a price, so that an unknown or a tiny one cannot be taken for zero."""
    if cost is None:
        return "cost unknown"
    if cost == 0:
        return "$0"
    if cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if cost < 0.1 else f"${cost:,.2f}"


def byte_size(count: int) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        scaled = count / size
        if scaled >= 0.9995:  # which would round to 1000 of the next smaller unit
            decimals = 1 if scaled < 10 else 0
            return f"{round(scaled, decimals):g} {unit}"
    return plural(count, "byte")


def fenced(text: str, language: str = "") -> str:
    """Returns the text in a Markdown fence that nothing inside can close."""
    longest_run = max(map(len, re.findall("`{3,}", text)), default=2)
    fence = "`" * (longest_run + 1)
    return f"{fence}{language}\n{text}\n{fence}"
