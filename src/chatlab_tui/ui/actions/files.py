"""Writing this conversation, or a part of it, to a file."""

import asyncio
import re
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from chatlab_tui.app import library
from chatlab_tui.config.scenarios import bundled, bundled_experiments
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.tool_types import FILES
from chatlab_tui.formats.export import EXTENSIONS
from chatlab_tui.paths import casts_folder, replacing, typed_path
from chatlab_tui.text import plural
from chatlab_tui.ui.chat.screen import ChatScreen


def _write_whole(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # a device or a pipe must stay what it is
        path.write_bytes(data)
        return
    with replacing(path, path.stat().st_mode & 0o777 if path.exists() else 0o666) as draft:
        draft.write_bytes(data)


async def write_file(chat: ChatScreen, name: str, content: str | bytes, advice: str = "") -> None:
    """Asks before replacing a file."""
    path = typed_path(name)

    async def write(replace: bool) -> None:
        try:
            if path.exists() and not replace:
                from chatlab_tui.ui.widgets.dialog import Confirm

                await chat.open(Confirm(f"{path} exists. Replace it?", "replace it"), write)
                return
            _write_whole(path, content.encode() if isinstance(content, str) else content)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None
        chat.show_notice(f"Saved {path}. {advice.replace('{}', str(path), 1)}")

    await write(replace=False)


def _toml_name(typed: str) -> str:
    return typed and str(path if (path := typed_path(typed)).suffix else f"{path}.toml")


def _file_name(chat: ChatScreen, suffix: str) -> str:
    stem = re.sub(r"\W+", "-", chat.conversation_title.lower())[:60].strip("-")
    return (stem or f"chatlab-{chat.conversation.reader.id}") + suffix


async def save(chat: ChatScreen, file: str) -> None:
    from chatlab_tui.formats.export.scenario import scenario_toml

    chat.agent()
    text = scenario_toml(chat.setup, [], chat.lab.config, chat.conversation.reader.content)
    if re.fullmatch(r"\w[\w -]{0,80}", name := file.strip()):
        if name in bundled() | bundled_experiments():
            raise InputError(f'"{name}" is the name of a bundled scenario. Choose another.')
        with suppress(OSError):  # writing will say what is wrong
            casts_folder().mkdir(parents=True, exist_ok=True)
        await write_file(chat, str(casts_folder() / f"{name}.toml"), text, f"Start from it with: /new {name}")
        return
    advice = "It holds the cast; /export scenario adds the messages. Start from it with: chatlab new {}"
    await write_file(chat, _toml_name(file) or _file_name(chat, ".toml"), text, advice)


async def export(chat: ChatScreen, argument: str) -> None:
    argument, public = re.subn(r"(?<!\S)--public(?:\s+|\Z)", "", argument)
    name, _, file = argument.strip().partition(" ")
    file, flag, named = f" {file}".partition(" --agent ")
    agent = chat.agent(named).name if flag else None
    text = await asyncio.to_thread(library.export, chat.lab, chat.conversation.id, name, agent, bool(public))
    await write_file(chat, file.strip() or _file_name(chat, EXTENSIONS[name]), text)


async def experiment(chat: ChatScreen, file: str) -> None:
    from chatlab_tui.experiments.design.template import experiment_toml

    chat.agent()
    # The runs start where this conversation did, or at the selected message.
    if chat.focused is chat.transcript:
        last = chat.message().id
        opening = list(takewhile(lambda message: message.id <= last, chat.conversation.reader.scan()))
    else:
        opening = list(takewhile(lambda message: message.generation is None, chat.conversation.reader.scan()))
    text = experiment_toml(chat.setup, opening, chat.lab.config, chat.conversation.reader.content)
    name = _toml_name(file) or _file_name(chat, "-experiment.toml")
    count = sum(1 for _ in takewhile(lambda message: not message.part, opening))
    start = f"Each run starts from {plural(count, 'opening message')}."
    tools = {name for agent in chat.setup.agents for name in agent.tools} - {*chat.lab.config.allow_tools}
    flags = [" --folder DIR" if name == FILES else f" --allow {name}" for name in sorted(tools)]
    await write_file(chat, name, text, start + " Say what to vary, then: chatlab sweep {}" + "".join(flags))
