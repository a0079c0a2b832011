"""LibreChat's export of a conversation, as a list of messages or with each inside its parent."""

from msgspec.structs import replace

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, turn_of
from chatlab_tui.formats.importing.building.chat_tree import ChatTree
from chatlab_tui.formats.importing.building.content import Content, parts_of
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.building.dates import read_date
from chatlab_tui.formats.importing.building.uploads import Upload, of_text, of_url
from chatlab_tui.formats.importing.containers.json_nodes import Node

_PROVIDERS = {"openAI": "openai", "anthropic": "anthropic", "google": "gemini"}


def is_record(node: Node) -> bool:
    if node.has("conversationId") and isinstance(node.get("messages").value, list):
        first = node.get("messages").first()
        return first is None or first.has("messageId", "isCreatedByUser")
    return node.has("messagesTree")


def read(record: Node, context: ImportContext) -> Archive:
    provider = _PROVIDERS.get(record.get("endpoint").text(), "")
    tree = ChatTree(record, context, "librechat", provider)
    options = record.get("options")
    tree.add_prompt(options.get("promptPrefix", "system", "instructions").text())
    model = options.get("model").text()
    for first in record.get("messagesTree", "messages").items():
        stack = [(first, "")]  # each message, with the key of the one that it is nested in
        while stack:
            message, nested_in = stack.pop()
            key = message.get("messageId").text()
            parent = nested_in or message.get("parentMessageId").text()
            tree.add(_turn(message, model, context), key, parent or None)
            stack += reversed([(child, key) for child in message.get("children").items()])
    return tree.archive(record.get("conversationId").text(), record.get("title").text())


def _turn(message: Node, default_model: str, context: ImportContext) -> ChatMessage:
    if not message.has("text", "content"):
        raise message.error('a message has no "text".')
    content = _content(message, context)
    created = read_date(message.get("createdAt"), context)
    if message.get("isCreatedByUser").flag():
        return turn_of(message, "user", content, created=created)
    model = message.get("model").text() or default_model
    reply = turn_of(message, "assistant", content, message.get("sender").text(), model, created)
    # A failed reply's text is the error, which no model should take for an answer.
    return replace(reply, hidden=message.get("error").flag())


def _content(message: Node, context: ImportContext) -> Content:
    content = Content(context)
    for part in parts_of(message.get("content")):
        if part.has("type") and part.get("type").value == "error":
            context.skip("error message")
        else:
            content.read(part)
    if not content.text:
        content.texts.append(message.get("text").text())
    for key in ("files", "attachments"):
        for file in message.get(key).items():
            if file.has("filename", "filepath", "file_id"):  # the others are the results of a search
                content.files.append(_file(file))
    return content


def _file(file: Node) -> Upload:
    name = file.get("filename").text()
    if text := file.get("text").text():
        return of_text(name, text)
    return of_url(name, file.get("type").text(), file.get("filepath").text())
