"""What a run does next, as a pure function of its path. Runs, what-ifs, sweeps and dry runs all ask it."""

from collections.abc import Sequence
from itertools import groupby, takewhile

from msgspec import Struct

from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.events import Run
from chatlab_tui.core.messages import Message
from chatlab_tui.core.running import orders, stop_rules
from chatlab_tui.core.running.orders import ReversiblePath
from chatlab_tui.core.running.stop_rules import End


class RunState(Struct, frozen=True):
    setup: Setup
    path: ReversiblePath
    run: Run
    since: int = 0  # the first message id after the run last started or went on
    seed: str = ""  # for a random order whose rules give none
    # A chat goes on when one reply of a blind round fails. A trial that did would be no fair sample.
    whole_rounds: bool = False


class Speak(Struct, frozen=True):
    """Several agents answer at once, blind to each other."""

    agents: list[Speaker]


class AskModerator(Struct, frozen=True):
    fallback: Speaker


class Repeat(Struct, frozen=True):
    """Write again those replies of this round that are no turn."""

    replies: list[Message]


class WaitForHuman(Struct, frozen=True):
    pass


Step = Speak | AskModerator | Repeat | WaitForHuman | End


def _is_broken(reply: Message) -> bool:
    return reply.status in ("failed", "interrupted") or (not reply.text and reply.status != "stopped")


def is_turn(reply: Message) -> bool:
    return reply.status not in ("streaming", "stopped") and not _is_broken(reply)


def _lacked_money(reply: Message) -> bool:
    return reply.generation is not None and reply.generation.fault == "budget"


def counts(replies: Sequence[Message], whole_rounds: bool) -> bool:
    """Whether a round adds to a run's turns."""
    if whole_rounds:
        return all(map(is_turn, replies))
    return not all(_is_broken(reply) or _lacked_money(reply) for reply in replies)


def round_of(reply: Message) -> int:
    return (reply.generation and reply.generation.round) or reply.id


def _last_round(state: RunState) -> list[Message]:
    """A chat that goes on after a pause does not look back at what paused it. A trial must."""
    since = 0 if state.whole_rounds else state.since
    recent = takewhile(lambda message: message.id >= since, reversed(state.path))
    replies = (m for m in recent if m.generation and m.audience is None and not m.deleted)
    return next((list(found)[::-1] for _, found in groupby(replies, round_of)), [])


def after_round(state: RunState) -> Repeat | End | None:
    """What the last round, or a limit, calls for."""
    setup, run, last = state.setup, state.run, _last_round(state)
    limit = stop_rules.limit_reached(run, setup.rules)
    if last and not counts(last, state.whole_rounds):
        if last[0].id < state.since:
            return Repeat(last)
        reply = next((m for m in last if _is_broken(m)), None) or next(m for m in last if not is_turn(m))
        notice = reply.generation.notice if reply.generation else ""
        if _is_broken(reply):
            return End("error", notice, resumable=True)
        return limit or End("cost" if _lacked_money(reply) else "user", notice or "Stopped.", resumable=True)
    if said := stop_rules.phrase_said(last, setup):
        return said
    watch_for_loops = last and setup.rules.stop_on_loop and not run.allow_loops and run.done < run.turns
    return (
        stop_rules.loop_found(orders.spoken(state.path), setup, run.done) if watch_for_loops else None
    ) or limit


def next_step(state: RunState) -> Step:
    setup, path, run = state.setup, state.path, state.run
    rules, agents = setup.rules, setup.unmuted
    if step := after_round(state):
        return step
    if run.state == "pausing":
        return End("user", "Paused.", resumable=True)
    if not agents:
        cause = "every agent is muted" if setup.agents else "there are no agents"
        return End("error", f"Nobody can speak: {cause}.")
    if rules.human_seat and run.since_human >= len(agents):
        return WaitForHuman()
    if rules.order == "parallel" or run.done < rules.blind_rounds * len(agents) or len(agents) == 1:
        return Speak(agents[: run.turns - run.done])
    if rules.order == "round-robin":
        return Speak([orders.next_in_rotation(path, setup)])
    if rules.order == "random":
        return Speak([orders.at_random(path, setup, state.seed)])
    if rules.order == "mention":
        return Speak([orders.addressed(path, setup) or orders.longest_waiting(path, setup)])
    return AskModerator(orders.longest_waiting(path, setup))
