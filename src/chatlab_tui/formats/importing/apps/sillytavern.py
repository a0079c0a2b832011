"""SillyTavern chats: an optional header, then a row for each message, with its swipes."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby

from msgspec.structs import replace

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Generation
from chatlab_tui.formats.importing.apps.cards import expand
from chatlab_tui.formats.importing.building.builder import ConversationBuilder, ImportContext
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
_METADATA = {"world_info": "lorebook", "note_prompt": "author's note"}


def is_row(node: Node) -> bool:
    return node.has("mes") or _is_header(node)


def _is_header(node: Node) -> bool:
    return node.has("user_name", "character_name", "chat_metadata") and not node.has(
        "mes", "messages", "conversations"
    )


def read(rows: Iterable[Node], context: ImportContext) -> Iterator[Archive]:
    """Each header starts a chat, so files that were joined end to end come apart again."""
    context.remark("A chat file holds no character descriptions, so its agents have no system prompt yet.")
    # One reading runs a chat ahead of the other, to learn who is in it.
    for (header, ahead), (_, messages) in zip(_chats(rows), _chats(rows), strict=True):
        yield _chat(header, ahead, messages, context)


def _chats(rows: Iterable[Node]) -> Iterator[tuple[Node, Iterator[Node]]]:
    headers = 0

    def chat_number(row: Node) -> int:
        nonlocal headers
        if not is_row(row):
            raise row.error('this row of the chat has no "mes".')
        headers += _is_header(row)
        return headers

    for number, chat in groupby(rows, chat_number):
        first = next(chat)
        yield (first, chat) if number else (first.get("header"), chain([first], chat))  # noqa: B031


def _chat(header: Node, ahead: Iterable[Node], rows: Iterable[Node], context: ImportContext) -> Archive:
    metadata = header.get("chat_metadata")
    context.skip_fields(metadata, _METADATA)
    builder = ConversationBuilder(
        context, premise=metadata.get("scenario").text() if metadata.has("scenario") else ""
    )
    user, character = (
        "" if (name := header.get(key).text()) == "unused" else name
        for key in ("user_name", "character_name")
    )
    characters = {character}
    for row in ahead:
        user = user or (row.get("name").text() if row.get("is_user").flag() else "")
        # A hidden row may be a character's, or the program's own. Only a character also speaks aloud.
        if not row.get("is_system").flag():
            characters.add(row.get("name").text())
    for number, row in enumerate(rows):
        is_user, extra = row.get("is_user").flag(), row.get("extra")
        name = row.get("name").text() or (user if is_user else character)
        narrated = (extra.has("type") and extra.value["type"] == "narrator") or name not in characters
        speaker = builder.speaker("" if is_user and name in ("You", "User") else name, is_user or narrated)
        # SillyTavern fills in a greeting's placeholders only as it shows them.
        names = (name, user or context.config.user.name) if not number else None
        _add_swipes(builder, speaker, row, names, context)
    if character and not builder.setup.agents:
        builder.speaker(character, human=False)
    if user not in ("", "You", "User", context.config.user.name):
        context.remark(
            f'To carry on as "{one_line(user, 80)}", open the conversation with --as and that name.'
        )
    archive = builder.archive()
    title = one_line("Chat with " + ", ".join(agent.name for agent in archive.setup.agents), 80)
    return replace(archive, setup=replace(archive.setup, title=title))


def _add_swipes(
    builder: ConversationBuilder,
    speaker: str,
    row: Node,
    names: tuple[str, str] | None,
    context: ImportContext,
) -> None:
    """Swipes become siblings, and the chat goes on from the one that was showing."""
    shown, texts = _words(row.get("mes")), [_words(swipe) for swipe in row.get("swipes").items()]
    number = row.get("swipe_id").text()
    chosen = int(number) if number.isdecimal() and len(number) < 9 else len(texts)
    if chosen >= len(texts):
        chosen = texts.index(shown) if shown in texts else len(texts)
    texts[chosen : chosen + 1] = [shown]  # an edit is not always copied back to its swipe
    details = list(row.get("swipe_info").items())
    parent = head = builder.head
    for index, text in enumerate(texts):
        about = row if index == chosen else details[index] if index < len(details) else row.get("swipe")
        context.skip_fields(about.get("extra"), _ATTACHED)
        builder.head = parent
        builder.add(
            speaker,
            expand(text, *names) if names else text,
            row,
            read_date(about.get("send_date"), context),
            hidden=row.get("is_system").flag(),
            generation=_reply(about.get("extra")),
        )
        head = builder.head if index == chosen else head
    builder.head = head


def _words(node: Node) -> str:
    """Chub wraps the text in an object."""
    return (node.get("message") if node.has("message") else node).text()


def _reply(extra: Node) -> Generation | None:
    if not extra.has("model", "reasoning"):
        return None
    api, model, reasoning = (extra.get(key).text() for key in ("api", "model", "reasoning"))
    if not model and not reasoning:
        return None
    return Generation(model=f"{api}/{model}" if api and model else model, reasoning=reasoning)
