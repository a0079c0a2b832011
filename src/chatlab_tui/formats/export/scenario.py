"""This cast and this transcript as a new starting point."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
import tomli_w
from msgspec.structs import asdict, replace

from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import own_name
from chatlab_tui.config.protocols import RunTable
from chatlab_tui.config.scenarios import Opener, Scenario
from chatlab_tui.config.sharing import check_shared_extra, names_a_file
from chatlab_tui.core.attachments import ReadContent, reader_of
from chatlab_tui.core.cast import AgentSettings, Setup, Speaker
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.game_types import GameProtocol
from chatlab_tui.core.hearing import is_public
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts.files import with_files

# TOML escapes the other control codes. These can only stand in a quoted string, where an escape is exact.
_C1 = re.compile("[\x80-\x9f]")


def write(archive: Archive, config: Config) -> str:
    if not archive.setup.agents:
        raise InputError("A scenario needs an agent, and this conversation has none.")
    return scenario_toml(archive.setup, archive.path(), config, reader_of(archive.contents))


def _shareable_extra(extra: dict[str, Any]) -> dict[str, Any]:
    kept = {}
    for key, value in extra.items():
        with suppress(InputError):
            check_shared_extra({key: value})
            kept[key] = value
    return kept


def _opener(message: Message, names: dict[str, str]) -> Opener:
    opener = Opener(
        speaker=names[message.speaker], text=message.text, pinned=message.kept, hidden=message.hidden
    )
    if presence := message.presence:
        agents = tuple(names[agent] for agent in presence.agents)
        text = message.text if message.is_narrated else ""
        key = "private" if presence.change == "public" else presence.change
        return replace(opener, text=text, **{key: agents})
    if message.kind == "narration":
        return replace(opener, speaker="", text="", narrate=message.text)
    if message.kind == "persona":
        return replace(opener, speaker=names[message.played_by], me=names[message.speaker])
    if message.kind == "direction":
        directed = tuple(names[agent] for agent in message.addressees)
        return replace(opener, direction=True, to=directed or None)
    if is_public(message):
        return opener
    listeners = message.audience or ()
    return replace(opener, to=tuple(names[listener] for listener in listeners))


def scenario_toml(setup: Setup, messages: Sequence[Message], config: Config, read: ReadContent) -> str:
    """Returns this cast and these messages as a scenario. Paths, URLs and keys are private, and left out."""
    opening = _opening(setup, messages, read)
    names = setup.distinct_names
    me = setup.find(own_name(setup, config.user.name))
    if me and not setup.find("User"):
        names[me.id] = "User"  # which stands for whoever opens the scenario
    scenario = Scenario(
        title=setup.title,
        premise=setup.premise,
        lore=setup.lore,
        humans=_other_people(setup, opening, names),
        agents=tuple(_shareable_agent(agent, config) for agent in setup.agents),
        messages=tuple(_opener(message, names) for message in opening),
        phases=setup.protocol.phases if setup.protocol else (),
        run=_run_table(setup, config),
    )
    return _as_toml(scenario)


def _opening(setup: Setup, messages: Sequence[Message], read: ReadContent) -> list[Message]:
    opening = []
    for message in messages:
        if setup.protocol and message.game:
            break  # a game is played afresh, so the scenario ends where the first one began
        if message.kind == "persona":
            opening.append(message)
        elif message.gist.strip() and message.kind not in ("ruling", "summary"):
            # One file must hold it all, so attachments become what an agent that takes only text is sent.
            text, _ = with_files(message, read)
            opening.append(replace(message, text=text))
    return opening


def _other_people(setup: Setup, messages: Sequence[Message], names: dict[str, str]) -> tuple[str, ...]:
    """Returns the names of all whom the messages involve, but for the agents and the user."""
    involved: set[str] = set()
    for message in messages:
        involved.add(message.speaker)
        involved.update(message.addressees)
        if message.played_by:
            involved.add(message.played_by)
        if message.presence:
            involved.update(message.presence.agents)
    outside_cast = involved - {agent.id for agent in setup.agents}
    return tuple(sorted({names[speaker] for speaker in outside_cast} - {"User"}))


def _shareable_model(model: str, config: Config) -> str:
    return "" if model and names_a_file(model, config) else model


def _shareable_agent(agent: Speaker, config: Config) -> AgentSettings:
    models: dict[str, Any] = {name: _shareable_model(model, config) for name, model in agent.models.items()}
    return replace(agent.settings, extra=_shareable_extra(agent.extra), **models)


def _run_table(setup: Setup, config: Config) -> RunTable:
    protocol = setup.protocol or GameProtocol()
    rules = replace(
        setup.rules,
        moderator=_shareable_model(setup.rules.moderator, config),
        memory_model=_shareable_model(setup.rules.memory_model, config),
    )
    return RunTable(
        **asdict(rules),
        rounds=protocol.rounds if protocol.rounds > 1 else None,
        referee=protocol.referee,
        options=protocol.options,
        drop_failed=protocol.drop_failed or None,
        output=protocol.output,
    )


def _as_toml(scenario: Scenario) -> str:
    """Writes the tables one by one, because tomli-w would put short ones on a single line."""
    data = msgspec.to_builtins(scenario)
    tables = []
    for key in ("agents", "messages", "lore", "phases"):
        tables += [_array_table(key, item) for item in data.pop(key, ())]
    if run := data.pop("run", None):
        tables.append(tomli_w.dumps({"run": run}))
    top = tomli_w.dumps(data, multiline_strings=True)
    text = "\n".join([top, *tables] if top else tables)
    return _C1.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _array_table(key: str, item: dict[str, Any]) -> str:
    try:
        body = tomli_w.dumps({key: item}, multiline_strings=True)
    except TypeError:
        raise InputError(f'TOML has no null. Remove it from the "extra" of {item["name"]}.') from None
    return f"[[{key}]]" + body.removeprefix(f"[{key}]")
