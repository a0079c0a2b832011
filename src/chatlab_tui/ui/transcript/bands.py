"""What the viewport scrolls by: a message alone, or the answers of a blind round side by side."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from chatlab_tui.core.messages import Message
from chatlab_tui.ui.transcript.source import MessageWindow, Source

NARROWEST_COLUMN = 38  # cells
_MAX_ROUND = 100


def _round(message: Message) -> int | None:
    return message.generation.blind_after if message.generation else None


class Band(NamedTuple):
    messages: Sequence[Message]
    width: int  # of each

    @property
    def id(self) -> int:
        return self.messages[0].id

    @property
    def after(self) -> int:
        """The lowest id that a later band can have."""
        return self.messages[-1].id + 1


class Bands:
    def __init__(self, source: Source) -> None:
        self.messages = MessageWindow(source)
        self.width = 0
        self._zoomed: int | None = None  # the round whose answers each have the full width

    def is_zoomed(self, message: Message) -> bool:
        return self._zoomed is not None and _round(message) == self._zoomed

    def zoom(self, message: Message | None) -> None:
        """Give the answers of this message's round the full width. With None, every round has its columns."""
        self._zoomed = _round(message) if message else None

    def round_of(self, message: Message) -> list[Message]:
        """The answers that were given with this one, blind to each other."""
        answers = [message]
        key = _round(message)
        if key is None:
            return answers
        while len(answers) < _MAX_ROUND:
            above = self.messages.before(answers[0].id)
            if above is None or _round(above) != key:
                break
            answers.insert(0, above)
        while len(answers) < _MAX_ROUND:
            below = self.messages.at_or_after(answers[-1].id + 1)
            if below is None or _round(below) != key:
                break
            answers.append(below)
        return answers

    def of(self, message: Message) -> Band:
        """The band that holds this message. A round too large for one is spread evenly over several."""
        if self.is_zoomed(message):
            return Band([message], self.width)
        max_columns = self.width // NARROWEST_COLUMN
        answers = self.round_of(message) if max_columns > 1 else [message]
        if max_columns < len(answers) < 4:  # two and then one would look like two rounds
            answers = [message]
        band_count = math.ceil(len(answers) / max(max_columns, 1))
        columns = math.ceil(len(answers) / band_count)
        index = [answer.id for answer in answers].index(message.id)
        first = index - index % columns
        return Band(answers[first : first + columns], self.width // columns)

    def at_or_after(self, message_id: int) -> Band | None:
        """The band that holds the first message from there on."""
        message = self.messages.at_or_after(message_id)
        return self.of(message) if message else None

    def before(self, message_id: float = math.inf) -> Band | None:
        message = self.messages.before(message_id)
        return self.of(message) if message else None
