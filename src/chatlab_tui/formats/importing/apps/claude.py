"""Claude.ai's export. Older ones list the messages in order; newer ones also name their parents."""

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.importing.apps.openai import read_role
from chatlab_tui.formats.importing.building.builder import ImportContext
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, turn_of
from chatlab_tui.formats.importing.building.chat_tree import ChatTree
from chatlab_tui.formats.importing.building.content import Content, parts_of
from chatlab_tui.formats.importing.building.dates import read_date
from chatlab_tui.formats.importing.building.enclosures import Enclosure, of_text
from chatlab_tui.formats.importing.containers.json_nodes import Node
from chatlab_tui.text import fenced


def is_record(node: Node) -> bool:
    return node.has("chat_messages")


def read(record: Node, context: ImportContext) -> Archive:
    tree, model = ChatTree(record, context, "claude", "anthropic"), record.get("model").text()
    for message in record.get("chat_messages").items():
        parent = message.get("parent_message_uuid").text() or None
        tree.add(_turn(message, model, context), message.get("uuid").text(), parent)
    return tree.archive(
        record.get("uuid").text(),
        record.get("name").text(),
        read_date(record.get("created_at"), context),
        record.get("current_leaf_message_uuid").text(),
    )


def _turn(message: Node, model: str, context: ImportContext) -> ChatMessage:
    role, content, blocks = (
        read_role(message, "sender"),
        Content(context),
        list(parts_of(message.get("content"))),
    )
    for block in blocks:
        if document := _document(block):
            content.texts.append(document)
        else:
            content.read(block)
    # Beside blocks, "text" only repeats them, with the reasoning mixed in.
    if not content and not any(block.has("input") for block in blocks):
        content.texts.append(message.get("text").text())
    for upload in message.get("attachments").items():
        name = upload.get("file_name").text() or "pasted.txt"
        content.files.append(of_text(name, upload.get("extracted_content").text()))
    # Only the names of pictures and other uploads are exported, and in up to three lists.
    listed = {file.name for file in content.files}
    names = (
        file.get("file_name").text() for key in ("files", "files_v2") for file in message.get(key).items()
    )
    content.files += (
        Enclosure(name) for name in dict.fromkeys(names) if name not in listed and (name or not listed)
    )
    created = read_date(message.get("created_at"), context)
    return turn_of(message, role, content, "Claude" if role == "assistant" else "", model, created)


def _document(block: Node) -> str:
    """An artifact, or a file that Claude wrote, is a tool call in form but part of the reply."""
    if not block.has("input") or block.get("name").value not in ("artifacts", "create_file"):
        return ""
    given = block.get("input")
    title = given.get("title", "path", "id").text()
    if text := given.get("content", "file_text").text():
        return f"{title}:\n\n{fenced(text)}"
    if old := given.get("old_str").text():
        return f"Changed in {title}:\n\n{fenced(old)}\n\nto:\n\n{fenced(given.get('new_str').text())}"
    return ""
