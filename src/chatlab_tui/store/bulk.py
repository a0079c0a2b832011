"""Putting whole conversations into the database, and taking them out.

One long transaction would lock out every other window. So the work is done in batches, under a label that
keeps the conversations out of sight, and by which another process can finish it.
"""

import os
import time
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count
from typing import TypeVar

from msgspec.structs import replace

from chatlab_tui.core.errors import InputError, StoreError
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Message
from chatlab_tui.store import contents, designs, scrubbing, search_index
from chatlab_tui.store.conversation import MESSAGE, SqliteConversationStore
from chatlab_tui.store.database import Database, encode
from chatlab_tui.store.migrations import UNSEEN

T = TypeVar("T")
_STEP = 100_000  # characters, about, that are stored or deleted between looks at the clock
_FEW = 1000  # messages
_GROUP = 2000  # messages and conversations that are read before the lock is taken to store them
_OPEN_FILES = 50  # in a group: a conversation that is not held in memory waits in a temporary file
# The label of what is being deleted ends in a colon.
_RIVAL = "SELECT 1 FROM conversations WHERE source = ? AND experiment NOT GLOB '*:'"


def add(db: Database, archive: Archive, experiment: str) -> SqliteConversationStore:
    """In one transaction."""
    with db.transaction(durable=not experiment):
        store = _add_row(db, archive, experiment, _new_id(db))
        for _ in _fill(store, archive, _path_marks(archive)):
            pass
    return store


def _new_id(db: Database) -> str:
    ids = (os.urandom(4).hex() for _ in count())
    return next(new for new in ids if not db.value("SELECT 1 FROM conversations WHERE id = ?", new))


def _add_row(
    db: Database, archive: Archive, experiment: str, conversation_id: str
) -> SqliteConversationStore:
    now = updated = time.time()
    if archive.source:  # years of another app's conversations take their places in the list by date
        updated = min(now, max((message.created for message in archive.messages), default=now))
    db.rows(
        "INSERT INTO conversations (id, created, updated, head, length, experiment, setup, source) "
        "VALUES (?, ?, ?, ?, 0, ?, ?, ?)",
        *(conversation_id, now if archive.created is None else archive.created, updated),
        *(archive.head, experiment, encode(archive.setup), archive.source or None),
    )
    return SqliteConversationStore(db, db.value("SELECT last_insert_rowid()"), conversation_id)


def add_all(db: Database, archives: Iterable[Archive], progress: Callable[[int], object]) -> list[str]:
    """They count as imported from the moment that the first of them is shown."""
    ids, first, stored = list[str](), _new_id(db), 0
    label = f"{UNSEEN}{db.process_lock.token()}:{first}"

    def steps(group: list[tuple[Archive, bytearray]]) -> Iterator[None]:
        nonlocal stored
        for archive, marks in group:
            if archive.source and db.value(_RIVAL, archive.source):
                raise InputError("Another chatlab is importing the same conversations. Try again after it.")
            ids.append(_new_id(db) if ids else first)
            for added in _fill(_add_row(db, archive, label, ids[-1]), archive, marks):
                stored += added
                yield None

    _finish_abandoned_work(db)
    try:
        for group in _groups(archives):
            db.in_batches(steps(group), lambda: progress(stored))
        with db.transaction():
            db.rows("UPDATE conversations SET experiment = '' WHERE id = ?", first)
    except BaseException:
        with suppress(StoreError):
            _settle(db, label)
        raise
    _settle(db, label)
    return ids


def _finish_abandoned_work(db: Database) -> None:
    """Complete or take back any import, and complete any deletion, whose process has died."""
    sql = f"SELECT DISTINCT experiment FROM conversations WHERE experiment GLOB '{UNSEEN}*'"
    for (label,) in db.rows(sql):
        if not db.process_lock.alive(label.split(":")[1]) and not _settle(db, label):
            with suppress(StoreError):  # it stays pending
                scrubbing.scrub(db)


def _settle(db: Database, label: str) -> bool:
    """Show these unseen conversations if the one that the label names is shown, or else remove them."""
    shown = db.value("SELECT experiment = '' FROM conversations WHERE id = ?", label.rpartition(":")[2])

    db.in_batches(_show(db, label) if shown else _erase(db, label))
    return bool(shown)


def _labelled(db: Database, label: str) -> Iterator[list[tuple[int]]]:
    while keys := db.rows("SELECT key FROM conversations WHERE experiment = ? LIMIT 200", label):
        yield keys


def _show(db: Database, label: str) -> Iterator[None]:
    for keys in _labelled(db, label):
        db.many("UPDATE conversations SET experiment = '' WHERE key = ?", keys)
        yield None


