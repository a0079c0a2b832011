"""Reading the replies to one question: who has answered, who has failed, and who is still due."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.game_types import Form, GameInfo
from chatlab_tui.core.games.record import (
    Entry,
    game_start_of,
    open_prompt,
    record_of,
    reply_audience,
    reply_info,
)
from chatlab_tui.core.games.replies import GameAnswer, answer_of
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.messages import Message

EndsQuestion = Callable[[GameAnswer], bool]


class DueReply(Struct, frozen=True):
    """A reply that the game waits for."""

    speaker: str
    game: GameInfo
    audience: tuple[str, ...] | None


class Responses(Struct, frozen=True):
    """Where one question stands. The game goes on once nothing is due."""

    answers: dict[str, GameAnswer | None]  # by speaker's id; None if it is refused or unreadable
    dropped: list[str]  # the speakers whose requests failed, and who are left out
    due: list[DueReply]
    texts: dict[str, list[str]]  # by speaker's id: what each try said, whether it can be read or not


def is_given(reply: Message) -> bool:
    """Whether this uses up its speaker's try. A refusal does: asking until it gives way would hide it."""
    if reply.edited or reply.purged or reply.generation is None:
        return True
    return reply.status in ("complete", "truncated", "refused")


def has_failed(reply: Message) -> bool:
    """Whether its request failed. A reply that was stopped, or that a killed process left, has not."""
    if reply.generation is None or is_given(reply) or reply.status == "stopped":
        return False
    return reply.generation.fault is not None or reply.generation.seconds is not None


def answer_among(given: Sequence[Message]) -> GameAnswer | None:
    """The first readable answer of one speaker's tries. Its text is that of the first try."""
    for reply in given:
        if answer := answer_of(reply):
            answer.text = given[0].text or answer.text
            return answer
    return None


def texts_by_speaker(entry: Entry) -> dict[str, list[str]]:
    """What each speaker has written in answer to a prompt, even in a reply that broke off."""
    texts: dict[str, list[str]] = {}
    for reply in entry.replies:
        if reply.text and reply.status != "streaming":
            texts.setdefault(reply.speaker, []).append(reply.text)
    return texts


def _needs_second_try(given: Sequence[Message], form: Form) -> bool:
    if len(given) != 1 or not form.is_closed:
        return False
    first = given[0]
    if first.generation is None or first.edited or first.purged:
        return False  # what a person has written or changed stands as it is
    if form.schema is not None and first.status == "truncated":
        return False  # the same object would be cut at the same place
    return first.status != "refused" and answer_of(first) is None


def responses_to(entry: Entry, drop_failed: bool, ends_question: EndsQuestion) -> Responses:
    question = entry.game.question
    assert question
    answers: dict[str, GameAnswer | None] = {}
    failed: list[DueReply] = []
    due: list[DueReply] = []
    for speaker, form in question.forms.items():
        tries = [reply for reply in entry.replies if reply.speaker == speaker]
        given = [reply for reply in tries if is_given(reply)]
        if given and not _needs_second_try(given, form):
            answer = answer_among(given)
            answers[speaker] = answer
            if answer and not question.together and ends_question(answer):
                break
            continue

        info = reply_info(entry.message, speaker, second_try=bool(given))
        wanted = DueReply(speaker, info, reply_audience(question, speaker))
        if drop_failed and tries and has_failed(tries[-1]):
            failed.append(wanted)
            continue
        due.append(wanted)
        if not question.together:
            break

    if failed and not due and len(answers) < question.quorum:
        # Too few would be left, so those who failed stay due, and are asked again when the game goes on.
        due = failed if question.together else failed[:1]
    return Responses(answers, [wanted.speaker for wanted in failed], due, texts_by_speaker(entry))


def replies_due(setup: Setup, path: MessagePath) -> list[DueReply]:
    """The replies that the open question waits for. This needs no referee, so any process can tell."""
    prompt = open_prompt(setup, path)
    if prompt is None or prompt.game is None:
        return []
    entry = record_of(reversed(path), prompt.game.start, since=prompt.id)[0]
    drop_failed = game_start_of(path, prompt.game).protocol.drop_failed
    return responses_to(entry, drop_failed, lambda answer: False).due
