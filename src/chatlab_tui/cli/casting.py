"""Who answers a question that comes from the shell, or from another program."""

from collections.abc import Sequence
from itertools import chain, count, cycle

from msgspec.structs import replace

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.config.opening import blank_conversation, own_name
from chatlab_tui.core.cast import MAX_NAME, Setup, Speaker, split_model
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.text import one_line


def _name_for(model: str, setup: Setup) -> str:
    name = one_line(split_model(model)[1], MAX_NAME - 10)
    return next(n for n in chain([name], (f"{name} {number}" for number in count(2))) if not setup.find(n))


def opening_for(lab: Lab, scenario: str | None, models: Sequence[str]) -> Archive:
    """A scenario keeps its cast, who take the models in turn."""
    if scenario is not None:
        opening = lab.from_scenario(scenario, models[0] if models else "")
        setup = opening.setup
        for agent, model in zip(setup.agents, cycle(models)):
            setup = setup.including(replace(agent, model=model))
        return replace(opening, setup=setup)
    if not models:
        return blank_conversation(lab.config)
    setup = Setup(rules=lab.config.run)
    for model in models:
        setup = setup.including(setup.newcomer(_name_for(model, setup), model=model))
    user = setup.newcomer(own_name(setup, lab.config.user.name), human=True)
    return Archive(setup=setup.including(user))


def joined(conversation: OpenConversation, models: Sequence[str]) -> list[Speaker]:
    """An agent for each model: one of the cast, or else a new one."""
    agents: list[Speaker] = []
    for model in models:
        setup = conversation.reader.setup
        known = next((agent for agent in setup.agents if agent.model == model and agent not in agents), None)
        agents.append(known or conversation.editor.add_agent(_name_for(model, setup), model=model))
    return agents
