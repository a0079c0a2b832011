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
    """A stored conversation beside a later export of it."""

    def __init__(self, store: ConversationStore, archive: Archive) -> None:
        self._store = store
        self._archive = archive
        self._setup = store.setup()
        self._ids = {ROOT: ROOT}  # the stored id for each of the archive's
        self._speakers: dict[str, str] = {}  # likewise
        self._new: list[Message] = []
        self._with_files: list[Message] = []  # stored without files that this export holds
        self._match_messages()

    @property
    def adds_nothing(self) -> bool:
        return not (self._new or self._with_files)

    def _match_messages(self) -> None:
        unmatched: dict[int, list[Message]] = defaultdict(list)  # by parent
        for stored in self._store.all_messages():
            unmatched[stored.parent].append(stored)
        for message in self._archive.messages:
            parent = self._ids.get(message.parent)
            siblings = [] if parent is None else unmatched[parent]
            match = self._best_match(message, siblings)
            if match is None:
                self._new.append(message)
                continue
            siblings.remove(match)
            self._ids[message.id] = match.id
            self._speakers[message.speaker] = match.speaker
            if len(message.attachments) > len(match.attachments) and not (match.edited or match.purged):
                self._with_files.append(message)

    def _best_match(self, message: Message, siblings: list[Message]) -> Message | None:
        """Returns the sibling that is this message: best one of the same date, then one not erased."""
        human = self._archive.setup.speaker(message.speaker).human
        words = without_notes(message.text)
        alike = [stored for stored in siblings if self._may_be(stored, words, human)]
        return min(alike, key=lambda stored: (stored.created != message.created, stored.purged), default=None)

    def _may_be(self, stored: Message, words: str, human: bool) -> bool:
        if self._setup.speaker(stored.speaker).human != human:
            return False
        original = self._original_words(stored)
        if original is None:
            # An erased message has no words to tell it by. If it was imported, it must not come back.
            return not self._written_here(stored)
        return original == words

    def _original_words(self, stored: Message) -> str | None:
        """Returns its words before any edit in chatlab, or None if they were erased."""
        if stored.purged:
            return None
        if not stored.edited:
            return without_notes(stored.text)
        earlier = (edit.before["text"] for edit in self._store.edits(stored.id) if "text" in edit.before)
        text = next(earlier, stored.text)
        return without_notes(text) if text else None

    def _written_here(self, stored: Message) -> bool:
        is_own_reply = bool(stored.generation and stored.generation.recipe)
        return is_own_reply or str(stored.id) in self._posts

    @cached_property
    def _posts(self) -> set[str]:
        """The ids of the messages that people wrote in chatlab."""
        steps = (change for change in self._store.changes(0) if change.step and change.step.role == "do")
        return {change.target for change in steps if change.before.get("deleted")}

    def apply(self, conversation: Conversation) -> bool:
        """Adds what is new through the log, for open windows to see. Returns whether it is on a branch."""
        store = self._store
        own_head = None  # the end of the transcript, if the export does not have that message
        if store.head() not in self._ids.values():
            own_head = store.message(store.head())
        went_on_here = own_head is not None and self._written_here(own_head)

        for message in self._with_files:
            stored_id = self._ids[message.id]
            conversation.change("message", stored_id, text=message.text, attachments=message.attachments)
        for message in self._new:
            self._insert(message, conversation)
        store.add_contents(self._archive.contents)

        end = next((message for message in self._new if message.id == self._archive.head), None)
        if end is None:
            return False
        # The transcript follows the export, unless it has gone its own way or the export is the older.
        if not went_on_here and (own_head is None or own_head.created <= end.created):
            conversation.move_head(self._ids[end.id])
        return went_on_here

    def _insert(self, message: Message, conversation: Conversation) -> None:
        new_id = self._store.next_id()
        self._ids[message.id] = new_id
        speaker = self._stored_speaker(self._archive.setup.speaker(message.speaker), conversation)
        renumbered = replace(message, id=new_id, parent=self._ids[message.parent], speaker=speaker)
        self._store.insert(renumbered, False)
        conversation.log("message", new_id, {"deleted": True}, {"deleted": False})

    def _stored_speaker(self, speaker: Speaker, conversation: Conversation) -> str:
        """Returns the stored id of one of the export's speakers, who joins the cast if new."""
        if speaker.id in self._speakers:
            return self._speakers[speaker.id]
        setup = self._store.setup()
        name = speaker.name
        known = setup.find(name)
        while known and known.human != speaker.human:
            name += " (human)" if speaker.human else " (agent)"
            known = setup.find(name)
        if not known:
            known = setup.newcomer(name, human=speaker.human, model=speaker.model, system=speaker.system)
            conversation.add_speaker(known)
        self._speakers[speaker.id] = known.id
        return known.id
