"""Running the next turns several times over, side by side, without leaving the current path."""

import asyncio

from msgspec.structs import replace

from chatlab_tui.core import orders, stop_rules
from chatlab_tui.core.cast import Setup, Speaker, split_model
from chatlab_tui.core.commands import WhatIf
from chatlab_tui.core.conversation import Conversation
from chatlab_tui.core.editing import checked_text
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.events import Explored, Notice
from chatlab_tui.core.requests import Models
from chatlab_tui.core.rounds import Rounds
from chatlab_tui.core.runs import broken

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


def _as_tried(agent: Speaker, plan: WhatIf) -> Speaker:
    if agent.id != plan.agent:
        return agent
    system = agent.system if plan.system is None else plan.system
    return replace(agent, model=plan.model or agent.model, system=system)


async def explore(plan: WhatIf, conversation: Conversation, models: Models, rounds: Rounds) -> None:
    base = conversation.records.message(plan.message)
    if plan.text is not None:
        with conversation.writing():
            text = checked_text(plan.text)
            base = conversation.add(base.speaker, text, base.parent, audience=base.audience, edited=True)
    columns: list[list[int]] = [[] for _ in range(plan.times)]
    cost_before = rounds.spend.cost

    def report(finished: bool = False) -> None:
        conversation.emit(Explored(base.id, tuple(map(tuple, columns)), finished))

    async def continue_in(column: list[int], seed: str) -> None:
        def opened(ids: list[int]) -> None:
            column.extend(ids)
            report()

        while len(column) < plan.turns and (setup := conversation.setup).unmuted:
            limit = setup.rules.max_cost
            if limit is not None and rounds.spend.cost - cost_before > limit:
                conversation.emit(Notice("The what-if reached the cost limit.", "warning"))
                return
            last = column[-1] if column else base.id
            history = conversation.history(last)
            replies_so_far = sum(message.reply is not None for message in history)
            choice = await orders.choose(history, setup, replies_so_far, seed, models)
            if choice.spend:
                rounds.add_moderator_spend(choice.spend)
            agents = [_as_tried(agent, plan) for agent in choice.agents[: plan.turns - len(column)]]
            replies = await rounds.reply(agents, off_path_after=last, opened=opened)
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
