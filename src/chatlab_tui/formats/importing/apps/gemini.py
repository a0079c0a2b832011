"""The `contents` of a request to Gemini's API, alone or in the request."""

import hashlib
import json

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, read_role, turn_of
from chatlab_tui.formats.importing.building.chat_tree import ChatTree
from chatlab_tui.formats.importing.building.content import Content, parts_of
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.containers.json_nodes import Node


def is_record(node: Node) -> bool:
    if isinstance(node.value, list):
        first = node.first()
        return first is not None and first.has("parts") and not first.has("content")
    return node.has("contents") and not node.has("setup", "messages", "conversations")


def read(record: Node, context: ImportContext) -> Archive:
    model = ""
    prompt = ""
    contents = record
    if isinstance(record.value, dict):
        model = record.get("model").text().removeprefix("models/")
        contents = record.get("contents")
        settings = record.get("config") if record.has("config") else record  # "config" is the SDKs' form
        prompt = Content(context, settings.get("systemInstruction", "system_instruction")).text
        context.skip_fields(settings, {"tools": "tool definition"})

    tree = ChatTree(record, context, "gemini", "gemini")
    tree.add_prompt(prompt)
    # It has no id, and the records of a data set often start alike, so it is known by all that it holds.
    digest = hashlib.sha256(json.dumps([prompt, model]).encode())
    for node in parts_of(contents):
        digest.update(json.dumps(node.whole(), sort_keys=True).encode())
        if turn := _turn(node, model, context):
            tree.add(turn)
    return tree.archive(digest.hexdigest()[:32], "")


def _turn(node: Node, model: str, context: ImportContext) -> ChatMessage | None:
    """A bare text or part, with no role, is the user's."""
    if node.has("role") and not node.has("parts"):
        raise node.error('this turn has no "parts".')
    content = Content(context, node.get("parts") if node.has("parts") else node)
    if not content:
        return None
    role = read_role(node) if node.has("role") and node.get("role").value else "user"
    return turn_of(node, role, content, "Gemini" if role == "assistant" else "", model)
