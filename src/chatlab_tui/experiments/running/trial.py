"""One trial of a sweep, taken from wherever it stands to its end."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import replace

from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.events import Run, RunStopped
from chatlab_tui.core.experiment_types import Incident, Score, TrialResult
from chatlab_tui.core.games.replay import is_given
from chatlab_tui.core.messages import Message
from chatlab_tui.core.running.steps import counts, is_bare_refusal, is_broken, round_of
from chatlab_tui.core.usage import Spend
from chatlab_tui.experiments.scoring.reading import read
from chatlab_tui.store.experiments import TrialStore

# Scripts without spaces count a word for each character.
_PIECE = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+")


async def play(store: TrialStore, conversation: OpenConversation, scores: Sequence[Score]) -> None:
    """Run the missing turns and store the result, also when cancelled. The caller has claimed it."""
    reader, stopped = conversation.reader, None
    try:
        rounds = _whole_rounds(reader.setup, list(reader.scan()))
        # Only the messages say how far it came, because they alone survive `kill -9`.
        seconds = sum(max(m.generation.seconds or 0 for m in replies if m.generation) for replies in rounds)
        done, cost = sum(map(len, rounds)), sum(reader.spend().values(), Spend()).cost
        turns, game = reader.setup.turns, reader.setup.protocol is not None
        allow_loops = not reader.setup.rules.stop_on_loop
        with store.transaction(durable=False):
            store.save_result(None)
            store.ownership.save_run(
                Run(turns=turns, done=done, cost=cost, seconds=seconds, allow_loops=allow_loops, game=game)
            )
        async with conversation:
            stopped = await conversation.run()
    finally:
        with store.snapshot():
            result = _result(store, reader.setup, path := list(reader.scan()), stopped)
        if scores and result.reason == "time" and (silent := _never_answered(store)):  # or silence could pass
            detail = f"{reader.setup.labels[silent]} said nothing within max_seconds."
            result = replace(result, state="failed", detail=detail)
        if result.state == "finished":  # while it is at hand; a function's score waits until it is stored
            readings = {s.key: read(s, reader.setup, path) for s in scores if s.key and not s.function}
            result = replace(result, readings=readings)
        with store.transaction(durable=False):
            store.save_result(result)
            store.ownership.release()


def _whole_rounds(setup: Setup, path: Sequence[Message]) -> list[list[Message]]:
    rounds = groupby((message for message in path if message.generation), round_of)
    if setup.protocol:  # where each reply stands by itself
        return [replies for _, found in rounds if (replies := list(filter(is_given, found)))]
    return [replies for _, found in rounds if counts(replies := list(found), whole_rounds=True)]


def count_words(text: str) -> int:
    return sum(any(map(str.isalnum, piece)) for piece in _PIECE.findall(text))


def _incidents(store: TrialStore) -> dict[Incident, int]:
    found = Counter[Incident]()
    for message in store.all_messages():
        if not (made := message.generation):
            continue
        if store.on_path(message.id):
            found["cut"] += bool(made.cut_at)
            found["truncated"] += message.status == "truncated"
            found["refused"] += message.status == "refused"
            found["moderator_failed"] += made.moderator_failed
        else:
            found["rerun"] += is_broken(message)
    return dict(+found)


def _never_answered(store: TrialStore) -> str:
    """A speaker who was asked, and gave not one word in the whole run."""
    asked = [message for message in store.all_messages() if message.generation]
    spoke = {message.speaker for message in asked if message.text}
    return next((message.speaker for message in asked if message.speaker not in spoke), "")


def _result(
    store: TrialStore, setup: Setup, path: Sequence[Message], stopped: RunStopped | None
) -> TrialResult:
    replies = [reply for replies in _whole_rounds(setup, path) for reply in replies]
    words = {a.name: sum(count_words(m.text) for m in replies if m.speaker == a.id) for a in setup.unmuted}
    spend, head, position = sum(store.spend().values(), Spend()), store.head(), store.position()
    result = TrialResult(
        state="unfinished",
        turns=len(replies),
        words=words,
        incidents=_incidents(store),
        spend=spend,
        head=head,
        position=position,
    )
    if store.steered():
        return replace(result, reason="user", detail="Someone took part, so the next sweep runs it afresh.")
    # The sweep's own cost limit only pauses a trial.
    if not stopped or stopped.reason == "user" or (stopped.reason, stopped.run.state) == ("cost", "paused"):
        return result
    if refusal := next(filter(is_bare_refusal, path), None):
        return replace(
            result, state="refused", detail=refusal.generation.notice if refusal.generation else ""
        )
    state = "failed" if stopped.reason == "error" else "finished"
    return replace(result, state=state, reason=stopped.reason, detail=stopped.detail)
