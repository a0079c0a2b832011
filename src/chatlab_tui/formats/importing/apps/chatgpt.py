"""ChatGPT's export: each conversation is a mapping of nodes, which also holds its tools' traffic."""

import json
from contextlib import suppress
from functools import partial

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.files.reading import MAX_MEDIA_BYTES
from chatlab_tui.formats.importing.apps.chatgpt_marks import Marks
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, turn_of
from chatlab_tui.formats.importing.building.chat_tree import ChatTree
from chatlab_tui.formats.importing.building.content import Content, joined
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.building.dates import read_date
from chatlab_tui.formats.importing.building.uploads import Upload
from chatlab_tui.formats.importing.containers.json_nodes import Node
from chatlab_tui.formats.importing.containers.zip_file import base_name
from chatlab_tui.text import fenced, well_formed

_UNSEEN = ("system", "developer", "critic")  # authors whose messages the app does not show


def is_record(node: Node) -> bool:
    return node.has("mapping") and not node.has("messages", "conversations")


def read(record: Node, context: ImportContext) -> Archive:
    tree = ChatTree(record, context, "chatgpt", "openai")
    model = record.get("default_model_slug").text()
    for key, node in record.get("mapping").fields():
        message = node.get("message")
        turn = _turn(message, model, context) if message.value else None
        tree.add(turn, key, node.get("parent").text())
    return tree.archive(
        record.get("conversation_id", "id").text(),
        record.get("title").text(),
        read_date(record.get("create_time"), context),
        record.get("current_node").text(),
    )


def _turn(message: Node, default_model: str, context: ImportContext) -> ChatMessage | None:
    """Returns the turn, or None for a message that the app does not show."""
    author = message.get("author").get("role").text().strip().lower()
    body = message.get("content")
    metadata = message.get("metadata")
    kind = body.get("content_type").text()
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

    content = _content(message, author, context)
    if not content:
        return None
    created = read_date(message.get("create_time"), context)
    model = metadata.get("model_slug").text() or default_model
    if author == "user":
        return turn_of(message, "user", content, "", model, created)
    return turn_of(message, "assistant", content, "ChatGPT", model, created)


def _content(message: Node, author: str, context: ImportContext) -> Content:
    body = message.get("content")
    metadata = message.get("metadata")
    recipient = message.get("recipient").text()
    content = Content(context)
    if author == "tool":
        _read_tool_result(body, content, context)
    elif recipient not in ("", "all"):
        _read_tool_call(recipient, body, content, context)
    elif body.get("content_type").value == "thoughts":
        content.thoughts = [_thought(thought, context) for thought in body.get("thoughts").items()]
    else:
        _read_words(body, metadata, content, context)
        if message.get("channel").value == "analysis":
            content.thoughts = content.texts
            content.texts = []
    marks = Marks(metadata, is_from_model=author != "user")
    content.texts = [marks.replaced(text) for text in content.texts]
    content.thoughts = [marks.replaced(thought) for thought in content.thoughts]
    return content


def _thought(thought: Node, context: ImportContext) -> str:
    summary = Content(context, thought.get("summary"))
    detail = Content(context, thought.get("content"))
    return joined(*summary.thoughts, summary.text, *detail.thoughts, detail.text)


def _read_words(body: Node, metadata: Node, content: Content, context: ImportContext) -> None:
    files: dict[str, Upload] = {}  # by id
    for upload in metadata.get("attachments").items():
        key = upload.get("id").text()
        media_type = upload.get("mime_type", "mimeType").text()
        files[key] = _file(key, upload.get("name").text(), media_type, context)

    for part in body.get("parts").items():
        if not isinstance(part.value, dict):
            content.texts.append(part.text())
        elif picture := _picture_id(part):
            files.setdefault(picture, _file(picture, "", "image", context))
        elif part.has("text"):  # what was said in a voice chat
            content.texts.append(part.get("text").text())
        else:
            context.skip("audio clip" if "audio" in part.get("content_type").text() else "unknown part")
    if not body.has("parts"):
        if text := body.get("text").text():
            content.texts.append(fenced(text) if body.get("content_type").value == "code" else text)
        else:
            context.skip("unknown part")
    content.files += files.values()


def _picture_id(part: Node) -> str:
    if part.has("asset_pointer") and part.get("content_type").value == "image_asset_pointer":
        return part.get("asset_pointer").text().rpartition("://")[2]
    return ""


def _file(key: str, name: str, kind: str, context: ImportContext) -> Upload:
    member = context.zip.by_file_id.get(key) if context.zip else None
    if not context.zip or not member:
        return Upload(name or key, kind)
    # One byte over the limit is enough to be refused for it.
    read = partial(context.zip.read, member, MAX_MEDIA_BYTES + 1)
    return Upload(name or base_name(member), kind, read)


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
