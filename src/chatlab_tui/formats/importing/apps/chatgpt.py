"""ChatGPT's export: each conversation is a mapping of nodes, which also holds its tools' traffic."""

import json
import re
from contextlib import suppress
from functools import partial

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.files.reading import MAX_MEDIA_BYTES
from chatlab_tui.formats.importing.building.builder import ImportContext
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, Role, turn_of
from chatlab_tui.formats.importing.building.chat_tree import ChatTree
from chatlab_tui.formats.importing.building.content import Content, joined
from chatlab_tui.formats.importing.building.dates import read_date
from chatlab_tui.formats.importing.building.enclosures import Enclosure
from chatlab_tui.formats.importing.containers.json_nodes import Node
from chatlab_tui.formats.importing.containers.zip_file import base_name
from chatlab_tui.text import fenced, well_formed

_UNSEEN = ("system", "developer", "critic")  # authors whose messages the app does not show
# Citations and cards are marked with private characters, or in older exports as 【3†source】.
_MARK = re.compile(" ?(\ue200[^\ue200\ue201]*\ue201|【\\d+(?::\\d+)?†[^【】]*】)|[\ue203\ue204\ue206]")
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"')


def is_record(node: Node) -> bool:
    return node.has("mapping") and not node.has("messages", "conversations")


def read(record: Node, context: ImportContext) -> Archive:
    tree, model = ChatTree(record, context, "chatgpt", "openai"), record.get("default_model_slug").text()
    for key, node in record.get("mapping").fields():
        message = node.get("message")
        tree.add(_turn(message, model, context) if message.value else None, key, node.get("parent").text())
    return tree.archive(
        record.get("conversation_id", "id").text(),
        record.get("title").text(),
        read_date(record.get("create_time"), context),
        record.get("current_node").text(),
    )


def _turn(message: Node, model: str, context: ImportContext) -> ChatMessage | None:
    author = message.get("author").get("role").text().strip().lower()
    body, metadata = message.get("content"), message.get("metadata")
    kind, content = body.get("content_type").text(), Content(context)
    if kind == "user_editable_context":  # the user's custom instructions
        instructions = (body.get(key).text() for key in ("user_profile", "user_instructions"))
        return ChatMessage(message, "system", joined(*instructions))
    if author not in ("user", "assistant", "tool", *_UNSEEN):
        raise message.error('a message\'s "author" has no known "role".')
    if kind in ("reasoning_recap", "model_editable_context"):  # "Thought for 5s", and the app's memory
        return None
    if author in _UNSEEN or metadata.get("is_visually_hidden_from_conversation").flag():
        if any(part.value for part in body.get("parts").items()):
            context.skip("hidden message")
        return None
    if author == "tool":
        _read_tool_result(body, content, context)
    elif (recipient := message.get("recipient").text()) not in ("", "all"):
        _read_tool_call(recipient, body, content, context)
    elif kind == "thoughts":
        for thought in body.get("thoughts").items():
            parts = (Content(context, thought.get(key)) for key in ("summary", "content"))
            content.thoughts.append(joined(*(joined(*part.thoughts, part.text) for part in parts)))
    else:
        _read_words(body, metadata, content, context)
        if author == "assistant":
            content.texts = [_without_marks(text, metadata) for text in content.texts]
        if message.get("channel").value == "analysis":
            content.texts, content.thoughts = [], content.texts
    if not content:
        return None
    role: Role = "user" if author == "user" else "assistant"
    name, created = "" if role == "user" else "ChatGPT", read_date(message.get("create_time"), context)
    return turn_of(message, role, content, name, metadata.get("model_slug").text() or model, created)


def _read_words(body: Node, metadata: Node, content: Content, context: ImportContext) -> None:
    uploads = metadata.get("attachments").items()
    files = {
        upload.get("id").text(): (upload.get("name").text(), upload.get("mime_type", "mimeType").text())
        for upload in uploads
    }
    for part in body.get("parts").items():
        if not isinstance(part.value, dict):
            content.texts.append(part.text())
        elif picture := _picture_id(part):
            files.setdefault(picture, ("", "image"))
        elif part.has("text"):  # what was said in a voice chat
            content.texts.append(part.get("text").text())
        else:
            context.skip("audio clip" if "audio" in part.get("content_type").text() else "unknown part")
    if not body.has("parts"):
        if text := body.get("text").text():
            content.texts.append(fenced(text) if body.get("content_type").value == "code" else text)
        else:
            context.skip("unknown part")
    content.files += (_file(key, name, kind, context) for key, (name, kind) in files.items())


def _picture_id(part: Node) -> str:
    if part.has("asset_pointer") and part.get("content_type").value == "image_asset_pointer":
        return part.get("asset_pointer").text().rpartition("://")[2]
    return ""


def _file(key: str, name: str, kind: str, context: ImportContext) -> Enclosure:
    if context.zip and (member := context.zip.by_file_id.get(key)):
        # One byte over the limit is enough to be refused for it.
        return Enclosure(
            name or base_name(member), kind, partial(context.zip.read, member, MAX_MEDIA_BYTES + 1)
        )
    return Enclosure(name or key, kind)


def _read_tool_result(body: Node, content: Content, context: ImportContext) -> None:
    """A picture that a tool drew is the reply. Pictures among text are the pages of a file that it read."""
    pictures = [_picture_id(part) for part in body.get("parts").items() if part.value]
    if pictures and all(pictures):
        content.files += (_file(key, "", "image", context) for key in pictures)
    else:
        context.skip("tool result")


def _read_tool_call(recipient: str, body: Node, content: Content, context: ImportContext) -> None:
    """What was written on a canvas is part of the reply."""
    if recipient in ("canmore.create_textdoc", "canmore.update_textdoc"):
        with suppress(ValueError, RecursionError, LookupError, TypeError):  # a model wrote this JSON
            call = json.loads(body.get("text").text() or Content(context, body.get("parts")).text)
            if "updates" in call:
                texts = ["Changed on the canvas:", *(fenced(each["replacement"]) for each in call["updates"])]
            else:
                texts = [f"{call['name']}:", fenced(call["content"])]
            content.texts += map(well_formed, texts)
            return
    context.skip("tool call")


def _without_marks(text: str, metadata: Node) -> str:
    """Each mark gives way to the Markdown that the export has for it, if any."""
    if not _MARK.search(text):
        return text
    references = metadata.get("content_references").items()
    written = {each.get("matched_text").text(): each.get("alt").text() for each in references}

    def plain(mark: re.Match[str]) -> str:
        entity = _ENTITY.search(mark[0])
        words = written.get(mark[1]) or (entity[1] if entity else "")
        return words and " " * mark[0].startswith(" ") + words

    return _MARK.sub(plain, text)
