"""What one person has typed and attached in one window, and not yet sent."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec.structs import replace

from chatlab_tui.core.attachments import Attachment, File, check_amount, loaded, with_files
from chatlab_tui.core.errors import StoreError
from chatlab_tui.core.history.store import ConversationStore, Draft


class Drafts:
    def __init__(self, store: ConversationStore, person: str) -> None:
        self._store = store
        self._person = person
        self.saved = store.draft(person)  # as this window last read or wrote it
        # With their bytes, because another window of the same person may empty the stored draft.
        self.files = [loaded(attachment, store.content) for attachment in self.saved.attachments]

    def save(self, draft: Draft) -> None:
        """Only a change is written, or a window left idle would erase what was typed in a newer one."""
        draft = replace(draft, attachments=tuple(file.attachment for file in self.files))
        if draft == self.saved:
            return
        files_changed = draft.attachments != self.saved.attachments
        self._store.save_draft(self._person, draft, self.files if files_changed else ())
        self.saved = draft

    def attach(self, files: Sequence[File]) -> None:
        """Add files to the draft. One that it already has is brought up to date."""
        self._set_files(with_files(self.files, files))

    def exchange(self, old: Attachment, files: Sequence[File]) -> None:
        """Put these files in the place of one."""
        others = [file for file in self.files if file.attachment != old]
        self._set_files(with_files(others, files))

    def _set_files(self, wanted: list[File]) -> None:
        had = self.files
        check_amount([file.attachment for file in wanted])
        self.files = wanted
        try:
            self.save(self.saved)
        except StoreError:
            self.files = had
            raise

    def unattach(self, attachments: Collection[Attachment]) -> None:
        self.files = [file for file in self.files if file.attachment not in attachments]
        self.save(self.saved)

    def files_were_posted(self) -> None:
        self.files = []
        with suppress(StoreError):  # the post stands, and the next change to the draft tries again
            self.save(self.saved)
