"""Reading chatlab's own format."""

import re
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from chatlab_tui.core.attachments import Blob
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.changes import Change
from chatlab_tui.core.messages import Message
from chatlab_tui.formats.export.json import NAME, VERSION
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.containers.json_nodes import Node
from chatlab_tui.formats.importing.containers.spool import Spool
from chatlab_tui.formats.importing.own.archive_checks import ArchiveChecks
from chatlab_tui.formats.importing.own.sanitize import Sanitizer

T = TypeVar("T")


def is_ours(node: Node) -> bool:
    return node.has("format") and node.has("setup")


def read(node: Node, context: ImportContext) -> Archive:
    if node.get("format").text().strip().lower() != NAME:
        raise node.get("format").error(f'"format" should be "{NAME}".')
    version = node.get("version")
    if type(version.value) not in (int, float) or version.value < 1:
        raise version.error('"version" should be a whole number, from 1.')
    if version.value > VERSION:
        raise version.error("a newer chatlab wrote this file. Upgrade to import it.")
    apart = ("messages", "changes", "contents", "source")
    rest = {key: node.get(key).whole() for key in node.value if key not in apart}
    archive = _typed(node, rest, Archive)
    checks, messages, changes = ArchiveChecks(archive.setup, node), Spool(Message), Spool(Change)
    for number, place in enumerate(node.get("messages").items()):
        checks.check_message(message := _typed(place, place.whole(), Message, f"messages[{number}]"), place)
        context.count_message()
        message = _with_round(message)
        made = message.generation
        messages.append(message, len(message.text) + (len(made.raw) + len(made.reasoning) if made else 0))
    sanitizer = Sanitizer(archive.setup, context)
    for number, place in enumerate(node.get("changes").items()):
        checks.check_change(change := _typed(place, place.whole(), Change, f"changes[{number}]"), place)
        changes.append(sanitizer.change(change), len(str(change.before)) + len(str(change.after)))
    contents = Spool(Blob)
    for number, place in enumerate(node.get("contents").items()):
        content = _typed(place, place.whole(), Blob, f"contents[{number}]")
        contents.append(checks.checked_content(content), len(content.data))
    checks.check_rest(archive, node)
    return replace(
        archive,
        setup=sanitizer.setup,
        messages=messages.finished(),
        changes=changes.finished(),
        contents=contents.finished(),
    )


def _with_round(message: Message) -> Message:
    """Format 1 did not record a reply's round. This adds it as the database's migration does."""
    made = message.generation
    if made is None or made.round:
        return message
    blind_after = made.blind_after
    if blind_after is None and made.recipe and made.recipe.base < message.parent:
        blind_after = made.recipe.base
    if blind_after is None:
        return message
    return replace(message, generation=replace(made, blind_after=blind_after, round=blind_after + 1))


def _typed(node: Node, value: object, kind: type[T], within: str = "") -> T:
    try:
        return msgspec.convert(value, kind, strict=False)  # some tools write 1 as 1.0
    except msgspec.ValidationError as error:
        problem, _, path = str(error).replace("`", "").partition(" - at $")
        for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", path.partition("[...]")[0]):
            node = node.get(key) if key else node.at(int(index))
        raise node.error(f"{(within + path).lstrip('.')}: {problem}.".removeprefix(": ")) from None
