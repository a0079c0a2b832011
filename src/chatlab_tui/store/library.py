"""All conversations in the database: creating, finding, copying and deleting them."""

import os
import time
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from chatlab_tui.core.errors import InputError, StoreError
from chatlab_tui.core.events import Activity
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.checkpoints import with_chunks
from chatlab_tui.core.history.listing import ConversationInfo, Hit
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts.version_1 import GAP_CUE, GO_ON_CUE, OPEN_CUE
from chatlab_tui.core.usage import Spend
from chatlab_tui.store import search, search_index
from chatlab_tui.store.conversation import MESSAGE, SETUP, SqliteConversationStore
from chatlab_tui.store.database import Database, encode
from chatlab_tui.store.migrations import SEEN, UNSEEN
from chatlab_tui.text import preview, well_formed

T = TypeVar("T")
_STEP = 100_000  # characters, about, that are stored or deleted between looks at the clock
_GROUP = 2000  # messages and conversations that are read before the lock is taken to store them
_SPENDS = msgspec.json.Decoder(list[Spend])
_CUES = (OPEN_CUE, GO_ON_CUE, GAP_CUE)  # an imported training file has them as messages; they make no title
_INFO = """
    SELECT key, id, updated, length, setup,
        (SELECT substr(json_extract(body, '$.text'), 1, 240) FROM messages INDEXED BY transcript
            WHERE conversation = c.key AND on_path AND NOT deleted
                AND json_extract(body, '$.text') NOT IN (?, ?, ?) ORDER BY id LIMIT 1),
        (SELECT group_concat(body) FROM spend WHERE conversation = c.key),
        (SELECT 1 FROM drivers WHERE conversation = c.key AND coalesce(token, run) IS NOT NULL)
    FROM conversations AS c WHERE
"""


