"""OpenAI's chat messages."""

import re

from chatlab_tui.core.errors import did_you_mean
from chatlab_tui.formats.importing.builder import ImportContext
from chatlab_tui.formats.importing.chat_messages import ChatMessage, Role
from chatlab_tui.formats.importing.json_nodes import Node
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
# By a word in the part's type, which has many spellings: image_url, input_image, image.
_PARTS = {
    "image": "image",
    "audio": "audio clip",
    "video": "video",
    "result": "tool result",
    "tool": "tool call",
}


def read_turn(node: Node, context: ImportContext) -> ChatMessage | None:
    """None for a turn that is skipped whole."""
    role = node.get("role").text().strip().lower()
    if role in _TOOL_ROLES:
        context.skip(_TOOL_ROLES[role])
        return None
    if role not in _ROLES:
        problem = f'the role "{one_line(role, 40)}" is not known' if role else 'this message has no "role"'
        raise node.get("role").error(
            f"{problem}. {did_you_mean(role, ['system', 'user', 'assistant', 'tool'])}"
        )
    if not node.has("content", "parts", "refusal", *_EXTRAS):
        raise node.error('this message has no "content".')
    context.skip_fields(node, _EXTRAS)
    content = node.get("content", "parts", "refusal")
    text = read_content(content, context, thoughts := list[str]())
    only_skipped = isinstance(content.value, list) and content.value
    if not (text.strip() or thoughts) and (only_skipped or any(node.value.get(key) for key in _EXTRAS)):
        return None
    reasoning = node.get("reasoning_content", "reasoning", "thinking").value
    thoughts += [reasoning] if isinstance(reasoning, str) else []
    return ChatMessage(node, _ROLES[role], text, node.get("name").text(), "\n".join(thoughts))


def read_content(content: Node, context: ImportContext, thoughts: list[str] | None = None) -> str:
    """Text as it is, or the text among a list of parts. Those that are reasoning go to `thoughts`."""
    if not isinstance(content.value, (list, dict)):
        return content.text()
    texts = []
    for part in content.items() if isinstance(content.value, list) else [content]:
        if not isinstance(part.value, dict):
            texts.append(part.text())
            continue
        kind = part.get("type").text()
        if part.get("thought").value or re.search("think|thought|reason|summary", kind):
            inner = part.get("text", "thinking", "reasoning", "summary", "content")
            if thoughts is not None and (thought := read_content(inner, context, thoughts)):
                thoughts.append(thought)
            else:
                context.skip("reasoning block")
        elif "text" in kind or kind == "refusal" or (not kind and part.has("text", "value")):
            words = part.get("text", "value", "content", "refusal")
            texts.append((words.get("value") if words.has("value") else words).text())
        else:
            context.skip(next((noun for word, noun in _PARTS.items() if word in kind), "attachment"))
    return "\n\n".join(filter(None, texts))
