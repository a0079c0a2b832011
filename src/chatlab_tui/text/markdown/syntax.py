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
    """Returns the look of a kind of token, such as Name.Function, or else that of its family, Name."""
    family_look = _LOOKS.get(".".join(token[:1]), 0)
    return _LOOKS.get(".".join(token[:2]), family_look) | looks.SHADED


@lru_cache(maxsize=256)
def highlight(language: str, lines: tuple[str, ...]) -> tuple[list[Spans], bool]:
    """Returns each line's spans, and whether the last line ends outside any string or comment."""
    uncoloured: list[Spans] = [((line, looks.SHADED),) for line in lines]
    lexer = _lexer(language) if language and lines else None
    if not lexer:
        return uncoloured, True
    source = "\n".join(lines) + "\n"
    tokens = [(text, _look(token)) for _, token, text in lexer.get_tokens_unprocessed(source) if text]
    if "".join([text for text, _ in tokens]) != source:  # a few lexers drop or rewrite text
        return uncoloured, True
    in_string = tokens[-1][1] == looks.STRING | looks.SHADED
    in_comment = source.rfind("/*") > source.rfind("*/")  # lexers know one only once it is closed
    return _by_line(tokens), not (in_string or in_comment)


def _by_line(tokens: list[Span]) -> list[Spans]:
    """Splits tokens at their line ends. The last token ends in one."""
    rows: list[list[Span]] = [[]]
    for text, look in tokens:
        first, *rest = text.split("\n")
        row = rows[-1]
        if row and first.isspace():  # it takes its neighbour's look, which saves an escape sequence
            _, neighbours_look = row[-1]
            row.append((first, neighbours_look))
        else:
            row.append((first, look))
        rows += [[(part, look)] for part in rest]
    return [merged(row) for row in rows[:-1]]
