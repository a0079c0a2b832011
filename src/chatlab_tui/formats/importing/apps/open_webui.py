"""Open WebUI's export. Several models may answer in one chat, and each becomes an agent."""

import html
import re

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, read_role, turn_of
from chatlab_tui.formats.importing.building.chat_tree import ChatTree
from chatlab_tui.formats.importing.building.content import Content
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.building.dates import read_date
from chatlab_tui.formats.importing.building.uploads import Upload, of_text, of_url
from chatlab_tui.formats.importing.containers.json_nodes import Node

# Reasoning and tool calls are HTML in a reply's text. A block that was cut off runs to the end.
_DETAILS = re.compile(
    r"""
    <details[ ]type="(?P<type> reasoning | tool_calls | code_interpreter )"
    (?P<rest> .*? ) (?: </details>\s* | \Z )
    """,
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"^> ?", re.MULTILINE)


def is_record(node: Node) -> bool:
    chat = _chat(node)
    if chat.has("history") and chat.get("history").has("messages"):
        return True
    return node.has("chat") and chat.has("messages")


def _chat(record: Node) -> Node:
    """Returns the chat in a record. Older exports have no wrapper around it."""
    return record.get("chat") if record.has("chat") else record


def read(record: Node, context: ImportContext) -> Archive:
    tree = ChatTree(record, context, "openwebui")
    chat = _chat(record)
    tree.add_prompt(chat.get("params").get("system").text() or chat.get("system").text())
    history = chat.get("history")
    if history.get("messages").value:
        for key, message in history.get("messages").fields():
            turn = _turn(message, context) if message.has("role") else None
            tree.add(turn, key, message.get("parentId").text())
    else:
        for message in chat.get("messages").items():
            tree.add(_turn(message, context))
    return tree.archive(
        record.get("id").text(),
        record.get("title").text() or chat.get("title").text(),
        read_date(record.get("created_at", "timestamp"), context),
        history.get("currentId").text(),
    )


def _turn(message: Node, context: ImportContext) -> ChatMessage:
    role = read_role(message)
    content = Content(context, message.get("content"))
    name = ""
    model = ""
    if role == "assistant":
        _take_out_details(content, context)
        if not content:
            content.read(message.get("output"))
        model = message.get("model").text()
        name = message.get("modelName").text() or model.rpartition("/")[2]
    content.files += [_file(file) for file in message.get("files").items()]
    return turn_of(message, role, content, name, model, read_date(message.get("timestamp"), context))


def _take_out_details(content: Content, context: ImportContext) -> None:
    """Moves reasoning out of a reply's text, and drops its tool calls."""
    for text in content.texts:
        for block in _DETAILS.finditer(text):
            if block["type"] != "reasoning":
                context.skip("tool call")
                continue
            heading_end = "</summary>" if "</summary>" in block["rest"] else ">"
            thought = block["rest"].partition(heading_end)[2]
            content.thoughts.append(_QUOTED.sub("", html.unescape(thought)).strip())
    content.texts = [_DETAILS.sub("", text) for text in content.texts]


def _file(file: Node) -> Upload:
    name = file.get("name").text()
    stored = file.get("file")
    text = stored.get("data").get("content").text() if stored.has("data") else ""
    if text:
        return of_text(name, text)
    return of_url(name, file.get("content_type", "type").text(), file.get("url").text())
