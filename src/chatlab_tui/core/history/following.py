"""Watching the replies that another process is writing, and clearing up after one that died."""

from msgspec.structs import replace

from chatlab_tui.core.history.checkpoints import with_chunks
from chatlab_tui.core.history.conversation import Conversation

_NOTICE = "chatlab ended before this reply did."


class Follower:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._chunks_read: dict[int, int] = {}  # by reply

    def show_streams(self) -> None:
        """Show what the other process has saved of its replies since the last look."""
        conversation = self._conversation
        rows = conversation.store.unfinished()
        read_before = self._chunks_read
        self._chunks_read = {}
        for row in rows:
            shown = conversation.live.get(row.id)
            skip = read_before.get(row.id, 0) if shown else 0
            chunks = conversation.store.chunks(row.id, skip)
            self._chunks_read[row.id] = skip + len(chunks)
            if chunks:
                start = shown if shown and skip else row
                conversation.show(with_chunks(start, chunks))


def recover(conversation: Conversation) -> None:
    """Mark the replies that still stream as interrupted. A new owner calls this: their writer is gone."""
    store = conversation.store
    if not store.unfinished():
        return
    with conversation.writing():
        for row in store.unfinished():
            saved = with_chunks(row, store.chunks(row.id))
            assert saved.generation
            generation = replace(saved.generation, notice=_NOTICE)
            if generation.tool_use:
                generation = replace(generation, tool_use=generation.tool_use.ended())
            conversation.finish(replace(saved, status="interrupted", generation=generation))
