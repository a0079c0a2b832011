"""An automatic run: its progress, its next turn and its end."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.events import Notice, Run, RunStopped, StopReason
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.messages import Message
from chatlab_tui.core.replies.rounds import ReplySpec, Rounds
from chatlab_tui.core.requests import Models
from chatlab_tui.core.running import orders, stop_rules


def broken(reply: Message) -> bool:
    return reply.status in ("failed", "interrupted") or (not reply.text and reply.status != "stopped")


def unknown_price(model: str) -> str:
    return f"The cost limit cannot count {model}: its price is unknown. Add it to [prices]."


class Runner:
    """Drives `run` a step at a time, so that its room can slip other work in between."""

    def __init__(
        self, conversation: Conversation, models: Models, rounds: Rounds, publish: Callable[[], None]
    ) -> None:
        self._conversation, self._models, self._rounds = conversation, models, rounds
        self._publish = publish
        self.run: Run | None = None
        self.wake = asyncio.Event()  # cuts a wait short
        self.human_present = True
        self.stopped: RunStopped | None = None
        self._clock = self._cost_counted = self._rest_until = 0.0
        self._prices_checked = False

    @property
    def active(self) -> bool:
        return self.run is not None and self.run.state != "paused"

    def start(self, turns: int | None) -> None:
        if turns is not None or self.run is None:
            self.run = Run(turns=self._conversation.setup.rules.turns if turns is None else turns)
        elif self.active:
            self._tally()
        self._clock, self._cost_counted = time.monotonic(), self._rounds.spend.cost
        self.stopped, self._prices_checked, self._rest_until = None, False, 0
        self._set(state="running")

    def pause(self) -> None:
        if self.active:
            self._set(state="pausing")

    def human_spoke(self) -> None:
        if self.run and self.active:
            self._tally()
            self._set(since_human=0, state="running" if self.run.state == "waiting" else self.run.state)

    def seconds_left(self) -> float | None:
        limit = self._conversation.setup.rules.max_seconds
        if limit is None or self.run is None or not self.active:
            return None
        return limit - self.run.seconds - (time.monotonic() - self._clock)

    def _set(self, **fields: Any) -> None:
        assert self.run
        self.run = replace(self.run, **fields)
        self.wake.set()
        self._publish()

    def _tally(self) -> Run:
        assert self.run
        now, cost = time.monotonic(), self._rounds.spend.cost
        self.run = replace(
            self.run,
            cost=self.run.cost + cost - self._cost_counted,
            seconds=self.run.seconds + now - self._clock,
        )
        self._clock, self._cost_counted = now, cost
        return self.run

    def end(self, reason: StopReason, detail: str, resumable: bool = False) -> None:
        if not self.active:
            self.run = self.run if resumable else None
            return
        run = self._tally()
        paused = replace(run, state="paused", allow_loops=run.allow_loops or reason == "loop")
        self.run = paused if resumable and run.done < run.turns else None
        self.stopped = RunStopped(reason, detail, paused if self.run else run)
        self._conversation.emit(self.stopped)

    async def step(self) -> None:
        """Take one turn, wait, or end the run."""
        conversation = self._conversation
        conversation.catch_up()
        run, setup = self._tally(), conversation.setup
        if verdict := stop_rules.limit_reached(run, setup.rules):
            self.end(*verdict)
        elif run.state == "pausing":
            self.end("user", "Paused.", resumable=True)
        elif not setup.unmuted:
            cause = "every agent is muted" if setup.agents else "there are no agents"
            self.end("error", f"Nobody can speak: {cause}.")
        elif not self._prices_checked:
            await self._warn_of_unknown_prices()
        elif setup.rules.human_seat and run.since_human >= len(setup.unmuted):
            if self.human_present:
                self._set(state="waiting")
                await self._wait(None)
            else:
                self.end("user", "Paused: it is the human's turn.", resumable=True)
        elif (rest := self._rest_until - time.monotonic()) > 0:
            await self._wait(rest)
        else:
            await self._take_turn(run)

    async def _wait(self, seconds: float | None) -> None:
        self.wake.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self.wake.wait(), seconds)

    async def _warn_of_unknown_prices(self) -> None:
        self._prices_checked = True
        setup = self._conversation.setup
        if setup.rules.max_cost is None:
            return
        for model in sorted({agent.model for agent in setup.unmuted} | {setup.rules.moderator} - {""}):
            with suppress(ProviderError):  # the reply itself will say what is wrong
                if model and not (await self._models.profile(model)).priced:
                    self._conversation.emit(Notice(unknown_price(model), "warning"))

    async def _take_turn(self, run: Run) -> None:
        conversation = self._conversation
        choice = await orders.choose(
            conversation.history(), conversation.setup, run.done, conversation.store.id, self._models
        )
        if choice.spend:
            self._rounds.add_moderator_spend(choice.spend)
        if choice.notice:
            conversation.emit(Notice(choice.notice, "warning"))
        parts = [ReplySpec(agent.id) for agent in choice.agents[: run.turns - run.done]]
        self.count(await self._rounds.reply(parts))

    def count(self, replies: Sequence[Message]) -> None:
        """Take note of a round that ended while the run was on."""
        if not self.active or not replies:
            return
        run, setup = self._tally(), self._conversation.setup
        if all(map(broken, replies)):
            self.end("error", replies[0].generation.notice if replies[0].generation else "", resumable=True)
            return
        self._rest_until = time.monotonic() + setup.rules.pause_seconds
        done = run.done + len(replies)
        state = "running" if run.state == "waiting" else run.state
        self._set(done=done, since_human=run.since_human + len(replies), state=state)
        if verdict := stop_rules.phrase_said(replies, setup):
            self.end(*verdict)
        elif setup.rules.stop_on_loop and not run.allow_loops and done < run.turns:
            verdict = stop_rules.loop_found(self._conversation.history(), setup, done)
            if verdict:
                self.end(*verdict, resumable=True)
