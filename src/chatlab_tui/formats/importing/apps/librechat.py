"""LibreChat's export of a conversation, as a list of messages or with each inside its parent."""

from msgspec.structs import replace

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.importing.building.builder import ImportContext
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, turn_of
from chatlab_tui.formats.importing.building.chat_tree import ChatTree
from chatlab_tui.formats.importing.building.content import Content, parts_of
from chatlab_tui.formats.importing.building.dates import read_date
from chatlab_tui.formats.importing.building.enclosures import Enclosure, of_text, of_url
from chatlab_tui.formats.importing.containers.json_nodes import Node

_PROVIDERS = {"openAI": "openai", "anthropic": "anthropic", "google": "gemini"}


def is_record(node: Node) -> bool:
    if node.has("conversationId") and node.has("messages") and isinstance(node.value["messages"], list):
        first = next(iter(node.get("messages").items()), None)
        return not first or first.has("messageId", "isCreatedByUser")
    return node.has("messagesTree")


def read(record: Node, context: ImportContext) -> Archive:
    tree = ChatTree(record, context, "librechat", _PROVIDERS.get(record.get("endpoint").text(), ""))
    options = record.get("options")
    tree.add_prompt(options.get("promptPrefix", "system", "instructions").text())
    for first in record.get("messagesTree", "messages").items():
        stack: list[tuple[Node, str | None]] = [(first, None)]
        while stack:
            message, parent = stack.pop()
            key, turn = message.get("messageId").text(), _turn(message, options.get("model").text(), context)
            tree.add(turn, key, parent or message.get("parentMessageId").text() or None)
            stack += reversed([(child, key) for child in message.get("children").items()])
    return tree.archive(record.get("conversationId").text(), record.get("title").text())


def _turn(message: Node, model: str, context: ImportContext) -> ChatMessage:
    if not message.has("text", "content"):
        raise message.error('a message has no "text".')
    content, failed = Content(context), message.get("error").flag()
    for part in parts_of(message.get("content")):
        if part.has("type") and part.get("type").value == "error":
            context.skip("error message")
        else:
            content.read(part)
    if not content.text:
        content.texts.append(message.get("text").text())
    content.files += (_file(file) for key in ("files", "attachments") for file in _files(message.get(key)))
    created = read_date(message.get("createdAt"), context)
    if message.get("isCreatedByUser").flag():
        return turn_of(message, "user", content, created=created)
    name, model = message.get("sender").text(), message.get("model").text() or model
    # A failed reply's text is the error, which no model should take for an answer.
    return replace(turn_of(message, "assistant", content, name, model, created), hidden=failed)


def _files(listed: Node) -> list[Node]:
    """The results of a search are listed among them."""
    return [file for file in listed.items() if file.has("filename", "filepath", "file_id")]


def _file(file: Node) -> Enclosure:
    name = file.get("filename").text()
    if text := file.get("text").text():
        return of_text(name, text)
    return of_url(name, file.get("type").text(), file.get("filepath").text())
