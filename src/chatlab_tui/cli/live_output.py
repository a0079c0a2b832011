"""Styled lines on an ordinary terminal, with a last few that are drawn again as they change."""

import os
from collections.abc import Sequence
from typing import TextIO

from chatlab_tui.text import looks
from chatlab_tui.text.colors import HUES, SHADES
from chatlab_tui.text.lines import clipped
from chatlab_tui.text.looks import Spans

_ANSI = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white", "", "default"]
_FLAGS = {looks.BOLD: 1, looks.ITALIC: 3, looks.UNDERLINE: 4, looks.REVERSE: 7, looks.STRIKE: 9}


def painted(spans: Spans, speaker_color: str = "grey") -> str:
    """In the terminal's own sixteen colours, since its background is not known."""
    parts = []
    for text, look in spans:
        ink, codes = look & looks.INK, [code for flag, code in _FLAGS.items() if look & flag]
        hue = {looks.SPEAKER: speaker_color, looks.CODE: "cyan"}.get(ink) or HUES.get(ink)
        if ink in (looks.MUTED, looks.EDGE):
            codes.append(2)
        elif hue in SHADES and not os.environ.get("NO_COLOR"):
            name = SHADES[hue][2]
            codes.append((90 if "bright" in name else 30) + _ANSI.index(name.rpartition("_")[2]))
        parts.append(f"\x1b[{';'.join(map(str, codes))}m{text}\x1b[m" if codes else text)
    return "".join(parts)


class LiveRows:
    """The rows at the bottom of a terminal. Clear them before anything else is written there."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._shown: list[str] = []

    @property
    def size(self) -> tuple[int, int]:
        columns, rows = os.get_terminal_size(self._stream.fileno())
        return (columns or 80) - 1, (rows or 24) - 1

    def show(self, rows: Sequence[tuple[Spans, str]], above: Sequence[str] = ()) -> None:
        """Each row comes with its speaker's colour. What is put `above` them stays for good."""
        width, height = self.size
        live = [painted(clipped(spans, width), color) for spans, color in rows[-height:]]
        new, same = [*above, *live], 0
        while same < min(len(new), len(self._shown)) and new[same] == self._shown[same]:
            same += 1
        back = f"\x1b[{len(self._shown) - same}A\r\x1b[J" if len(self._shown) > same else ""
        self._shown = live
        self._stream.buffer.write((back + "".join(f"{row}\n" for row in new[same:])).encode())
        self._stream.buffer.flush()
