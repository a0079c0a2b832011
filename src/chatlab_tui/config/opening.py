"""The conversation that a scenario, or the config alone, starts."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from chatlab_tui.config.agents import models_by_key, with_agents
from chatlab_tui.config.config import Config
from chatlab_tui.config.protocols import protocol_of
from chatlab_tui.config.scenarios import Opener, Scenario
from chatlab_tui.config.sharing import (
    check_leave,
    check_shared_model,
    check_tools_allowed,
)
from chatlab_tui.config.toml_files import located
from chatlab_tui.core.attachments import Blob, File, check_amount
from chatlab_tui.core.cast import MODEL_SETTINGS, Setup, check_extra
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.games.referees import players_of
from chatlab_tui.core.hearing import listener_on
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.editing import checked_text
from chatlab_tui.core.messages import Message, Presence
from chatlab_tui.core.presence import presence_audience, presence_text

ReadFiles = Callable[[str], list[File]]


def files_in(folder: Path) -> ReadFiles:
    """For a scenario in this folder. Each name is read once, so that all runs of a sweep get the same."""

    @cache
    def read(name: str) -> list[File]:
        from chatlab_tui.files.finding import find

        return find(name, within=folder).files

    return read


def with_post(archive: Archive, name: str, files: Sequence[File]) -> Archive:
    """An opening, with the user's files after it."""
    if not files:
        return archive
    check_amount(attachments := tuple(file.attachment for file in files))
    user = archive.setup.named(own_name(archive.setup, name))
    post = Message(
        id=archive.head + 1,
        parent=archive.head,
        speaker=user.id,
        text="",
        created=time.time(),
        attachments=attachments,
    )
    contents = [*archive.contents, *(content for file in files for content in file.contents)]
    return replace(archive, messages=[*archive.messages, post], contents=contents, head=post.id)


def opening_of(
    scenario: Scenario,
    config: Config,
    model: str = "",
    spare_models: Sequence[str] | None = None,
    ask_leave: bool = True,
    read_files: ReadFiles | None = None,
    folder: Path = Path(),
) -> Archive:
    """A new conversation from a scenario. `model` is the user's own choice, for every agent."""
    specs, rules = scenario.agents, scenario.run.rules
    for number, spec in enumerate(specs if ask_leave else (), 1):
        with located(f"agents #{number}.extra"):
            check_extra(spec.extra)
            check_leave(spec.extra, config)
    for number, spec in enumerate(specs, 1):
        with located(f"agents #{number}.tools"):
            config.check_tools(spec.tools)
    check_tools_allowed([name for spec in specs for name in spec.tools], config)
    if model:
        only_this_model = dict.fromkeys(MODEL_SETTINGS, "") | {"model": model}
        specs = tuple(replace(spec, **only_this_model) for spec in specs)
        rules = replace(rules, moderator="", memory_model="")
    else:
        named = models_by_key(specs)
        for key, value in (
            named | {"run.moderator": rules.moderator, "run.memory_model": rules.memory_model}
        ).items():
            if value:
                with located(key):
                    check_shared_model(value, config)
    spare = config.reachable_models() if spare_models is None else spare_models
    setup = with_agents(
        Setup(title=scenario.title, premise=scenario.premise, lore=scenario.lore, rules=rules), specs, spare
    )
    with located("run.private"):
        for name in rules.private:
            setup.named(name)
    setup = replace(setup, protocol=protocol_of(scenario.phases, scenario.run, players_of(setup), folder))
    return _with_opening(setup, scenario, config.user.name, read_files or files_in(folder))


def blank_conversation(config: Config) -> Archive:
    setup = with_agents(Setup(rules=config.run), config.default_agents(), config.reachable_models())
    return _with_opening(setup, Scenario(), config.user.name, files_in(Path()))


