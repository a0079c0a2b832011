"""How a span of text looks: any of these flags, and at most one ink. Integers, being combined per word."""

import string
from collections.abc import Iterable
from urllib.parse import quote

BOLD, ITALIC, UNDERLINE, STRIKE, REVERSE, SHADED, FOUND, PICKED = (1 << bit for bit in range(8))
MUTED, EDGE, SPEAKER, CODE, LINK, WARNING, ERROR, KEYWORD, STRING, NUMBER, NAME, TYPE = (
    ink << 8 for ink in range(1, 13)
)
FLAGS, INK = 0xFF, 0xF00
TINTED = 1 << 12  # a person's message
_ADDRESS = 16  # the bits from here up spell a link's address, so that it survives wrapping and merging
Span = tuple[str, int]
Spans = tuple[Span, ...]


def linked(look: int, address: str) -> int:
    """Only web addresses: a terminal would open any other kind too."""
    if not address.startswith(("http://", "https://")) or len(address) > 2000:
        return look
    return (
        look | int.from_bytes(quote(address, safe=string.punctuation, errors="replace").encode()) << _ADDRESS
    )


def address_of(look: int) -> str:
    spelled = look >> _ADDRESS
    return spelled.to_bytes((spelled.bit_length() + 7) // 8).decode()


def merged(spans: Iterable[Span]) -> Spans:
    """Without empty spans, and with like neighbours joined: each span costs an escape sequence."""
    result: list[Span] = []
    for text, look in spans:
        if result and result[-1][1] == look:
            result[-1] = (result[-1][0] + text, look)
        elif text:
            result.append((text, look))
    return tuple(result)
