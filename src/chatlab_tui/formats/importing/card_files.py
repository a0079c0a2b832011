"""The files that character cards travel in: PNG pictures and CHARX archives."""

import base64
import io
import struct
import zipfile
import zlib

from chatlab_tui.core.errors import InputError

PNG = b"\x89PNG\r\n\x1a\n"
ZIP = b"PK\x03\x04"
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


def from_charx(data: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, archive.open("card.json") as card:
            return _within_limit(card.read(MAX_CARD_BYTES + 1))
    except KeyError:
        raise InputError(
            "this zip file holds no card.json. Unpack it, and import the files inside."
        ) from None
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError):
        raise InputError("this zip file is damaged or encrypted.") from None


def _within_limit(card: bytes) -> bytes:
    if len(card) > MAX_CARD_BYTES:
        raise InputError(f"the card inside is larger than the limit of {MAX_CARD_BYTES >> 20} MB.")
    return card
