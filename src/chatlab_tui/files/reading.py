"""A file's bytes as an attachment. Its kind is told from its content, never from its name."""

import os
import re
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from chatlab_tui.core.attachments import Attachment, Blob, File
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.prompts.trimming import estimate_tokens
from chatlab_tui.text import byte_size, one_line, well_formed
from chatlab_tui.text.as_typed import has_diff

MAX_TEXT_BYTES = 2_000_000
MAX_MEDIA_BYTES = 40_000_000
_PICTURE = re.compile(
    rb"""
      \x89PNG
    | \xff\xd8\xff      # JPEG
    | GIF8[79]a
    | RIFF....WEBP
    | BM....\0\0\0\0
    | II\*\0 | MM\0\*   # TIFF
    | ....ftypavif
    """,
    re.DOTALL | re.VERBOSE,
)
_PDF = b"%PDF-"
_MAX_NAME = 1000  # characters
# Python holds a byte of a name that is not UTF-8 as the character U+DC00 plus that byte.
_RAW_BYTE = re.compile("[\udc80-\udcff]")
_ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")


def shown_name(name: str) -> str:
    r"""Return a file's name as text. A byte that is not UTF-8 is written like \xe9."""
    return _RAW_BYTE.sub(lambda match: rf"\x{ord(match[0]) - 0xDC00:x}", name)


def name_on_disk(shown: str) -> str:
    """Undo `shown_name`."""
    return _ESCAPED_BYTE.sub(lambda match: chr(0xDC00 + int(match[1], 16)), shown)


def read_path(path: Path, name: str) -> File:
    name = shown_name(name)
    try:
        with path.open("rb") as opened:
            file = read_stream(opened, name)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None
    return replace(file, source=os.path.realpath(path))


def read_stream(stream: IO[bytes], name: str) -> File:
    """Read a file, but no further than it takes to see that it is too large."""
    data = stream.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES and _is_media(data):
        data += stream.read(MAX_MEDIA_BYTES)
    return from_bytes(data, name)


def _is_media(data: bytes) -> bool:
    return data.startswith(_PDF) or bool(_PICTURE.match(data))


def from_bytes(data: bytes, name: str) -> File:
    """Make an attachment, or raise an InputError that names the file and the cause."""
    name = one_line(well_formed(name)[-_MAX_NAME:]) or "file"
    try:
        if not _is_media(data):
            return _text_file(data, name)
        if len(data) > MAX_MEDIA_BYTES:
            raise InputError(f"larger than the limit of {byte_size(MAX_MEDIA_BYTES)} for a picture or a PDF.")
        if data.startswith(_PDF):
            return _pdf_file(Blob(data), name)
        return _picture_file(Blob(data), name)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def from_text(text: str, name: str) -> File:
    return from_bytes(well_formed(text).encode(), name)


def _text_file(data: bytes, name: str) -> File:
    if b"\0" in data:
        raise InputError(
            "this is binary, or text in UTF-16. Only UTF-8 text, pictures and PDFs can be attached."
        )
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(
            f"larger than the limit of {byte_size(MAX_TEXT_BYTES)} for text. Attach a part of it."
        )
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line} is not UTF-8 text. Unless the file is binary, save it as UTF-8."
        ) from None
    if not text.strip():
        raise InputError("this is empty.")
    content = Blob(text.encode(), searchable=True)
    digest = content.digest
    attachment = Attachment(
        name=name,
        kind="text",
        digest=digest,
        size=len(content.data),
        text=digest,
        tokens=estimate_tokens(text),
        lines=text.removesuffix("\n").count("\n") + 1,
        diff=has_diff(text[:20_000]),
    )
    return File(attachment, (content,))


def _picture_file(content: Blob, name: str) -> File:
    from chatlab_tui.files.pictures import measure

    format, width, height = measure(content.data)
    attachment = Attachment(
        name=name,
        kind="image",
        digest=content.digest,
        size=len(content.data),
        format=format,
        width=width,
        height=height,
    )
    return File(attachment, (content,))


def _pdf_file(content: Blob, name: str) -> File:
    from chatlab_tui.files.pdfs import page_texts

    pages = page_texts(content.data, MAX_TEXT_BYTES)
    text = "\n\n".join(f"[Page {number}]\n{page}" for number, page in enumerate(pages, 1) if page)
    words = Blob(well_formed(text).encode(), searchable=True)
    attachment = Attachment(
        name=name,
        kind="pdf",
        digest=content.digest,
        size=len(content.data),
        text=words.digest if text else None,
        tokens=estimate_tokens(text),
        pages=len(pages),
    )
    return File(attachment, (content, words) if text else (content,))
