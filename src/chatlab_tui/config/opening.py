"""The conversation that a scenario, or the config alone, starts."""

import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from chatlab_tui.config.agents import models_by_key, with_agents
from chatlab_tui.config.config import Config
from chatlab_tui.config.opening_messages import ReadFiles, with_messages
from chatlab_tui.config.protocols import protocol_of
from chatlab_tui.config.scenarios import Scenario
from chatlab_tui.config.sharing import check_extra_trusted, check_tools_trusted, shared_model
from chatlab_tui.config.toml_files import located
from chatlab_tui.core.attachments import File, check_amount
from chatlab_tui.core.cast import MODEL_SETTINGS, AgentSettings, Rules, Setup, check_extra
from chatlab_tui.core.games.referees import players_of
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Message


def opening_of(
    scenario: Scenario,
    config: Config,
    model: str = "",
    spare_models: Sequence[str] | None = None,
    check_trust: bool = True,
    read_files: ReadFiles | None = None,
    folder: Path = Path(),
) -> Archive:
    """Return a new conversation from a scenario that lies in `folder`.

    `model` is the user's own choice, for every agent. Without it, the agents that name no model take
    `spare_models` in turn. A caller that turns `check_trust` off must check the agents' `extra` itself.
    """
    # Aliases are expanded before any check, so a shared file gains nothing by naming one.
    agents = config.expand_agents(scenario.agents)
    rules = config.expand_rules(scenario.run.rules)
    if check_trust:
        _check_extras(agents, config)
    _check_tools(agents, config)
    if model:
        only_this_model = dict.fromkeys(MODEL_SETTINGS, "") | {"model": model}
        agents = tuple(replace(agent, **only_this_model) for agent in agents)
        rules = replace(rules, moderator="", memory_model="")
    else:
        _check_models(agents, rules, config)
    if spare_models is None:
        spare_models = config.reachable_models()

    setup = Setup(title=scenario.title, premise=scenario.premise, lore=scenario.lore, rules=rules)
    setup = with_agents(setup, agents, spare_models)
    with located("run.private"):
        for name in rules.private:
            setup.named(name)
    protocol = protocol_of(scenario.phases, scenario.run, players_of(setup), folder)
    setup = replace(setup, protocol=protocol)
    return _with_opening(setup, scenario, config.user.name, read_files or files_in(folder))


def blank_conversation(config: Config) -> Archive:
    setup = with_agents(Setup(rules=config.run), config.default_agents(), config.reachable_models())
    return _with_opening(setup, Scenario(), config.user.name, files_in(Path()))


def same_cast(setup: Setup, config: Config) -> Archive:
    """Return a new conversation with these agents, premise and rules, and nothing said."""
    blank = Setup(premise=setup.premise, lore=setup.lore, rules=setup.rules, protocol=setup.protocol)
    agents = [agent.settings for agent in setup.agents]
    return _with_opening(with_agents(blank, agents), Scenario(), config.user.name, files_in(Path()))


def with_post(archive: Archive, user_name: str, files: Sequence[File]) -> Archive:
    """Return an opening with the user's files posted after it."""
    if not files:
        return archive
    attachments = tuple(file.attachment for file in files)
    check_amount(attachments)
    user = archive.setup.named(own_name(archive.setup, user_name))
    post = Message(
        id=archive.head + 1,
        parent=archive.head,
        speaker=user.id,
        text="",
        created=time.time(),
        attachments=attachments,
    )
    contents = list(archive.contents)
    for file in files:
        contents += file.contents
    return replace(archive, messages=[*archive.messages, post], contents=contents, head=post.id)


def files_in(folder: Path) -> ReadFiles:
    """Return a reader of a scenario's files. It reads a name once, so all runs of a sweep get the same."""

    @cache
    def read(name: str) -> list[File]:
        from chatlab_tui.files.finding import find

        return find(name, within=folder).files

    return read


def own_name(setup: Setup, name: str) -> str:
    """Return the user's name in this cast, where an agent may already have it."""
    taken = setup.find(name)
    return f"{name} (human)" if taken and not taken.human else name


def _check_extras(agents: Sequence[AgentSettings], config: Config) -> None:
    for number, agent in enumerate(agents, 1):
        with located(f"agents #{number}.extra"):
            check_extra(agent.extra)
            check_extra_trusted(agent.extra, config)


def _check_tools(agents: Sequence[AgentSettings], config: Config) -> None:
    names: list[str] = []
    for number, agent in enumerate(agents, 1):
        with located(f"agents #{number}.tools"):
            config.check_tools(agent.tools)
        names += agent.tools
    check_tools_trusted(names, config)


def _check_models(agents: Sequence[AgentSettings], rules: Rules, config: Config) -> None:
    models = models_by_key(agents)
    models["run.moderator"] = rules.moderator
    models["run.memory_model"] = rules.memory_model
    for key, model in models.items():
        if model:
            with located(key):
                shared_model(model, config)


def _with_opening(setup: Setup, scenario: Scenario, user_name: str, read_files: ReadFiles) -> Archive:
    """Add the user, the scenario's other people and its messages."""
    user = setup.newcomer(own_name(setup, user_name), human=True)
    setup = setup.including(user)
    with located("humans"):
        for name in scenario.humans:
            if name != user.name:
                setup = setup.including(setup.newcomer(name, human=True))
    return with_messages(setup, user, scenario.messages, read_files)
