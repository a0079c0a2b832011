"""A prompt that Google AI Studio saved. It has no id and no title: its file's name stands for both."""

import re

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, read_role, turn_of
from chatlab_tui.formats.importing.building.chat_tree import ChatTree
from chatlab_tui.formats.importing.building.content import Content
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.building.dates import read_date
from chatlab_tui.formats.importing.building.uploads import Upload, of_base64
from chatlab_tui.formats.importing.containers.json_nodes import Node

_TOOLS = {"executableCode": "tool call", "codeExecutionResult": "tool result"}
_ADDED_TO_NAME = re.compile(r"( ?\(\d+\))?(\.json|\.txt)?$", re.IGNORECASE)  # by a browser's download


def is_record(node: Node) -> bool:
    return node.has("chunkedPrompt")


def read(record: Node, context: ImportContext) -> Archive:
    tree = ChatTree(record, context, "aistudio", "gemini")
    model = record.get("runSettings").get("model").text().removeprefix("models/")
    instruction = record.get("systemInstruction")
    if instruction.value:
        tree.add_prompt(Content(context, instruction).text)
    for chunk in record.get("chunkedPrompt").get("chunks").items():
        tree.add(_turn(chunk, model, context))
    return tree.archive("", _ADDED_TO_NAME.sub("", context.file_name))


def _turn(chunk: Node, model: str, context: ImportContext) -> ChatMessage:
    role = read_role(chunk)
    content = Content(context, chunk.get("parts"))
    # The parts are the pieces in which the text was streamed, and an edit does not reach them.
    text = chunk.get("text").text()
    if chunk.get("isThought").flag():
        content.thoughts = [text or "".join(content.thoughts + content.texts)]
        content.texts = []
    else:
        content.texts = [text or "".join(content.texts)]
    context.skip_fields(chunk, _TOOLS)
    _add_files(chunk, content)
    name = "Gemini" if role == "assistant" else ""
    return turn_of(chunk, role, content, name, model, read_date(chunk.get("createTime"), context))


def _add_files(chunk: Node, content: Content) -> None:
    """A file is in a field such as "inlineImage", "driveDocument" or "youtubeVideo"."""
    parts_had_files = bool(content.files)  # then the inline fields only repeat them
    for key, field in chunk.fields():
        if key.startswith("inline") and field.value and not parts_had_files:
            content.files.append(of_base64("", field.get("mimeType").text(), field.get("data").text()))
        elif key.startswith("drive") and field.has("id"):
            content.files.append(Upload(f"https://drive.google.com/file/d/{field.get('id').text()}", key))
        elif key.startswith("youtube") and field.has("id"):
            content.files.append(Upload(f"https://youtu.be/{field.get('id').text()}", key))
