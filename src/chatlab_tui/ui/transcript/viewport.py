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
        self._round_seen_to_end = 0  # the first answer of a round whose end the user has asked to see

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
            first_row = min(row, height - 1) if band.id <= message_id else 0
            for index in range(first_row, height):
                yield band, cards, index
            message_id = band.after
            row = 0

    def moved(self, place: Place, rows: int) -> Place:
        """The place that many rows further down, or the nearest there is."""
        message_id, start_row = place
        band = self.bands.at_or_after(message_id)
        if band is None:
            return self._from_end(-rows)
        row = rows
        if band.id <= message_id:
            row += min(start_row, self._height(band) - 1)
        while row < 0:
            above = self.bands.before(band.id)
            if above is None:
                return band.id, 0
            band = above
            row += self._height(above)
        while row >= (height := self._height(band)):
            below = self.bands.at_or_after(band.after)
            if below is None:
                return band.id, height - 1
            band = below
            row -= height
        return band.id, row

    def _from_end(self, rows: int) -> Place:
        """The place that many rows above the last one."""
        last = self.bands.before()
        if last is None:
            return START
        return self.moved((last.id, self._height(last) - 1), -max(rows, 0))

    def shows_end(self) -> bool:
        message_id, row = self.moved(self.top, self.height)
        band = self.bands.at_or_after(message_id)
        if band is None:
            return True
        return row == self._height(band) - 1 and not self.messages.at_or_after(band.after)

    def _last_round(self) -> int:
        """The id of the first answer of a blind round that ends the transcript, or 0."""
        last = self.messages.before()
        if last is None:
            return 0
        answers = self.bands.round_of(last)
        return answers[0].id if len(answers) > 1 else 0

    def settle(self, streaming: bool) -> None:
        """Put `top` where it belongs, after any change."""
        if not self.following:
            self.top = self.moved(self.top, 0)
            if not self.shows_end():
                return
        # Each scroll resends the whole screen, so a stream makes room for several lines at once.
        tight = self._from_end(self.height)  # the last row is at the bottom
        loose = self._from_end(self.height - self.height // 4)  # a quarter of the screen is free
        if self.top > loose:
            self.top = tight
        elif self.top < tight:
            self.top = loose if streaming and self.top != START else tight
        # Several answers are read from their beginning, and not from the tail of the last.
        if self.following:
            first_answer = self._last_round()
            if first_answer and first_answer != self._round_seen_to_end:
                self.top = min(self.top, (first_answer, 0))

    def follow(self) -> None:
        self.top = START
        self.following = True

    def to_end(self) -> None:
        self.follow()
        self._round_seen_to_end = self._last_round()

    def scroll(self, rows: int) -> None:
        if rows > 0 and self.shows_end():
            self.following = True
            self._round_seen_to_end = self._last_round()
            return
        top = self.moved(self.top, rows)
        if top != self.top:
            self.top = top
            self.following = False
            if rows > 0 and self.shows_end():
                self.to_end()

    def reveal(self, message: Message, row: int | None = None) -> None:
        """Scroll as little as possible to show the message. If it is too tall, show `row` or its start."""
        band = self.bands.of(message)
        height = self._height(band)
        first = (band.id, 0)
        last = (band.id, height - 2)
        if row is not None and height > self.height:
            first = (band.id, row)
            last = first
        is_last = not self.messages.at_or_after(band.after)
        # The bottom row may be under the hint that there is more, and the top one under a name.
        lowest = self.moved(last, (1 if is_last else 2) - self.height)
        if first == last and row is not None and not lowest <= self.top < first:
            self.top = self.moved(first, -(self.height // 3))
        else:
            self.top = min(max(self.top, lowest), first)
        self.following = is_last and self.shows_end()
        if self.following:
            self._round_seen_to_end = self._last_round()
