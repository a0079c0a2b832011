"""Which rows are on screen. A place is a message and a row of it, so nothing counts the history."""

from collections.abc import Callable, Iterator

from chatlab_tui.core.messages import Message
from chatlab_tui.ui.transcript.bands import Band, Bands
from chatlab_tui.ui.transcript.card import Card
from chatlab_tui.ui.transcript.source import MessageWindow, Source

Place = tuple[int, int]
START: Place = (0, 0)


class Viewport:
    def __init__(self, source: Source, cards: Callable[[Band], list[Card]]) -> None:
        self.bands = Bands(source)
        self.height = 0
        self.top = START
        self.following = True
        self._cards = cards
        self._passed = 0  # the first answer of a round whose end the user has asked to see

    @property
    def messages(self) -> MessageWindow:
        return self.bands.messages

    def _height(self, band: Band) -> int:
        return max(card.height for card in self._cards(band))

    def walk(self, start: Place) -> Iterator[tuple[Band, list[Card], int]]:
        """Every row from `start` on."""
        message_id, row = start
        while band := self.bands.at_or_after(message_id):
            cards = self._cards(band)
            height = max(card.height for card in cards)
            for index in range(min(row, height - 1) if band.id <= message_id else 0, height):
                yield band, cards, index
            message_id, row = band.after, 0

    def moved(self, place: Place, rows: int) -> Place:
        """The place that many rows further down, or the nearest there is."""
        band = self.bands.at_or_after(place[0])
        if band is None:
            return self._from_end(-rows)
        row = rows + (min(place[1], self._height(band) - 1) if band.id <= place[0] else 0)
        while row < 0 and (above := self.bands.before(band.id)):
            band, row = above, row + self._height(above)
        while row >= (height := self._height(band)):
            if not (below := self.bands.at_or_after(band.after)):
                return band.id, height - 1
            band, row = below, row - height
        return band.id, max(row, 0)

    def _from_end(self, rows: int) -> Place:
        last = self.bands.before()
        return self.moved((last.id, self._height(last) - 1), -max(rows, 0)) if last else START

    def shows_end(self) -> bool:
        bottom = self.moved(self.top, self.height)
        band = self.bands.at_or_after(bottom[0])
        return band is None or (
            bottom[1] == self._height(band) - 1 and not self.messages.at_or_after(band.after)
        )

    def _last_round(self) -> int:
        """The first answer of a blind round that ends the transcript, or 0."""
        last = self.messages.before()
        return answers[0].id if last and len(answers := self.bands.round_of(last)) > 1 else 0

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
        # Several answers are read from their beginning, and not from the tail of the last.
        if self.following and (first := self._last_round()) and first != self._passed:
            self.top = min(self.top, (first, 0))

    def follow(self) -> None:
        self.top, self.following = START, True

    def to_end(self) -> None:
        self.follow()
        self._passed = self._last_round()

    def scroll(self, rows: int) -> None:
        if rows > 0 and self.shows_end():
            self.following, self._passed = True, self._last_round()
            return
        top = self.moved(self.top, rows)
        if top != self.top:
            self.top, self.following = top, False
            if rows > 0 and self.shows_end():
                self.to_end()

    def reveal(self, message: Message, row: int | None = None) -> None:
        """Scroll as little as shows the message, or its start; given a row, that row."""
        band = self.bands.of(message)
        height = self._height(band)
        first, last = (band.id, 0), (band.id, height - 2)
        if row is not None and height > self.height:
            first = last = (band.id, row)
        is_last = not self.messages.at_or_after(band.after)
        # The bottom row may be under the hint that there is more, and the top one under a name.
        lowest = self.moved(last, (1 if is_last else 2) - self.height)
        if first == last and row is not None and not lowest <= self.top < first:
            self.top = self.moved(first, -(self.height // 3))
        else:
            self.top = min(max(self.top, lowest), first)
        self.following = is_last and self.shows_end()
        self._passed = self._last_round() if self.following else self._passed
