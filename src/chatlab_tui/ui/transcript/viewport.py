"""Which rows are on screen. A place is a message and a row of it, so nothing counts the history."""

from collections.abc import Callable, Iterator

from chatlab_tui.core.messages import Message
from chatlab_tui.ui.transcript.card import Card
from chatlab_tui.ui.transcript.source import MessageWindow, Source

Place = tuple[int, int]
START: Place = (0, 0)


class Viewport:
    def __init__(self, source: Source, card: Callable[[Message], Card]) -> None:
        self.messages = MessageWindow(source)
        self.height = 0
        self.top = START
        self.following = True
        self._card = card

    def walk(self, start: Place) -> Iterator[tuple[Message, Card, int]]:
        """Every row from `start` on."""
        message_id, row = start
        while message := self.messages.at_or_after(message_id):
            card = self._card(message)
            for index in range(min(row, card.height - 1) if message.id == message_id else 0, card.height):
                yield message, card, index
            message_id, row = message.id + 1, 0

    def moved(self, place: Place, rows: int) -> Place:
        """The place that many rows further down, or the nearest there is."""
        message = self.messages.at_or_after(place[0])
        if message is None:
            return self._from_end(-rows)
        row = rows + (min(place[1], self._card(message).height - 1) if message.id == place[0] else 0)
        while row < 0 and (above := self.messages.before(message.id)):
            message, row = above, row + self._card(above).height
        while row >= (height := self._card(message).height):
            if not (below := self.messages.at_or_after(message.id + 1)):
                return message.id, height - 1
            message, row = below, row - height
        return message.id, max(row, 0)

    def _from_end(self, rows: int) -> Place:
        last = self.messages.before()
        return self.moved((last.id, self._card(last).height - 1), -max(rows, 0)) if last else START

    def shows_end(self) -> bool:
        bottom = self.moved(self.top, self.height)
        message = self.messages.get(bottom[0])
        if message is None:
            return True
        return bottom[1] == self._card(message).height - 1 and not self.messages.at_or_after(message.id + 1)

    def settle(self, streaming: bool) -> None:
        """Put `top` where it belongs, after any change."""
        if not self.following:
            self.top = self.moved(self.top, 0)
            if not self.shows_end():
                return
        # Each scroll resends the whole screen, so a stream makes room for several lines at once.
        tight, loose = self._from_end(self.height), self._from_end(self.height - self.height // 4)
        if self.top > loose:
            self.top = tight
        elif self.top < tight:
            self.top = loose if streaming and self.top != START else tight

    def to_end(self) -> None:
        self.top, self.following = START, True

    def scroll(self, rows: int) -> None:
        if rows > 0 and self.shows_end():
            self.following = True
            return
        top = self.moved(self.top, rows)
        if top != self.top:
            self.top, self.following = top, False
            if rows > 0 and self.shows_end():
                self.to_end()

    def reveal(self, message: Message, row: int | None = None) -> None:
        """Scroll as little as shows the message, or its start; given a row, that row."""
        height = self._card(message).height
        first, last = (message.id, 0), (message.id, height - 2)
        if row is not None and height > self.height:
            first = last = (message.id, row)
        is_last = not self.messages.at_or_after(message.id + 1)
        # The bottom row may be under the hint that there is more.
        lowest = self.moved(last, (1 if is_last else 2) - self.height)
        if first == last and row is not None and not lowest <= self.top <= first:
            self.top = self.moved(first, -(self.height // 3))
        else:
            self.top = min(max(self.top, lowest), first)
        self.following = is_last and self.shows_end()
