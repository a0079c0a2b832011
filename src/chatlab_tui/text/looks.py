"""How a span of text looks: any of these flags, and at most one ink. Integers, being combined per word."""

from collections.abc import Iterable

BOLD, ITALIC, UNDERLINE, STRIKE, REVERSE, SHADED, FOUND, PICKED = (1 << bit for bit in range(8))
MUTED, EDGE, SPEAKER, CODE, LINK, WARNING, ERROR, KEYWORD, STRING, NUMBER, NAME, TYPE = (
    ink << 8 for ink in range(1, 13)
)
INK = 0xF00


Span = tuple[str, int]
Spans = tuple[Span, ...]


def merged(spans: Iterable[Span]) -> Spans:
    """Without empty spans, and with like neighbours joined: each span costs an escape sequence."""
    result: list[Span] = []
    for text, look in spans:
        if result and result[-1][1] == look:
            result[-1] = (result[-1][0] + text, look)
        elif text:
            result.append((text, look))
    return tuple(result)
