"""ShareGPT records."""

from chatlab_tui.formats.importing.building.builder import ImportContext
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, Role, turn_of
from chatlab_tui.formats.importing.building.content import Content
from chatlab_tui.formats.importing.containers.json_nodes import Node

_ROLES: dict[str, Role] = {
    "system": "system",
    "human": "user",
    "user": "user",
    **dict.fromkeys(("gpt", "chatgpt", "assistant", "model", "bot", "bing", "bard"), "assistant"),
}
_TOOL_ROLES = {
    **dict.fromkeys(("observation", "tool", "function_response"), "tool result"),
    **dict.fromkeys(("function_call", "tool_call"), "tool call"),
}


def read_turn(node: Node, context: ImportContext) -> ChatMessage | None:
    """None for a turn that is skipped whole. Group data has speakers' names in place of roles."""
    sender = node.get("from").text().strip()
    if not sender or not node.has("value", "text"):
        raise node.error(f'this turn has no "{"value" if sender else "from"}".')
    if sender.lower() in _TOOL_ROLES:
        context.skip(_TOOL_ROLES[sender.lower()])
        return None
    content = Content(context, node.get("value", "text"))
    role = _ROLES.get(sender.lower())
    if role is None:
        context.remark('Senders other than "human", "gpt" and "system" became agents, under those names.')
    return turn_of(node, role or "assistant", content, node.get("name").text() if role else sender)
