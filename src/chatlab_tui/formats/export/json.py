"""chatlab's own format: a whole conversation, with its branches, its log and its usage."""

from msgspec.structs import asdict

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.json_text import dumps

NAME = "chatlab"
VERSION = 3


def write(archive: Archive) -> str:
    fields = {name: value for name, value in asdict(archive).items() if name != "source"}
    return dumps({"format": NAME, "version": VERSION} | fields, indent=2) + "\n"
