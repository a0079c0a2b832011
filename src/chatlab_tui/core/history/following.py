"""Watching the replies that another process is writing, and clearing up after one that died."""

from msgspec.structs import replace

from chatlab_tui.core.history.checkpoints import with_chunks
from chatlab_tui.core.history.conversation import Conversation

_NOTICE = "chatlab ended before this reply did."


class Follower:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._chunks_read: dict[int, int] = {}

    def show_streams(self) -> None:
        conversation, read = self._conversation, self._chunks_read
        rows = conversation.store.unfinished()
        self._chunks_read = {}
        for row in rows:
            known = conversation.live.get(row.id)
            skip = read.get(row.id, 0) if known else 0
            chunks = conversation.store.chunks(row.id, skip)
            self._chunks_read[row.id] = skip + len(chunks)
            if chunks:
                conversation.show(with_chunks(known if known and skip else row, chunks))


def recover(conversation: Conversation) -> None:
    """For a process that has just become the driver: whatever still streams has lost its writer."""
    store = conversation.store
    if not store.unfinished():
        return
    with conversation.writing():
        for row in store.unfinished():
            saved = with_chunks(row, store.chunks(row.id))
            assert saved.generation
            use = saved.generation.tool_use
            made = replace(saved.generation, notice=_NOTICE, tool_use=use and use.ended())
            conversation.finish(replace(saved, status="interrupted", generation=made))
