"""A streaming reply on disk: small additions while it grows, put together by whoever reads them."""

from collections.abc import Iterable
from os.path import commonprefix

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.messages import Message
from chatlab_tui.core.tool_types import ToolUse


class Chunk(Struct, frozen=True, omit_defaults=True):
    """What a streaming reply gained since its last checkpoint."""

    message: int
    keep: int  # of the text so far; a late `</think>` takes text back
    text: str = ""
    raw: str = ""
    reasoning: str = ""
    notice: str = ""
    restart: bool = False  # another try began: `raw` and `reasoning` are whole, not additions
    tool_use: ToolUse | None = None  # if it has changed, and without its first `keep_steps`
    keep_steps: int = 0


def chunk_between(saved: Message, now: Message) -> Chunk:
    assert saved.generation and now.generation
    grew = now.text.startswith(saved.text)
    keep = len(saved.text) if grew else len(commonprefix([saved.text, now.text]))  # noqa: RUF071
    old, new = saved.generation, now.generation
    restart = not (new.raw.startswith(old.raw) and new.reasoning.startswith(old.reasoning))
    raw, reasoning = (0, 0) if restart else (len(old.raw), len(old.reasoning))
    chunk = Chunk(
        now.id, keep, now.text[keep:], new.raw[raw:], new.reasoning[reasoning:], new.notice, restart
    )
    if new.tool_use is None or new.tool_use == old.tool_use:
        return chunk
    had, steps = old.tool_use.steps if old.tool_use else (), new.tool_use.steps
    same = next((n for n, step in enumerate(steps) if had[n : n + 1] != (step,)), len(steps))
    return replace(chunk, tool_use=replace(new.tool_use, steps=steps[same:]), keep_steps=same)


def with_chunks(message: Message, chunks: Iterable[Chunk]) -> Message:
    text, reply = message.text, message.generation
    assert reply
    for chunk in chunks:
        text = text[: chunk.keep] + chunk.text
        if chunk.restart:
            reply = replace(reply, raw="", reasoning="")
        raw, reasoning = reply.raw + chunk.raw, reply.reasoning + chunk.reasoning
        reply = replace(reply, raw=raw, reasoning=reasoning, notice=chunk.notice)
        if use := chunk.tool_use:
            kept = reply.tool_use.steps[: chunk.keep_steps] if reply.tool_use else ()
            reply = replace(reply, tool_use=replace(use, steps=kept + use.steps))
    return replace(message, text=text, generation=reply)
