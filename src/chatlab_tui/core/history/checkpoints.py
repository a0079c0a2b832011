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
    """Return the chunk that turns a reply as it was `saved` into the reply as it is `now`."""
    old = saved.generation
    new = now.generation
    assert old and new
    keep = _shared_length(saved.text, now.text)
    restart = not (new.raw.startswith(old.raw) and new.reasoning.startswith(old.reasoning))
    chunk = Chunk(
        message=now.id,
        keep=keep,
        text=now.text[keep:],
        raw=new.raw if restart else new.raw[len(old.raw) :],
        reasoning=new.reasoning if restart else new.reasoning[len(old.reasoning) :],
        notice=new.notice,
        restart=restart,
    )
    if new.tool_use is None or new.tool_use == old.tool_use:
        return chunk
    keep_steps = _shared_steps(old.tool_use or ToolUse(), new.tool_use)
    changed = replace(new.tool_use, steps=new.tool_use.steps[keep_steps:])
    return replace(chunk, tool_use=changed, keep_steps=keep_steps)


def _shared_length(old: str, new: str) -> int:
    if new.startswith(old):  # the usual case, and much quicker
        return len(old)
    return len(commonprefix([old, new]))  # noqa: RUF071


def _shared_steps(old: ToolUse, new: ToolUse) -> int:
    count = 0
    for old_step, new_step in zip(old.steps, new.steps, strict=False):
        if old_step != new_step:
            break
        count += 1
    return count


def with_chunks(message: Message, chunks: Iterable[Chunk]) -> Message:
    """Return a streaming reply with these chunks added."""
    text = message.text
    generation = message.generation
    assert generation
    for chunk in chunks:
        text = text[: chunk.keep] + chunk.text
        if chunk.restart:
            generation = replace(generation, raw="", reasoning="")
        generation = replace(
            generation,
            raw=generation.raw + chunk.raw,
            reasoning=generation.reasoning + chunk.reasoning,
            notice=chunk.notice,
        )
        if chunk.tool_use:
            kept = generation.tool_use.steps[: chunk.keep_steps] if generation.tool_use else ()
            tool_use = replace(chunk.tool_use, steps=kept + chunk.tool_use.steps)
            generation = replace(generation, tool_use=tool_use)
    return replace(message, text=text, generation=generation)
