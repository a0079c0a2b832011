"""A prompt that Google AI Studio saved. It has no id and no title: its file's name stands for both."""

import re

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.importing.apps.openai import read_role
from chatlab_tui.formats.importing.building.builder import ImportContext
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, turn_of
from chatlab_tui.formats.importing.building.chat_tree import ChatTree
from chatlab_tui.formats.importing.building.content import Content
from chatlab_tui.formats.importing.building.dates import read_date
from chatlab_tui.formats.importing.building.enclosures import Enclosure, of_base64
from chatlab_tui.formats.importing.containers.json_nodes import Node

_TOOLS = {"executableCode": "tool call", "codeExecutionResult": "tool result"}
_ADDED_TO_NAME = re.compile(r"( ?\(\d+\))?(\.json|\.txt)?$", re.IGNORECASE)  # by a browser's download


def is_record(node: Node) -> bool:
    return node.has("chunkedPrompt")


def read(record: Node, context: ImportContext) -> Archive:
    tree = ChatTree(record, context, "aistudio", "gemini")
    model = record.get("runSettings").get("model").text().removeprefix("models/")
    if (instruction := record.get("systemInstruction")).value:
        tree.add_prompt(Content(context, instruction).text)
    for chunk in record.get("chunkedPrompt").get("chunks").items():
        tree.add(_turn(chunk, model, context))
    return tree.archive("", _ADDED_TO_NAME.sub("", context.file_name))


def _turn(chunk: Node, model: str, context: ImportContext) -> ChatMessage:
    role, content = read_role(chunk), Content(context, chunk.get("parts"))
    # The parts are the pieces in which the text was streamed, and an edit does not reach them.
    text = chunk.get("text").text()
    if chunk.get("isThought").flag():
        content.texts, content.thoughts = [], [text or "".join(content.thoughts + content.texts)]
    else:
        content.texts = [text or "".join(content.texts)]
    context.skip_fields(chunk, _TOOLS)
    inline_parts = bool(content.files)
    for key, field in chunk.fields():
        if key.startswith("inline") and field.value and not inline_parts:
            content.files.append(of_base64("", field.get("mimeType").text(), field.get("data").text()))
        elif key.startswith(("drive", "youtube")) and field.has("id"):
            place = "drive.google.com/file/d" if key.startswith("drive") else "youtu.be"
            content.files.append(Enclosure(f"https://{place}/{field.get('id').text()}", key))
    created = read_date(chunk.get("createTime"), context)
    return turn_of(chunk, role, content, "Gemini" if role == "assistant" else "", model, created)
