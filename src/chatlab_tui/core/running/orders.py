"""Who speaks next in a run. Every order reads only the history, so a resumed run goes on the same way."""

import random
from collections.abc import Sequence

from msgspec import Struct

from chatlab_tui.core.cast import Setup, Speaker, mentions
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts.views import labels
from chatlab_tui.core.recipes import ModelSettings
from chatlab_tui.core.replies.call import ask_once
from chatlab_tui.core.requests import Models, Request, RequestMessage
from chatlab_tui.core.usage import Spend
from chatlab_tui.text import one_line

_MODERATOR_MESSAGES = 12
_MODERATOR_CHARACTERS = 4000


class Choice(Struct, frozen=True):
    agents: list[Speaker]
    notice: str = ""
    spend: Spend | None = None


def _spoken(history: Sequence[Message]) -> list[Message]:
    """Public turns, newest first. A private brief or a failed try is nobody's turn."""
    return [message for message in reversed(history[-400:]) if message.reaches(None)]


def _last_agent(spoken: list[Message], setup: Setup) -> Speaker | None:
    return next((s for message in spoken if not (s := setup.speaker(message.speaker)).human), None)


def _next_in_rotation(spoken: list[Message], setup: Setup) -> Speaker:
    last, agents = _last_agent(spoken, setup), setup.unmuted
    return next((agent for agent in agents if last and agent.rank > last.rank), agents[0])


def _longest_waiting(spoken: list[Message], agents: list[Speaker]) -> Speaker:
    recent = [message.speaker for message in spoken]
    return max(agents, key=lambda agent: recent.index(agent.id) if agent.id in recent else len(recent))


def _addressed(spoken: list[Message], setup: Setup) -> Speaker | None:
    if not spoken:
        return None
    text, eligible = spoken[0].text, {agent.id for agent in setup.unmuted} - {spoken[0].speaker}
    called = [s for s in mentions(text, setup.present, "@") if s.id in eligible]
    named = [s for s in mentions(text, setup.present) if s.id in eligible]
    # "I disagree with Ann. Bob, what do you say?" hands the floor to the last one named.
    return called[0] if called else named[-1] if named else None


async def choose(history: Sequence[Message], setup: Setup, done: int, seed: str, models: Models) -> Choice:
    """The next speaker, or everyone for a blind round. `done` counts this run's turns."""
    rules, agents, spoken = setup.rules, setup.unmuted, _spoken(history)
    if rules.order == "parallel" or done < rules.blind_rounds * len(agents):
        return Choice(agents)
    if rules.order == "round-robin":
        return Choice([_next_in_rotation(spoken, setup)])
    if rules.order == "mention":
        return Choice([_addressed(spoken, setup) or _longest_waiting(spoken, agents)])
    if rules.order == "random":
        last = _last_agent(spoken, setup)
        dice = random.Random(f"{seed if rules.seed is None else rules.seed}:{len(history)}")
        return Choice([dice.choice([agent for agent in agents if agent != last] or agents)])
    return await _moderated(spoken, setup, models) if len(agents) > 1 else Choice(agents)


async def _moderated(spoken: list[Message], setup: Setup, models: Models) -> Choice:
    agents, spend = setup.unmuted, None
    model = setup.rules.moderator or agents[0].model
    try:
        profile = await models.profile(model)
        answer = await ask_once(models, moderator_request(spoken, setup, model, profile.defaults))
        spend = answer.spend
        named = {agent.id: agent for agent in mentions(answer.text, agents)}
        if len(named) == 1:
            return Choice(list(named.values()), spend=spend)
        problem = f'answered "{one_line(answer.text, 40)}"'
    except ProviderError as error:
        problem = f"failed ({error})"
    fallback = _longest_waiting(spoken, agents)
    return Choice([fallback], f"The moderator {problem}, so {fallback.name} speaks next.", spend)


def moderator_request(spoken: list[Message], setup: Setup, model: str, settings: ModelSettings) -> Request:
    names, choices = labels(setup), ", ".join(agent.name for agent in setup.unmuted)
    recent = spoken[:_MODERATOR_MESSAGES][::-1]
    each = _MODERATOR_CHARACTERS // max(len(recent), 1)
    lines = [f"{names[message.speaker]}: {message.text[-each:]}" for message in recent]
    question = f"Who should speak next? Answer with exactly one of these names and nothing else: {choices}."
    role = "You chair a conversation. You give the floor to whoever can best move it on."
    return Request(
        model=model,
        system=f"{role}\n\n{setup.premise}".strip(),
        messages=(RequestMessage("user", "\n\n".join([*(lines or ["(Nobody has spoken yet.)"]), question])),),
        settings=settings,
    )
