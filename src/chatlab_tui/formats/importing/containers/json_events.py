"""Parsing a JSON file with ijson, in pieces.

Real files hold three things that ijson refuses or misreads, so each piece is repaired first: the NaN that
Python writes for a missing number, byte order marks, and the half of an emoji that is left when an app cuts
a text short.
"""

import re
import string
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import ijson  # type: ignore[import-untyped]

from chatlab_tui.core.errors import InputError

Source = Callable[[], Iterable[bytes]]  # each call reads a file from its start, a block at a time
Event = tuple[str, Any]  # such as ("map_key", "role") or ("end_array", None)

MAX_TEXT = 192 << 20  # bytes of one string, which may be an attachment in base64
# ijson lets the errors of decoding a text or a number through as they are.
PARSE_ERRORS = (ijson.JSONError, ValueError, ArithmeticError)

_WORD_BYTES = (string.ascii_letters + string.digits + "+-.").encode() + bytes(range(128, 256))
_REPAIRABLE = re.compile(
    rb"""
      \\u[dD][89abAB].. \\u[dD][c-fC-F]..       # a whole emoji, which stays
    | (?P<half_emoji> \\u[dD][89a-fA-F][0-9a-fA-F]{2} )
    | (?P<no_number> NaN | -?Infinity | -?(?<!\d)\d{1000,} )    # ijson crashes on such an integer
    | (?P<byte_order_mark> \xef\xbb\xbf )
    """,
    re.VERBOSE,
)
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
_SIGNS_OF_REPAIR = (b"\\ud", b"\\uD", b"NaN", b"Infinity", b"0" * 1000, b"\xef\xbb\xbf")


class TextTooLong(InputError):
    pass


def events_by_piece(pieces: Iterable[bytes]) -> Iterator[tuple[bytes, list[Event]]]:
    """Yields each piece with the events that it completes. The file may hold several values in a row."""
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    is_blank = True
    for piece in pieces:
        is_blank = is_blank and piece.isspace()
        parser.send(piece)
        yield piece, events
        events.clear()
    if not is_blank:
        parser.close()
        yield b"", events


def repaired_pieces(source: Source) -> Iterator[bytes]:
    """Yields the file in pieces, none of which is empty or ends inside a text or a word."""
    waiting = bytearray()
    in_text = False
    open_escape = b""  # a backslash at the end of the block before
    for block in source():
        masked = _masked(open_escape + block)[len(open_escape) :]
        open_escape = b"\\" if masked.endswith(b"\\") else b""
        if masked.count(b'"') % 2 == 1:
            in_text = not in_text
        end = masked.rfind(b'"') if in_text else len(block.rstrip(_WORD_BYTES))
        if end <= 0:
            waiting += block
        else:
            if piece := _repaired(bytes(waiting) + block[:end]):
                yield piece
            waiting = bytearray(block[end:])
        if len(waiting) > MAX_TEXT:
            raise TextTooLong(f"a text here is longer than the limit of {MAX_TEXT >> 20} MB.")
    if piece := _repaired(bytes(waiting)):
        yield piece


def _masked(data: bytes) -> bytes:
    """Blanks out escaped backslashes and quotes, so that each quote that is left opens or closes a text."""
    return data.replace(b"\\\\", b"__").replace(b'\\"', b"__")


def _repaired(piece: bytes) -> bytes:
    zeroed = piece.translate(_DIGITS_AS_ZERO)
    if not any(sign in zeroed for sign in _SIGNS_OF_REPAIR):
        return piece
    masked = _masked(piece)
    parts = []
    done = 0
    quotes = 0
    for found in _REPAIRABLE.finditer(masked):
        quotes += masked.count(b'"', done, found.start())
        in_text = quotes % 2 == 1
        parts.append(piece[done : found.start()])
        done = found.end()
        if found["half_emoji"]:
            parts.append(rb"\ufffd")
        elif found["no_number"] and not in_text:
            parts.append(b"null")
        elif found["byte_order_mark"] and not in_text:
            parts.append(b"")
        else:
            parts.append(found[0])
    parts.append(piece[done:])
    return b"".join(parts)
