"""Telling a letter that is meant as a command on the transcript from the start of a sentence."""

import time
from typing import Any

from chatlab_tui.ui.keymap import Action

_WORD_GAP_SECONDS = 1.0  # after a longer pause, earlier letters are not taken for the start of a sentence
_MOVES = ("up", "down")


class HeldLetters:
    """A letter whose action is not `harmless` waits for Enter. If more letters come instead, all are text."""

    def __init__(self) -> None:
        self.waiting: Action[Any] | None = None
        self.typed = ""  # the letters so far, for the input bar if they turn out to be text
        self.after_click = False  # one who has clicked may not know that letters act, so every letter waits
        self._has_only_moved = True
        self._typed_at = 0.0

    def add(self, letter: str, action: Action[Any] | None) -> bool:
        """Take a letter and the action that it stands for, and return whether the user is writing text."""
        now = time.monotonic()
        if self.waiting is None and now - self._typed_at > _WORD_GAP_SECONDS:
            self.typed = ""
            self._has_only_moved = True
        self._typed_at = now
        self.typed += letter
        if action is None or self.waiting:
            self.waiting = None
            self._has_only_moved = False
            return True
        must_wait = self.after_click or not action.harmless
        if must_wait and not self._has_only_moved:  # or a word such as "cd", and Enter, would delete
            return True
        if must_wait:
            self.waiting = action
        elif action.name not in _MOVES:
            self._has_only_moved = False
        return False

    def reset(self, after_click: bool = False) -> None:
        self.waiting = None
        self.typed = ""
        self.after_click = after_click
        self._has_only_moved = True
