"""How a span of text looks: any of these flags, and at most one ink. Integers, being combined per word."""

BOLD, ITALIC, UNDERLINE, STRIKE, REVERSE, SHADED, FOUND, PICKED = (1 << bit for bit in range(8))
MUTED, EDGE, SPEAKER, CODE, LINK, WARNING, ERROR, KEYWORD, STRING, NUMBER, NAME, TYPE = (
    ink << 8 for ink in range(1, 13)
)
INK = 0xF00
