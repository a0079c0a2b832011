"""The transcript as one page that needs nothing else and fetches nothing."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from chatlab_tui.core.attachments import Attachment, ReadContent, reader_of
from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.hearing import is_public
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Generation, Message
from chatlab_tui.core.prompts.excerpts import text_for_people
from chatlab_tui.core.tool_types import Step, ToolUse
from chatlab_tui.core.tool_words import call_line, footnotes
from chatlab_tui.formats.export import captions
from chatlab_tui.text import as_typed, looks, visible
from chatlab_tui.text.colors import SHADES
from chatlab_tui.text.inline import parse_inline

STYLE = Path(__file__).with_name("page.css").read_text("utf-8")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
# Blocks only. What is within a line is read as the screen reads it, so no tag, link or image is live.
_MARKDOWN = MarkdownIt("zero").enable(["blockquote", "fence", "heading", "hr", "list", "table"])
_TAGS = {looks.BOLD: "strong", looks.ITALIC: "em", looks.STRIKE: "s"}
_MAX_PARSED = 100_000  # characters; the parser is quadratic at worst
_PICTURE_SIDE = 2000  # pixels
_PICTURE_BYTES = 1_000_000
_NOT_LETTERS = re.compile(r"[\W\d_]+")


def page(title: str, body: str, style: str = "") -> str:
    """Returns a whole document around `body`, which is HTML. `style` is added to STYLE."""
    return (
        '<!doctype html>\n<html>\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{_text(title)}</title>\n<style>\n{STYLE}{style}</style>\n</head>\n"
        f"<body>\n<main>\n{body}\n</main>\n</body>\n</html>\n"
    )


def write(archive: Archive, left_out: str = "") -> str:
    setup = archive.setup
    title = captions.title(archive)
    cast = "".join(
        f'<li class="voice" style="{_colors(agent)}"><b dir="auto">{_text(agent.name)}</b> '
        f'<span class="remarks">{_text(agent.model)}</span></li>'
        for agent in setup.agents
    )
    premise = f'<div class="premise text" dir="auto">{_prose(setup.premise)}</div>' if setup.premise else ""
    facts = captions.facts(archive)
    if left_out:
        facts += f" · {left_out}"
    header = (
        f'<header class="masthead"><h1 dir="auto">{_text(title)}</h1>\n'
        f'<p class="remarks">{_text(facts)}</p>\n'
        f'<ul class="cast">{cast}</ul>\n{premise}</header>'
    )
    return page(title, f"{header}\n{transcript_html(setup, archive.path(), reader_of(archive.contents))}")


def transcript_html(setup: Setup, messages: Iterable[Message], read: ReadContent | None = None) -> str:
    """Returns a fragment of HTML for STYLE. Without `read`, files are only named."""
    return '<div class="transcript">\n' + "".join(_article(m, setup, read) for m in messages) + "</div>"


def _file(file: Attachment, read: ReadContent | None) -> str:
    label = f'{_text(file.name)} <span class="remarks">{file.facts}</span>'
    address = _picture_address(file, read) if read and file.format else ""
    if address:
        inside = f'<img alt="{_text(file.name)}" src="{address}">'
    elif read and file.text:
        inside = f"<pre><code>{_text(text_for_people(file, read))}</code></pre>"
    else:
        return f'<p class="file">{label}</p>'
    unfolded = " open" if file.format else ""
    return f'<details class="file"{unfolded}><summary>{label}</summary>{inside}</details>'


def _picture_address(file: Attachment, read: ReadContent) -> str:
    from chatlab_tui.files.pictures import fitted

    data = read(file.digest)
    format = file.format
    try:
        if format == "other" or len(data) > _PICTURE_BYTES:
            data, format = fitted(data, _PICTURE_SIDE, _PICTURE_BYTES)
    except InputError:  # an imported one may be no picture at all
        return ""
    return f"data:image/{format};base64,{base64.b64encode(data).decode()}"


def _article(message: Message, setup: Setup, read: ReadContent | None) -> str:
    aside = "" if is_public(message) and not message.hidden else " aside"
    parts = [
        f'<article class="message voice{aside}" style="{_colors(setup.speaker(message.speaker))}">',
        f'<header><b dir="auto">{_text(captions.byline(message, setup))}</b> '
        f'<span class="remarks">{_text(captions.remarks(message))}</span></header>',
    ]
    reply = message.generation or Generation(model="")
    if reply.reasoning:
        parts.append(f"<details><summary>Reasoning</summary>{_plain(reply.reasoning)}</details>")
    parts += (_file(file, read) for file in message.attachments)
    use = reply.tool_use or ToolUse()
    parts += map(_step, use.steps)
    by_person = setup.speaker(message.speaker).human and not message.is_narrated
    typed = as_typed.is_as_typed(message.text, by_person)
    body = _as_typed(message.text) if typed else _prose(message.text)
    parts.append(f'<div class="text" dir="auto">{body}</div>')
    parts += (f'<p class="remarks">{_text(line)}</p>' for line in footnotes(use))
    if key := captions.labels(message, setup):
        parts.append(f'<p class="remarks">{_text(key)}</p>')
    if notice := captions.notice(message):
        parts.append(f'<p class="notice">{_text(notice)}</p>')
    return "\n".join(parts) + "\n</article>\n"


def _step(step: Step) -> str:
    html = f'<p class="remarks plain">{_text(step.text)}</p>' if step.text else ""
    for call in step.calls:
        inside = "".join(f"<pre>{_text(text)}</pre>" for text in (call.arguments, call.result) if text)
        html += f'<details class="call"><summary>{_text(call_line(call))}</summary>{inside}</details>'
    return html


def _colors(speaker: Speaker) -> str:
    if speaker.color in SHADES:
        dark, light, _ = SHADES[speaker.color]
    else:
        dark = light = escape(speaker.color)
    return f"--on-dark:{dark};--on-light:{light}"


def _text(text: str) -> str:
    return escape(visible(text))


def _plain(text: str) -> str:
    return f'<p class="plain">{_text(text)}</p>'


def _as_typed(text: str) -> str:
    return "".join(
        _plain(part) if language is None else f"<pre><code>{_text(part)}</code></pre>"
        for language, part in as_typed.parts(text)
        if part
    )


def _inline(line: str) -> Iterator[str]:
    for text, look in parse_inline(line):
        html = f"<code>{escape(text)}</code>" if look & looks.INK == looks.CODE else escape(text)
        for flag, tag in _TAGS.items():
            if look & flag:
                html = f"<{tag}>{html}</{tag}>"
        yield html


def _prose(text: str) -> str:
    text = visible(text)
    if len(text) > _MAX_PARSED:
        return _plain(text)
    tokens = _MARKDOWN.parse(text)
    # The parser drops surplus table cells, and whatever is nested too deeply.
    if _letters(tokens) < len(_NOT_LETTERS.sub("", text)):
        return _plain(text)
    for token in tokens:
        if token.type == "inline":
            lines = ("".join(_inline(line)) for line in token.content.split("\n"))
            token.children = [Token("html_inline", "", 0, content="<br>\n".join(lines))]
    html: str = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
    return html


def _letters(tokens: Sequence[Token]) -> int:
    return sum(len(_NOT_LETTERS.sub("", token.content + token.info)) for token in tokens)
