"""The files that a message had elsewhere. Each becomes an attachment, or a line that says why not."""

import base64
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from chatlab_tui.core.attachments import File, check_amount
from chatlab_tui.core.errors import InputError
from chatlab_tui.files.reading import from_bytes
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.text import one_line

_NOTE = re.compile(r"^\(A file was attached here, .*\)$", re.MULTILINE)
_ABSENT = "the export does not hold it."
_NOUNS = {"image": "image", "audio": "audio clip", "video": "video"}


class Upload(NamedTuple):
    """A file of a message in an export. It has `read` if the export holds its bytes."""

    name: str
    kind: str = ""  # a media type, or any word that holds "image", "audio" or "video"
    read: Callable[[], bytes] | None = None  # called late, so that one message's files are held at a time

    @property
    def noun(self) -> str:
        return next((noun for word, noun in _NOUNS.items() if word in self.kind.lower()), "attachment")


def of_text(name: str, text: str) -> Upload:
    return Upload(name, read=text.encode if text else None)


def of_base64(name: str, kind: str, data: str) -> Upload:
    """`data` may also be a data URL."""
    if data.startswith("data:"):
        return of_url(name, kind, data)
    return Upload(name, kind, read=partial(_decoded, data) if data else None)


def of_url(name: str, kind: str, url: str) -> Upload:
    """Only a data URL has bytes. Any other address is named, and never followed."""
    if not url.startswith("data:"):
        return Upload(name or url, kind)
    header, _, data = url.removeprefix("data:").partition(",")
    decode = _decoded if header.endswith(";base64") else unquote_to_bytes
    return Upload(name, header.partition(";")[0] or kind, read=partial(decode, data))


def _decoded(data: str) -> bytes:
    try:
        return base64.urlsafe_b64decode(data + "==")  # it takes the standard alphabet too
    except ValueError:
        raise InputError("its base64 is damaged.") from None


def attach(text: str, uploads: Iterable[Upload], context: ImportContext) -> tuple[str, list[File]]:
    """Returns the text, with a line for each file that is left out, and the files that are attached."""
    lines = [text] if text else []
    files: list[File] = []
    for upload in uploads:
        name = one_line(upload.name, 200) or _stand_in_name(upload)
        try:
            if not upload.read:
                raise InputError(_ABSENT)
            file = from_bytes(upload.read(), name)
            check_amount([each.attachment for each in (*files, file)])
            files.append(file)
        except InputError as error:
            context.skip(upload.noun)
            first_sentence = str(error).removeprefix(f"{name}: ").partition(". ")[0]
            cause = one_line(first_sentence).rstrip(".")
            lines.append(f"(A file was attached here, {name}, but it was not imported: {cause}.)")
    return "\n\n".join(lines), files


def _stand_in_name(upload: Upload) -> str:
    """Returns a name such as "image.png", for a file that has none."""
    media_type = re.fullmatch(r"\w+/(?P<subtype>\w{1,5})", upload.kind)
    if not media_type:
        return upload.noun
    return f"{upload.noun}.{media_type['subtype'].replace('plain', 'txt')}"


def without_notes(text: str) -> str:
    """Returns the message's own words, which are the same whether or not an export holds its files."""
    return _NOTE.sub("", text).rstrip()
