"""What a score finds in a finished run. No model is asked."""

import json
from collections.abc import Sequence

from msgspec.structs import replace

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.answers import comparable, read_field
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.experiment_types import Condition, Design, Reading, Row, Score, Trial
from chatlab_tui.core.game_types import Field, FieldValue
from chatlab_tui.core.games.position import Functions
from chatlab_tui.core.games.record import Entry, last_of_game, outcome_of, record_of, start_of
from chatlab_tui.core.games.replies import answer_of, as_words
from chatlab_tui.core.games.tables import count
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.messages import Message
from chatlab_tui.experiments.scoring.patterns import last_match
from chatlab_tui.formats.export.jsonl import message_line
from chatlab_tui.providers.functions import call_function
from chatlab_tui.store.experiments import Experiments
from chatlab_tui.text import well_formed

REFEREE = "Referee"
_LONGEST = 1000  # characters of a value
_UNREADABLE = Reading(problem="no readable answer")


def transcript(experiments: Experiments, trial: Trial) -> tuple[Setup, list[Message]]:
    """The run as the sweep left it, without what anyone has done to the conversation since."""
    conversation = Conversation(experiments.trial_store(trial.conversation))
    setup, path = conversation.as_of(trial.result.position, trial.result.head)
    return setup, [message for message in reversed(path) if not message.deleted][::-1]


def plain_transcript(setup: Setup, messages: Sequence[Message], conversation: str) -> list[dict[str, object]]:
    return [json.loads(message_line(message, setup, conversation)) for message in messages]


def _unread(condition: Condition, trial: Trial, functions: Functions) -> list[Score]:
    """A function is called again at every sweep: it may have changed, and so may the row."""
    known = trial.result.readings
    wanted = (s for s in condition.scores if (s.function in functions if s.function else s.key not in known))
    return [score for score in wanted if score.key] if trial.finished else []


async def with_readings(
    experiments: Experiments, condition: Condition, row: Row, trial: Trial, functions: Functions
) -> Trial:
    """Reads and stores what the trial's scores still lack."""
    if not (scores := _unread(condition, trial, functions)):
        return trial
    (setup, messages), readings = transcript(experiments, trial), dict(trial.result.readings)
    for score in scores:
        if score.function:
            said = plain_transcript(setup, messages, trial.conversation)
            readings[score.key] = await _called(score, functions, said, row.values | condition.values)
        else:
            readings[score.key] = read(score, setup, messages)
    if readings != trial.result.readings:
        trial = replace(trial, result=replace(trial.result, readings=readings))
        experiments.trial_store(trial.conversation).save_result(trial.result)
    return trial


async def read_stored(lab: Lab, design: Design) -> None:
    """Bring the scores of stored runs up to date without a sweep, even beside one."""
    experiments = Experiments(lab.library)
    conditions, rows = {c.key: c for c in design.conditions if c.scores}, {r.key: r for r in design.rows}
    for trial in experiments.trials(design.id) if conditions else ():
        if trial.condition in conditions and trial.row in rows:
            await with_readings(
                experiments, conditions[trial.condition], rows[trial.row], trial, lab.functions
            )


async def _called(score: Score, functions: Functions, *arguments: object) -> Reading:
    try:
        value = await call_function(score.function, functions, *arguments)
    except ProviderError as error:
        return Reading(problem=str(error), failed=True)
    value = value.item() if getattr(value, "shape", None) == () else value  # NumPy's scalars
    if value is None or value != value:
        return Reading(problem="no value")
    if isinstance(value, bool):
        return Reading(value)
    if isinstance(value, str):
        return _found(well_formed(value))
    if isinstance(value, int | float) and abs(value) <= 1e15:
        return Reading(value)
    wanted = "a number of up to 15 digits, text, True, False or None"
    return Reading(problem=f"{score.function} returned {type(value).__name__}, not {wanted}.", failed=True)


def read(score: Score, setup: Setup, messages: Sequence[Message]) -> Reading:
    speaker = next((agent.id for agent in setup.agents if agent.name == score.who), "")
    if score.pattern and score.who and not speaker:
        return _matched(score.pattern, [message for message in messages if message.by_referee])
    replies = [m for m in messages if m.generation and speaker in ("", m.speaker)]
    if score.pattern:
        return _matched(score.pattern, replies)
    if not (last := last_of_game(reversed(messages))[0]):
        whole = replies and replies[-1].status == "complete" and score.answer
        return _found(read_field(replies[-1].text, Field(score.answer, "text")) if whole else None)
    record = record_of(reversed(messages), start_of(last))
    if score.points:
        points = outcome_of(record).scores.get(score.who)
        return Reading(problem="no points were given") if points is None else Reading(points)
    return _answered(record, score.answer, speaker)


def _found(value: FieldValue | None) -> Reading:
    if value is None:
        return _UNREADABLE
    return Reading(value if isinstance(value, int | float) else as_words(value)[:_LONGEST])


def _matched(pattern: str, messages: Sequence[Message]) -> Reading:
    for message in reversed(messages):
        # The last line of a reply that was cut short may be too: "price: 4" of "price: 47".
        text = message.text if message.status == "complete" else message.text.rpartition("\n")[0]
        try:
            if (found := last_match(pattern, text)) is not None:
                return _found(found)
        except TimeoutError:
            return Reading(problem="the pattern took too long")
    return Reading(problem="no match")


def _answered(record: Sequence[Entry], name: str, speaker: str) -> Reading:
    """From the last time that the field was asked for. An earlier answer is not taken in its place."""
    phase, _, field = name.rpartition(".")
    for at, entry in reversed(list(enumerate(record))):
        forms = entry.part.question.forms if entry.part.question and phase in ("", entry.part.phase) else {}
        asked = [s for s, form in forms.items() if any(f.name == field for f in form.fields)]
        replies = [r for r in entry.replies if r.speaker in asked and speaker in ("", r.speaker)]
        if not replies:
            continue
        values: dict[str, FieldValue | None] = dict.fromkeys(reply.speaker for reply in replies)
        for reply in reversed(replies):  # of two tries, the first that can be read
            if answer := answer_of(reply):
                values[reply.speaker] = answer[field]
        if speaker:
            return _found(values[speaker])
        # A tally does not say which field it counted, so this one is counted again.
        own = {comparable(key): total for key, total in count(list(values.values()))[0].totals.items()}
        for later in record[at + 1 :]:
            if later.part.question:
                break
            if (tally := later.part.tally) and {comparable(k): n for k, n in tally.totals.items()} == own:
                return Reading(problem="a tie") if own and tally.winner is None else _found(tally.winner)
        return _found(list(values.values())[-1])
    return Reading(problem="it was never asked for")
