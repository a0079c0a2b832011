"""Reading chatlab's own format."""

import re

import msgspec

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.export.json import NAME, VERSION
from chatlab_tui.formats.importing.archive_checks import check_archive
from chatlab_tui.formats.importing.builder import ImportContext
from chatlab_tui.formats.importing.json_nodes import Node
from chatlab_tui.formats.importing.sanitize import sanitized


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
    try:
        archive = msgspec.convert(node.value, Archive, strict=False)  # some tools write 1 as 1.0
    except msgspec.ValidationError as error:
        problem, _, path = str(error).replace("`", "").partition(" - at $")
        for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", path.partition("[...]")[0]):
            node = node.get(key) if key else node.at(int(index))
        raise node.error(f"{path.lstrip('.')}: {problem}.".removeprefix(": ")) from None
    check_archive(archive, node)
    return sanitized(archive, context)
