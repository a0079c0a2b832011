"""The quotes and list items that a line of Markdown stands in."""

import re
from typing import NamedTuple

from chatlab_tui.text import looks
from chatlab_tui.text.looks import Span, Spans, merged
from chatlab_tui.text.patterns import lazy_pattern

_QUOTE = lazy_pattern(r" {0,3}>(?: |$|(?=[>A-Za-z*]))")
_ITEM = lazy_pattern(r"(?P<spaces> *)(?P<sign>[-*+•]|\d{1,9}[.)])(?: {1,3}|$)(?:\[(?P<box>[ xX])\] )?")
_RULE = lazy_pattern(r" {0,3}([-*_])(?: *\1){2,} *")
_BULLETS = "•◦▪"


class Container(NamedTuple):
    margin: Span
    least_indent: int = 0  # the indentation that keeps a line inside this list item; 0 for a quote
    indent: int = 0  # where the item's text starts


Containers = tuple[Container, ...]
_QUOTED = Container(("│ ", looks.EDGE))


def is_rule(line: str) -> bool:
    return _RULE.fullmatch(line) is not None


def in_quote(containers: Containers) -> bool:
    return _QUOTED in containers


def margin_of(containers: Containers) -> Spans:
    return merged([container.margin for container in containers]) if containers else ()


def continued(containers: Containers, line: str, loosely: bool = False) -> tuple[Containers, str]:
    """Returns the containers that the line is still in, and the rest of the line.

    `loosely` forgives missing indentation.
    """
    for depth, container in enumerate(containers):
        if container.least_indent:
            spaces = len(line) - len(line.lstrip(" "))
            if spaces < container.least_indent and spaces < len(line) and not loosely:
                return containers[:depth], line
            line = line[min(spaces, container.indent) :]
        elif quote := _QUOTE.match(line):
            line = line[quote.end() :]
        else:
            return containers[:depth], line
    return containers, line


def entered(containers: Containers, line: str, room: int) -> tuple[Containers, Spans, str]:
    """Adds the containers that the line opens, as far as `room` cells allow.

    Returns them all, the line's margin with its bullets if it has any, and the rest of the line.
    """
    lead = [container.margin for container in containers]
    room -= sum([len(text) for text, _ in lead])
    has_bullet = False
    while True:
        if opening := _QUOTE.match(line):
            container = _QUOTED
            shown = _QUOTED.margin
        elif opening := _item_at_start(line):
            container, shown = _list_item(opening, containers)
        else:
            break
        room -= len(shown[0])
        if room < 0:
            break
        if container.least_indent:
            has_bullet = True
        containers = (*containers, container)
        line = line[opening.end() :]
        lead.append(shown)
    bullet = merged(lead) if has_bullet else ()
    return containers, bullet, line


def _item_at_start(line: str) -> re.Match[str] | None:
    item = _ITEM.match(line)
    if item is None or item.end() == item.end("sign") or is_rule(line):
        return None
    return item


def _list_item(item: re.Match[str], containers: Containers) -> tuple[Container, Span]:
    """Returns the item's container, and the bullet, number or checkbox that it shows."""
    sign = item["sign"]
    is_numbered = sign[0].isdigit()
    indent = item.end()
    if item["box"]:
        box = "☐" if item["box"] == " " else "☑"
        sign = f"{sign} {box}" if is_numbered else box
        indent = item.start("box") - 1
    elif not is_numbered:
        depth = sum(1 for container in containers if container.least_indent)
        sign = _BULLETS[depth % len(_BULLETS)]
    blank_margin = (" " * (len(sign) + 1), 0)
    return Container(blank_margin, len(item["spaces"]) + 2, indent), (sign + " ", looks.SPEAKER)