def same_cast(setup: Setup, config: Config) -> Archive:
    """A new conversation with these agents, premise and rules, and nothing said."""
    blank = Setup(premise=setup.premise, lore=setup.lore, rules=setup.rules, protocol=setup.protocol)
    agents = [agent.settings for agent in setup.agents]
    return _with_opening(with_agents(blank, agents), Scenario(), config.user.name, files_in(Path()))


def own_name(setup: Setup, name: str) -> str:
    """The user's name in this cast, where an agent may already have it."""
    taken = setup.find(name)
    return f"{name} (human)" if taken and not taken.human else name


def _with_opening(setup: Setup, scenario: Scenario, user_name: str, read_files: ReadFiles) -> Archive:
    user = setup.newcomer(own_name(setup, user_name), human=True)
    setup = setup.including(user)
    with located("humans"):
        for name in scenario.humans:
            if name != user.name:
                setup = setup.including(setup.newcomer(name, human=True))
    ids: dict[str, str] = {}

    def identify(name: str, may_be_new: bool) -> str:
        nonlocal setup
        if name not in ids:
            speaker = setup.find(name) or (user if name.strip().casefold() == "user" else None)
            # A new name is a human, such as a narrator, unless it looks like a slip for someone's.
            if speaker is None and may_be_new and not _is_slip(name, setup):
                setup = setup.including(speaker := setup.newcomer(name, human=True))
            if speaker is None:
                hint = did_you_mean(name, (s.name for s in setup.present))
                raise InputError(f'nobody is called "{name}". {hint} List another person under "humans".')
            ids[name] = speaker.id
        return ids[name]

    messages: list[Message] = []
    contents: list[Blob] = []
    now = time.time()
    for number, opener in enumerate(scenario.messages, 1):
        with located(f"messages #{number}"):
            presence = _presence_of(opener, lambda name: identify(name, may_be_new=False))
            if presence:
                text = opener.text.strip() or presence_text(presence, setup)
                opener = replace(opener, speaker=opener.speaker or user.name, text=text)
            elif not opener.speaker:
                raise InputError('it has no speaker. Add a line such as: speaker = "User"')
            files = [file for name in opener.files for file in read_files(name)]
            check_amount(attachments := tuple(file.attachment for file in files))
            contents += (content for file in files for content in file.contents)
            if not (opener.text.strip() or files):
                raise InputError("its text is empty. Write some, or remove the message.")
            message = Message(
                id=number,
                parent=number - 1,
                speaker=identify(opener.speaker, may_be_new=True),
                text=checked_text(opener.text, bool(files)),
                attachments=attachments,
                created=now,
                audience=None if opener.to is None else tuple(identify(to, False) for to in opener.to),
                pinned=opener.pinned,
                hidden=opener.hidden,
            )
        if opener.direction:
            message = replace(message, audience=(), directs=message.audience or ())
        if presence:
            here = [agent.id for agent in setup.agents if not listener_on(messages, agent.id).is_away]
            message = replace(message, presence=presence, audience=presence_audience(presence, tuple(here)))
        messages.append(message)
    return Archive(setup=setup, messages=messages, contents=contents, head=len(messages))


def _presence_of(opener: Opener, identify: Callable[[str], str]) -> Presence | None:
    changes = []
    if opener.away is not None:
        changes.append(Presence("away", tuple(map(identify, opener.away))))
    if opener.back is not None:
        changes.append(Presence("back", tuple(map(identify, opener.back))))
    if opener.private is not None:
        changes.append(Presence("private", tuple(map(identify, opener.private))))
    if not changes:
        return None
    if len(changes) > 1 or opener.to is not None or opener.direction:
        raise InputError('give only one of "away", "back", "private", "to" and "direction".')
    if not changes[0].agents and opener.back is None:
        raise InputError(f'"{changes[0].change}" needs at least one name.')
    return changes[0]


def _is_slip(name: str, setup: Setup) -> bool:
    from difflib import get_close_matches

    return bool(get_close_matches(name.casefold(), [s.name.casefold() for s in setup.present], cutoff=0.75))
