"""Making any text safe within a Markdown file: it fetches nothing, hides nothing, and prose stays prose."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from chatlab_tui.text import as_typed, fenced, visible

_VIEWER = MarkdownIt("commonmark").enable("table")
_SPECIAL = re.compile(r"[\\`*_\[\]<>#&~|$]")
# HTML, an image, a link definition, a fence, a heading of either kind, or a line that is indented as code is.
_MAY_MISLEAD = re.compile(r"<|!\[|\]:|```|~~~|#|^[ >]*[=-]+ *$|^(?: {4}| *\t)", re.MULTILINE)
# The place of the sign by which a line would become a heading, a quote, a list, a rule, a table or a fence.
_LAYOUT_SIGN = re.compile(r"(?:\d+(?=[.)](?:\s|$))|(?=[#>+=|~`-]|[*_](?:\s|[*_\s]*$)))")
_NO_BREAK_SPACE = "\u00a0"
_LINE_BREAK = "  \n"
_SPEAKER_LEVEL = 3
_ACTIVE = re.compile(
    r"""
      (?P<harmless> \\. | (?<!`) (?P<ticks> `+ ) [^`]+ (?P=ticks) (?!`) )    # an escape or a code span
    | < (?=[A-Za-z/!?])       # a tag
    | (?<=!) \[               # an image
    | ^ \[ (?=[^\]]*\]:)      # a link definition
    """,
    re.VERBOSE,
)
_MAX_PARSED = 100_000  # characters; the parser is quadratic at worst


def literal(line: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", line)


def contained(text: str) -> str:
    """Returns Markdown that fetches nothing, hides nothing and ends where the message does."""
    text = visible(text).strip("\n")
    if not _MAY_MISLEAD.search(text):
        return text
    if len(text) <= _MAX_PARSED and _is_inert(escaped := _escaped(text)):
        return escaped
    return "\n\n".join(typed_blocks(text))


def typed_blocks(text: str) -> Iterator[str]:
    """Yields text that is not Markdown. Its code goes in fences, and its prose keeps its lines and signs."""
    for language, part in as_typed.parts(visible(text)):
        if not part:
            continue
        if language is not None:
            yield fenced(part, language)
        elif as_typed.looks_like_code(part):
            yield fenced(part)
        else:
            yield from prose_paragraphs(part)


def prose_paragraphs(text: str) -> Iterator[str]:
    """Yields each paragraph with its own line breaks and indents. Only emphasis and links stay Markdown."""
    for paragraph in re.split(r"\n\s*\n", text):
        lines = [line.rstrip() for line in paragraph.split("\n") if line.strip()]
        if not lines:
            continue
        written = _LINE_BREAK.join(_prose_line(line) for line in lines)
        may_be_active = "<" in written or "![" in written or "]:" in written
        if may_be_active and (len(written) > _MAX_PARSED or not _is_inert(written)):
            written = _LINE_BREAK.join(literal(line.lstrip()) for line in lines)
        yield written


def _prose_line(line: str) -> str:
    words = line.lstrip(" \t")
    indent = line[: len(line) - len(words)].expandtabs(4)
    words = _inactive(words)
    if sign := _LAYOUT_SIGN.match(words):
        words = f"{words[: sign.end()]}\\{words[sign.end() :]}"
    return _NO_BREAK_SPACE * len(indent) + words


def _inactive(line: str) -> str:
    return _ACTIVE.sub(lambda match: match["harmless"] or "\\" + match[0], line)


def _demote(heading: Token, lines: list[str]) -> None:
    """Rewrites a heading in `lines`, so that it ranks below the speakers' names."""
    assert heading.map
    first = heading.map[0]
    last = heading.map[1] - 1
    marks = "#" * min(int(heading.tag[1]) + _SPEAKER_LEVEL, 6)
    sign = heading.markup[0]
    if sign == "#":
        lines[first] = lines[first].replace(heading.markup, marks, 1)
    elif heading.level:  # underlined, within a quote or a list, so it becomes plain text
        lines[last] = lines[last].replace(sign, "\\" + sign, 1)
    else:
        lines[last - 1 : last + 1] = [f"{marks} {lines[last - 1].strip()}", ""]


def _escaped(text: str) -> str:
    """Escapes what is active outside code, demotes headings, and closes a fence that was left open."""
    lines = text.split("\n")
    code_lines: set[int] = set()
    closing_fences = []
    for token in _VIEWER.parse(text + "\n\n."):  # an open fence takes in the added line
        if token.type == "code_block" and token.map and not as_typed.looks_like_code(token.content):
            for number in range(*token.map):  # prose whose paragraphs are indented
                lines[number] = lines[number].lstrip()
        elif token.type in ("fence", "code_block") and token.map:
            code_lines.update(range(*token.map))
            if token.map[1] > len(lines):
                closing_fences.append(token.markup)
        elif token.type == "heading_open":
            _demote(token, lines)
    for number, line in enumerate(lines):
        if number not in code_lines:
            lines[number] = _inactive(line)
    return "\n".join(lines + closing_fences)


def _is_inert(text: str) -> bool:
    """Whether a viewer finds no HTML, image or link definition in it, and still sees the next heading."""
    definitions: dict[str, Any] = {}
    blocks = _VIEWER.parse(text + "\n\n# end", definitions)
    kinds = {token.type for block in blocks for token in (block, *(block.children or ()))}
    if kinds & {"html_block", "html_inline", "image"} or definitions.get("references"):
        return False
    return blocks[-1].type == "heading_close"
