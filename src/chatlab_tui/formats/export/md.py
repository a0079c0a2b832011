"""The transcript as Markdown. A message keeps its own Markdown, but no HTML and no images."""

import re
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from chatlab_tui.core.attachments import reader_of
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.tool_types import ToolUse
from chatlab_tui.core.tool_words import footnotes, outcome
from chatlab_tui.formats.export import captions
from chatlab_tui.text import as_typed, fenced, one_line, visible

_VIEWER = MarkdownIt("commonmark").enable("table")
_SPECIAL = re.compile(r"[\\`*_\[\]<>#&~|$]")
_MAY_MISLEAD = re.compile(r"<|!\[|\]:|```|~~~|#|^[ >]*[=-]+ *$", re.MULTILINE)
_LAID_OUT = re.compile(r"^[\s#>+*=|~@-]|^\d+[.)] ", re.MULTILINE)
_SPEAKER_LEVEL = 3
# A tag, an image or a link definition. Escapes and code spans come first, to be passed over.
_ACTIVE = re.compile(r"(\\.|(?<!`)(`+)[^`]+\2(?!`))|<(?=[A-Za-z/!?])|(?<=!)\[|^\[(?=[^\]]*\]:)")
_MAX_PARSED = 100_000  # characters; the parser is quadratic at worst


def write(archive: Archive, left_out: str = "") -> str:
    setup, read = archive.setup, reader_of(archive.contents)
    parts = [f"# {_literal(captions.title(archive))}", captions.facts(archive), left_out]
    if setup.premise.strip():
        parts.append("> " + _contained(setup.premise).replace("\n", "\n> "))
    for message in archive.path():
        typed = as_typed.is_as_typed(message.text, setup.speaker(message.speaker).human)
        remarks, notice = captions.remarks(message), captions.notice(message)
        parts.append(f"### {_literal(captions.byline(message, setup))}")
        parts.append(remarks and f"*{_literal(remarks)}*")
        if message.generation and message.generation.reasoning:
            parts += ["Reasoning:", fenced(visible(message.generation.reasoning))]
        for file in message.attachments:
            parts.append(f"Attached: **{_literal(one_line(file.name))}** ({file.facts})")
            if file.kind == "text":
                parts.append(fenced(visible(file.words(read)).removesuffix("\n"), "diff" * file.diff))
        use = (message.generation and message.generation.tool_use) or ToolUse()
        for step in use.steps:
            parts.append(step.text and f"*{_literal(one_line(step.text))}*")
            for call in step.calls:
                parts.append(f"Tool: **{_literal(one_line(call.name))}** ({outcome(call)})")
                parts += (fenced(visible(text)) for text in (call.arguments, call.result) if text)
        parts.append((_as_typed if typed else _contained)(message.text))
        parts += map(_literal, footnotes(use))
        parts.append((key := captions.labels(message, setup)) and f"*{_literal(key)}*")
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
    return fenced(text)


def _as_typed(text: str) -> str:
    """Whatever a viewer would take for layout goes in a fence."""
    return "\n\n".join(
        fenced(part, language or "")
        if language is not None or _LAID_OUT.search(re.sub("\n+", "\n", part))
        else _contained(part)
        for language, part in as_typed.parts(visible(text))
        if part
    )


def _demote(heading: Token, lines: list[str]) -> None:
    """Below the speakers' names."""
    assert heading.map
    first, last, marks = (
        heading.map[0],
        heading.map[1] - 1,
        "#" * min(int(heading.tag[1]) + _SPEAKER_LEVEL, 6),
    )
    if heading.markup[0] == "#":
        lines[first] = lines[first].replace(heading.markup, marks, 1)
    elif heading.level:
        lines[last] = lines[last].replace(heading.markup[0], "\\" + heading.markup[0], 1)
    else:
        lines[last - 1 : last + 1] = [f"{marks} {lines[last - 1].strip()}", ""]


def _escaped(text: str) -> str:
    lines, code, closing = text.split("\n"), set[int](), []
    for token in _VIEWER.parse(text + "\n\n."):
        if token.type in ("fence", "code_block") and token.map:
            code.update(range(*token.map))
            if token.map[1] > len(lines):
                closing.append(token.markup)
        elif token.type == "heading_open":
            _demote(token, lines)
    for number in set(range(len(lines))) - code:
        lines[number] = _ACTIVE.sub(lambda match: match[1] or "\\" + match[0], lines[number])
    return "\n".join(lines + closing)


def _is_inert(text: str) -> bool:
    definitions: dict[str, Any] = {}
    blocks = _VIEWER.parse(text + "\n\n# end", definitions)
    kinds = {token.type for block in blocks for token in (block, *(block.children or ()))}
    active = kinds & {"html_block", "html_inline", "image"} or definitions.get("references")
    return not active and blocks[-1].type == "heading_close"