class Library:
    def __init__(self, path: Path) -> None:
        self.database = Database(path)

    def create(self, archive: Archive, experiment: str = "") -> SqliteConversationStore:
        """Store a new, short conversation. Those of an experiment stay out of the ordinary list."""
        with self.database.transaction(durable=not experiment):
            store = self._add_row(archive, experiment, self._new_id())
            for _ in _fill(store, archive, _path_marks(archive)):
                pass
        return store

    def _new_id(self) -> str:
        ids = (os.urandom(4).hex() for _ in count())
        return next(
            new for new in ids if not self.database.value("SELECT 1 FROM conversations WHERE id = ?", new)
        )

    def _add_row(self, archive: Archive, experiment: str, conversation_id: str) -> SqliteConversationStore:
        db, now = self.database, time.time()
        db.rows(
            "INSERT INTO conversations (id, created, updated, head, length, experiment, setup) "
            "VALUES (?, ?, ?, ?, 0, ?, ?)",
            *(conversation_id, now if archive.created is None else archive.created, now),
            *(archive.head, experiment, encode(archive.setup)),
        )
        return SqliteConversationStore(db, db.value("SELECT last_insert_rowid()"), conversation_id)

    def create_all(
        self, archives: Iterable[Archive], progress: Callable[[int], object] = lambda messages: None
    ) -> list[str]:
        """Store all of them or none, and return their ids. `progress` hears how many messages are stored.

        One long transaction would lock out every other window. So they are stored a batch at a time,
        out of sight, and count as imported from the moment that the first is shown.
        """
        db, ids, first, stored = self.database, list[str](), self._new_id(), 0
        label = f"{UNSEEN}{db.process_lock.token()}:{first}"

        def steps(group: list[tuple[Archive, bytearray]]) -> Iterator[None]:
            nonlocal stored
            for archive, marks in group:
                ids.append(self._new_id() if ids else first)
                for added in _fill(self._add_row(archive, label, ids[-1]), archive, marks):
                    stored += added
                    yield None

        self.finish_abandoned_work()
        try:
            for group in _groups(archives):
                db.in_batches(steps(group), lambda: progress(stored))
            with db.transaction():
                db.rows("UPDATE conversations SET experiment = '' WHERE id = ?", first)
        except BaseException:
            with suppress(StoreError):
                self._settle(label)
            raise
        self._settle(label)
        return ids

    def finish_abandoned_work(self) -> None:
        """Complete or take back any import, and complete any deletion, whose process has died."""
        sql = f"SELECT DISTINCT experiment FROM conversations WHERE experiment GLOB '{UNSEEN}*'"
        for (label,) in self.database.rows(sql):
            if not self.database.process_lock.alive(label.split(":")[1]) and not self._settle(label):
                self.database.scrub()

    def _settle(self, label: str) -> bool:
        """Show these unseen conversations if the one that the label names is shown, or else remove them."""
        db = self.database
        shown = db.value("SELECT experiment = '' FROM conversations WHERE id = ?", label.rpartition(":")[2])

        def steps() -> Iterator[None]:
            while keys := db.rows("SELECT key FROM conversations WHERE experiment = ? LIMIT 200", label):
                if shown:
                    db.many("UPDATE conversations SET experiment = '' WHERE key = ?", keys)
                    yield None
                else:
                    yield from chain.from_iterable(self._remove(key) for (key,) in keys)

        db.in_batches(steps())
        return bool(shown)

    def open(self, prefix: str | None = None) -> SqliteConversationStore:
        """The conversation whose id starts with `prefix`; for None, the latest."""
        if prefix is None:
            sql = "SELECT key, id FROM conversations WHERE experiment = '' ORDER BY updated DESC LIMIT 1"
            if not (rows := self.database.rows(sql)):
                raise InputError("There are no conversations yet. Start one with: chatlab")
        else:
            start = well_formed(prefix).strip().lower()
            sql = f"SELECT key, id FROM conversations WHERE id >= ? AND id < ? AND {SEEN} LIMIT 6"
            if not start or not (rows := self.database.rows(sql, start, start + "~")):
                raise InputError(f'No conversation has an id that starts with "{prefix}". See: chatlab list')
            if len(rows) > 1:
                ids = ", ".join(row[1] for row in rows[:5])
                raise InputError(f'More than one id starts with "{prefix}": {ids}. Give more of it.')
        return SqliteConversationStore(self.database, *rows[0])

    def listing(self, limit: int | None = None) -> list[ConversationInfo]:
        """The ordinary conversations, newest first."""
        return self._listing("experiment = '' ORDER BY updated DESC LIMIT ?", limit or -1)

    def info(self, store: SqliteConversationStore) -> ConversationInfo:
        if not (found := self._listing("key = ?", store.key)):
            raise InputError("That conversation has been deleted.")
        return found[0]

    def _listing(self, condition: str, *values: object) -> list[ConversationInfo]:
        db, infos = self.database, []
        rows = db.rows(_INFO + condition, *_CUES, *values)
        for key, id_, updated, length, body, opening, spend, driven in rows:
            setup = db.decode(SETUP, body)
            infos.append(
                ConversationInfo(
                    id=id_,
                    title=setup.title or preview(opening or "", 60) or "Untitled",
                    agents=tuple(agent.name for agent in setup.agents),
                    length=length,
                    updated=updated,
                    spend=sum(db.decode(_SPENDS, f"[{spend}]"), Spend()) if spend else Spend(),
                    activity=SqliteConversationStore(db, key, id_).ownership.activity()
                    if driven
                    else Activity(),
                )
            )
        return infos

    def search(self, query: str, limit: int = 50, experiments: bool = False) -> list[Hit]:
        """The newest messages, on any branch, that hold every word of `query`."""
        return search.find(self.database, query, limit, experiments)

    def duplicate(self, store: SqliteConversationStore) -> SqliteConversationStore:
        archive = self.archive(store)
        title = f"{self.info(store).title} (copy)"
        return self.open(*self.create_all([replace(archive, setup=replace(archive.setup, title=title))]))

    def running(self) -> list[SqliteConversationStore]:
        """Conversations that some process is driving, those of experiments included."""
        sql = "SELECT key, id FROM conversations JOIN drivers ON conversation = key WHERE token IS NOT NULL"
        claimed = (SqliteConversationStore(self.database, *row) for row in self.database.rows(sql))
        return [store for store in claimed if store.ownership.activity().busy]

    def archive(self, store: SqliteConversationStore) -> Archive:
        """The whole conversation at one moment. A reply in flight is there as far as it was saved."""
        with self.database.snapshot():
            driven = store.ownership.activity().busy
            messages = [
                with_chunks(m, store.chunks(m.id)) if m.status == "streaming" else m
                for m in store.all_messages()
            ]
            return Archive(
                setup=store.setup(),
                messages=messages if driven else list(map(_ended, messages)),
                head=store.head(),
                changes=store.changes(0),
                spend=store.spend(),
                created=self.database.value("SELECT created FROM conversations WHERE key = ?", store.key),
            )

    def delete(self, *conversations: SqliteConversationStore) -> bool:
        """Remove conversations and their text. False if traces must wait for another process's read."""
        db, label = self.database, f"{UNSEEN}{self.database.process_lock.token()}:"
        self.finish_abandoned_work()
        with db.transaction():
            for store in conversations:
                if store.ownership.activity().busy:
                    raise InputError(f"That conversation is running. Stop it first: chatlab stop {store.id}")
                db.rows("UPDATE conversations SET experiment = ? WHERE key = ?", label, store.key)
                db.rows("DELETE FROM runs WHERE conversation = ?", store.key)
        self._settle(label)
        return db.scrub()

    def _remove(self, key: int) -> Iterator[None]:
        db, some = self.database, "SELECT key, length(body) FROM messages WHERE conversation = ? LIMIT 500"
        while found := db.rows(some, key):
            for keys in _slices(found, lambda row: row[1]):
                listed = f"FROM messages WHERE key IN ({','.join(str(row[0]) for row in keys)})"
                rows = db.rows(f"SELECT key, body {listed}")
                search_index.unindex(db, ((row, db.decode(MESSAGE, body)) for row, body in rows))
                db.rows(f"DELETE {listed}")
                yield None
        edge = "SELECT seq FROM changes WHERE conversation = ? ORDER BY seq LIMIT 1 OFFSET 1000"
        while last := db.value(edge, key):
            db.rows("DELETE FROM changes WHERE conversation = ? AND seq < ?", key, last)
            yield None
        db.rows("DELETE FROM conversations WHERE key = ?", key)
        yield None

    def discard_if_untouched(self, conversation_id: str) -> None:
        """So that starting chatlab and leaving again adds nothing to the list."""
        self.database.rows(
            "DELETE FROM conversations WHERE id = ? AND updated = created "
            "AND NOT EXISTS (SELECT 1 FROM messages WHERE conversation = conversations.key)",
            conversation_id,
        )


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
    return _slices(marked, lambda pair: 1 + len(pair[1]), _GROUP)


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
        store.insert_all([_ended(message) for message, _ in some], {message.id for message, on in some if on})
        yield len(some)
    for changes in _slices(archive.changes, lambda change: 200 + len(change.after.get("text", ""))):
        store.log_all(changes)
        yield 0
    for speaker_id, spend in archive.spend.items():
        store.add_spend(speaker_id, spend)
    yield 0


def _ended(message: Message) -> Message:
    return replace(message, status="interrupted") if message.status == "streaming" else message
