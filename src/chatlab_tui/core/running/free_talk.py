"""A run without a protocol: agents speak in the order that the rules give, until a stop rule ends it."""

from collections.abc import Sequence

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.events import Event, Run
from chatlab_tui.core.game_types import Outcome
from chatlab_tui.core.hearing import is_public
from chatlab_tui.core.history.path import MessagePath, ReversiblePath
from chatlab_tui.core.messages import Message
from chatlab_tui.core.running import loops, orders, stop_rules
from chatlab_tui.core.running.steps import (
    PAUSED,
    AskModerator,
    Repeat,
    RunState,
    Speak,
    Step,
    WaitForHuman,
    end_for_missing,
    is_bare_refusal,
    is_broken,
    is_turn,
    lacked_money,
)
from chatlab_tui.core.running.stop_rules import End


class FreeTalk:
    def __init__(self, whole_rounds: bool = False) -> None:
        """A chat goes on when one reply of a blind round fails. With `whole_rounds`, the run pauses.

        Experiments need that: a run that went on without the reply would be no fair sample.
        """
        self._whole_rounds = whole_rounds

    def default_turns(self, setup: Setup) -> int:
        return setup.turns

    def next_step(self, state: RunState) -> Step:
        run = state.run
        rules = state.setup.rules
        agents = state.setup.unmuted
        if self._whole_rounds and (unfinished := self._finish_last_round(state)):
            return unfinished
        if limit := stop_rules.limit_reached(run, rules):
            return limit
        if run.state == "pausing":
            return PAUSED
        if not agents:
            cause = "every agent is muted or away" if state.setup.agents else "there are no agents"
            return End("error", f"Nobody can speak: {cause}.")
        if rules.human_seat and run.since_human >= len(agents):
            return WaitForHuman()

        is_blind_round = rules.order == "parallel" or run.done < rules.blind_rounds * len(agents)
        if is_blind_round or len(agents) == 1:
            return Speak(agents[: run.turns - run.done])
        return _next_in_order(state)

    def _finish_last_round(self, state: RunState) -> Repeat | End | None:
        """An experiment's run may have been killed in its last round, or just after it."""
        replies = _last_round(state.path)
        if not replies:
            return None
        # Asking again until a refusal gives way would leave only the willing runs in the results.
        if self.turns_in(replies) or any(map(is_bare_refusal, replies)):
            return self.after_round(state, replies)
        return stop_rules.limit_reached(state.run, state.setup.rules) or Repeat(replies)

    def turns_in(self, replies: Sequence[Message]) -> int:
        if self._whole_rounds:
            counts = all(map(is_turn, replies))
        else:
            counts = not all(is_broken(reply) or lacked_money(reply) for reply in replies)
        return len(replies) if counts else 0

    def after_round(self, state: RunState, replies: Sequence[Message]) -> End | None:
        setup = state.setup
        run = state.run
        if not self.turns_in(replies):
            broken = [reply for reply in replies if is_broken(reply)]
            missing = broken or [reply for reply in replies if not is_turn(reply)]
            return end_for_missing(missing[0], state)
        if phrase := stop_rules.phrase_said([reply for reply in replies if is_turn(reply)], setup):
            return phrase
        watches_for_loops = setup.rules.stop_on_loop and not run.allow_loops and run.done < run.turns
        if watches_for_loops and (loop := loops.loop_found(orders.spoken(state.path), setup, run.done)):
            return loop
        return stop_rules.limit_reached(run, setup.rules)

    def human_has_acted(self, run: Run, event: Event, is_new_post: bool) -> bool:
        return is_new_post

    def phase(self, setup: Setup, path: MessagePath) -> str:
        return ""

    def outcome(self, path: ReversiblePath) -> Outcome:
        return Outcome()


def _next_in_order(state: RunState) -> Speak | AskModerator:
    path = state.path
    setup = state.setup
    order = setup.rules.order
    for agent in setup.unmuted:
        if agent.id == state.first:
            return Speak([agent])
    if order == "round-robin":
        return Speak([orders.next_in_rotation(path, setup)])
    if order == "random":
        return Speak([orders.at_random(path, setup, state.seed)])
    if order == "mention":
        return Speak([orders.addressed(path, setup) or orders.longest_waiting(path, setup)])
    return AskModerator(fallback=orders.longest_waiting(path, setup))


def _last_round(path: ReversiblePath) -> list[Message]:
    """The last public replies that were asked for together, oldest first."""
    replies: list[Message] = []
    for message in reversed(path):
        if message.generation and is_public(message) and not message.deleted:
            if replies and message.round != replies[0].round:
                break
            replies.append(message)
    return replies[::-1]
