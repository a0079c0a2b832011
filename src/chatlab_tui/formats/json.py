"""chatlab's own format: a whole conversation, with its branches, its log and its usage."""

import re

import msgspec
from msgspec.structs import asdict

from chatlab_tui.core.history.changes import Archive
from chatlab_tui.formats.archive_checks import check_archive
from chatlab_tui.formats.drafts import Intake
from chatlab_tui.formats.json_text import dumps
from chatlab_tui.formats.nodes import Node
from chatlab_tui.formats.shared_settings import adopted

NAME = "chatlab"
VERSION = 1


def write(archive: Archive) -> str:
    return dumps({"format": NAME, "version": VERSION} | asdict(archive), indent=2) + "\n"


def is_ours(node: Node) -> bool:
    return node.has("format") and node.has("setup")


def read(node: Node, intake: Intake) -> Archive:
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
    return adopted(archive, intake)
