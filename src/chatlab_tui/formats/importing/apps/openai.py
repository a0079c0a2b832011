"""OpenAI's chat messages."""

from chatlab_tui.core.errors import did_you_mean
from chatlab_tui.formats.importing.building.builder import ImportContext
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, Role, turn_of
from chatlab_tui.formats.importing.building.content import Content
from chatlab_tui.formats.importing.containers.json_nodes import Node
from chatlab_tui.text import one_line

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "model": "assistant",
}
_TOOL_ROLES = {
    **dict.fromkeys(("tool", "function", "observation"), "tool result"),
    **dict.fromkeys(("tool_call", "function_call"), "tool call"),
}
_EXTRAS = {"tool_calls": "tool call", "function_call": "tool call", "images": "image", "audio": "audio clip"}


def read_role(node: Node, key: str = "role") -> Role:
    role = node.get(key).text().strip().lower()
    if role not in _ROLES:
        problem = f'the {key} "{one_line(role, 40)}" is not known' if role else f'this message has no "{key}"'
        raise node.get(key).error(f"{problem}. {did_you_mean(role, ['system', 'user', 'assistant', 'tool'])}")
    return _ROLES[role]


def read_turn(node: Node, context: ImportContext) -> ChatMessage | None:
    """None for a turn that is skipped whole."""
    if noun := _TOOL_ROLES.get(node.get("role").text().strip().lower()):
        context.skip(noun)
        return None
    role = read_role(node)
    if not node.has("content", "parts", "refusal", *_EXTRAS):
        raise node.error('this message has no "content".')
    context.skip_fields(node, _EXTRAS)
    content = Content(context, given := node.get("content", "parts", "refusal"))
    only_skipped = isinstance(given.value, list) and given.value
    if not content and (only_skipped or any(node.value.get(key) for key in _EXTRAS)):
        return None
    reasoning = node.get("reasoning_content", "reasoning", "thinking").value
    content.thoughts += [reasoning] if isinstance(reasoning, str) else []
    return turn_of(node, role, content, node.get("name").text())
