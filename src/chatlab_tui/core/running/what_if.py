"""Running the next turns several times over, side by side, without leaving the current path."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from itertools import islice

from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, split_model
from chatlab_tui.core.commands import WhatIf
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.events import Explored, Run, RunStopped
from chatlab_tui.core.games.position import Position
from chatlab_tui.core.games.rulings import write_rulings
from chatlab_tui.core.history.editing import checked_text
from chatlab_tui.core.history.path import MessagePath, ReversiblePath
from chatlab_tui.core.messages import Message
from chatlab_tui.core.replies.budget import Budget
from chatlab_tui.core.replies.rounds import ReplySpec, Rounds
from chatlab_tui.core.running.runner import Runner
from chatlab_tui.core.running.steps import RunState, plays_a_game

MAX_TURNS, MAX_TIMES = 50, 8


def check(plan: WhatIf, setup: Setup) -> None:
    if not (1 <= plan.turns <= MAX_TURNS and 1 <= plan.times <= MAX_TIMES):
        raise InputError(f"A what-if takes 1 to {MAX_TURNS} turns, 1 to {MAX_TIMES} times.")
    if not setup.unmuted:
        raise InputError("Nobody can speak: every agent is muted.")
    if plan.model is not None:
        split_model(plan.model)
    if plan.text is not None:
        checked_text(plan.text)


def starting_state(setup: Setup, path: ReversiblePath, turns: int) -> RunState:
    """As if a run had come to the end of `path`, so that its blind rounds are not held again."""
    replies = (message for message in reversed(path) if message.generation)
    done = sum(1 for _ in islice(replies, setup.rules.blind_rounds * len(setup.unmuted)))
    return RunState(setup, path, Run(turns=done + turns, done=done, game=plays_a_game(setup, path)))


class _Continuation(Runner):
    """A run beside the current path. All share one `Rounds`, so the cost limit covers them together."""

    def __init__(
        self,
        rounds: Rounds,
        plan: WhatIf,
        base: int,
        seed: str,
        report: Callable[[], None],
        runner: Runner,
    ) -> None:
        super().__init__(rounds, user_limit=runner.user_limit, functions=runner.functions)
        self.replies: list[int] = []
        self._plan, self._base, self._seed, self._report = plan, base, seed, report
        self.restore(starting_state(self._conversation.setup, self._conversation.path(base), plan.turns).run)
        self.start(None)
        self._prices_checked = True

    @property
    def _end(self) -> int:
        return self.replies[-1] if self.replies else self._base

    def _path(self) -> MessagePath:
        return self._conversation.path(self._end)

    def _state(self) -> RunState:
        rules = replace(self.setup.rules, human_seat=False, pause_seconds=0)
        speakers = tuple(
            replace(speaker, player="") for speaker in self.setup.speakers
        )  # models play all seats
        setup = replace(self.setup, rules=rules, speakers=speakers)
        return RunState(setup, self._path(), self._tally(), self._seed, functions=self.functions)

    def _rule(self, position: Position) -> None:
        with self._conversation.writing(durable=False):
            written = write_rulings(self._conversation, position, after=self._end)
        if position.departs_at:
            self._base, self.replies = position.departs_at.parent, []
        self.replies += written
        self._report()

    def _spending(self, state: RunState) -> AbstractContextManager[None]:
        return nullcontext()  # `explore` has one budget for all

    def _announce(self, stopped: RunStopped) -> None:
        self._report()

    async def _speak(self, specs: list[ReplySpec]) -> list[Message]:
        def opened(ids: list[int]) -> None:
            self.replies += ids
            self._report()

        plan = self._plan
        specs = [
            replace(s, model=plan.model, system=plan.system) if s.agent == plan.agent else s for s in specs
        ]
        return await self._rounds.reply(specs, self._audience, off_path_after=self._end, opened=opened)

    async def run_to_end(self) -> None:
        while self.active:
            await self.step()


async def explore(plan: WhatIf, rounds: Rounds, runner: Runner) -> None:
    """`runner` is that of the conversation, whose cost limit this takes."""
    conversation = rounds.conversation
    base = conversation.store.message(plan.message)
    if plan.text is not None:
        with conversation.writing():
            base = conversation.add_copy(base, base.parent, checked_text(plan.text))

    def report(finished: bool = False) -> None:
        early = tuple(c.stopped.detail if c.stopped and c.stopped.reason != "turns" else "" for c in columns)
        conversation.emit(Explored(base.id, tuple(tuple(c.replies) for c in columns), early, finished))

    columns = [
        _Continuation(rounds, plan, base.id, f"{base.id}-{n}", report, runner) for n in range(plan.times)
    ]
    report()
    try:
        await runner.warn_of_unpriced(plan.model or "")
        with rounds.caller.limited_by(Budget(runner.cost_limit)):
            results = await asyncio.gather(*(c.run_to_end() for c in columns), return_exceptions=True)
        for result in results:
            if isinstance(result, Exception):
                raise result
    finally:
        report(finished=True)
