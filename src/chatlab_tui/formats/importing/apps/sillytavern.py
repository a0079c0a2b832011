"""SillyTavern chats: an optional header, then a row for each message, with its swipes."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import NamedTuple

from msgspec.structs import replace

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Generation
from chatlab_tui.formats.importing.apps.cards import fill_placeholders
from chatlab_tui.formats.importing.building.builder import ConversationBuilder
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.building.dates import read_date
from chatlab_tui.formats.importing.containers.json_nodes import Node
from chatlab_tui.text import one_line

_ATTACHED = {
    "image": "image",
    "media": "image",
    "file": "attachment",
    "files": "attachment",
    "tool_invocations": "tool call",
}
_DEFAULT_PERSONAS = ("You", "User")
_METADATA = {"world_info": "lorebook", "note_prompt": "author's note"}


def is_row(node: Node) -> bool:
    return node.has("mes") or _is_header(node)


def _is_header(node: Node) -> bool:
    has_header_keys = node.has("user_name", "character_name", "chat_metadata")
    return has_header_keys and not node.has("mes", "messages", "conversations")


def read(rows: Iterable[Node], context: ImportContext) -> Iterator[Archive]:
    """Each header starts a chat, so files that were joined end to end come apart again."""
    context.remark("A chat file holds no character descriptions, so its agents have no system prompt yet.")
    # One reading runs a chat ahead of the other, to learn who is in it.
    for (header, rows_ahead), (_, chat_rows) in zip(_chats(rows), _chats(rows), strict=True):
        yield _chat(header, _cast_of(header, rows_ahead), chat_rows, context)


def _chats(rows: Iterable[Node]) -> Iterator[tuple[Node, Iterator[Node]]]:
    """Yields each chat's header and its other rows. A missing header is a null node."""
    headers_seen = 0

    def chat_number(row: Node) -> int:
        nonlocal headers_seen
        if not is_row(row):
            raise row.error('this row of the chat has no "mes".')
        if _is_header(row):
            headers_seen += 1
        return headers_seen

    for _, chat in groupby(rows, chat_number):
        yield _header_and_rows(chat)


def _header_and_rows(chat: Iterator[Node]) -> tuple[Node, Iterator[Node]]:
    first = next(chat)
    if _is_header(first):
        return first, chat
    return first.get("header"), chain([first], chat)


class _Cast(NamedTuple):
    user: str  # the persona's name, if it is known
    character: str  # the one that the header names, if any
    speakers: set[str]  # all who speak aloud


def _cast_of(header: Node, rows: Iterable[Node]) -> _Cast:
    user = _header_name(header, "user_name")
    character = _header_name(header, "character_name")
    speakers = {character}
    for row in rows:
        if not user and row.get("is_user").flag():
            user = row.get("name").text()
        # A hidden row may be a character's, or the program's own. Only a character also speaks aloud.
        if not row.get("is_system").flag():
            speakers.add(row.get("name").text())
    return _Cast(user, character, speakers)


def _header_name(header: Node, key: str) -> str:
    name = header.get(key).text()
    return "" if name == "unused" else name


def _chat(header: Node, cast: _Cast, rows: Iterable[Node], context: ImportContext) -> Archive:
    metadata = header.get("chat_metadata")
    context.skip_fields(metadata, _METADATA)
    premise = metadata.get("scenario").text() if metadata.has("scenario") else ""
    builder = ConversationBuilder(context, premise=premise)

    for number, row in enumerate(rows):
        is_user = row.get("is_user").flag()
        name = row.get("name").text()
        if not name:
            name = cast.user if is_user else cast.character
        if is_user:
            speaker = builder.speaker("" if name in _DEFAULT_PERSONAS else name, human=True)
        else:
            speaker = builder.speaker(name, human=_is_narration(row) or name not in cast.speakers)

        texts, shown = _swipes(row)
        if number == 0:  # SillyTavern fills in a greeting's placeholders only as it shows them
            texts = [fill_placeholders(text, name, cast.user or context.config.user.name) for text in texts]
        _add_swipes(builder, speaker, row, texts, shown, context)

    if cast.character and not builder.setup.agents:
        builder.speaker(cast.character, human=False)
    if cast.user not in ("", *_DEFAULT_PERSONAS, context.config.user.name):
        persona = one_line(cast.user, 80)
        context.remark(f'To carry on as "{persona}", open the conversation with --as and that name.')
    archive = builder.archive()
    title = one_line("Chat with " + ", ".join(agent.name for agent in archive.setup.agents), 80)
    return replace(archive, setup=replace(archive.setup, title=title))


def _is_narration(row: Node) -> bool:
    extra = row.get("extra")
    return extra.has("type") and extra.get("type").value == "narrator"


def _swipes(row: Node) -> tuple[list[str], int]:
    """Returns the row's alternative texts, and the index of the one that was showing."""
    text = _words(row.get("mes"))
    texts = [_words(swipe) for swipe in row.get("swipes").items()]
    number = row.get("swipe_id").text()
    if number.isdecimal() and len(number) < 9 and int(number) < len(texts):
        texts[int(number)] = text  # an edit is not always copied back to its swipe
        return texts, int(number)
    if text not in texts:
        texts.append(text)
    return texts, texts.index(text)


def _add_swipes(
    builder: ConversationBuilder,
    speaker: str,
    row: Node,
    texts: list[str],
    shown: int,
    context: ImportContext,
) -> None:
    """Swipes become siblings, and the chat goes on from the one that was showing."""
    swipe_details = list(row.get("swipe_info").items())
    parent = builder.head
    head = parent
    for index, text in enumerate(texts):
        if index == shown:
            details = row
        elif index < len(swipe_details):
            details = swipe_details[index]
        else:
            details = row.get("swipe")  # no row has this key, so it stands for no details
        context.skip_fields(details.get("extra"), _ATTACHED)
        builder.head = parent
        builder.add(
            speaker,
            text,
            row,
            read_date(details.get("send_date"), context),
            hidden=row.get("is_system").flag(),
            generation=_reply(details.get("extra")),
        )
        if index == shown:
            head = builder.head
    builder.head = head


def _words(node: Node) -> str:
    """Returns a message's text, which Chub wraps in an object."""
    return node.get("message").text() if node.has("message") else node.text()


def _reply(extra: Node) -> Generation | None:
    if not extra.has("model", "reasoning"):
        return None
    api = extra.get("api").text()
    model = extra.get("model").text()
    reasoning = extra.get("reasoning").text()
    if not model and not reasoning:
        return None
    return Generation(model=f"{api}/{model}" if api and model else model, reasoning=reasoning)
