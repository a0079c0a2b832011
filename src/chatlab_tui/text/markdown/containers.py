"""The quotes and list items that a line of Markdown stands in."""

from typing import NamedTuple

from chatlab_tui.text import looks
from chatlab_tui.text.looks import Span, Spans, merged
from chatlab_tui.text.patterns import lazy_pattern

_QUOTE = lazy_pattern(r" {0,3}>(?: |$|(?=[>A-Za-z*]))")
_ITEM = lazy_pattern(r"( *)([-*+•]|\d{1,9}[.)])(?: {1,3}|$)(?:\[([ xX])\] )?")
_RULE = lazy_pattern(r" {0,3}([-*_])(?: *\1){2,} *")
_BULLETS = "•◦▪"


class Container(NamedTuple):
    margin: Span
    least: int = 0  # the indentation that keeps a line inside this list item; 0 for a quote
    indent: int = 0  # where the item's text starts


Containers = tuple[Container, ...]
_QUOTED = Container(("│ ", looks.EDGE))


def is_rule(line: str) -> bool:
    return _RULE.fullmatch(line) is not None


def in_quote(containers: Containers) -> bool:
    return _QUOTED in containers


def margin_of(containers: Containers) -> Spans:
    return merged([container.margin for container in containers]) if containers else ()


def stay(containers: Containers, line: str, loosely: bool = False) -> tuple[Containers, str]:
    """Those that `line` is still in, and the rest of it. `loosely` forgives missing indentation."""
    for depth, container in enumerate(containers):
        if container.least:
            spaces = len(line) - len(line.lstrip(" "))
            if spaces < container.least and spaces < len(line) and not loosely:
                return containers[:depth], line
            line = line[min(spaces, container.indent) :]
        elif quote := _QUOTE.match(line):
            line = line[quote.end() :]
        else:
            return containers[:depth], line
    return containers, line


def enter(containers: Containers, line: str, room: int) -> tuple[Containers, Spans, str]:
    """With those that `line` opens, as far as `room` cells allow; its bullets, if any; and the rest."""
    lead = [container.margin for container in containers]
    room -= sum([len(text) for text, _ in lead])
    bulleted = False
    while True:
        if quote := _QUOTE.match(line):
            container, shown, end = _QUOTED, _QUOTED.margin, quote.end()
        elif (item := _ITEM.match(line)) and item.end() > item.end(2) and not is_rule(line):
            spaces, sign, box = item.groups()
            if not sign[0].isdigit():
                depth = sum(1 for container in containers if container.least)
                sign = _BULLETS[depth % len(_BULLETS)]
            if box:
                sign = f"{sign if sign[0].isdigit() else ''} {'☐' if box == ' ' else '☑'}".lstrip()
            indent = item.start(3) - 1 if box else item.end()
            container = Container((" " * (len(sign) + 1), 0), len(spaces) + 2, indent)
            shown, end = (sign + " ", looks.SPEAKER), item.end()
        else:
            break
        if (room := room - len(shown[0])) < 0:
            break
        bulleted = bulleted or bool(container.least)
        containers, line = (*containers, container), line[end:]
        lead.append(shown)
    return containers, merged(lead) if bulleted else (), line
