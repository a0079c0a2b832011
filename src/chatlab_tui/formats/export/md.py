"""The transcript as Markdown. A message keeps its own Markdown, but no HTML and no images."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from chatlab_tui.core.attachments import ReadContent, reader_of
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Generation, Message
from chatlab_tui.core.tool_types import Step, ToolUse
from chatlab_tui.core.tool_words import footnotes, outcome
from chatlab_tui.formats.export import captions
from chatlab_tui.text import as_typed, fenced, one_line, visible

_VIEWER = MarkdownIt("commonmark").enable("table")
_SPECIAL = re.compile(r"[\\`*_\[\]<>#&~|$]")
# HTML, an image, a link definition, a fence, or a heading of either kind.
_MAY_MISLEAD = re.compile(r"<|!\[|\]:|```|~~~|#|^[ >]*[=-]+ *$", re.MULTILINE)
_LAID_OUT = re.compile(r"^[\s#>+*=|~@-]|^\d+[.)] ", re.MULTILINE)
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


def write(archive: Archive, left_out: str = "") -> str:
    setup = archive.setup
    read = reader_of(archive.contents)
    blocks = [f"# {_literal(captions.title(archive))}", captions.facts(archive), left_out]
    if setup.premise.strip():
        blocks.append("> " + _contained(setup.premise).replace("\n", "\n> "))
    for message in archive.path():
        blocks += _message_blocks(message, setup, read)
    return "\n\n".join(block for block in blocks if block.strip()) + "\n"


def _message_blocks(message: Message, setup: Setup, read: ReadContent) -> Iterator[str]:
    reply = message.generation or Generation(model="")
    use = reply.tool_use or ToolUse()
    yield f"### {_literal(captions.byline(message, setup))}"
    if remarks := captions.remarks(message):
        yield f"*{_literal(remarks)}*"
    if reply.reasoning:
        yield "Reasoning:"
        yield fenced(visible(reply.reasoning))
    for file in message.attachments:
        yield f"Attached: **{_literal(one_line(file.name))}** ({file.facts})"
        if file.kind in ("text", "document"):
            yield fenced(visible(file.words(read)).removesuffix("\n"), "diff" if file.diff else "")
    for step in use.steps:
        yield from _step_blocks(step)

    if as_typed.is_as_typed(message.text, setup.speaker(message.speaker).human):
        yield from _typed_blocks(message.text)
    else:
        yield _contained(message.text)

    yield from map(_literal, footnotes(use))
    if labels := captions.labels(message, setup):
        yield f"*{_literal(labels)}*"
    if notice := captions.notice(message):
        yield f"> chatlab: {_literal(notice)}"


def _step_blocks(step: Step) -> Iterator[str]:
    if step.text:
        yield f"*{_literal(one_line(step.text))}*"
    for call in step.calls:
        yield f"Tool: **{_literal(one_line(call.name))}** ({outcome(call)})"
        for text in (call.arguments, call.result):
            if text:
                yield fenced(visible(text))


def _literal(line: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", line)


def _contained(text: str) -> str:
    """Returns Markdown that fetches nothing, hides nothing and ends where the message does."""
    text = visible(text).strip("\n")
    if not _MAY_MISLEAD.search(text):
        return text
    if len(text) <= _MAX_PARSED and _is_inert(escaped := _escaped(text)):
        return escaped
    return fenced(text)


def _typed_blocks(text: str) -> Iterator[str]:
    """Whatever a viewer would take for layout goes in a fence."""
    for language, part in as_typed.parts(visible(text)):
        if not part:
            continue
        if language is not None:
            yield fenced(part, language)
        elif _LAID_OUT.search(re.sub("\n+", "\n", part)):
            yield fenced(part)
        else:
            yield _contained(part)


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
        if token.type in ("fence", "code_block") and token.map:
            code_lines.update(range(*token.map))
            if token.map[1] > len(lines):
                closing_fences.append(token.markup)
        elif token.type == "heading_open":
            _demote(token, lines)
    for number, line in enumerate(lines):
        if number not in code_lines:
            lines[number] = _ACTIVE.sub(lambda match: match["harmless"] or "\\" + match[0], line)
    return "\n".join(lines + closing_fences)


def _is_inert(text: str) -> bool:
    """Whether a viewer finds no HTML, image or link definition in it, and still sees the next heading."""
    definitions: dict[str, Any] = {}
    blocks = _VIEWER.parse(text + "\n\n# end", definitions)
    kinds = {token.type for block in blocks for token in (block, *(block.children or ()))}
    if kinds & {"html_block", "html_inline", "image"} or definitions.get("references"):
        return False
    return blocks[-1].type == "heading_close"
