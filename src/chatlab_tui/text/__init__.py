"""Making text from outside safe to store, show and compare."""

import re
import unicodedata
from collections.abc import Sequence

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MARKS = re.compile("[\u0300-\u036f]")
_FRAMING = re.compile(r"^ {0,3}(?:#{1,6} |`{3,}[\w+-]*$)", re.MULTILINE)  # headings and fences
_CODE = r"(?<!`)(?P<ticks>`{1,3})(?P<code>[^`].*?)(?P=ticks)"
# Marks inside a word or before a space are arithmetic, a name or a file pattern.
_EMPHASIS = (
    r"(?<![A-Za-z0-9*_\\])(?!__[a-z0-9_]+__|\*\.\w)(?P<marks>\*{1,3}|_{1,3}|~~)"
    r"(?P<words>[^\s*_].*?)(?<!\s)(?P=marks)(?![A-Za-z0-9*])"
)
_MARKED = re.compile(f"{_CODE}|{_EMPHASIS}")


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code < 0x20:
        return chr(0x2400 + code)
    return "␡" if code == 0x7F else "�"


def visible(text: str) -> str:
    """Text that a terminal cannot take as a command: control codes become their pictures."""
    return _CONTROL.sub(_picture, text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """`visible`, on a single line of at most `limit` characters."""
    line = " ".join(visible(text if limit is None else text[: limit * 4]).split())
    return line if limit is None or len(line) <= limit else line[: limit - 1].rstrip() + "…"


def preview(text: str, limit: int) -> str:
    """`one_line` for Markdown: without the marks of emphasis, code and headings."""

    def unmarked(match: re.Match[str]) -> str:
        return match["code"] or _MARKED.sub(unmarked, match["words"])

    start = text[: limit * 4]
    line = _MARKED.sub(unmarked, one_line(_FRAMING.sub("", start)))
    if len(start) == limit * 4:  # the closing marks may lie beyond the cut
        line = line.lstrip("*")
    return one_line(line, limit)


def well_formed(text: str) -> str:
    """Text that UTF-8 can hold: surrogate pairs are joined and lone ones replaced."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def fold(text: str) -> str:
    """The form in which text is searched: no case and no accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _MARKS.sub("", unicodedata.normalize("NFKD", text.casefold())))


def plural(count: int, noun: str, many: str = "") -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def short_count(count: int) -> str:
    if count < 1000:
        return str(count)
    return f"{round(count / 1000, 1):g}k" if count < 999_950 else f"{round(count / 1e6, 1):g}M"


def dollars(cost: float | None) -> str:
    """A price that is neither unknown nor tiny is the only kind that looks like a plain number."""
    if cost is None:
        return "cost unknown"
    if cost == 0:
        return "$0"
    if cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if cost < 0.1 else f"${cost:,.2f}"


def byte_size(count: int) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if (scaled := count / size) >= 0.9995:
            return f"{round(scaled, int(scaled < 10)):g} {unit}"
    return plural(count, "byte")


def fenced(text: str, language: str = "") -> str:
    """In a Markdown fence that nothing inside can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text}\n{fence}"
