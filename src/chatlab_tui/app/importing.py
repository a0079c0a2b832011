"""Importing files into the library, each conversation from a chat app only once. All of it blocks."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.formats.importing.building.source_keys import shared_start
from chatlab_tui.formats.importing.containers.spool import Spool
from chatlab_tui.formats.importing.detect import ImportFile
from chatlab_tui.formats.importing.reimport import Comparison
from chatlab_tui.text import plural


class FileReport:
    """What became of the conversations in one file."""

    def __init__(self, file: ImportFile) -> None:
        self.file = file
        self.new = self.messages = self.updated = self.branched = self.already_here = 0

    @property
    def summary(self) -> str:
        """What follows the word "imported"."""
        amount = plural(self.new, "conversation")
        amount += f" with {plural(self.messages, 'message')}" if self.new else ""
        others = {"updated": self.updated, "already here": self.already_here, "skipped": self.file.refused}
        return ", ".join([amount, *(f"{count:,} {word}" for word, count in others.items() if count)])

    @property
    def notes(self) -> list[str]:
        notes = self.file.refusals + (self.file.notes if self.new or self.updated else [])
        if self.branched:
            notes.append(
                f"{plural(self.branched, 'conversation')} had also gone on in chatlab, "
                "so the export's new messages are on a branch."
            )
        return notes


def import_files(
    lab: Lab, paths: Sequence[Path], progress: Callable[[str], object]
) -> tuple[list[str], list[FileReport]]:
    """The ids of the files' conversations, the new ones last, and a report on each file.

    If a file is broken or `progress` raises, nothing is imported.
    """
    work = _Import(lab, paths, progress)
    new = lab.library.create_all(work.new_archives(), partial(work.tell, "stored"))
    work.update()
    return list(dict.fromkeys([*work.known_ids, *new])), work.reports


class _Import:
    def __init__(self, lab: Lab, paths: Sequence[Path], progress: Callable[[str], object]) -> None:
        self._library, self._progress = lab.library, progress
        self._counts, self._conversations = {"read": 0, "stored": 0}, 0
        self._read_before = 0  # messages, in the earlier files
        self.reports = [FileReport(ImportFile(path, lab.config, self._tell_read)) for path in paths]
        self.known_ids: list[str] = []
        # An update cannot be taken back, so it waits until every file has been read and stored.
        self._waiting, self._waiting_reports = Spool(Archive), list[FileReport]()

    def tell(self, stage: str, count: int) -> None:
        self._counts[stage] = count
        messages = ", ".join(f"{number:,} {done}" for done, number in self._counts.items() if number)
        start = f"Conversations: {self._conversations:,}. " if self._conversations else ""
        self._progress(f"{start}Messages: {messages}" if messages else "Reading")

    def _tell_read(self, messages: int) -> None:
        self.tell("read", self._read_before + messages)

    def new_archives(self) -> Iterator[Archive]:
        sources = set[str]()
        for report in self.reports:
            self._read_before = self._counts["read"]
            for archive in report.file:
                self._conversations += bool(archive.source)
                if archive.source in sources:
                    self._put_off(archive, report)
                elif not (archive.source and self._is_known(archive, report)):
                    sources |= {archive.source} - {""}
                    report.new, report.messages = report.new + 1, report.messages + len(archive.messages)
                    yield archive

    def _is_known(self, archive: Archive, report: FileReport) -> bool:
        same = self._library.imported_from(archive.source)
        start = shared_start(archive.source)
        for store in same + (self._library.imported_from(start, prefix=True) if start else []):
            if Comparison(store, archive).adds_nothing:
                report.already_here += 1
                self.known_ids.append(store.id)
                return True
        if same:
            self._put_off(archive, report)
        return bool(same)

    def _put_off(self, archive: Archive, report: FileReport) -> None:
        whole = replace(archive, messages=list(archive.messages), contents=list(archive.contents))
        size = sum(200 + len(m.text) for m in whole.messages) + sum(len(c.data) for c in whole.contents)
        self._waiting.append(whole, size)
        self._waiting_reports.append(report)

    def update(self) -> None:
        self._library.database.in_batches(self._updates())

    def _updates(self) -> Iterator[None]:
        for archive, report in zip(self._waiting, self._waiting_reports, strict=True):
            for store in self._library.imported_from(archive.source):
                conversation = Conversation(store)
                with conversation.writing():
                    if (comparison := Comparison(store, archive)).adds_nothing:
                        report.already_here += 1
                    else:
                        report.branched += comparison.apply(conversation)
                        report.updated += 1
                self.known_ids.append(store.id)
            yield None
