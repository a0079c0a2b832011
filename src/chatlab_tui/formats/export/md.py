"""The transcript as Markdown. A message keeps its own Markdown, but no HTML and no images."""

import re
from typing import Any

from markdown_it import MarkdownIt

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.export import captions
from chatlab_tui.text import visible

_VIEWER = MarkdownIt("commonmark").enable("table")
_SPECIAL = re.compile(r"[\\`*_\[\]<>#&~|$]")
_MAY_MISLEAD = re.compile(r"<|!\[|\]:|```|~~~")
# A tag, an image or a link definition. Escapes and code spans come first, to be passed over.
_ACTIVE = re.compile(r"(\\.|(?<!`)(`+)[^`]+\2(?!`))|<(?=[A-Za-z/!?])|(?<=!)\[|^\[(?=[^\]]*\]:)")
_MAX_PARSED = 100_000  # characters; the parser is quadratic at worst


def write(archive: Archive) -> str:
    setup = archive.setup
    parts = [f"# {_literal(captions.title(archive))}", captions.facts(archive)]
    if setup.premise.strip():
        parts.append("> " + _contained(setup.premise).replace("\n", "\n> "))
    for message in archive.path():
        remarks, notice = captions.remarks(message), captions.notice(message)
        parts.append(f"### {_literal(captions.byline(message, setup))}")
        parts.append(remarks and f"*{_literal(remarks)}*")
        parts.append(_contained(message.text))
        parts.append(notice and f"> chatlab: {_literal(notice)}")
    return "\n\n".join(part for part in parts if part.strip()) + "\n"


def _literal(line: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", line)


def _contained(text: str) -> str:
    """Markdown that fetches nothing, hides nothing and ends where the message does."""
    text = visible(text).strip("\n")
    if not _MAY_MISLEAD.search(text):
        return text
    if len(text) <= _MAX_PARSED and _is_inert(escaped := _escaped(text)):
        return escaped
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _escaped(text: str) -> str:
    lines, code, closing = text.split("\n"), set[int](), []
    for token in _VIEWER.parse(text + "\n\n."):
        if token.type in ("fence", "code_block") and token.map:
            code.update(range(*token.map))
            if token.map[1] > len(lines):
                closing.append(token.markup)
    for number in set(range(len(lines))) - code:
        lines[number] = _ACTIVE.sub(lambda match: match[1] or "\\" + match[0], lines[number])
    return "\n".join(lines + closing)


def _is_inert(text: str) -> bool:
    definitions: dict[str, Any] = {}
    blocks = _VIEWER.parse(text + "\n\n# end", definitions)
    kinds = {token.type for block in blocks for token in (block, *(block.children or ()))}
    active = kinds & {"html_block", "html_inline", "image"} or definitions.get("references")
    return not active and blocks[-1].type == "heading_close"
