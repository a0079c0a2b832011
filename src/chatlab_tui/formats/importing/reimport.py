"""A conversation that was imported before: what a later export adds to it, and adding that.

Nothing stored is replaced or removed. Messages are matched by their place in the tree and their words, so
one that was changed in the other program arrives as an alternative.
"""

from collections import defaultdict
from functools import cached_property

from msgspec.structs import replace

from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.store import ConversationStore
from chatlab_tui.core.messages import ROOT, Message
from chatlab_tui.formats.importing.building.uploads import without_notes


class Comparison:
    def __init__(self, store: ConversationStore, archive: Archive) -> None:
        self._store, self._archive, self._setup = store, archive, store.setup()
        self._ids = {ROOT: ROOT}  # the stored id for each of the archive's
        self._speakers: dict[str, str] = {}  # likewise
        self._new: list[Message] = []
        self._with_files: list[Message] = []  # stored without files that this export holds
        unmatched = defaultdict[int, list[Message]](list)
        for stored in store.all_messages():
            unmatched[stored.parent].append(stored)
        for message in archive.messages:
            siblings = unmatched[self._ids.get(message.parent, -1)]
            if not (twin := self._twin(message, siblings)):
                self._new.append(message)
                continue
            siblings.remove(twin)
            self._ids[message.id], self._speakers[message.speaker] = twin.id, twin.speaker
            if len(message.attachments) > len(twin.attachments) and not (twin.edited or twin.purged):
                self._with_files.append(message)

    @property
    def adds_nothing(self) -> bool:
        return not (self._new or self._with_files)

    def _twin(self, message: Message, siblings: list[Message]) -> Message | None:
        human, words = self._archive.setup.speaker(message.speaker).human, without_notes(message.text)
        alike = [
            stored
            for stored in siblings
            if self._setup.speaker(stored.speaker).human == human
            and (first := self._first_words(stored)) in (words, None)
            # An erased message has no words to tell it by. If it was imported, it must not come back.
            and (first is not None or not self._written_here(stored))
        ]
        return min(alike, key=lambda stored: (stored.created != message.created, stored.purged), default=None)

    def _first_words(self, stored: Message) -> str | None:
        """Before any edit in chatlab. None if they were erased."""
        edits = self._store.edits(stored.id) if stored.edited else []
        text = next((edit.before["text"] for edit in edits if "text" in edit.before), stored.text)
        return None if stored.purged or (stored.edited and not text) else without_notes(text)

    def _written_here(self, stored: Message) -> bool:
        return bool(stored.generation and stored.generation.recipe) or str(stored.id) in self._posts

    @cached_property
    def _posts(self) -> set[str]:
        steps = (change for change in self._store.changes(0) if change.step and change.step.role == "do")
        return {change.target for change in steps if change.before.get("deleted")}

    def apply(self, conversation: Conversation) -> bool:
        """Through the log, so that open windows see it. True if the news had to go on a branch."""
        store, archive = self._store, self._archive
        head = None if store.head() in self._ids.values() else store.message(store.head())
        went_on_here = head is not None and self._written_here(head)
        for message in self._with_files:
            conversation.change(
                "message", self._ids[message.id], text=message.text, attachments=message.attachments
            )
        for message in self._new:
            self._ids[message.id] = number = store.next_id()
            speaker = self._speaker(archive.setup.speaker(message.speaker), conversation)
            store.insert(
                replace(message, id=number, parent=self._ids[message.parent], speaker=speaker), False
            )
            conversation.log("message", number, {"deleted": True}, {"deleted": False})
        store.add_contents(archive.contents)
        if not (end := next((message for message in self._new if message.id == archive.head), None)):
            return False
        # The transcript follows the export, unless it has gone its own way or the export is the older.
        if not went_on_here and (head is None or head.created <= end.created):
            conversation.move_head(self._ids[end.id])
        return went_on_here

    def _speaker(self, speaker: Speaker, conversation: Conversation) -> str:
        if speaker.id not in self._speakers:
            setup, name = self._store.setup(), speaker.name
            while (known := setup.find(name)) and known.human != speaker.human:
                name += " (human)" if speaker.human else " (agent)"
            if not known:
                known = setup.newcomer(name, human=speaker.human, model=speaker.model, system=speaker.system)
                conversation.add_speaker(known)
            self._speakers[speaker.id] = known.id
        return self._speakers[speaker.id]
