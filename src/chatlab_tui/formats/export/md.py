"""The transcript as Markdown. A message keeps its own Markdown, but no HTML and no images."""

from collections.abc import Iterator

from chatlab_tui.core.attachments import ReadContent, reader_of
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Generation, Message
from chatlab_tui.core.prompts.excerpts import text_for_people
from chatlab_tui.core.tool_types import Step, ToolUse
from chatlab_tui.core.tool_words import footnotes, outcome
from chatlab_tui.formats.export import captions
from chatlab_tui.formats.export.safe_markdown import contained, literal, typed_blocks
from chatlab_tui.text import as_typed, fenced, one_line, visible


def write(archive: Archive, left_out: str = "") -> str:
    setup = archive.setup
    read = reader_of(archive.contents)
    blocks = [f"# {literal(captions.title(archive))}", captions.facts(archive), left_out]
    if setup.premise.strip():
        blocks.append("> " + contained(setup.premise).replace("\n", "\n> "))
    for message in archive.path():
        blocks += _message_blocks(message, setup, read)
    return "\n\n".join(block for block in blocks if block.strip()) + "\n"


def _message_blocks(message: Message, setup: Setup, read: ReadContent) -> Iterator[str]:
    reply = message.generation or Generation(model="")
    use = reply.tool_use or ToolUse()
    yield f"### {literal(captions.byline(message, setup))}"
    if remarks := captions.remarks(message):
        yield f"*{literal(remarks)}*"
    if reply.reasoning:
        yield "Reasoning:"
        yield fenced(visible(reply.reasoning))
    for file in message.attachments:
        yield f"Attached: **{literal(one_line(file.name))}** ({file.facts})"
        if file.kind in ("text", "document"):
            yield fenced(visible(text_for_people(file, read)).removesuffix("\n"), "diff" if file.diff else "")
    for step in use.steps:
        yield from _step_blocks(step)

    by_person = setup.speaker(message.speaker).human and not message.is_narrated
    if as_typed.is_as_typed(message.text, by_person):
        yield from typed_blocks(message.text)
    else:
        yield contained(message.text)

    yield from map(literal, footnotes(use))
    if labels := captions.labels(message, setup):
        yield f"*{literal(labels)}*"
    if notice := captions.notice(message):
        yield f"> chatlab: {literal(notice)}"


def _step_blocks(step: Step) -> Iterator[str]:
    if step.text:
        yield f"*{literal(one_line(step.text))}*"
    for call in step.calls:
        yield f"Tool: **{literal(one_line(call.name))}** ({outcome(call)})"
        for text in (call.arguments, call.result):
            if text:
                yield fenced(visible(text))
