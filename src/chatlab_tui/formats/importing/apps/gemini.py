"""The `contents` of a request to Gemini's API, alone or in the request."""

import hashlib
import json

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.importing.apps.openai import read_role
from chatlab_tui.formats.importing.building.builder import ImportContext
from chatlab_tui.formats.importing.building.chat_messages import turn_of
from chatlab_tui.formats.importing.building.chat_tree import ChatTree
from chatlab_tui.formats.importing.building.content import Content, parts_of
from chatlab_tui.formats.importing.containers.json_nodes import Node


def is_record(node: Node) -> bool:
    if isinstance(node.value, list):
        first = next(iter(node.items()), None)
        return bool(first and first.has("parts") and not first.has("content"))
    return node.has("contents") and not node.has("setup", "messages", "conversations")


def read(record: Node, context: ImportContext) -> Archive:
    tree, model, prompt, contents = ChatTree(record, context, "gemini", "gemini"), "", "", record
    if isinstance(record.value, dict):
        model, contents = record.get("model").text().removeprefix("models/"), record.get("contents")
        holder = record.get("config") if record.has("config") else record  # the SDKs' form
        prompt = Content(context, holder.get("systemInstruction", "system_instruction")).text
        context.skip_fields(holder, {"tools": "tool definition"})
    tree.add_prompt(prompt)
    # It has no id, and the records of a data set often start alike, so it is known by all that it holds.
    digest = hashlib.sha256(json.dumps([prompt, model]).encode())
    for turn in parts_of(contents):
        digest.update(json.dumps(turn.whole(), sort_keys=True).encode())
        if turn.has("role") and not turn.has("parts"):
            raise turn.error('this turn has no "parts".')
        if content := Content(context, turn.get("parts") if turn.has("parts") else turn):
            role = read_role(turn) if turn.has("role") and turn.get("role").value else "user"
            tree.add(turn_of(turn, role, content, "Gemini" if role == "assistant" else "", model))
    return tree.archive(digest.hexdigest()[:32], "")
