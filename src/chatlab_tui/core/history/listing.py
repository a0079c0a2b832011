"""A conversation as a list shows it."""

import re
import time
from collections.abc import Iterable
from itertools import islice

from msgspec import Struct

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.events import Activity
from chatlab_tui.core.hearing import listener_on
from chatlab_tui.core.messages import Message
from chatlab_tui.core.usage import Spend
from chatlab_tui.text import one_line, preview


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


def conversation_title(setup: Setup, opening: Iterable[Message]) -> str:
    """Returns its own title, or else the start of what was first said in public, or else nothing."""
    if setup.title:
        return one_line(setup.title)
    messages = list(islice(opening, 5))
    outsider = listener_on(messages, None)
    for message in messages:
        if message.kind in ("speech", "narration") and outsider.hears(message):
            return preview(message.text or message.attachments[0].name, 60)
    return ""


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
    """Return a pattern that matches a folded search term, except in the middle of a Latin word."""
    return f"(?:(?<![a-z0-9])|(?![a-z0-9])){re.escape(term)}"


def age(updated: float) -> str:
    """Say how long ago this time was, such as "5m ago". After 100 days, give its month."""
    seconds = time.time() - updated
    for unit, length, limit in (("m", 60, 60), ("h", 3600, 24), ("d", 86_400, 100)):
        count = int(seconds // length)
        if count < limit:
            return f"{count}{unit} ago" if count > 0 else "now"
    return time.strftime("%Y-%m", time.localtime(updated))
