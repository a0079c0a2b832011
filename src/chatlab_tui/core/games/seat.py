"""Reading a conversation as one who holds a seat in its game, and may know only what that seat does."""

from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.game_types import label_of
from chatlab_tui.core.games.record import last_of_game, open_game, open_prompt
from chatlab_tui.core.games.replay import Due, replies_due
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.reading import SCAN_PAGE, Reader
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts import version_2_games

_AROUND = 2000  # messages that are looked at for the open question


class _Table(Struct, frozen=True):
    """What a seat's view depends on, at one position of the log."""

    seat: Speaker
    start: int  # of the game; 0 before it has begun
    prompt: int  # the open question
    turn: Due | None
    withheld: frozenset[int]  # by that question
    appendix: str  # to its prompt


class SeatReader(Reader):
    """It is an ordinary reader until its person plays, and again once the game is over or `revealed`."""

    def __init__(self, conversation: Conversation, person: str) -> None:
        super().__init__(conversation)
        self.revealed = False
        self._person = person
        self._known: tuple[int, _Table | None] = (-1, None)

    @property
    def held(self) -> Speaker | None:
        """The person's seat, whether or not a game is on."""
        return next(
            (s for s in self._conversation.setup.speakers if s.player == self._person and not s.removed), None
        )

    @property
    def _table(self) -> _Table | None:
        if (seat := self.held) is None:
            return None
        # The store may be ahead of the room, and it is the store that is read.
        if self._known[0] != (position := self._store.position()):
            self._known = position, self._look(seat)
        return self._known[1]

    def _look(self, seat: Speaker) -> _Table | None:
        setup, path = self._store.setup(), self.path()
        start = open_game(setup, reversed(path))
        if start is None and not (setup.protocol and last_of_game(reversed(path))[0] is None):
            return None
        prompt, recent = open_prompt(setup, path), list(islice(reversed(path), _AROUND))[::-1]
        question = prompt.part.question if prompt and prompt.part else None
        form = question.forms.get(seat.id) if question else None
        # A reply that is still being written is judged as it will be when it has ended.
        recent = [replace(m, status="complete", text="…") if m.status == "streaming" else m for m in recent]
        shown = {m.id: m for m in version_2_games.shown(recent, seat.id, prompt if form else None)}
        appendix = []
        if prompt and question and form:
            others = [m for m in shown.values() if m.part and m.part.is_reply and m.speaker != seat.id]
            for index, author in enumerate(form.authors):
                said = (m.text for m in others if m.speaker == author and m.id > (start or 0))
                appendix.append("\n\n".join((f"**Response {label_of(index)}**", *said)))
            for message in others if question.anonymous else ():
                del shown[message.id]
            appendix.append(version_2_games.form_cue(form, question.words))
        withheld = frozenset(m.id for m in recent if m.part and m.id not in shown and m.reaches(seat.id))
        turn = next((due for due in replies_due(setup, path) if due.speaker == seat.id), None)
        return _Table(seat, start or 0, prompt.id if prompt else 0, turn, withheld, "\n\n".join(appendix))

    @property
    def seat(self) -> Speaker | None:
        """The seat that limits this view just now."""
        return table.seat if not self.revealed and (table := self._table) else None

    @property
    def playing(self) -> bool:
        return self._table is not None

    @property
    def turn(self) -> Due | None:
        """The answer that the game waits for from this person."""
        return table.turn if (table := self._table) else None

    @property
    def outlook(self) -> object:
        """When this changes, so may the view of any message."""
        return (table.seat.id, table.prompt) if not self.revealed and (table := self._table) else None

    @property
    def setup(self) -> Setup:
        setup = self._conversation.setup
        if not (seat := self.seat):
            return setup
        speakers = (s if s.id == seat.id else replace(s, system="", role="", lore=()) for s in setup.speakers)
        return replace(setup, speakers=tuple(speakers))

    def seen(self, message: Message) -> Message | None:
        if self.revealed or not (table := self._table):
            return message
        seat, part, audience = table.seat.id, message.part, message.audience
        if message.speaker == seat:
            return message
        if audience is None or seat in audience:
            known = message.id not in table.withheld and not message.hidden
        elif part:
            known = part.kind == "start"
        else:  # what the person wrote before the game may be another seat's brief
            known = self._person in (message.speaker, *audience) and 0 < table.start < message.id
        if not known:
            return None
        if message.id == table.prompt and table.appendix:
            return replace(message, text=f"{message.text}\n\n{table.appendix}")
        made = message.generation
        return replace(
            message, generation=made and replace(made, raw="", reasoning="", recipe=None, tool_use=None)
        )

    def _seen(self, messages: Iterable[Message]) -> Iterator[Message]:
        return filter(None, map(self.seen, messages))

    def scan(
        self, start: int | None = None, backwards: bool = False, size: int = SCAN_PAGE
    ) -> Iterator[Message]:
        messages = super().scan(start, backwards, size)
        return self._seen(messages) if self.seat else messages

    def before(self, message_id: int | None, limit: int) -> list[Message]:
        if not self.seat:
            return super().before(message_id, limit)
        return list(islice(self.scan(message_id, backwards=True, size=limit + 20), limit))[::-1]

    def after(self, message_id: int | None, limit: int) -> list[Message]:
        return (
            list(islice(self.scan(message_id, size=limit + 20), limit))
            if self.seat
            else super().after(message_id, limit)
        )

    def _or_gone(self, message: Message) -> Message:
        return self.seen(message) or replace(message, text="", deleted=True, generation=None, attachments=())

    def message(self, message_id: int) -> Message:
        return self._or_gone(super().message(message_id))

    def tree(self) -> list[Message]:
        """Other branches may hold the end of this very game, so a seat sees only the path."""
        messages = super().tree()
        if not self.seat:
            return messages
        return [self._or_gone(m) if self.on_path(m.id) else replace(m, deleted=True) for m in messages]

    def with_files(self) -> list[Message]:
        return list(self._seen(super().with_files()))
