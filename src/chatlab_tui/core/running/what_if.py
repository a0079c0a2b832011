"""Running the next turns several times over, side by side, without leaving the current path."""

import asyncio

from chatlab_tui.core.cast import Setup, Speaker, split_model
from chatlab_tui.core.commands import WhatIf
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.events import Explored, Notice
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.editing import checked_text
from chatlab_tui.core.replies.rounds import ReplySpec, Rounds
from chatlab_tui.core.requests import Models
from chatlab_tui.core.running import orders, stop_rules
from chatlab_tui.core.running.runner import broken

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


def _part(agent: Speaker, plan: WhatIf) -> ReplySpec:
    return ReplySpec(agent.id, plan.model, plan.system) if agent.id == plan.agent else ReplySpec(agent.id)


async def explore(plan: WhatIf, conversation: Conversation, models: Models, rounds: Rounds) -> None:
    base = conversation.store.message(plan.message)
    if plan.text is not None:
        with conversation.writing():
            base = conversation.add_copy(base, base.parent, checked_text(plan.text))
    columns: list[list[int]] = [[] for _ in range(plan.times)]
    cost_before = rounds.spend.cost

    def report(finished: bool = False) -> None:
        conversation.emit(Explored(base.id, tuple(map(tuple, columns)), finished))

    async def continue_in(column: list[int], seed: str) -> None:
        def opened(ids: list[int]) -> None:
            column.extend(ids)
            report()

        while len(column) < plan.turns and (setup := conversation.setup).unmuted:
            if stop_rules.over_budget(rounds.spend.cost - cost_before, setup.rules):
                conversation.emit(Notice("The what-if reached the cost limit.", "warning"))
                return
            last = column[-1] if column else base.id
            history = conversation.history(last)
            replies_so_far = sum(message.generation is not None for message in history)
            choice = await orders.choose(history, setup, replies_so_far, seed, models)
            if choice.spend:
                rounds.add_moderator_spend(choice.spend)
            parts = [_part(agent, plan) for agent in choice.agents[: plan.turns - len(column)]]
            replies = await rounds.reply(parts, off_path_after=last, opened=opened)
            if all(map(broken, replies)) or stop_rules.phrase_said(replies, setup):
                return

    report()
    try:
        tries = (continue_in(column, f"{base.id}-{index}") for index, column in enumerate(columns))
        for result in await asyncio.gather(*tries, return_exceptions=True):
            if isinstance(result, Exception):
                raise result
    finally:
        report(finished=True)
