"""A message's content: text, or a list of parts, in the spellings of OpenAI, Anthropic, Gemini and others."""

import re
from collections.abc import Iterable

from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.building.uploads import Upload, of_base64, of_text, of_url
from chatlab_tui.formats.importing.containers.json_nodes import Node

# Gemini's parts have no type. Their one field tells what they are, in camel case or with underscores.
_INLINE = ("inlineData", "inline_data")
_LINKED = ("fileData", "file_data")
_TOOL_CALLS = ("functionCall", "function_call", "executableCode", "executable_code")
_TOOL_RESULTS = ("functionResponse", "function_response", "codeExecutionResult", "code_execution_result")


def joined(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text.strip())


def parts_of(node: Node) -> Iterable[Node]:
    """Returns the items of a list of parts. A single part may stand in place of the list."""
    return node.items() if isinstance(node.value, list) else [node]


class Content:
    """The words, reasoning and files of one message, gathered from its parts."""

    def __init__(self, context: ImportContext, node: Node | None = None) -> None:
        self._context = context
        self.texts: list[str] = []
        self.thoughts: list[str] = []
        self.files: list[Upload] = []
        if node:
            self.read(node)

    @property
    def text(self) -> str:
        return joined(*self.texts)

    def __bool__(self) -> bool:
        return bool(self.text or self.thoughts or self.files)

    def read(self, node: Node) -> None:
        for part in parts_of(node):
            if isinstance(part.value, dict):
                self._read_part(part)
            else:
                self.texts.append(part.text())

    def _read_part(self, part: Node) -> None:
        kind = part.get("type").text()
        if part.get("thought").value or re.search("think|thought|reason|summary", kind):
            self._read_reasoning(part)
        elif not kind and part.get(*_INLINE).value:
            inline = part.get(*_INLINE)
            name = inline.get("displayName", "display_name").text()
            self.files.append(of_base64(name, _media_type(inline), inline.get("data").text()))
        elif not kind and part.get(*_LINKED).value:
            linked = part.get(*_LINKED)
            self.files.append(of_url("", _media_type(linked), linked.get("fileUri", "file_uri").text()))
        elif re.search("result|call_output", kind) or part.get(*_TOOL_RESULTS).value:
            self._context.skip("tool result")
        elif re.search("tool|call", kind) or part.get(*_TOOL_CALLS).value:
            self._context.skip("tool call")
        elif kind == "message" or (not kind and part.has("parts")):
            self.read(part.get("content", "parts"))
        elif "text" in kind or kind == "refusal" or (not kind and part.has("text", "value")):
            words = part.get("text", "value", "content", "refusal")
            if words.has("value"):
                words = words.get("value")
            self.texts.append(words.text())
        elif re.search("image|audio|video|file|document", kind):
            self.files.append(_file(part, kind))
        elif isinstance(part.get("text").value, str):  # such as a voice note
            self.texts.append(part.get("text").text())
        else:
            self._context.skip("unknown part")

    def _read_reasoning(self, part: Node) -> None:
        inner = Content(self._context, part.get("text", "thinking", "think", "reasoning", "content"))
        if not inner:
            inner = Content(self._context, part.get("summary"))
        if thought := joined(*inner.thoughts, inner.text):
            self.thoughts.append(thought)
        else:
            self._context.skip("reasoning block")


def _media_type(node: Node) -> str:
    return node.get("mimeType", "mime_type", "media_type").text()


def _file(part: Node, kind: str) -> Upload:
    """Returns a part's file, from the part itself, a field named after its type, or its "source"."""
    inner = part.get(kind, "source", "image_url")
    details = inner if isinstance(inner.value, dict) else part
    name = details.get("filename", "name").text() or part.get("title").text()
    if details.get("type").value == "text":
        return of_text(name, details.get("data").text())
    data = details.get("data", "file_data").value
    if isinstance(data, str):
        return of_base64(name, _media_type(details) or kind, data)
    url = inner.value if isinstance(inner.value, str) else details.get("url", "file_url", "file_id").text()
    return of_url(name, kind, url)
