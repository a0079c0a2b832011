"""One run of a sweep, taken from wherever it stands to its end."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from chatlab_tui.core.commands import Pause
from chatlab_tui.core.errors import StoreError
from chatlab_tui.core.events import Event, MessageChanged, Run, RunStopped
from chatlab_tui.core.experiment_types import TrialResult
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.following import recover
from chatlab_tui.core.messages import Message
from chatlab_tui.core.replies.rounds import ReplySpec
from chatlab_tui.core.requests import Models
from chatlab_tui.core.room import Room
from chatlab_tui.core.running import stop_rules
from chatlab_tui.core.usage import Spend
from chatlab_tui.experiments.running.progress import is_turn, standing, words_by_agent
from chatlab_tui.experiments.running.throttle import OUT_OF_MONEY
from chatlab_tui.store.experiments import TrialStore


async def play(store: TrialStore, models: Models, listener: Callable[[Event], None]) -> None:
    """Run the missing turns and store the result, also when cancelled. The caller has claimed it."""
    room, stopped = Room(store, models, watched=False), None
    try:
        store.save_result(None)
        recover(room.conversation)
        if await _mend(room) and not _ending(room.conversation):
            store.ownership.save_run(_progress(room.conversation))
            room.conversation.listeners += (listener, lambda event: _pause_if_broken(room, event))
            async with room:
                stopped = await room.run()
    finally:
        store.save_result(_result(room.conversation, stopped, store.steered()))
        with suppress(StoreError):
            store.ownership.release()


def _pause_if_broken(room: Room, event: Event) -> None:
    """A chat goes on when one reply of a blind round fails. A run that did would be no fair sample."""
    ended = event.message if isinstance(event, MessageChanged) else None
    if ended and ended.generation and ended.status != "streaming" and not is_turn(ended) and room.driving:
        room.send(Pause())


def _spend(conversation: Conversation) -> Spend:
    return sum(conversation.store.spend().values(), Spend())


def _progress(conversation: Conversation) -> Run:
    now, turns = standing(conversation.history(), conversation.setup), conversation.setup.rules.turns
    return Run(turns=turns, done=len(now.replies), cost=_spend(conversation).cost, seconds=now.seconds)


def _ending(conversation: Conversation) -> stop_rules.StopDecision | None:
    now = standing(conversation.history(), conversation.setup)
    if now.open_round:
        return None
    return now.ending or stop_rules.limit_reached(_progress(conversation), conversation.setup.rules)


async def _mend(room: Room) -> bool:
    """Move a round that did not end well off the transcript. False if it still cannot be completed."""
    conversation = room.conversation
    spoiled = standing(conversation.history(), conversation.setup).open_round
    if not spoiled:
        return True
    base, replies = spoiled[0].parent, []
    if any(map(is_turn, spoiled)):
        # The finished replies of a blind round are paid for. The others are written again, as blind.
        replies = [old if is_turn(old) else await _rewrite(room, old.speaker, base) for old in spoiled]
    with conversation.writing(durable=False):
        conversation.move_head(base)
        for reply in replies:
            conversation.add(reply.speaker, reply.text, status=reply.status, generation=reply.generation)
    return all(map(is_turn, replies))


async def _rewrite(room: Room, speaker: str, base: int) -> Message:
    for earlier in room.conversation.store.children(base):
        if earlier.speaker == speaker and is_turn(earlier):  # a mending that was itself interrupted
            return earlier
    return (await room.rounds.reply([ReplySpec(speaker)], off_path_after=base))[0]


def _result(conversation: Conversation, stopped: RunStopped | None, steered: bool) -> TrialResult:
    conversation.catch_up()
    now = standing(conversation.history(), conversation.setup)
    ending = (
        (stopped.reason, stopped.detail) if stopped and stopped.reason == "time" else _ending(conversation)
    )
    problems = [
        m.generation.notice
        for m in now.open_round
        if m.generation and m.status != "stopped" and not is_turn(m)
    ]
    if stopped and stopped.reason == "error":
        problems = problems or [stopped.detail]
    problems = [problem for problem in problems if not problem.endswith(OUT_OF_MONEY)]
    result = TrialResult(
        state="unfinished",
        turns=len(now.replies),
        words=words_by_agent(now.replies, conversation.setup),
        spend=_spend(conversation),
        head=conversation.store.head(),
        position=conversation.position,
    )
    if steered:
        return replace(result, reason="user", detail="Someone took part, so the next sweep runs it afresh.")
    if ending:
        return replace(result, state="finished", reason=ending[0], detail=ending[1])
    if problems:
        return replace(result, state="failed", reason="error", detail=problems[0])
    return result
