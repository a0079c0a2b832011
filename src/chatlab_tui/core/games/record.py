"""A game as the path holds it: what the referee wrote, each prompt with its replies."""

from collections.abc import Iterable, Sequence
from itertools import islice, takewhile

from msgspec import Struct

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.game_types import GameProtocol, Outcome, Part, Question
from chatlab_tui.core.history.path import ReversiblePath
from chatlab_tui.core.messages import Message
from chatlab_tui.text import one_line

_LOOKED_AT = 200  # messages since a game's last


class Entry(Struct):
    """One of the referee's messages, and the replies to it that are not deleted."""

    message: Message
    part: Part
    replies: list[Message]


def last_of_game(newest_first: Iterable[Message]) -> tuple[Message | None, list[Message]]:
    """The last message that is part of a game, and what has been said in public since."""
    since = list[Message]()
    for message in islice(newest_first, _LOOKED_AT):
        if message.part:
            return message, since
        since += [message] * message.reaches(None)
    return None, since


def start_of(message: Message) -> int:
    return message.id if not message.part or message.part.kind == "start" else message.part.start


def open_game(setup: Setup, newest_first: Iterable[Message]) -> int | None:
    """The start of the game that a run would go on with. In a chat, talking on leaves a game behind."""
    last, since = last_of_game(newest_first)
    if last is None or last.part is None or last.part.kind == "end":
        return None
    return start_of(last) if setup.protocol or not any(message.generation for message in since) else None


def open_prompt(setup: Setup, path: ReversiblePath) -> Message | None:
    """The question that is being answered, if any."""
    if open_game(setup, reversed(path)) is None:
        return None
    last = next((message for message in reversed(path) if message.by_referee), None)
    return last if last and last.part and last.part.question else None


def record_of(newest_first: Iterable[Message], start: int) -> list[Entry]:
    """The start comes first. Deleting a referee's message only takes it out of sight."""
    entries: dict[int, Entry] = {}
    for message in reversed([*takewhile(lambda m: m.id >= start, newest_first)]):
        if (part := message.part) is None or start_of(message) != start:
            continue
        if not part.is_reply:
            entries[message.id] = Entry(message, part, [])
        elif part.prompt in entries and not message.deleted:
            entries[part.prompt].replies.append(message)
    return list(entries.values())


def outcome_of(record: Sequence[Entry]) -> Outcome:
    scores = next((entry.part.scores for entry in reversed(record) if entry.part.scores), {})
    return Outcome(scores, {entry.part.phase: entry.part.tally for entry in record if entry.part.tally})


def last_outcome(path: ReversiblePath) -> Outcome:
    last, _ = last_of_game(reversed(path))
    return outcome_of(record_of(reversed(path), start_of(last))) if last else Outcome()


def reply_part(prompt: Message, speaker_id: str, second: bool = False) -> Part:
    assert prompt.part and prompt.part.question
    part, form = prompt.part, prompt.part.question.forms[speaker_id]
    return Part(
        kind="second try" if second else "answer",
        start=part.start,
        phase=part.phase,
        round=part.round,
        prompt=prompt.id,
        form=form,
    )


def reply_audience(question: Question, speaker_id: str) -> tuple[str, ...] | None:
    """A secret ballot is heard by its own writer."""
    return None if question.to is None else question.to or (speaker_id,)


def game_status(setup: Setup, path: ReversiblePath) -> str:
    """Such as "council · review 2/3", or "move · round 4/10". Empty if no question is open."""
    if not (prompt := open_prompt(setup, path)) or not (part := prompt.part):
        return ""
    start = next(message for message in reversed(path) if message.id <= part.start)
    protocol = start.part.deal.protocol if start.part and start.part.deal else GameProtocol()
    names = [phase.name for phase in protocol.phases]
    place = f" {names.index(part.phase) + 1}/{len(names)}" if len(names) > 1 and part.phase in names else ""
    if protocol.rounds > 1:
        round_ = f"round {part.round}/{protocol.rounds}"
    else:
        round_ = f"round {part.round}" * bool(protocol.referee)
    words = dict.fromkeys((protocol.name or protocol.referee, part.phase + place, round_))
    return one_line(" · ".join(filter(None, words)))


def phase_heading(prompt: Message) -> str:
    """Such as "vote · round 2 · blind · secret"."""
    assert prompt.part and prompt.part.question
    part, question = prompt.part, prompt.part.question
    marks = {
        f"round {part.round}": part.round > 1,
        "blind": question.together,
        "anonymous": question.anonymous,
        "private" if question.to else "secret": question.to is not None,
    }
    return one_line(" · ".join([part.phase, *(mark for mark, applies in marks.items() if applies)]))
