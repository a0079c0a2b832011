"""The files that a message had elsewhere. Each becomes an attachment, or a line that says why not."""

import base64
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from chatlab_tui.core.attachments import File, check_amount
from chatlab_tui.core.errors import InputError
from chatlab_tui.files.reading import from_bytes
from chatlab_tui.formats.importing.building.builder import ImportContext
from chatlab_tui.text import one_line

_NOTE = re.compile(r"^\(A file was attached here, .*\)$", re.MULTILINE)
_ABSENT = "the export does not hold it."
_NOUNS = {"image": "image", "audio": "audio clip", "video": "video"}


class Enclosure(NamedTuple):
    name: str
    kind: str = ""  # a media type, or any word that holds "image", "audio" or "video"
    read: Callable[[], bytes] | None = None  # called late, so that one message's files are held at a time

    @property
    def noun(self) -> str:
        return next((noun for word, noun in _NOUNS.items() if word in self.kind.lower()), "attachment")


def of_text(name: str, text: str) -> Enclosure:
    return Enclosure(name, read=text.encode if text else None)


def of_base64(name: str, kind: str, data: str) -> Enclosure:
    """`data` may also be a data URL."""
    if data.startswith("data:"):
        return of_url(name, kind, data)
    return Enclosure(name, kind, (lambda: _decoded(data)) if data else None)


def of_url(name: str, kind: str, url: str) -> Enclosure:
    """Only a data URL has bytes. Any other address is named, and never followed."""
    if not url.startswith("data:"):
        return Enclosure(name or url, kind)
    header, _, data = url.removeprefix("data:").partition(",")
    decode = _decoded if header.endswith(";base64") else unquote_to_bytes
    return Enclosure(name, header.partition(";")[0] or kind, lambda: decode(data))


def _decoded(data: str) -> bytes:
    try:
        return base64.urlsafe_b64decode(data + "==")  # it takes the standard alphabet too
    except ValueError:
        raise InputError("its base64 is damaged.") from None


def attach(text: str, enclosures: Iterable[Enclosure], context: ImportContext) -> tuple[str, list[File]]:
    """The message's text, with a line for each file that is left out, and the files that are not."""
    lines, files = [text] if text else [], list[File]()
    for enclosure in enclosures:
        name = one_line(enclosure.name, 200) or _stand_in_name(enclosure)
        try:
            if not enclosure.read:
                raise InputError(_ABSENT)
            file = from_bytes(enclosure.read(), name)
            check_amount([each.attachment for each in (*files, file)])
            files.append(file)
        except InputError as error:
            context.skip(enclosure.noun)
            cause = one_line(str(error).removeprefix(f"{name}: ").partition(". ")[0]).rstrip(".")
            lines.append(f"(A file was attached here, {name}, but it was not imported: {cause}.)")
    return "\n\n".join(lines), files


def _stand_in_name(enclosure: Enclosure) -> str:
    ending = re.fullmatch(r"\w+/(\w{1,5})", enclosure.kind)
    return enclosure.noun + (f".{ending[1].replace('plain', 'txt')}" if ending else "")


def without_notes(text: str) -> str:
    """The message's own words, which are the same whether or not an export holds its files."""
    return _NOTE.sub("", text).rstrip()
