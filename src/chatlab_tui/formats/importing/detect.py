"""Telling from its content what a file is, and reading the conversations in it."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from chatlab_tui.config.config import Config
from chatlab_tui.config.toml_files import MAX_BYTES, located
from chatlab_tui.core.cast import AgentSettings
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.importing.apps import (
    ai_studio,
    card_files,
    cards,
    chatgpt,
    claude,
    gemini,
    librechat,
    open_webui,
    openai,
    sharegpt,
    sillytavern,
)
from chatlab_tui.formats.importing.building import chat_messages
from chatlab_tui.formats.importing.building.builder import ImportContext
from chatlab_tui.formats.importing.building.content import Content
from chatlab_tui.formats.importing.containers.json_nodes import ContentError, Node
from chatlab_tui.formats.importing.containers.json_reader import values_in
from chatlab_tui.formats.importing.containers.zip_file import ZIP, ZipFile, base_name
from chatlab_tui.formats.importing.own import jsonl, native
from chatlab_tui.text import one_line, well_formed

_TURN_LISTS = ("messages", "conversations", "conversation", "items")
_BESIDE_TURNS = {
    **dict.fromkeys(("images", "image"), "image"),
    **dict.fromkeys(("videos", "video"), "video"),
    **dict.fromkeys(("audios", "audio"), "audio clip"),
    **dict.fromkeys(("tools", "functions"), "tool definition"),
    **dict.fromkeys(("chosen", "rejected"), "ranked answer"),
}
_APPS = (chatgpt, claude, ai_studio, open_webui, librechat, gemini)
_KNOWN = (
    "chatlab imports the exports of ChatGPT, Claude, AI Studio, Open WebUI and LibreChat, its own JSON, "
    "OpenAI and Gemini messages, ShareGPT, SillyTavern chats and character cards."
)
MAX_FILE_BYTES = 2 << 30  # of JSON in a file; pictures and pipes have the smaller limit of other input
_LOOKED_AT = 10  # records, to tell an export even if its first ones are odd
_MAX_BARREN = 100_000
_SCENARIO = re.compile(rb"^\[\[agents\]\]", re.MULTILINE)


class ImportFile:
    """Iterating reads the file, one conversation at a time. The rest is known once that is done."""

    def __init__(
        self, path: Path, config: Config, progress: Callable[[int], object] = lambda read: None
    ) -> None:
        """`progress` hears now and then how many messages have been read."""
        self._path, self._context = path, ImportContext(config, progress)
        self._context.file_name = well_formed(path.name)
        self.conversations = 0
        self.has_models = False  # in its last conversation

    @property
    def refused(self) -> int:
        """How many conversations of an export could not be read."""
        return self._context.refused.total()

    @property
    def refusals(self) -> list[str]:
        """Sentences that name them, and the causes."""
        return self._context.refusals

    @property
    def notes(self) -> list[str]:
        """Sentences about what was skipped or changed."""
        return self._context.notes

    def __iter__(self) -> Iterator[Archive]:
        with located(self._path), _opened(self._path) as file:
            for archive in _archives(file, self._context):
                self.conversations += 1
                self.has_models = any(agent.model for agent in archive.setup.agents)
                yield archive
            if not self.conversations:
                raise InputError(
                    " ".join(["there is no conversation in this file.", *self.refusals[:3], *self.notes])
                )


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """A pipe is copied, because parts of a file are read twice."""
    try:
        with (
            path.open("rb") as file,
            TemporaryFile() if not file.seekable() or path.is_char_device() else nullcontext(file) as copy,
        ):
            while copy is not file and copy.tell() <= MAX_BYTES and (data := file.read(1 << 20)):
                copy.write(data)
            copy.seek(0)
            start, size = copy.read(8), copy.seek(0, 2)
            limit = MAX_FILE_BYTES if copy is file and not start.startswith(card_files.PNG) else MAX_BYTES
            if size > limit and not (copy is file and start.startswith(ZIP)):  # a zip has limits inside
                raise InputError(f"larger than the limit of {limit >> 20:,} MB. Split it into smaller files.")
            copy.seek(0)
            yield copy
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None


class _Values:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def __iter__(self) -> Iterator[Node]:
        return values_in(self._file)


def _archives(file: IO[bytes], context: ImportContext) -> Iterator[Archive]:
    start = file.read(1 << 20)
    if start.startswith(card_files.PNG):
        context.skip("portrait")
        yield _packed_card(card_files.from_png(start + file.read()), context)
    elif start.startswith(ZIP):
        yield from _zipped(ZipFile(file), context)
    elif _SCENARIO.search(start):
        raise InputError("this is a scenario. Start it with: chatlab new")
    else:
        yield from _conversations(_Values(file), context)


def _zipped(packed: ZipFile, context: ImportContext) -> Iterator[Archive]:
    if (card := card_files.from_charx(packed)) is not None:
        yield _packed_card(card, context)
        return
    if not (members := packed.conversations()):
        raise InputError(
            "this zip file holds no conversations.json or card.json. Unpack it, and import the files inside."
        )
    context.zip = packed
    for member in members:
        context.file_name, context.position = base_name(member), 0
        with (
            located(one_line(member.filename, 200)),
            packed.unpacked(member, MAX_FILE_BYTES, context.show_progress) as file,
        ):
            yield from _conversations(_Values(file), context)


def _packed_card(card: bytes, context: ImportContext) -> Archive:
    with located("the card inside"):
        if not (node := next(values_in(io.BytesIO(card)), None)):
            raise InputError("it is empty.")
        return cards.read(node, context)


def _conversations(nodes: Iterable[Node], context: ImportContext) -> Iterator[Archive]:
    """`nodes` are either the messages of one conversation, or whole records. Some readers go twice."""
    if not (first := next(rest := iter(nodes), None)):
        return
    if sillytavern.is_row(first):
        yield from sillytavern.read(nodes, context)
    elif jsonl.is_line(first):
        yield from jsonl.read(nodes, context)
    elif first.has("role", "from", "content") and not first.has(*_TURN_LISTS):
        if archive := chat_messages.conversation(_turns(chain([first], rest), context), context):
            yield archive
    else:
        # Looking past a list would read all of it.
        start = [first] if isinstance(first.value, list) else [first, *islice(rest, _LOOKED_AT)]
        is_export = any(_reader_of(node) for node in start if isinstance(node.value, dict))
        for node in chain(start, rest):
            context.barren += 1
            for archive in (_exported if is_export else _record)(node, context):
                context.barren = 0
                yield archive
            if context.barren > _MAX_BARREN:
                raise node.error(f"{_MAX_BARREN:,} records in a row hold no conversation. {_KNOWN}")


def _reader_of(node: Node) -> Callable[[Node, ImportContext], Archive] | None:
    """For a conversation from a chat app."""
    return next((app.read for app in _APPS if app.is_record(node)), None)


def _exported(node: Node, context: ImportContext) -> Iterator[Archive]:
    """Nobody can mend a vendor's export, so one odd conversation does not stop the rest."""
    context.position += 1
    try:
        for archive in _record(node, context):
            context.show_progress()
            yield archive
    except ContentError as error:
        title = node.get("title", "name").value if node.has("title", "name") else None
        what = f"conversation {context.position:,}"
        what += f" of {one_line(context.file_name, 80)}" if context.zip else ""
        what += f', "{one_line(title, 80)}"' if title and isinstance(title, str) else ""
        # Most exports are one long line.
        context.refuse(what, str(error).removeprefix("line 1: ").removesuffix(f" {_KNOWN}"))


