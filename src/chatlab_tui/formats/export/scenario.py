"""This cast and this transcript as a new starting point."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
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
from chatlab_tui.core.cast import Setup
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
        return replace(opener, **{presence.change: agents})
    if message.kind == "direction":
        directed = tuple(names[agent] for agent in message.addressees)
        return replace(opener, direction=True, to=directed or None)
    if is_public(message):
        return opener
    listeners = message.audience or ()
    return replace(opener, to=tuple(names[listener] for listener in listeners))


def scenario_toml(setup: Setup, messages: Sequence[Message], config: Config, read: ReadContent) -> str:
    """This cast and these messages as a scenario. Paths, URLs and keys stay behind, being private."""

    def shareable(model: str) -> str:
        return "" if model and names_a_file(model, config) else model

    # One file must hold it all, so attachments become what an agent that takes only text is sent.
    # A game is played afresh, so the scenario ends where its first began.
    messages = [*takewhile(lambda m: not (setup.protocol and m.part), messages)]
    messages = [
        replace(m, text=with_files(m, read)[0])
        for m in messages
        if m.gist.strip() and m.kind not in ("ruling", "summary")
    ]
    protocol = setup.protocol or GameProtocol()
    names = setup.distinct_names
    if me := setup.find(own_name(setup, config.user.name)):
        names[me.id] = me.name if setup.find("User") else "User"
    involved = {
        speaker
        for m in messages
        for speaker in (m.speaker, *m.addressees, *(m.presence.agents if m.presence else ()))
    }
    outside_cast = involved - {agent.id for agent in setup.agents}
    scenario = Scenario(
        title=setup.title,
        premise=setup.premise,
        lore=setup.lore,
        humans=tuple(sorted({names[s] for s in outside_cast} - {"User"})),
        agents=tuple(
            replace(
                a.settings,
                extra=_shareable_extra(a.extra),
                **{name: shareable(model) for name, model in a.models.items()},
            )
            for a in setup.agents
        ),
        messages=tuple(_opener(message, names) for message in messages),
        phases=protocol.phases,
        run=RunTable(
            **asdict(
                replace(
                    setup.rules,
                    moderator=shareable(setup.rules.moderator),
                    memory_model=shareable(setup.rules.memory_model),
                )
            ),
            rounds=protocol.rounds if protocol.rounds > 1 else None,
            referee=protocol.referee,
            options=protocol.options,
            drop_failed=protocol.drop_failed or None,
            output=protocol.output,
        ),
    )
    data = msgspec.to_builtins(scenario)
    tables = [(key, item) for key in ("agents", "messages", "lore", "phases") for item in data.pop(key, ())]
    run = data.pop("run", None)
    # Tables are written one by one, because tomli-w would put short ones on a single line.
    parts = [tomli_w.dumps(data, multiline_strings=True)]
    for key, item in tables:
        try:
            body = tomli_w.dumps({key: item}, multiline_strings=True)
        except TypeError:
            raise InputError(f'TOML has no null. Remove it from the "extra" of {item["name"]}.') from None
        parts.append(f"[[{key}]]" + body.removeprefix(f"[{key}]"))
    parts.append(tomli_w.dumps({"run": run}) if run else "")
    text = "\n".join(part for part in parts if part)
    return _C1.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
