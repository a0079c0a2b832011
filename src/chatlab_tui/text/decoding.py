"""Turning the bytes that a user brings into text. They are UTF-8, unless a byte order mark says UTF-16."""

from collections.abc import Iterable, Iterator

_BLOCK = 1 << 20  # bytes


def decode(data: bytes, errors: str = "replace") -> str:
    """Return the text, without its byte order mark."""
    import webencodings

    text: str = webencodings.decode(data, "utf-8", errors)[0]
    return text


def decode_blocks(blocks: Iterable[bytes], errors: str = "replace") -> Iterator[str]:
    """Decode as `decode` does, in pieces. Python can need four bytes for each character of a text."""
    import webencodings

    pieces: Iterator[str] = webencodings.iter_decode(blocks, "utf-8", errors)[0]
    return pieces


def blocks_of(data: bytes) -> Iterator[bytes]:
    for start in range(0, len(data), _BLOCK):
        yield data[start : start + _BLOCK]


def count_replaced(data: bytes) -> int:
    """Return how many of these bytes are no part of a character, and so are decoded as U+FFFD."""
    import webencodings

    pieces, encoding = webencodings.iter_decode(blocks_of(data), "utf-8", "ignore")
    sound = sum(len(piece.encode(encoding.name)) for piece in pieces)
    return len(data.removeprefix("\ufeff".encode(encoding.name))) - sound
