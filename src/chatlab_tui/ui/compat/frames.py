"""Partial screen updates in fewer bytes.

Textual resends a changed row from its widget's left edge, and spells out every style in full. This starts
where the change does, and names only the colour when nothing else differs.
"""

from functools import lru_cache

from rich.color import ColorSystem
from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from textual._compositor import ChopsUpdate
from textual.strip import Strip

_PLAIN = Style.null()


@lru_cache(maxsize=2048)
def _change(old: Style, new: Style, colors: ColorSystem) -> str:
    """The escape sequence from one style to the next."""
    if old.link != new.link:
        return f"\x1b]8;;{new.link or ''}\x1b\\" + _change(old.update_link(), new.update_link(), colors)
    was, codes = Strip.render_ansi(old, colors), Strip.render_ansi(new, colors)
    if was == codes:
        return ""
    same_attributes = Strip.render_ansi(old.without_color, colors) == Strip.render_ansi(
        new.without_color, colors
    )
    if new.color and same_attributes and old.bgcolor == new.bgcolor:
        return f"\x1b[{';'.join(new.color.downgrade(colors).get_ansi_codes())}m"
    return f"\x1b[0;{codes}m" if codes else "\x1b[0m"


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
                for text, style, _ in segments:
                    output.append(_change(current, style or _PLAIN, colors) + text)
                    current = style or _PLAIN
        return "".join(output) + _change(current, _PLAIN, colors)


def lean(update: RenderableType | None) -> RenderableType | None:
    if isinstance(update, ChopsUpdate):
        return _LeanUpdate(update.chops, update.spans, update.chop_ends)
    return update
