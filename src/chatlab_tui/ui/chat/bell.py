"""Calling back a user who has looked away."""

import os

from textual.app import App

from chatlab_tui.text import one_line
from chatlab_tui.ui.compat.helpers import write_to_terminal

AWAY_SECONDS = 15  # since the last key
_DESKTOP = ("iterm", "kitty", "wezterm", "ghostty", "foot")  # these show OSC 9 as a notice


def ring(app: App[None], text: str) -> None:
    terminal = " ".join(os.environ.get(name, "") for name in ("TERM", "TERM_PROGRAM", "LC_TERMINAL")).lower()
    if any(name in terminal for name in _DESKTOP):
        write_to_terminal(app, f"\x1b]9;chatlab: {one_line(text, 120)}\x1b\\")
    app.bell()
