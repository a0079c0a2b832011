"""How a span of text looks: any of the flags, and at most one ink. A look is an integer, for speed."""

import string
from collections.abc import Iterable
from urllib.parse import quote

BOLD, ITALIC, UNDERLINE, STRIKE, REVERSE, SHADED, FOUND, PICKED = (1 << bit for bit in range(8))
MUTED, EDGE, SPEAKER, CODE, LINK, WARNING, ERROR, KEYWORD, STRING, NUMBER, NAME, TYPE = (
    ink << 8 for ink in range(1, 13)
)
FLAGS = 0xFF  # the bits of the flags
INK = 0xF00  # the bits of the ink
TINTED = 1 << 12  # a person's message
_ADDRESS = 16  # the bits from here up spell a link's address, so that it survives wrapping and merging
Span = tuple[str, int]
Spans = tuple[Span, ...]


def linked(look: int, address: str) -> int:
    """Returns the look with a link to a web address. A terminal would also open other kinds."""
    if not address.startswith(("http://", "https://")) or len(address) > 2000:
        return look
    spelled = quote(address, safe=string.punctuation, errors="replace").encode()
    return look | int.from_bytes(spelled) << _ADDRESS


def address_of(look: int) -> str:
    spelled = look >> _ADDRESS
    return spelled.to_bytes((spelled.bit_length() + 7) // 8).decode()


def merged(spans: Iterable[Span]) -> Spans:
    """Drops empty spans and joins like neighbours, because each span costs an escape sequence."""
    result: list[Span] = []
    for text, look in spans:
        if result and result[-1][1] == look:
            result[-1] = (result[-1][0] + text, look)
        elif text:
            result.append((text, look))
    return tuple(result)
