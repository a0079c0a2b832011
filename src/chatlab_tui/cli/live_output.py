"""Styled lines on an ordinary terminal, with a last few that are drawn again as they change."""

import os
from collections.abc import Sequence
from typing import TextIO

from chatlab_tui.text import looks
from chatlab_tui.text.colors import HUES, SHADES
from chatlab_tui.text.lines import clipped
from chatlab_tui.text.looks import Spans

# The codes of the terminal's styles.
_FLAG_CODES = {looks.BOLD: 1, looks.ITALIC: 3, looks.UNDERLINE: 4, looks.REVERSE: 7, looks.STRIKE: 9}
_DIM = 2
_COLOR_CODES = {
    "black": 30,
    "red": 31,
    "green": 32,
    "yellow": 33,
    "blue": 34,
    "magenta": 35,
    "cyan": 36,
    "white": 37,
    "default": 39,
}
_BRIGHTER = 60  # added to a colour's code


def painted(spans: Spans, speaker_color: str = "grey") -> str:
    """Return styled text in the terminal's own sixteen colours, since its background is not known."""
    parts = []
    for text, look in spans:
        codes = ";".join(map(str, _style_codes(look, speaker_color)))
        parts.append(f"\x1b[{codes}m{text}\x1b[m" if codes else text)
    return "".join(parts)


def _style_codes(look: int, speaker_color: str) -> list[int]:
    codes = [code for flag, code in _FLAG_CODES.items() if look & flag]
    ink = look & looks.INK
    hue = _hue_of(ink, speaker_color)
    if ink in (looks.MUTED, looks.EDGE):
        codes.append(_DIM)
    elif hue in SHADES and not os.environ.get("NO_COLOR"):
        _, _, ansi_name = SHADES[hue]  # such as "ansi_bright_blue"
        code = _COLOR_CODES[ansi_name.rpartition("_")[2]]
        codes.append(code + _BRIGHTER if "bright" in ansi_name else code)
    return codes


def _hue_of(ink: int, speaker_color: str) -> str:
    if ink == looks.SPEAKER:
        return speaker_color
    if ink == looks.CODE:
        return "cyan"
    return HUES.get(ink, "")


class LiveRows:
    """The rows at the bottom of a terminal. Clear them before anything else is written there."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._shown: list[str] = []

    @property
    def size(self) -> tuple[int, int]:
        """The columns and rows that can be filled without wrapping or scrolling."""
        columns, rows = os.get_terminal_size(self._stream.fileno())
        return (columns or 80) - 1, (rows or 24) - 1

    def show(self, rows: Sequence[tuple[Spans, str]], above: Sequence[str] = ()) -> None:
        """Draw these rows, each with its speaker's colour. What is put `above` them stays for good."""
        width, height = self.size
        live = [painted(clipped(spans, width), color) for spans, color in rows[-height:]]
        wanted = [*above, *live]
        unchanged = 0
        for new, old in zip(wanted, self._shown, strict=False):
            if new != old:
                break
            unchanged += 1
        output = ""
        if outdated := len(self._shown) - unchanged:
            output = f"\x1b[{outdated}A\r\x1b[J"  # go up, and erase all below
        output += "".join(f"{row}\n" for row in wanted[unchanged:])
        self._shown = live
        self._stream.buffer.write(output.encode())
        self._stream.buffer.flush()
