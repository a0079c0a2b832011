"""Following a referee along its stored messages, to the place where it has something new to say or ask."""

import hashlib
from collections import deque
from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.game_types import GameInfo
from chatlab_tui.core.games.due import DueReply, EndsQuestion, Responses, responses_to
from chatlab_tui.core.games.record import Entry
from chatlab_tui.core.messages import Message

MAX_STEPS = 5000  # questions and announcements in one game
DEPARTS = (
    "departs from its stored run, though no answer has changed. It must depend only on its "
    "answers and on game.random. If you have changed it, branch before the game and run again."
)


class Ruling(Struct, frozen=True):
    """A message that the referee has yet to write."""

    text: str
    game: GameInfo
    audience: tuple[str, ...] | None = None
    pinned: bool = False


class Halt(BaseException):
    """Ends a replay with a message for the user. No `except Exception` of a referee's can swallow it."""


def _structure(info: GameInfo, audience: tuple[str, ...] | None) -> object:
    """What a referee's message does, whatever its words: who is told, and who is asked for which fields."""
    question = info.question
    asked = (question.forms, question.together, question.to) if question else None
    return info.kind, info.phase, info.round, info.scores, audience, asked


class Replay:
    """Matches what a referee says with what is stored, and collects what is new."""

    def __init__(self, record: Sequence[Entry], is_bundled: bool) -> None:
        """`is_bundled` says that the referee is chatlab's own, which only a new release can change."""
        start = record[0]
        assert start.game.game_start
        self.game_start = start.game.game_start
        self.start = start.message.id
        self.last = start  # the newest stored entry that the referee has passed
        self.rulings: list[Ruling] = []  # what it has said beyond that
        self.due: list[DueReply] = []
        self.departs_at: Message | None = None  # the first stored message that no longer follows
        self.reworded: list[str] = []  # the hashes of what it now says in other words than are stored
        self.out: tuple[str, ...] = ()  # the ids of those whom it has eliminated
        self.out_at: dict[int, tuple[str, ...]] = {}  # the same, at each stored message that lacks it
        self.is_bundled = is_bundled
        self._stored = deque(record[1:])
        self._answers_read = hashlib.sha256()
        self._steps = 0

    def count_step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise Halt(f"did not end within {MAX_STEPS:,} questions and announcements.")

    def say(self, ruling: Ruling) -> None:
        """Pass the stored message that says this, or else add it to the rulings."""
        self.count_step()
        said = msgspec.json.encode((ruling.text, ruling.game, ruling.audience, ruling.pinned))
        digest = hashlib.sha256(said).hexdigest()[:16]
        basis = self._answers_read.hexdigest()[:16]
        if self._stored and self._still_holds(self._stored[0], ruling, digest, basis):
            self.last = self._stored.popleft()
            if self.last.game.out is None:
                self.out_at[self.last.message.id] = self.out
            return
        self._depart()
        info = replace(ruling.game, start=self.start, out=self.out, digest=digest, basis=basis)
        self.rulings.append(replace(ruling, game=info))

    def _still_holds(self, stored: Entry, ruling: Ruling, digest: str, basis: str) -> bool:
        if stored.game.basis != basis and stored.game.out not in (None, self.out):
            return False  # an answer has changed who is out, though perhaps not these words
        if stored.game.digest == digest:
            return True
        if stored.game.basis != basis:
            return False  # an answer has changed, and with it what the referee says
        if _structure(stored.game, stored.message.audience) == _structure(ruling.game, ruling.audience):
            self.reworded.append(digest)
            return True
        if self.is_bundled:
            return False  # the rules have changed, so the game goes on by the new ones, in a branch
        raise Halt(DEPARTS)

    def _depart(self) -> None:
        if self._stored:
            self.departs_at = self._stored[0].message
            self._stored.clear()

    def responses(self, ends_question: EndsQuestion) -> Responses | None:
        """The responses to the last question. None while it is unwritten, or a reply is due."""
        if self.rulings:
            return None
        responses = responses_to(self.last, self.game_start.protocol.drop_failed, ends_question)
        self.due = responses.due
        if self.due:
            self._depart()
            return None
        read = [
            (speaker, (answer.text, dict(answer)) if answer else None)
            for speaker, answer in responses.answers.items()
        ]
        self._answers_read.update(msgspec.json.encode(read))
        question = self.last.game.question
        if question and any(form.schema is not None for form in question.forms.values()):
            self._answers_read.update(msgspec.json.encode(responses.texts))  # see `Game.texts`
        return responses

    def take_up(self, entries: Sequence[Entry]) -> bool:
        """Go on with the record as it is now, from `last` on. False if it does not hold the rulings."""
        if self.departs_at or not entries or entries[0].message.id != self.last.message.id:
            return False
        count = len(self.rulings)
        written = [entry.game for entry in entries[1 : count + 1]]
        if written != [ruling.game for ruling in self.rulings]:
            return False
        self.last = entries[count]
        self._stored = deque(entries[count + 1 :])
        self.rulings = []
        return True
