"""A streaming reply on disk: small additions while it grows, put together by whoever reads them."""

from collections.abc import Iterable
from os.path import commonprefix

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.messages import Message


class Chunk(Struct, frozen=True, omit_defaults=True):
    """What a streaming reply gained since its last checkpoint."""

    message: int
    keep: int  # of the text so far; a late `</think>` takes text back
    text: str = ""
    raw: str = ""
    reasoning: str = ""
    notice: str = ""
    restart: bool = False  # another try began: `raw` and `reasoning` are whole, not additions


def chunk_between(saved: Message, now: Message) -> Chunk:
    assert saved.generation and now.generation
    grew = now.text.startswith(saved.text)
    keep = len(saved.text) if grew else len(commonprefix([saved.text, now.text]))  # noqa: RUF071
    old, new = saved.generation, now.generation
    restart = not (new.raw.startswith(old.raw) and new.reasoning.startswith(old.reasoning))
    raw, reasoning = (0, 0) if restart else (len(old.raw), len(old.reasoning))
    return Chunk(now.id, keep, now.text[keep:], new.raw[raw:], new.reasoning[reasoning:], new.notice, restart)


def with_chunks(message: Message, chunks: Iterable[Chunk]) -> Message:
    text, reply = message.text, message.generation
    assert reply
    for chunk in chunks:
        text = text[: chunk.keep] + chunk.text
        if chunk.restart:
            reply = replace(reply, raw="", reasoning="")
        raw, reasoning = reply.raw + chunk.raw, reply.reasoning + chunk.reasoning
        reply = replace(reply, raw=raw, reasoning=reasoning, notice=chunk.notice)
    return replace(message, text=text, generation=reply)
