"""The files that character cards travel in: PNG pictures and CHARX archives."""

import base64
import struct
import zlib

from chatlab_tui.core.errors import InputError
from chatlab_tui.formats.importing.containers.zip_file import ZipFile

PNG = b"\x89PNG\r\n\x1a\n"
MAX_CARD_BYTES = 32 * 1024 * 1024  # once unpacked
_KEYWORDS = (b"ccv3", b"chara")  # the newer first


def from_png(data: bytes) -> bytes:
    found, at, ended = {}, len(PNG), False
    while not ended and at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        start, at, ended = at + 8, at + length + 12, kind == b"IEND"
        if kind in (b"tEXt", b"zTXt", b"iTXt") and at <= len(data):
            keyword, _, body = data[start : start + length].partition(b"\0")
            found[keyword.lower()] = kind, body
    keyword = next((keyword for keyword in _KEYWORDS if keyword in found), b"")
    if not keyword:
        raise InputError(
            "this picture holds no character card. Sites and editors often strip it: get the original file."
            if ended
            else "this picture is cut off before any character card. Download it again."
        )
    try:
        return base64.b64decode(_chunk_text(*found[keyword]) + b"==")
    except (ValueError, zlib.error):
        raise InputError("the character card in this picture is damaged. Download it again.") from None


def _chunk_text(kind: bytes, body: bytes) -> bytes:
    if kind == b"tEXt":
        return body
    packed = body[1:] if kind == b"zTXt" else body[2:].split(b"\0", 2)[-1]
    if kind == b"iTXt" and body.startswith(b"\0"):
        return packed
    return _within_limit(zlib.decompressobj().decompress(packed, MAX_CARD_BYTES + 1))


def from_charx(packed: ZipFile) -> bytes | None:
    """None if the zip is no CHARX."""
    card = next((member for member in packed.members if member.filename == "card.json"), None)
    return _within_limit(packed.read(card, MAX_CARD_BYTES + 1)) if card else None


def _within_limit(card: bytes) -> bytes:
    if len(card) > MAX_CARD_BYTES:
        raise InputError(f"the card inside is larger than the limit of {MAX_CARD_BYTES >> 20} MB.")
    return card
