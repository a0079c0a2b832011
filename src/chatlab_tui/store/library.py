"""All conversations in the database: creating, finding, copying and deleting them."""

import os
import time
from pathlib import Path

from msgspec.structs import replace

from chatlab_tui.core.changes import Archive
from chatlab_tui.core.checkpoints import with_chunks
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.messages import Message, Spend
from chatlab_tui.core.summaries import Summary
from chatlab_tui.core.text import one_line, well_formed
from chatlab_tui.store import words
from chatlab_tui.store.database import Database, encode
from chatlab_tui.store.records import MESSAGE, StoredRecords


class Library:
    def __init__(self, path: Path) -> None:
        self.database = Database(path)

    def create(self, archive: Archive, experiment: str = "") -> StoredRecords:
        """Store a new conversation. Those of an experiment stay out of the ordinary list."""
        db, now = self.database, time.time()
        parents = {message.id: message.parent for message in archive.messages}
        path, at = set(), archive.head
        while at:
            path.add(at)
            at = parents[at]
        length = sum(message.id in path and not message.deleted for message in archive.messages)
        with db.transaction(durable=not experiment):
            conversation_id = os.urandom(4).hex()
            while db.value("SELECT 1 FROM conversations WHERE id = ?", conversation_id):
                conversation_id = os.urandom(4).hex()
            db.rows(
                "INSERT INTO conversations (id, created, updated, head, length, experiment, setup) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(conversation_id, now if archive.created is None else archive.created, now),
                *(archive.head, length, experiment, encode(archive.setup)),
            )
            records = StoredRecords(db, db.value("SELECT last_insert_rowid()"), conversation_id)
            records.insert_all(map(_ended, archive.messages), path)
            records.log_all(archive.changes)
            for speaker_id, spend in archive.spend.items():
                records.add_spend(speaker_id, spend)
        return records

    def open(self, prefix: str | None = None) -> StoredRecords:
        """The conversation whose id starts with `prefix`; for None, the latest."""
        if prefix is None:
            sql = "SELECT key, id FROM conversations WHERE experiment = '' ORDER BY updated DESC LIMIT 1"
            if not (rows := self.database.rows(sql)):
                raise InputError("There are no conversations yet. Start one with: chatlab")
        else:
            start = well_formed(prefix).strip().lower()
            sql = "SELECT key, id FROM conversations WHERE id >= ? AND id < ? LIMIT 6"
            if not start or not (rows := self.database.rows(sql, start, start + "~")):
                raise InputError(f'No conversation has an id that starts with "{prefix}". See: chatlab list')
            if len(rows) > 1:
                ids = ", ".join(row[1] for row in rows[:5])
                raise InputError(f'More than one id starts with "{prefix}": {ids}. Give more of it.')
        return StoredRecords(self.database, *rows[0])

    def summaries(self, limit: int | None = None) -> list[Summary]:
        """The ordinary conversations, newest first."""
        sql = "SELECT key, id, updated FROM conversations WHERE experiment = '' ORDER BY updated DESC LIMIT ?"
        with self.database.snapshot():
            rows = self.database.rows(sql, limit or -1)
            return [_summary(StoredRecords(self.database, key, id_), updated) for key, id_, updated in rows]

    def running(self) -> list[StoredRecords]:
        """Conversations that some process is driving, those of experiments included."""
        sql = "SELECT key, id FROM conversations JOIN drivers ON conversation = key WHERE token IS NOT NULL"
        claimed = (StoredRecords(self.database, *row) for row in self.database.rows(sql))
        return [records for records in claimed if records.driving.activity().busy]

    def archive(self, records: StoredRecords) -> Archive:
        """The whole conversation at one moment. A reply in flight is there as far as it was saved."""
        with self.database.snapshot():
            driven = records.driving.activity().busy
            messages = [
                with_chunks(m, records.chunks(m.id)) if m.status == "streaming" else m
                for m in records.all_messages()
            ]
            return Archive(
                setup=records.setup(),
                messages=messages if driven else list(map(_ended, messages)),
                head=records.head(),
                changes=records.changes(0),
                spend=records.spend(),
                created=self.database.value("SELECT created FROM conversations WHERE key = ?", records.key),
            )

    def delete(self, records: StoredRecords) -> bool:
        """Remove a conversation and its text. False if traces must wait for another process's read."""
        db = self.database
        with db.transaction():
            if records.driving.activity().busy:
                raise InputError(f"That conversation is running. Stop it first: chatlab stop {records.id}")
            rows = db.rows("SELECT key, body FROM messages WHERE conversation = ?", records.key)
            words.unindex(db, ((key, db.decode(MESSAGE, body)) for key, body in rows))
            db.rows("DELETE FROM conversations WHERE key = ?", records.key)
        return db.scrub()

    def discard_if_untouched(self, records: StoredRecords) -> None:
        """So that starting chatlab and leaving again adds nothing to the list."""
        self.database.rows(
            "DELETE FROM conversations WHERE key = ? AND updated = created "
            "AND NOT EXISTS (SELECT 1 FROM messages WHERE conversation = conversations.key)",
            records.key,
        )


def _ended(message: Message) -> Message:
    return replace(message, status="interrupted") if message.status == "streaming" else message


def _summary(records: StoredRecords, updated: float) -> Summary:
    setup = records.setup()
    opening = [] if setup.title else records.page(None, 1, backwards=False)
    return Summary(
        id=records.id,
        title=setup.title or (one_line(opening[0].text, 60) if opening else "") or "Untitled",
        agents=tuple(agent.name for agent in setup.agents),
        length=records.length(),
        updated=updated,
        spend=sum(records.spend().values(), Spend()),
        activity=records.driving.activity(),
    )
