"""Open WebUI's export. Several models may answer in one chat, and each becomes an agent."""

import html
import re

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.importing.apps.openai import read_role
from chatlab_tui.formats.importing.building.builder import ImportContext
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, turn_of
from chatlab_tui.formats.importing.building.chat_tree import ChatTree
from chatlab_tui.formats.importing.building.content import Content
from chatlab_tui.formats.importing.building.dates import read_date
from chatlab_tui.formats.importing.building.enclosures import Enclosure, of_text, of_url
from chatlab_tui.formats.importing.containers.json_nodes import Node

# Reasoning and tool calls are HTML in a reply's text. A block that was cut off runs to the end.
_DETAILS = re.compile(
    r'<details type="(reasoning|tool_calls|code_interpreter)"(.*?)(?:</details>\s*|\Z)', re.DOTALL
)
_QUOTED = re.compile(r"^> ?", re.MULTILINE)


def is_record(node: Node) -> bool:
    chat = _chat(node)
    return (chat.has("history") and chat.get("history").has("messages")) or (
        chat is not node and chat.has("messages")
    )


def _chat(record: Node) -> Node:
    """Older exports have no wrapper round it."""
    return record.get("chat") if record.has("chat") else record


def read(record: Node, context: ImportContext) -> Archive:
    tree, chat = ChatTree(record, context, "openwebui"), _chat(record)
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
    role, content = read_role(message), Content(context, message.get("content"))

    def set_apart(block: re.Match[str]) -> str:
        if block[1] == "reasoning":
            thought = block[2].partition("</summary>" if "</summary>" in block[2] else ">")[2]
            content.thoughts.append(_QUOTED.sub("", html.unescape(thought)).strip())
        else:
            context.skip("tool call")
        return ""

    name = model = ""
    if role == "assistant":
        content.texts = [_DETAILS.sub(set_apart, text) for text in content.texts]
        if not content:
            content.read(message.get("output"))
        model = message.get("model").text()
        name = message.get("modelName").text() or model.rpartition("/")[2]
    content.files += map(_file, message.get("files").items())
    return turn_of(message, role, content, name, model, read_date(message.get("timestamp"), context))


def _file(file: Node) -> Enclosure:
    name, stored = file.get("name").text(), file.get("file")
    if stored.has("data") and (text := stored.get("data").get("content").text()):
        return of_text(name, text)
    return of_url(name, file.get("content_type", "type").text(), file.get("url").text())
