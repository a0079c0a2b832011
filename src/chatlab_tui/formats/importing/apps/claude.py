"""Claude.ai's export. Older ones list the messages in order; newer ones also name their parents."""

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, read_role, turn_of
from chatlab_tui.formats.importing.building.chat_tree import ChatTree
from chatlab_tui.formats.importing.building.content import Content, parts_of
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.building.dates import read_date
from chatlab_tui.formats.importing.building.uploads import Upload, of_text
from chatlab_tui.formats.importing.containers.json_nodes import Node
from chatlab_tui.text import fenced


def is_record(node: Node) -> bool:
    return node.has("chat_messages")


def read(record: Node, context: ImportContext) -> Archive:
    tree = ChatTree(record, context, "claude", "anthropic")
    model = record.get("model").text()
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
    role = read_role(message, "sender")
    content = Content(context)
    blocks = list(parts_of(message.get("content")))
    for block in blocks:
        if document := _document(block):
            content.texts.append(document)
        else:
            content.read(block)
    # Beside blocks, "text" only repeats them, with the reasoning mixed in.
    if not content and not any(block.has("input") for block in blocks):
        content.texts.append(message.get("text").text())
    _add_files(message, content)
    name = "Claude" if role == "assistant" else ""
    return turn_of(message, role, content, name, model, read_date(message.get("created_at"), context))


def _add_files(message: Node, content: Content) -> None:
    for upload in message.get("attachments").items():
        name = upload.get("file_name").text() or "pasted.txt"
        content.files.append(of_text(name, upload.get("extracted_content").text()))

    # Only the names of pictures and other uploads are exported, and one file may be in each of the lists.
    known = {file.name for file in content.files}
    if known:
        known.add("")  # a nameless entry repeats a pasted text
    for key in ("files", "files_v2"):
        for file in message.get(key).items():
            name = file.get("file_name").text()
            if name not in known:
                known.add(name)
                content.files.append(Upload(name))


def _document(block: Node) -> str:
    """Returns the text of an artifact or a written file. It has the form of a tool call, but is the reply."""
    if not block.has("input") or block.get("name").value not in ("artifacts", "create_file"):
        return ""
    given = block.get("input")
    title = given.get("title", "path", "id").text()
    if text := given.get("content", "file_text").text():
        return f"{title}:\n\n{fenced(text)}"
    if old := given.get("old_str").text():
        return f"Changed in {title}:\n\n{fenced(old)}\n\nto:\n\n{fenced(given.get('new_str').text())}"
    return ""
