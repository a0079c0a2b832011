"""What a run does next, as a pure function of its path. Runs, what-ifs, sweeps and dry runs all ask it."""

from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct

from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.events import Run
from chatlab_tui.core.games.position import Functions, Position, opening, position_of
from chatlab_tui.core.games.record import last_of_game, open_game, record_of
from chatlab_tui.core.games.replay import Due, is_given
from chatlab_tui.core.history.path import ReversiblePath
from chatlab_tui.core.messages import Generation, Message
from chatlab_tui.core.running import orders, stop_rules
from chatlab_tui.core.running.stop_rules import End
from chatlab_tui.text import one_line


class RunState(Struct, frozen=True):
    setup: Setup
    path: ReversiblePath
    run: Run
    seed: str = ""  # for a random order whose rules give none
    # A chat goes on when one reply of a blind round fails. A trial that did would be no fair sample.
    whole_rounds: bool = False

    functions: Functions = {}


class Speak(Struct, frozen=True):
    """Several agents answer at once, blind to each other."""

    agents: list[Speaker]

    due: dict[str, Due] = {}  # in a game, by agent's id


class AskModerator(Struct, frozen=True):
    fallback: Speaker


class Repeat(Struct, frozen=True):
    """Write again those replies of this round that are no turn."""

    replies: list[Message]


class Rule(Struct, frozen=True):
    """The referee has messages to write."""

    position: Position


class WaitForHuman(Struct, frozen=True):
    pass


Step = Speak | AskModerator | Repeat | Rule | WaitForHuman | End


def is_broken(reply: Message) -> bool:
    return reply.status in ("failed", "interrupted") or (not reply.text and reply.status != "stopped")


def is_turn(reply: Message) -> bool:
    return reply.status not in ("streaming", "stopped") and not is_broken(reply)


def is_bare_refusal(reply: Message) -> bool:
    return reply.status == "refused" and not reply.text


def _lacked_money(reply: Message) -> bool:
    return reply.generation is not None and reply.generation.fault == "budget"


def counts(replies: Sequence[Message], whole_rounds: bool) -> bool:
    """Whether a round adds to a run's turns."""
    if whole_rounds:
        return all(map(is_turn, replies))
    return not all(is_broken(reply) or _lacked_money(reply) for reply in replies)


def round_of(reply: Message) -> int:
    """The same for all replies of one round. Format 1 recorded only what a blind round answered."""
    made = reply.generation or Generation(model="")
    return made.round or (reply.id if made.blind_after is None else -1 - made.blind_after)


def after_round(state: RunState, replies: Sequence[Message]) -> End | None:
    """What a round that has just ended calls for. What is done to its replies later changes nothing."""
    setup, run = state.setup, state.run
    limit = stop_rules.limit_reached(run, setup.rules)
    if run.game:
        return _after_game_round(state, replies)
    if not counts(replies, state.whole_rounds):
        reply = next(filter(is_broken, replies), None) or next(m for m in replies if not is_turn(m))
        notice = reply.generation.notice if reply.generation else ""
        if is_broken(reply):
            return End("error", notice, resumable=True)
        if _lacked_money(reply):
            return limit or End("cost", notice, resumable=True)
        return limit or End("user", "Stopped.", resumable=True)
    if said := stop_rules.phrase_said([reply for reply in replies if is_turn(reply)], setup):
        return said
    watch_for_loops = setup.rules.stop_on_loop and not run.allow_loops and run.done < run.turns
    return (
        stop_rules.loop_found(orders.spoken(state.path), setup, run.done) if watch_for_loops else None
    ) or limit


def _after_game_round(state: RunState, replies: Sequence[Message]) -> End | None:
    """A reply that did not come pauses the game, unless its protocol has dropped the speaker."""
    if lacking := [reply for reply in replies if reply.part and not is_given(reply)]:
        position = game_position(state)
        due = {wanted.speaker for wanted in position.due} if position else set()
        if reply := next((reply for reply in lacking if reply.speaker in due), None):
            notice = reply.generation.notice if reply.generation else ""
            if _lacked_money(reply):
                limit = stop_rules.limit_reached(state.run, state.setup.rules)
                return limit or End("cost", notice, resumable=True)
            stopped = reply.status == "stopped"
            return End("user" if stopped else "error", "Stopped." if stopped else notice, resumable=True)
    return stop_rules.phrase_said([reply for reply in replies if is_turn(reply)], state.setup)


def plays_a_game(setup: Setup, path: ReversiblePath) -> bool:
    return setup.protocol is not None or open_game(setup, reversed(path)) is not None


def game_position(state: RunState) -> Position | None:
    """None if there is no game to go on with. A person's post after the end starts another."""
    setup, path = state.setup, state.path
    last, since = last_of_game(reversed(path))
    if (start := open_game(setup, reversed(path))) is not None:
        return position_of(record_of(reversed(path), start), state.functions)
    if setup.protocol and (last is None or any(setup.speaker(message.speaker).human for message in since)):
        return Position([opening(setup.protocol, setup, state.seed, len(path))])
    return None


def _game_step(state: RunState) -> Step:
    setup, run, position = state.setup, state.run, game_position(state)
    if position and (position.rulings or position.departs_at) and run.turns:
        return Rule(position)
    if position is None:
        last, _ = last_of_game(reversed(state.path))
        ended = last and last.part and last.part.kind == "end" and last.text
        return End(
            "done", one_line(last.text.partition("\n")[0], 300) if last and ended else "The game is over."
        )
    if end := stop_rules.limit_reached(run, setup.rules):
        return end
    if run.state == "pausing":
        return End("user", "Paused.", resumable=True)
    due = {wanted.speaker: wanted for wanted in position.due}
    agents = [agent for agent in map(setup.speaker, due) if not agent.player]
    if gone := next((agent for agent in agents if agent.removed), None):
        return End(
            "error",
            f"{gone.name} is due to answer, but has been removed. Undo that, or branch before the game.",
        )
    return Speak(agents[: run.turns - run.done], due) if agents else WaitForHuman()


def _resumed(state: RunState) -> Repeat | End | None:
    """A trial may have been killed in its last round, or just after it."""
    replies = (m for m in reversed(state.path) if m.generation and m.audience is None and not m.deleted)
    if not (last := next((list(found)[::-1] for _, found in groupby(replies, round_of)), [])):
        return None
    # Asking again until a refusal gives way would leave only the willing runs in the results.
    if counts(last, whole_rounds=True) or any(map(is_bare_refusal, last)):
        return after_round(state, last)
    return stop_rules.limit_reached(state.run, state.setup.rules) or Repeat(last)


def next_step(state: RunState) -> Step:
    if state.run.game:
        return _game_step(state)
    setup, path, run = state.setup, state.path, state.run
    rules, agents = setup.rules, setup.unmuted
    if step := (state.whole_rounds and _resumed(state)) or stop_rules.limit_reached(run, rules):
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
