"""Colours for code. Pygments is loaded when the first block that names a language is drawn."""

from functools import cache, lru_cache
from typing import Any

from chatlab_tui.text import looks
from chatlab_tui.text.looks import Span, Spans, merged

_COMMENT = looks.MUTED | looks.ITALIC
_LOOKS = {
    "Comment": _COMMENT,
    "Comment.Preproc": looks.KEYWORD,
    "Keyword": looks.KEYWORD,
    "Keyword.Constant": looks.NUMBER,
    "Keyword.Type": looks.TYPE,
    "Operator.Word": looks.KEYWORD,
    "Literal.String": looks.STRING,
    "Literal.Number": looks.NUMBER,
    "Name.Attribute": looks.TYPE,
    "Name.Builtin": looks.TYPE,
    "Name.Class": looks.NAME,
    "Name.Decorator": looks.NUMBER,
    "Name.Function": looks.NAME,
    "Name.Tag": looks.NAME,
    "Generic.Deleted": looks.ERROR,
    "Generic.Inserted": looks.STRING,
    "Generic.Heading": looks.NAME,
    "Generic.Subheading": looks.NAME,
    "Generic.Prompt": looks.MUTED,
}


@lru_cache(maxsize=64)
def _lexer(language: str) -> Any:
    from pygments.lexers import LEXERS, find_lexer_class  # type: ignore[import-untyped]

    # Not get_lexer_by_name, which searches every installed package for a name that it does not know.
    name = next((name for _, name, aliases, *_ in LEXERS.values() if language in aliases), None)
    lexer_class = find_lexer_class(name) if name else None
    return lexer_class(stripnl=False, startinline=True) if lexer_class else None


@cache
def _look(token: tuple[str, ...]) -> int:
    return _LOOKS.get(".".join(token[:2]), _LOOKS.get(".".join(token[:1]), 0)) | looks.SHADED


@lru_cache(maxsize=256)
def highlight(language: str, lines: tuple[str, ...]) -> tuple[list[Spans], bool]:
    """Each line's spans, and whether the last line ends outside any string or comment."""
    uncoloured: list[Spans] = [((line, looks.SHADED),) for line in lines]
    if not (language and lines and (lexer := _lexer(language))):
        return uncoloured, True
    source = "\n".join(lines) + "\n"
    tokens = [(text, _look(token)) for _, token, text in lexer.get_tokens_unprocessed(source) if text]
    if "".join([text for text, _ in tokens]) != source:  # a few lexers drop or rewrite text
        return uncoloured, True
    rows: list[list[Span]] = [[]]
    for text, look in tokens:
        first, *rest = text.split("\n")
        # White space takes its neighbour's look, which saves an escape sequence.
        rows[-1].append((first, rows[-1][-1][1] if rows[-1] and first.isspace() else look))
        rows += [[(part, look)] for part in rest]
    in_comment = source.rfind("/*") > source.rfind("*/")  # lexers know one only once it is closed
    return [merged(row) for row in rows[:-1]], tokens[-1][1] != looks.STRING | looks.SHADED and not in_comment
