"""Alerting a user who has looked away, with the terminal's bell and a desktop notice."""

import os
import time

from textual.app import App
from textual.widget import Widget

from chatlab_tui.text import one_line
from chatlab_tui.ui.compat.helpers import write_to_terminal

AWAY_SECONDS = 15  # since the last key
_TERMINALS_WITH_NOTICES = ("iterm", "kitty", "wezterm", "ghostty", "foot")  # they understand OSC 9


def ring(app: App[None], text: str) -> None:
    terminal = " ".join(os.environ.get(name, "") for name in ("TERM", "TERM_PROGRAM", "LC_TERMINAL")).lower()
    if any(name in terminal for name in _TERMINALS_WITH_NOTICES):
        write_to_terminal(app, f"\x1b]9;chatlab: {one_line(text, 120)}\x1b\\")
    app.bell()


class Bell:
    def __init__(self, screen: Widget) -> None:
        self._screen = screen
        self._last_key = time.monotonic()

    def note_key(self) -> None:
        """Record that the user is here."""
        self._last_key = time.monotonic()

    def ring_if_away(self, text: str) -> None:
        if time.monotonic() - self._last_key > AWAY_SECONDS:
            ring(self._screen.app, text)
