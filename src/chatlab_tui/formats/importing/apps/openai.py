"""OpenAI's chat messages."""

from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, read_role, turn_of
from chatlab_tui.formats.importing.building.content import Content
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.containers.json_nodes import Node

_TOOL_ROLES = {
    "tool": "tool result",
    "function": "tool result",
    "observation": "tool result",
    "tool_call": "tool call",
    "function_call": "tool call",
}
_EXTRAS = {"tool_calls": "tool call", "function_call": "tool call", "images": "image", "audio": "audio clip"}


def read_turn(node: Node, context: ImportContext) -> ChatMessage | None:
    """Returns the turn, or None if all of it is skipped."""
    if noun := _TOOL_ROLES.get(node.get("role").text().strip().lower()):
        context.skip(noun)
        return None
    role = read_role(node)
    if not node.has("content", "parts", "refusal", *_EXTRAS):
        raise node.error('this message has no "content".')
    context.skip_fields(node, _EXTRAS)

    given = node.get("content", "parts", "refusal")
    content = Content(context, given)
    if not content:
        had_parts = isinstance(given.value, list) and bool(given.value)
        had_extras = any(node.get(key).value for key in _EXTRAS)
        if had_parts or had_extras:  # they are counted already, so it is not also an empty message
            return None
    reasoning = node.get("reasoning_content", "reasoning", "thinking").value
    if isinstance(reasoning, str):
        content.thoughts.append(reasoning)
    return turn_of(node, role, content, node.get("name").text())
