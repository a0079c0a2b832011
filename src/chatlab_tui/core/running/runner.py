"""The one turn loop. It carries out `next_step`, and keeps the run's counts and its clock."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from chatlab_tui.core.cast import NO_LIMIT, Setup, Speaker
from chatlab_tui.core.errors import ProviderError, StoreError
from chatlab_tui.core.events import Notice, Run, RunStopped
from chatlab_tui.core.game_types import Outcome
from chatlab_tui.core.games.position import Functions, Position
from chatlab_tui.core.games.record import game_status, last_outcome
from chatlab_tui.core.games.replay import is_given
from chatlab_tui.core.games.rulings import BRANCHED, write_rulings
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.messages import Message
from chatlab_tui.core.replies.budget import Budget
from chatlab_tui.core.replies.rounds import ReplySpec, Rounds
from chatlab_tui.core.requests import Models
from chatlab_tui.core.running.moderator import ask_moderator
from chatlab_tui.core.running.private import among_circle, private_circle
from chatlab_tui.core.running.steps import (
    AskModerator,
    Repeat,
    Rule,
    RunState,
    Speak,
    WaitForHuman,
    after_round,
    counts,
    is_turn,
    next_step,
    plays_a_game,
)
from chatlab_tui.core.running.stop_rules import End
from chatlab_tui.core.usage import UNLIMITED, CostLimit


async def unpriced_warnings(models: Models, names: Iterable[str], limit: CostLimit) -> list[str]:
    """Name the models that a limit which the user has set cannot count."""
    if not limit.is_set or limit.source == "default":
        return []
    warnings = []
    for model in sorted(set(names) - {""}):
        with suppress(ProviderError):  # a reply will say what is wrong
            if not (await models.profile(model)).priced:
                warnings.append(
                    f"The cost limit cannot count {model}: its price is unknown. Add it to [prices]."
                )
    return warnings


class Runner:
    """Goes a step at a time, so that its room can slip other work in between."""

    def __init__(
        self,
        rounds: Rounds,
        whole_rounds: bool = False,
        user_limit: CostLimit = UNLIMITED,
        functions: Functions | None = None,
    ) -> None:
        self.functions = functions or {}
        self.user_limit = user_limit  # the ceiling or --max-cost, whatever the conversation's rules say
        self._budget: Budget | None = None  # of the current step
        self.run: Run | None = None
        self.stopped: RunStopped | None = None
        self.on_progress: Callable[[], None] = lambda: None
        self._rounds, self._conversation, self._whole_rounds = rounds, rounds.conversation, whole_rounds
        self._wake = asyncio.Event()
        self._human_present, self._prices_checked = True, False
        self._clock = self._cost_counted = self._rest_until = 0.0

    @property
    def active(self) -> bool:
        return self.run is not None and self.run.state != "paused"

    def restore(self, run: Run | None) -> None:
        """Take on a stored run, paused."""
        self.run, self.stopped = run and replace(run, state="paused"), None

    def start(self, turns: int | None) -> None:
        setup = self._conversation.setup
        game = plays_a_game(setup, self._path())
        if turns is not None or self.run is None or self.run.game != game:
            # A chat's number of turns is not meant for a council that is held in it.
            usual = NO_LIMIT if game and not setup.protocol else setup.turns
            self.run = Run(turns=usual if turns is None else turns, game=game)
        elif self.active:
            self._tally()
        self._clock, self._cost_counted = time.monotonic(), self._rounds.spend.cost
        self.stopped, self._prices_checked, self._rest_until = None, False, 0
        self._set(state="running")

    def pause(self) -> None:
        if self.active:
            self._set(state="pausing")

    def wake(self) -> None:
        """Cut a wait short."""
        self._wake.set()

    def set_human_present(self, present: bool) -> None:
        """With no human present, a run pauses at the human's seat instead of waiting for ever."""
        self._human_present = present
        self.wake()

    def human_spoke(self) -> None:
        if self.run and self.active:
            self._tally()
            self._set(since_human=0, state="running" if self.run.state == "waiting" else self.run.state)

    def _set(self, **fields: Any) -> None:
        assert self.run
        self.run = replace(self.run, **fields)
        self.wake()
        self.on_progress()

    def _tally(self) -> Run:
        assert self.run
        run, now, cost = self.run, time.monotonic(), self._rounds.spend.cost
        self.run = replace(
            run, cost=run.cost + cost - self._cost_counted, seconds=run.seconds + now - self._clock
        )
        self._clock, self._cost_counted = now, cost
        return self.run

    def count_cost(self) -> None:
        """Add what has just been spent to the stored run, so that its limit holds after a crash too."""
        cost = self._rounds.spend.cost
        if self.run and self.active and cost != self._cost_counted:
            self.run = replace(self.run, cost=self.run.cost + cost - self._cost_counted)
            self._cost_counted = cost
            self.on_progress()

    def _with_limit(self, end: End) -> End:
        """Complete an ending for lack of money with the limit that caused it."""
        budget = self._rounds.caller.refused_by
        if not end.resumable or budget is None:  # no request was refused: the run has spent its limit
            return replace(end, detail=self.cost_limit.reached_text, by_ceiling=self.cost_limit.is_ceiling)
        # A wider budget, such as a sweep's, only pauses the run.
        return replace(end, resumable=budget is not self._budget, by_ceiling=budget.limit.is_ceiling)

    def end(self, end: End) -> None:
        if end.reason == "cost":
            end = self._with_limit(end)
        if not self.active:
            self.run = self.run if end.resumable else None
            return
        run = self._tally()
        paused = replace(run, state="paused", allow_loops=run.allow_loops or end.reason == "loop")
        self.run = paused if end.resumable and run.done < run.turns else None
        outcome = Outcome()
        with suppress(StoreError):  # which may be why the run ends
            outcome = last_outcome(self._path()) if run.game else outcome
        self.stopped = RunStopped(
            end.reason, end.detail, paused if self.run else run, outcome, end.by_ceiling
        )
        self._announce(self.stopped)

    @property
    def cost_limit(self) -> CostLimit:
        return self.user_limit.lowered_to(self._conversation.setup.rules.max_cost)

    @property
    def setup(self) -> Setup:
        """The conversation's setup, with the cost limit that holds as its `max_cost`."""
        setup = self._conversation.setup
        limit = self.cost_limit
        if limit.source == "file" or not limit.is_set:
            return setup
        return replace(setup, rules=replace(setup.rules, max_cost=limit.dollars))

    async def warn_of_unpriced(self, *more_models: str) -> None:
        setup = self.setup
        models = [setup.rules.moderator, *(agent.model for agent in setup.unmuted), *more_models]
        models += map(setup.memory_model, setup.unmuted)
        for warning in await unpriced_warnings(self._rounds.caller.models, models, self.cost_limit):
            self._conversation.emit(Notice(warning, "warning"))

    # A what-if overrides these, to run beside the current path.

    def _path(self) -> MessagePath:
        return self._conversation.path()

    def _state(self) -> RunState:
        seed = self._conversation.store.id
        return RunState(self.setup, self._path(), self._tally(), seed, self._whole_rounds, self.functions)

    def _rule(self, position: Position) -> None:
        conversation, read_at = self._conversation, self._conversation.position
        with conversation.writing(durable=False):
            if conversation.position != read_at:  # another process has written, so the next step looks again
                return
            write_rulings(conversation, position)
        if position.departs_at:
            conversation.emit(Notice(BRANCHED, "warning"))

    @property
    def _audience(self) -> tuple[str, ...] | None:
        return private_circle(self.setup) if self.run and not self.run.game else None

    def _spending(self, state: RunState) -> AbstractContextManager[None]:
        self._budget = Budget(self.cost_limit, state.run.cost, may_ask=not state.run.cost)
        return self._rounds.caller.limited_by(self._budget)

    def _announce(self, stopped: RunStopped) -> None:
        self._conversation.emit(stopped)

    async def _speak(self, specs: list[ReplySpec]) -> list[Message]:
        return await self._rounds.reply(specs, self._audience)

    async def step(self) -> None:
        """Take one round, wait, or end the run."""
        self._conversation.catch_up()
        state = among_circle(self._state())
        step, limit = next_step(state), state.setup.rules.max_seconds
        if isinstance(step, End):
            self.end(step)
            return
        if isinstance(step, Rule):
            self._rule(step.position)
            return
        if state.run.game and (phase := game_status(state.setup, state.path)) != state.run.phase:
            self._set(phase=phase)
        with self._spending(state), suppress(TimeoutError):  # the next step says that time is up
            async with asyncio.timeout(None if limit is None else limit - state.run.seconds) as deadline:
                if self._whole_rounds and limit is not None:
                    self._rounds.caller.on_hold = partial(self._hold_clock, deadline, limit)
                await self._carry_out(step, state)

    def _hold_clock(self, deadline: asyncio.Timeout, limit: float, held: bool) -> None:
        """A trial's result must not depend on how long its sweep kept it waiting."""
        self._clock = self._clock if held else time.monotonic()
        left = limit - self._tally().seconds
        if not deadline.expired():
            deadline.reschedule(None if held else asyncio.get_running_loop().time() + left)

    async def _carry_out(self, step: Speak | AskModerator | Repeat | WaitForHuman, state: RunState) -> None:
        rules, rounds = state.setup.rules, self._rounds
        if rules.max_cost is not None and not self._prices_checked:
            self._prices_checked = True
            await self.warn_of_unpriced()
        elif isinstance(step, WaitForHuman):
            if not self._human_present:
                self.end(End("user", "Paused: it is the human's turn.", resumable=True))
                return
            self._set(state="waiting")
            await self._wait(None)
        elif (rest := self._rest_until - time.monotonic()) > 0:
            await self._wait(rest)
        elif isinstance(step, Repeat):
            again = ((m, m.generation) for m in step.replies if m.generation and not is_turn(m))
            specs = {
                m.id: ReplySpec(m.speaker, moderator_failed=made.moderator_failed, resumes=m)
                for m, made in again
            }
            self.count(await rounds.rewrite(step.replies, specs))
        elif isinstance(step, Speak):
            self.count(
                await self._speak([ReplySpec(agent.id, due=step.due.get(agent.id)) for agent in step.agents])
            )
        elif chosen := await self._moderate(step, state):
            self.count(await self._speak([chosen]))

    async def _wait(self, seconds: float | None) -> None:
        self._wake.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._wake.wait(), seconds)

    async def _moderate(self, step: AskModerator, state: RunState) -> ReplySpec | None:
        rounds = self._rounds
        try:
            chosen = await ask_moderator(
                rounds.caller, state.path, state.setup, partial(rounds.add_spend, "")
            )
        except ProviderError as error:
            self.end(End("cost", f"The moderator: {error}", resumable=True))
            return None
        if isinstance(chosen, Speaker):
            return ReplySpec(chosen.id)
        self._conversation.emit(
            Notice(f"The moderator {chosen}, so {step.fallback.name} speaks next.", "warning")
        )
        return ReplySpec(step.fallback.id, moderator_failed=True)

    def count(self, replies: Sequence[Message]) -> None:
        """A round has ended, which may end the run. One that a human asks for during a run counts too."""
        if not (self.active and replies):
            return
        if self.run and self.run.game:  # where a reply that failed is asked for again, by itself
            turns = sum(reply.part is not None and is_given(reply) for reply in replies)
        else:
            turns = len(replies) * counts(replies, self._whole_rounds)
        if turns:
            run, self._rest_until = self._tally(), time.monotonic() + self._state().setup.rules.pause_seconds
            state = "running" if run.state == "waiting" else run.state
            self._set(done=run.done + turns, since_human=run.since_human + turns, state=state)
        if end := after_round(among_circle(self._state()), replies):
            self.end(end)
