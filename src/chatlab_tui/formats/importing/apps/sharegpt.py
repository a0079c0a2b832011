"""ShareGPT records."""

from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, Role, turn_of
from chatlab_tui.formats.importing.building.content import Content
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.containers.json_nodes import Node

_ROLES: dict[str, Role] = {
    "system": "system",
    "human": "user",
    "user": "user",
    **dict.fromkeys(("gpt", "chatgpt", "assistant", "model", "bot", "bing", "bard"), "assistant"),
}
_TOOL_ROLES = {
    "observation": "tool result",
    "tool": "tool result",
    "function_response": "tool result",
    "function_call": "tool call",
    "tool_call": "tool call",
}


def read_turn(node: Node, context: ImportContext) -> ChatMessage | None:
    """Returns the turn, or None if all of it is skipped."""
    sender = node.get("from").text().strip()
    if not sender:
        raise node.error('this turn has no "from".')
    if not node.has("value", "text"):
        raise node.error('this turn has no "value".')
    if noun := _TOOL_ROLES.get(sender.lower()):
        context.skip(noun)
        return None

    content = Content(context, node.get("value", "text"))
    if role := _ROLES.get(sender.lower()):
        return turn_of(node, role, content, node.get("name").text())
    # Group data has speakers' names in place of roles.
    context.remark('Senders other than "human", "gpt" and "system" became agents, under those names.')
    return turn_of(node, "assistant", content, sender)
