"""What a score finds in a run's messages. No model is asked."""

from collections import Counter
from collections.abc import Sequence

from chatlab_tui.core.answers import comparable, read_field
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.experiment_types import Reading, Score, TrialResult
from chatlab_tui.core.game_types import Field, FieldValue, Tally
from chatlab_tui.core.games.due import is_given
from chatlab_tui.core.games.record import Entry, last_record, outcome_of
from chatlab_tui.core.games.replies import answer_of, as_words
from chatlab_tui.core.games.tables import count
from chatlab_tui.core.messages import Message
from chatlab_tui.experiments.scoring.patterns import last_match
from chatlab_tui.experiments.scoring.runs import TIE

REFEREE = "Referee"
LONGEST_ANSWER = 1000  # characters


def read(score: Score, setup: Setup, messages: Sequence[Message]) -> Reading:
    """Read a score whose source is an answer, a pattern or the points."""
    speaker = next((agent.id for agent in setup.agents if agent.name == score.who), "")
    replies = [message for message in messages if message.generation and speaker in ("", message.speaker)]
    if score.pattern and score.who and not speaker:
        return _last_match(score.pattern, [message for message in messages if message.kind == "ruling"])
    if score.pattern:
        return _last_match(score.pattern, replies)
    record = last_record(messages)
    if not record:
        return _field_of_last_reply(score.answer, replies)
    if score.points:
        points = outcome_of(record).scores.get(score.who)
        return Reading(problem="no points were given") if points is None else Reading(points)
    return _field_of_game(record, score.answer, speaker)


def reading_of(value: FieldValue | None) -> Reading:
    if value is None:
        return Reading(problem="no readable answer")
    if isinstance(value, int | float):
        return Reading(value)
    return Reading(as_words(value)[:LONGEST_ANSWER])


def _last_match(pattern: str, messages: Sequence[Message]) -> Reading:
    for message in reversed(messages):
        # The last line of a reply that was cut short may be too: "price: 4" of "price: 47".
        text = message.text if message.status == "complete" else message.text.rpartition("\n")[0]
        try:
            found = last_match(pattern, text)
        except TimeoutError:
            return Reading(problem="the pattern took too long")
        if found is not None:
            return reading_of(found)
    return Reading(problem="no match")


def _field_of_last_reply(field: str, replies: Sequence[Message]) -> Reading:
    if not field or not replies or replies[-1].status != "complete":
        return reading_of(None)
    return reading_of(read_field(replies[-1].text, Field(field, "text")))


def _field_of_game(record: Sequence[Entry], name: str, speaker: str) -> Reading:
    """The field as it was last asked for. An earlier answer is not taken in its place."""
    phase, _, field = name.rpartition(".")
    for index in reversed(range(len(record))):
        entry = record[index]
        if phase and entry.game.phase != phase:
            continue
        values = _answers_by_speaker(entry, field)
        if speaker and speaker in values:
            return reading_of(values[speaker])
        if values and not speaker:
            return _winner_or_last(list(values.values()), record[index + 1 :])
    return Reading(problem="it was never asked for")


def _answers_by_speaker(entry: Entry, field: str) -> dict[str, FieldValue | None]:
    """What each speaker who replied gave for the field. Of two tries, the first that can be read counts."""
    forms = entry.game.question.forms if entry.game.question else {}
    values: dict[str, FieldValue | None] = {}
    for reply in entry.replies:
        form = forms.get(reply.speaker)
        was_asked = form is not None and any(each.name == field for each in form.fields)
        if was_asked and values.get(reply.speaker) is None:
            answer = answer_of(reply)
            values[reply.speaker] = answer[field] if answer else None
    return values


def _winner_or_last(values: list[FieldValue | None], later: Sequence[Entry]) -> Reading:
    # A tally does not say which field it counted, so this one is counted again and compared.
    recount, _ = count(values)
    for entry in later:
        if entry.game.question:
            break
        tally = entry.game.tally
        if tally and _comparable_totals(tally) == _comparable_totals(recount):
            if tally.totals and tally.winner is None:
                return Reading(problem=TIE)
            counted = [value for value in values if value is not None]
            if len(values) > 1 and len(counted) == 1:
                return Reading(problem="only one answer could be counted, and that is no vote")
            return reading_of(tally.winner)
    return reading_of(values[-1])


def _comparable_totals(tally: Tally) -> dict[str, int | float]:
    return {comparable(answer): total for answer, total in tally.totals.items()}


def missed_moves(setup: Setup, messages: Sequence[Message], result: TrialResult) -> dict[str, int]:
    """How often each agent failed to reply, refused with no text, or gave no answer that could be read."""
    tries: dict[tuple[str, int], list[Message]] = {}  # by speaker and question
    for message in messages:
        if message.generation:
            question = message.game.prompt if message.game else message.id
            tries.setdefault((message.speaker, question), []).append(message)
    timed_out = result.state == "failed" and result.reason == "time"
    missed: Counter[str] = Counter()
    for (speaker, _), replies in tries.items():
        if _is_missed(replies, timed_out):
            missed[setup.speaker(speaker).name] += 1
    return dict(missed)


def _is_missed(tries: Sequence[Message], timed_out: bool) -> bool:
    last = tries[-1]
    if last.generation and last.generation.fault == "budget":
        return False
    if last.status == "stopped":
        return timed_out
    if last.game and last.game.form.fields:
        return not any(answer_of(reply) for reply in tries)
    return not is_given(last) or not last.text
