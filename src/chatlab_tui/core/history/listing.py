"""A conversation as a list shows it."""

import re
import time

from msgspec import Struct

from chatlab_tui.core.events import Activity
from chatlab_tui.core.usage import Spend


class ConversationInfo(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    agents: tuple[str, ...]
    length: int
    updated: float
    spend: Spend
    activity: Activity

    @property
    def state(self) -> str:
        """Such as "running 4/10"; empty for a conversation at rest."""
        if run := self.activity.run:
            return f"{run.state} {run.progress}".strip()
        return "running" if self.activity.busy else ""

    @property
    def when(self) -> str:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(self.updated))


class Hit(Struct, frozen=True, kw_only=True):
    """A message that a search found."""

    conversation: str
    title: str  # empty if the conversation has none
    message: int
    speaker: str
    on_path: bool  # False: it is on a branch that is not showing
    snippet: str  # one line
    marks: tuple[tuple[int, int], ...]  # where in the snippet the words are


def word_start(term: str) -> str:
    """A pattern for a folded search term, except in the middle of a Latin word."""
    return f"(?:(?<![a-z0-9])|(?![a-z0-9])){re.escape(term)}"
