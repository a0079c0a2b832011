"""What the viewport scrolls by: a message alone, or the answers of a blind round side by side."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from chatlab_tui.core.messages import Message
from chatlab_tui.ui.transcript.source import MessageWindow, Source

NARROWEST_COLUMN = 38  # cells
_MAX_ROUND = 100


def _round(message: Message | None) -> int | None:
    return message.generation.blind_after if message and message.generation else None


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

    def round_of(self, message: Message) -> list[Message]:
        """The answers that were given with this one, blind to each other."""
        found, key = [message], _round(message)
        if key is None:
            return found
        while len(found) < _MAX_ROUND and _round(above := self.messages.before(found[0].id)) == key and above:
            found.insert(0, above)
        while (
            len(found) < _MAX_ROUND
            and _round(below := self.messages.at_or_after(found[-1].id + 1)) == key
            and below
        ):
            found.append(below)
        return found

    def of(self, message: Message) -> Band:
        fit = self.width // NARROWEST_COLUMN
        answers = self.round_of(message) if fit > 1 else [message]
        if fit < len(answers) < 4:  # two and then one would look like two rounds
            answers = [message]
        columns = math.ceil(len(answers) / math.ceil(len(answers) / max(fit, 1)))
        first = [answer.id for answer in answers].index(message.id) // columns * columns
        return Band(answers[first : first + columns], self.width // columns)

    def at_or_after(self, message_id: int) -> Band | None:
        """The band that holds the first message from there on."""
        return self.of(message) if (message := self.messages.at_or_after(message_id)) else None

    def before(self, message_id: float = math.inf) -> Band | None:
        return self.of(message) if (message := self.messages.before(message_id)) else None
