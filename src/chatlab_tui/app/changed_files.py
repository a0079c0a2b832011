"""Noticing that a file which this person attached has changed on disk, and sending its new version."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.core.attachments import Attachment, File, Origin
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.hearing import is_public, same_audience, says_something
from chatlab_tui.core.messages import Message
from chatlab_tui.files.own_files import OwnFiles
from chatlab_tui.files.reading import read_path, stamp_of

_NEW_VERSION = "This has changed since I attached it. Go by this version from now on."


class Attached(NamedTuple):
    """The newest version of a file that some listeners have been sent, or that waits in the draft."""

    attachment: Attachment
    origin: Origin
    message: Message | None  # None: the draft


class NewVersion(NamedTuple):
    old: Attached
    file: File


def attached_from_disk(conversation: OpenConversation) -> list[Attached]:
    origins = {(origin.digest, origin.name): origin for origin in conversation.file_origins()}
    if not origins:
        return []
    newest: dict[tuple[str, frozenset[str] | None], Attached] = {}  # by path and audience
    in_draft: set[str] = set()
    for attachment, message in _newest_first(conversation):
        origin = origins.get((attachment.digest, attachment.name))
        if origin is None or origin.path in in_draft:
            continue
        if message is None:
            in_draft.add(origin.path)
        if (origin.path, None) in newest:  # everyone has had a newer version
            continue
        audience = None if message is None or is_public(message) else frozenset(message.addressees)
        newest.setdefault((origin.path, audience), Attached(attachment, origin, message))
    return list(newest.values())


def _newest_first(conversation: OpenConversation) -> Iterator[tuple[Attachment, Message | None]]:
    for file in conversation.drafts.files:
        yield file.attachment, None
    for message in reversed(conversation.reader.with_files()):
        if says_something(message):
            for attachment in message.attachments:
                yield attachment, message


class ChangeFinder:
    """Reads a file only when its size or time is new, so it can be asked often. It may wait for the disk."""

    def __init__(self) -> None:
        self._unchanged_at: dict[Origin, str] = {}  # the last stamp at which the content was the same
        self._changed: set[Origin] = set()  # not read again, since a log may grow all the time

    def changed(self, attached: Sequence[Attached]) -> list[Attached]:
        return [each for each in attached if self._has_changed(each.origin)]

    def _has_changed(self, origin: Origin) -> bool:
        stamp = _stamp_now(origin)
        if stamp in ("", self._unchanged_at.get(origin, origin.stamp)):
            return False
        if origin not in self._changed:
            try:
                self._read_if_changed(origin, stamp)
            except InputError:  # the user is told why when they ask for it
                self._changed.add(origin)
        return origin in self._changed

    def new_versions(self, attached: Sequence[Attached]) -> list[NewVersion]:
        """Read the files that have changed. One that can no longer be attached raises an InputError."""
        versions = []
        for old in self.changed(attached):
            if file := self._read_if_changed(old.origin, _stamp_now(old.origin)):
                versions.append(NewVersion(old, file))
        return versions

    def _read_if_changed(self, origin: Origin, stamp: str) -> File | None:
        file = read_path(Path(origin.path), origin.name) if stamp else None
        if file and file.attachment.digest != origin.digest:
            self._changed.add(origin)
            return file
        self._changed.discard(origin)
        self._unchanged_at[origin] = stamp
        return None


def _stamp_now(origin: Origin) -> str:
    """Return "" if the file is gone, or if its path now leads somewhere else."""
    path = Path(origin.path)
    try:
        stamp = stamp_of(path.stat())
    except OSError:
        return ""
    if stamp == origin.stamp:
        return stamp
    is_redirected = os.path.realpath(path) != origin.path or OwnFiles().is_keys_file(path)
    return "" if is_redirected else stamp


def send_new_versions(conversation: OpenConversation, versions: Sequence[NewVersion]) -> list[Message]:
    """Bring the draft's files up to date, and post the others. Call this on the room's thread."""
    by_audience: dict[tuple[str, ...] | None, list[File]] = {}
    for old, file in versions:
        if old.message is None:
            conversation.drafts.exchange(old.attachment, file.and_plots())
        else:
            audience = _those_who_heard(conversation, old.message)
            by_audience.setdefault(audience, []).extend(file.and_plots())
    editor = conversation.editor
    return [
        editor.post(_NEW_VERSION, audience=audience, files=files) for audience, files in by_audience.items()
    ]


def _those_who_heard(conversation: OpenConversation, message: Message) -> tuple[str, ...] | None:
    """Return the audience for a new version, so that it reaches no agent from whom the old one was kept."""
    reader = conversation.reader
    agents = [agent.id for agent in reader.setup.agents]
    return same_audience(message, reader.path().presence_changes(), agents)
