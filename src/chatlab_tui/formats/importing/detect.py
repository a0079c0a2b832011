"""Telling from its content what a file is, and reading all of it before anything is stored."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from chatlab_tui.config.agents import AgentSpec
from chatlab_tui.config.config import Config
from chatlab_tui.config.toml_files import MAX_BYTES, located
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.importing import (
    card_files,
    cards,
    chat_messages,
    jsonl,
    native,
    openai,
    sharegpt,
    sillytavern,
)
from chatlab_tui.formats.importing.builder import ImportContext
from chatlab_tui.formats.importing.json_nodes import Node, parse
from chatlab_tui.text import plural

_TURN_LISTS = ("messages", "conversations", "conversation", "items")
_BESIDE_TURNS = {
    **dict.fromkeys(("images", "image"), "image"),
    **dict.fromkeys(("videos", "video"), "video"),
    **dict.fromkeys(("audios", "audio"), "audio clip"),
    **dict.fromkeys(("tools", "functions"), "tool definition"),
    **dict.fromkeys(("chosen", "rejected"), "ranked answer"),
}
_KNOWN = "chatlab imports its own JSON, OpenAI messages, ShareGPT, SillyTavern chats and character cards."
_SCENARIO = re.compile(rb"^\[\[agents\]\]", re.MULTILINE)


class Imported(Struct, frozen=True):
    archives: list[Archive]
    notes: list[str]  # sentences about what was skipped or changed

    @property
    def amount(self) -> str:
        messages = sum(len(archive.messages) for archive in self.archives)
        return f"{plural(len(self.archives), 'conversation')} with {plural(messages, 'message')}"


def read_file(path: Path, config: Config, progress: Callable[[int], object] | None = None) -> Imported:
    """`progress` hears how many conversations have been read."""
    context, archives = ImportContext(config), []
    with located(path):
        data = _contents(path)
        if data.startswith((card_files.PNG, card_files.ZIP)):
            archives.append(_packed_card(data, context))
        elif _SCENARIO.search(data):
            raise InputError("this is a scenario. Start it with: chatlab new")
        else:
            for archive in _conversations(parse(data), context):
                archives.append(archive)
                if progress:
                    progress(len(archives))
        if not archives:
            raise InputError(" ".join(["there is no conversation in this file.", *context.notes]))
    return Imported(archives, context.notes)


def _contents(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe has no size to ask for.
            if path.stat().st_size <= MAX_BYTES and len(data := file.read(MAX_BYTES + 1)) <= MAX_BYTES:
                return data
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None
    raise InputError(f"larger than the limit of {MAX_BYTES >> 20} MB. Split it into smaller files.")


def _packed_card(data: bytes, context: ImportContext) -> Archive:
    is_picture = data.startswith(card_files.PNG)
    card = card_files.from_png(data) if is_picture else card_files.from_charx(data)
    if is_picture:
        context.skip("portrait")
    with located("the card inside"):
        if not (nodes := parse(card)):
            raise InputError("it is empty.")
        return cards.read(nodes[0], context)


def _conversations(nodes: list[Node], context: ImportContext) -> Iterator[Archive]:
    """`nodes` are either the messages of one conversation, or whole records."""
    if not nodes:
        return
    if sillytavern.is_row(nodes[0]):
        yield from sillytavern.read(nodes, context)
    elif jsonl.is_line(nodes[0]):
        yield from jsonl.read(nodes, context)
    elif nodes[0].has("role", "from", "content") and not nodes[0].has(*_TURN_LISTS):
        if archive := chat_messages.conversation(_turns(nodes, context), context):
            yield archive
    else:
        for node in nodes:
            yield from _record(node, context)


def _record(node: Node, context: ImportContext) -> Iterator[Archive]:
    if isinstance(node.value, list):
        yield from _conversations(node.items(), context)
    elif native.is_ours(node):
        yield native.read(node, context)
    elif node.has(*_TURN_LISTS):
        listed = node.get(*_TURN_LISTS).items()
        if listed and (listed[0].has(*_TURN_LISTS) or sillytavern.is_row(listed[0])):
            yield from _conversations(listed, context)
            return
        context.skip_fields(node, _BESIDE_TURNS)
        prompt = chat_messages.ChatMessage(
            node, "system", openai.read_content(node.get("system", "system_prompt"), context)
        )
        if archive := chat_messages.conversation(
            [prompt, *_turns(listed, context)], context, node.get("title").text()
        ):
            yield archive
    elif node.has("members") and node.has("chats", "chat_id"):
        raise node.error("this is a SillyTavern group's settings. Import its chats, and its members' cards.")
    elif cards.is_card(node):
        yield cards.read(node, context)
    elif node.has("data") and isinstance(node.value["data"], list):
        yield from _record(node.get("data"), context)
    else:
        raise node.error(f'this is not a conversation: it has no "messages" or "conversations". {_KNOWN}')


def _turns(nodes: list[Node], context: ImportContext) -> list[chat_messages.ChatMessage]:
    """Data sets mix the two spellings freely, so each turn speaks for itself."""
    read = ((sharegpt if node.has("from", "value") else openai).read_turn(node, context) for node in nodes)
    return [turn for turn in read if turn]


def read_agents(path: Path, config: Config) -> tuple[list[AgentSpec], list[str]]:
    """The agents of a character card, or of any file that imports, and sentences on what was skipped."""
    imported = read_file(path, config)
    agents = {agent.name: agent for archive in imported.archives for agent in archive.setup.agents}
    if not agents:
        raise InputError(f"{path}: there is no agent in this file.")
    return [AgentSpec.of(agent) for agent in agents.values()], imported.notes
