"""A streaming reply on disk: small additions while it grows, put together by whoever reads them."""

from collections.abc import Iterable
from os.path import commonprefix

from msgspec.structs import replace

from chatlab_tui.core.messages import Chunk, Message


def chunk_between(saved: Message, now: Message) -> Chunk:
    assert saved.reply and now.reply
    grew = now.text.startswith(saved.text)
    keep = len(saved.text) if grew else len(commonprefix([saved.text, now.text]))  # noqa: RUF071
    return Chunk(
        now.id,
        keep,
        now.text[keep:],
        now.reply.raw[len(saved.reply.raw) :],
        now.reply.reasoning[len(saved.reply.reasoning) :],
        now.reply.notice,
    )


def with_chunks(message: Message, chunks: Iterable[Chunk]) -> Message:
    text, reply = message.text, message.reply
    assert reply
    for chunk in chunks:
        text = text[: chunk.keep] + chunk.text
        raw, reasoning = reply.raw + chunk.raw, reply.reasoning + chunk.reasoning
        reply = replace(reply, raw=raw, reasoning=reasoning, notice=chunk.notice)
    return replace(message, text=text, reply=reply)
