"""Following a referee along its stored messages, to the place where it has something new to say or ask."""

import hashlib
from collections import deque
from collections.abc import Callable, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.game_types import Part
from chatlab_tui.core.games.record import Entry, open_prompt, record_of, reply_audience, reply_part, start_of
from chatlab_tui.core.games.replies import GameAnswer, answer_of
from chatlab_tui.core.history.path import ReversiblePath
from chatlab_tui.core.messages import Message

MAX_STEPS = 5000  # questions and announcements in one game


class Ruling(Struct, frozen=True):
    """A message that the referee has yet to write."""

    text: str
    part: Part
    audience: tuple[str, ...] | None = None
    pinned: bool = False


class Due(Struct, frozen=True):
    """A reply that the game waits for."""

    speaker: str
    part: Part
    audience: tuple[str, ...] | None


class Halt(BaseException):
    """Ends a replay with a message for the user. No `except Exception` of a referee's can swallow it."""


def _has_failed(reply: Message) -> bool:
    """Unlike a reply that was stopped, or that a killed process left."""
    made = reply.generation
    return (
        made is not None
        and reply.status != "stopped"
        and (made.fault is not None or made.seconds is not None)
    )


def is_given(reply: Message) -> bool:
    """Whether this uses up its speaker's try. A refusal does: asking until it gives way would hide it."""
    if reply.edited or reply.purged or reply.generation is None:
        return True
    return reply.status in ("complete", "truncated", "refused")


class Replay:
    def __init__(self, record: Sequence[Entry]) -> None:
        assert record[0].part.deal
        self.deal, self.start = record[0].part.deal, record[0].message.id
        self.rulings: list[Ruling] = []
        self.due: list[Due] = []
        self.departs_at: Message | None = None  # the first stored message that no longer follows
        self._stored = deque(record[1:])
        self._basis, self._steps = hashlib.sha256(), 0

    def count_step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise Halt(f"did not end within {MAX_STEPS:,} questions and announcements.")

    def say(self, ruling: Ruling) -> Entry | None:
        """The stored message that says this, or None if it has yet to be written."""
        self.count_step()
        # So to reword what chatlab itself announces is to strand the games that users have not finished.
        said = msgspec.json.encode((ruling.text, ruling.part, ruling.audience, ruling.pinned))
        digest, basis = hashlib.sha256(said).hexdigest()[:16], self._basis.hexdigest()[:16]
        if self._stored and self._stored[0].part.digest == digest:
            return self._stored.popleft()
        if self._stored and self._stored[0].part.basis == basis:
            raise Halt(
                "departs from its stored run, though no answer has changed. It must depend only on its "
                "answers and on game.random. If you have changed it, branch before the game and run again."
            )
        self._depart()
        self.rulings.append(
            replace(ruling, part=replace(ruling.part, start=self.start, digest=digest, basis=basis))
        )
        return None

    def _depart(self) -> None:
        if self._stored:
            self.departs_at = self._stored[0].message
            self._stored.clear()

    def answers(
        self, entry: Entry, is_last: Callable[[GameAnswer], bool]
    ) -> tuple[dict[str, GameAnswer | None], list[str]] | None:
        """By speaker's id, and the speakers who are dropped for failing. None while a reply is due."""
        question = entry.part.question
        assert question
        answers, failed, due = dict[str, GameAnswer | None](), list[Due](), list[Due]()
        for speaker, form in question.forms.items():
            own = [reply for reply in entry.replies if reply.speaker == speaker]
            given = [reply for reply in own if is_given(reply)]
            answer = next(filter(None, map(answer_of, given)), None)
            if not given or (answer is None and form.fields and _earns_second_try(given)):
                wanted = Due(
                    speaker,
                    reply_part(entry.message, speaker, bool(given)),
                    reply_audience(question, speaker),
                )
                drops = (
                    self.deal.protocol.drop_failed and own and not is_given(own[-1]) and _has_failed(own[-1])
                )
                (failed if drops else due).append(wanted)
                if due and not question.together:
                    break
                continue
            if answer:
                answer.text = given[0].text or answer.text
            answers[speaker] = answer
            if answer and not question.together and is_last(answer):
                break
        if due or (failed and not answers):  # if all have failed, the fault is hardly theirs
            self.due = due or failed[: None if question.together else 1]
            self._depart()
            return None
        self._basis.update(msgspec.json.encode([(s, a and (a.text, dict(a))) for s, a in answers.items()]))
        return answers, [wanted.speaker for wanted in failed]


def replies_due(setup: Setup, path: ReversiblePath) -> list[Due]:
    """To the open question. This needs no referee, so any process can tell."""
    if not (prompt := open_prompt(setup, path)):
        return []
    record = record_of(reversed(path), start_of(prompt))
    replay = Replay(record)
    replay.answers(record[-1], lambda answer: False)
    return replay.due


def _earns_second_try(given: Sequence[Message]) -> bool:
    """What a person has written or changed stands as it is."""
    first = given[0]
    return (
        len(given) == 1
        and bool(first.generation)
        and not (first.edited or first.purged or first.status == "refused")
    )
