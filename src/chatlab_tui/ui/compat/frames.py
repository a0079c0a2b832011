"""Partial screen updates in fewer bytes.

Textual resends a changed row from its widget's left edge, and spells out every style in full. This starts
where the change does, names only what differs in a style, and erases a run of blanks instead of writing it.
"""

import os
from functools import lru_cache

from rich.color import ColorSystem
from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from textual._compositor import ChopsUpdate
from textual.strip import Strip

_PLAIN = Style.null()
_SHORTEST_ERASED = 12  # blanks; fewer are shorter than the codes
# GNU screen erases to the terminal's own background, and not to the current one.
_ERASES_IN_COLOR = "STY" not in os.environ and not os.environ.get("TERM", "").startswith("screen")


@lru_cache(maxsize=2048)
def _change(old: Style, new: Style, colors: ColorSystem) -> str:
    """The escape sequence from one style to the next."""
    if old.link != new.link:
        return f"\x1b]8;;{new.link or ''}\x1b\\" + _change(old.update_link(), new.update_link(), colors)
    was, codes = Strip.render_ansi(old, colors), Strip.render_ansi(new, colors)
    if was == codes:
        return ""
    attributes = [Strip.render_ansi(style.without_color, colors) for style in (old, new)]
    if attributes[0] in ("", attributes[1]) and new.color and new.bgcolor:
        parts = [attributes[1]] * (attributes[0] != attributes[1])
        for before, color, is_ink in ((old.color, new.color, True), (old.bgcolor, new.bgcolor, False)):
            parts += color.downgrade(colors).get_ansi_codes(is_ink) if color != before else ()
        return f"\x1b[{';'.join(parts)}m"
    return f"\x1b[0;{codes}m" if codes else "\x1b[0m"


@lru_cache(maxsize=2048)
def _blank_look(style: Style) -> object:
    """What shows of a style where there is no text: its background, or the style itself if more does."""
    marks = (style.reverse, style.underline, style.underline2, style.strike, style.overline, style.link)
    return style if any(marks) else style.bgcolor


def _erased(text: str, style: Style, is_last: bool) -> str:
    """The text, with a long run of blanks at its end as a code."""
    words = text.rstrip(" ")
    blanks = len(text) - len(words)
    if blanks < _SHORTEST_ERASED or not _ERASES_IN_COLOR or isinstance(_blank_look(style), Style):
        return text
    return f"{words}\x1b[{blanks}X" + f"\x1b[{blanks}C" * (not is_last)


def _from_cell(strip: Strip, start: int) -> tuple[int, list[Segment]]:
    """The segments from `start` on, or from a little earlier where a wide character could be split."""
    at, segments = 0, list(strip)
    for index, segment in enumerate(segments):
        if at + segment.cell_length > start:
            if not segment.text.isascii():
                return at, segments[index:]
            return start, [Segment(segment.text[start - at :], segment.style), *segments[index + 1 :]]
        at += segment.cell_length
    return at, []


class _LeanUpdate(ChopsUpdate):
    def render_segments(self, console: Console) -> str:
        colors = console._color_system or ColorSystem.TRUECOLOR
        output, current = [], _PLAIN
        for y, left, right in self.spans:
            for end, (x, strip) in zip(self.chop_ends[y], self.chops[y].items(), strict=True):
                if strip is None or x >= right or end <= left:
                    continue
                skipped, segments = _from_cell(strip.crop(0, right - x), max(0, left - x))
                output.append(f"\x1b[{y + 1};{x + skipped + 1}H")
                for number, (text, own, _) in enumerate(segments, 1):
                    style = own or _PLAIN
                    if text.strip(" ") or _blank_look(style) != _blank_look(current):
                        output.append(_change(current, style, colors))
                        current = style
                    output.append(_erased(text, style, is_last=number == len(segments)))
        return "".join(output) + _change(current, _PLAIN, colors)


def lean(update: RenderableType | None) -> RenderableType | None:
    if isinstance(update, ChopsUpdate):
        return _LeanUpdate(update.chops, update.spans, update.chop_ends)
    return update
