"""The files that character cards travel in: PNG pictures and CHARX archives."""

import base64
import struct
import zlib

from chatlab_tui.core.errors import InputError
from chatlab_tui.formats.importing.containers.zip_file import ZipFile

PNG = b"\x89PNG\r\n\x1a\n"
MAX_CARD_BYTES = 32 * 1024 * 1024  # once unpacked
_KEYWORDS = (b"ccv3", b"chara")  # the newer first
_CHUNK_HEADER = struct.Struct(">I4s")  # the length and the kind
_CHECKSUM_SIZE = 4


def from_png(data: bytes) -> bytes:
    """Returns the JSON of the card in a picture."""
    texts, is_whole = _text_chunks(data)
    for keyword in _KEYWORDS:
        if keyword in texts:
            try:
                return base64.b64decode(_chunk_text(*texts[keyword]) + b"==")
            except (ValueError, zlib.error):
                problem = "the character card in this picture is damaged. Download it again."
                raise InputError(problem) from None
    if not is_whole:
        raise InputError("this picture is cut off before any character card. Download it again.")
    raise InputError(
        "this picture holds no character card. Sites and editors often strip it: get the original file."
    )


def _text_chunks(data: bytes) -> tuple[dict[bytes, tuple[bytes, bytes]], bool]:
    """Returns the kind and body of each text chunk by its keyword, and whether the picture has its end."""
    texts: dict[bytes, tuple[bytes, bytes]] = {}
    at = len(PNG)
    while at + _CHUNK_HEADER.size <= len(data):
        length, kind = _CHUNK_HEADER.unpack_from(data, at)
        if kind == b"IEND":
            return texts, True
        start = at + _CHUNK_HEADER.size
        at = start + length + _CHECKSUM_SIZE
        if kind in (b"tEXt", b"zTXt", b"iTXt") and at <= len(data):
            keyword, _, body = data[start : start + length].partition(b"\0")
            texts[keyword.lower()] = (kind, body)
    return texts, False


def _chunk_text(kind: bytes, body: bytes) -> bytes:
    if kind == b"tEXt":
        return body
    if kind == b"zTXt":
        packed = body[1:]  # after the method
    else:
        packed = body[2:].split(b"\0", 2)[-1]  # after a flag, the method, a language and a translated keyword
        is_compressed = not body.startswith(b"\0")
        if not is_compressed:
            return packed
    return _within_limit(zlib.decompressobj().decompress(packed, MAX_CARD_BYTES + 1))


def from_charx(packed: ZipFile) -> bytes | None:
    """Returns the JSON of the card in a zip file, or None if the file is no CHARX."""
    card = next((member for member in packed.members if member.filename == "card.json"), None)
    return _within_limit(packed.read(card, MAX_CARD_BYTES + 1)) if card else None


def _within_limit(card: bytes) -> bytes:
    if len(card) > MAX_CARD_BYTES:
        raise InputError(f"the card inside is larger than the limit of {MAX_CARD_BYTES >> 20} MB.")
    return card