def _erase(db: Database, label: str) -> Iterator[None]:
    """A step of merging the search index ends when it has written enough, so it never ends on an index of
    nothing but deleted words. That is why the index is merged while a share of these messages is left."""
    sql = "SELECT count(*) FROM conversations AS c CROSS JOIN messages ON conversation = c.key"
    left = at_last_merge = db.value(f"{sql} WHERE experiment = ?", label)
    for (key,) in chain.from_iterable(_labelled(db, label)):
        for removed in _remove(db, key):
            yield None
            left -= removed
            if _FEW < left < at_last_merge / 20:
                at_last_merge = left
                yield from scrubbing.merge_index(db)


def remove_all(db: Database, conversations: Sequence[SqliteConversationStore]) -> bool:
    label = f"{UNSEEN}{db.process_lock.token()}:"
    _finish_abandoned_work(db)
    with db.transaction():
        claimed = {key for (key,) in db.rows("SELECT conversation FROM drivers WHERE token IS NOT NULL")}
        for store in (store for store in conversations if store.key in claimed):
            if store.ownership.activity().busy:
                raise InputError(f"That conversation is running. Stop it first: chatlab stop {store.id}")
        keys, listed = encode([store.key for store in conversations]), "(SELECT value FROM json_each(?))"
        db.rows(f"UPDATE conversations SET experiment = ? WHERE key IN {listed}", label, keys)
        designs.forget_runs(db, keys)
    _settle(db, label)
    return scrubbing.scrub(db)


def _remove(db: Database, key: int) -> Iterator[int]:
    """Gives the number of messages that each step has removed."""
    some = "SELECT key, length(body) FROM messages WHERE conversation = ? LIMIT 500"
    while found := db.rows(some, key):
        for keys in _slices(found, lambda row: row[1]):
            listed = f"FROM messages WHERE key IN ({','.join(str(row[0]) for row in keys)})"
            rows = db.rows(f"SELECT key, body {listed}")
            search_index.unindex(db, ((row, db.decode(MESSAGE, body)) for row, body in rows))
            db.rows(f"DELETE {listed}")
            yield len(keys)
    yield from (0 for _ in contents.release_all(db, key))
    edge = "SELECT seq FROM changes WHERE conversation = ? ORDER BY seq LIMIT 1 OFFSET 1000"
    while last := db.value(edge, key):
        db.rows("DELETE FROM changes WHERE conversation = ? AND seq < ?", key, last)
        yield 0
    db.rows("DELETE FROM conversations WHERE key = ?", key)
    yield 0


def _slices(items: Iterable[T], size: Callable[[T], int], limit: int = _STEP) -> Iterator[list[T]]:
    held, total = [], 0
    for item in items:
        held.append(item)
        if (total := total + size(item)) >= limit:
            yield held
            held, total = [], 0
    if held:
        yield held


def _groups(archives: Iterable[Archive]) -> Iterator[list[tuple[Archive, bytearray]]]:
    marked = ((archive, _path_marks(archive)) for archive in archives)
    return _slices(marked, lambda pair: _weight(pair[0]), _GROUP)


def _weight(archive: Archive) -> int:
    bulky = bool(archive.contents) + (not isinstance(archive.messages, list))
    return 1 + len(archive.messages) + bulky * _GROUP // _OPEN_FILES


def _path_marks(archive: Archive) -> bytearray:
    """For each message in turn, whether it leads to the head."""
    ids, parents = array("q"), array("q")
    for message in archive.messages:
        ids.append(message.id)
        parents.append(message.parent)
    marks, at = bytearray(len(ids)), archive.head
    while at:
        marks[index := bisect_left(ids, at)] = True
        at = parents[index]
    return marks


def _fill(store: SqliteConversationStore, archive: Archive, marks: bytearray) -> Iterator[int]:
    """Gives the number of messages that each step has stored."""
    for some in _slices(zip(archive.messages, marks, strict=True), lambda pair: 200 + len(pair[0].text)):
        store.insert_all([ended(message) for message, _ in some], {message.id for message, on in some if on})
        yield len(some)
    for changes in _slices(archive.changes, lambda change: 200 + len(change.after.get("text", ""))):
        store.log_all(changes)
        yield 0
    for content in archive.contents:
        store.add_contents([content])
        yield 0
    for speaker_id, spend in archive.spend.items():
        store.add_spend(speaker_id, spend)
    yield 0


def ended(message: Message) -> Message:
    if message.status != "streaming":
        return message
    if (made := message.generation) and made.tool_use:
        made = replace(made, tool_use=made.tool_use.ended())
    return replace(message, status="interrupted", generation=made)