def _record(node: Node, context: ImportContext) -> Iterator[Archive]:
    if read := _reader_of(node):
        yield read(node, context)
    elif isinstance(node.value, list):
        yield from _conversations(node.items(), context)
    elif native.is_ours(node):
        yield native.read(node, context)
    elif node.has(*_TURN_LISTS):
        listed = node.get(*_TURN_LISTS).items()
        if (first := next(iter(listed), None)) and (first.has(*_TURN_LISTS) or sillytavern.is_row(first)):
            yield from _conversations(listed, context)
            return
        context.skip_fields(node, _BESIDE_TURNS)
        prompt = chat_messages.ChatMessage(
            node, "system", Content(context, node.get("system", "system_prompt")).text
        )
        if archive := chat_messages.conversation(
            chain([prompt], _turns(listed, context)), context, node.get("title").text()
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


def _turns(nodes: Iterable[Node], context: ImportContext) -> Iterator[chat_messages.ChatMessage]:
    """Data sets mix the two spellings freely, so each turn speaks for itself."""
    read = ((sharegpt if node.has("from", "value") else openai).read_turn(node, context) for node in nodes)
    return filter(None, read)


def read_agents(path: Path, config: Config) -> tuple[list[AgentSettings], list[str]]:
    """The agents of a character card, or of any file that imports, and sentences on what was skipped."""
    imported = ImportFile(path, config)
    agents = {agent.name: agent for archive in imported for agent in archive.setup.agents}
    if not agents:
        raise InputError(f"{path}: there is no agent in this file.")
    return [agent.settings for agent in agents.values()], imported.notes
