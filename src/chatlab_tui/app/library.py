"""What the library screen asks of the library. Every method blocks, so call it in a thread."""

import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.listing import ConversationInfo, Hit, word_start
from chatlab_tui.core.history.reading import Reader
from chatlab_tui.core.messages import ROOT, Message
from chatlab_tui.text import fold, well_formed

MAX_HITS = 200
_PREVIEW = 40  # messages
Entry = ConversationInfo | Hit


def place_of(entry: Entry) -> tuple[str, int | None]:
    return (entry.conversation, entry.message) if isinstance(entry, Hit) else (entry.id, None)


class Shelf:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._library = lab, lab.library
        self._infos: list[ConversationInfo] = []

    def entries(self, query: str, reread: bool) -> list[Entry]:
        """The conversations whose title, agents or id match, then the messages that do."""
        if reread or not self._infos:
            self._infos = self._library.listing()
        terms = fold(query).split()
        if not terms:
            return list(self._infos)
        found: list[Entry] = []
        starts = [re.compile(word_start(term)) for term in terms]
        for info in self._infos:
            label = fold(" ".join((info.title, *info.agents)))
            by_id = len(terms[0]) > 2 and info.id.startswith(query.strip())
            if by_id or all(start.search(label) for start in starts):
                found.append(info)
        titles, hits = {s.id: s.title for s in self._infos}, self._library.search(query, MAX_HITS)
        return found + [replace(hit, title=hit.title or titles.get(hit.conversation, "")) for hit in hits]

    def info(self, conversation_id: str) -> ConversationInfo:
        return self._library.info(self._library.open(conversation_id))

    def preview(self, conversation_id: str, message_id: int | None) -> tuple[Setup, list[Message]]:
        """The end of the transcript, or the stretch around a message on any branch."""
        reader = Reader(Conversation(self._library.open(conversation_id)))
        if message_id is None:
            return reader.setup, reader.before(None, _PREVIEW)
        messages = [reader.message(message_id)]
        while len(messages) < _PREVIEW and messages[-1].parent != ROOT:
            messages.append(reader.message(messages[-1].parent))
        if reader.on_path(message_id):
            messages += reader.after(message_id, _PREVIEW)
        return reader.setup, messages

    def rename(self, conversation_id: str, title: str) -> None:
        """Through the log, so that any window that has it open sees the new title."""
        conversation = Conversation(self._library.open(conversation_id))
        with conversation.writing():
            conversation.change("setup", title=well_formed(title).strip())

    def duplicate(self, conversation_id: str) -> str:
        return self._library.duplicate(self._library.open(conversation_id)).id

    def delete(self, conversation_id: str) -> bool:
        return self._library.delete(self._library.open(conversation_id))

    def import_file(self, path: Path, progress: Callable[[str], object]) -> tuple[str, list[str]]:
        """Import a file: the newest id, and a report. If `progress` raises, nothing is imported."""
        from chatlab_tui.formats.importing.detect import read_file

        imported = read_file(path, self._lab.config, lambda count: progress(f"Reading: {count:,}"))
        total = len(imported.archives)
        ids = self._library.create_all(
            imported.archives, lambda count: progress(f"Storing: {count:,} of {total:,}")
        )
        return ids[-1], [f"Imported {imported.amount}.", *imported.notes]
