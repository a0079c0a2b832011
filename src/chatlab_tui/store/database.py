"""The SQLite file: a connection for each thread, transactions, migrations, and errors in plain words."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from chatlab_tui.core.errors import StoreError
from chatlab_tui.store.migrations import APPLICATION_ID, MIGRATIONS
from chatlab_tui.store.process_lock import ProcessLock

BUSY_SECONDS = 10.0
_DAMAGED = "is damaged, or is not a chatlab database. Restore a copy, or set CHATLAB_DB to a new file."
_READ_ONLY = "cannot be written. Check the permissions of the file and its folder, or set CHATLAB_DB."
_CAUSES = {
    sqlite3.SQLITE_BUSY: "is locked by another program. Close that program and try again.",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full. Free some space and try again.",
    sqlite3.SQLITE_IOERR: "could not be written or read. Check that the disk is not full or failing.",
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: _READ_ONLY,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}


def encode(value: object) -> str:
    return msgspec.json.encode(value).decode()


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.process_lock = ProcessLock(self.path.resolve().with_name(self.path.resolve().name + "-drivers"))
        self._local = threading.local()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not self.path.exists():
                # SQLite gives its side files the mode of this one.
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError as error:
            raise StoreError(f"The database {self.path} {_READ_ONLY} ({error.strerror})") from None
        if self._version() < len(MIGRATIONS):
            self._migrate()

    def _failure(self, error: Exception) -> StoreError:
        if isinstance(error, sqlite3.IntegrityError) and "FOREIGN KEY" in str(error):
            return StoreError("This conversation has been deleted.")
        cause = _CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, f"failed: {error}.")
        return StoreError(f"The database {self.path} {cause}")

    @property
    def _connection(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)
            for setting in ("foreign_keys = ON", "secure_delete = ON", "synchronous = NORMAL"):
                connection.execute(f"PRAGMA {setting}")
            self._local.connection = connection
        return connection

    def rows(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def decoded(self, decoder: "msgspec.json.Decoder[Any]", sql: str, *values: object) -> list[Any]:
        """The first column of each row, read as JSON."""
        return [self.decode(decoder, row[0]) for row in self.rows(sql, *values)]

    def decode(self, decoder: "msgspec.json.Decoder[Any]", body: str) -> Any:
        try:
            return decoder.decode(body)
        except (msgspec.DecodeError, TypeError):
            raise StoreError(f"The database {self.path} {_DAMAGED}") from None

    def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise self._failure(error) from None

    @contextmanager
    def transaction(self, durable: bool = True) -> Iterator[None]:
        """Nested use joins the outer transaction. Any commit survives a crash; a durable one, a power cut."""
        if getattr(self._local, "writing", False):
            yield
            return
        self.rows(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        self.rows("BEGIN IMMEDIATE")
        self._local.writing = True
        try:
            yield
            self.rows("COMMIT")
        finally:
            self._local.writing = False
            if self._connection.in_transaction:
                self.rows("ROLLBACK")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Several reads that see the same moment."""
        self.rows("SAVEPOINT snapshot")
        try:
            yield
        finally:
            self.rows("RELEASE snapshot")

    def scrub(self) -> bool:
        """Deleted rows are zeroed, but their words linger in the search index and the write-ahead log."""
        self.rows("INSERT INTO words (words) VALUES ('optimize')")
        return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")

    def _version(self) -> int:
        """Refuses, before anything is written, a file that this code must not touch."""
        with self.snapshot():
            version: int = self.value("PRAGMA user_version")
            ours = self.value("PRAGMA application_id") == APPLICATION_ID
            empty = not self.value("SELECT count(*) FROM sqlite_master")
        if version > len(MIGRATIONS):
            raise StoreError(f"The database {self.path} was made by a newer chatlab. Upgrade to open it.")
        if not ours and not empty:
            raise StoreError(f"The database {self.path} {_DAMAGED}")
        return version

    def _migrate(self) -> None:
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self.rows("PRAGMA journal_mode = WAL")
                break
            except StoreError as error:
                # This switch does not wait for a process that is creating the same file.
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
        with self.transaction():
            for step in MIGRATIONS[self._version() :]:
                if isinstance(step, str):
                    for statement in step.split(";"):
                        self.rows(statement)
                    continue
                try:
                    step(self._connection)
                except sqlite3.Error as error:
                    raise self._failure(error) from None
            self.rows(f"PRAGMA application_id = {APPLICATION_ID}")
            self.rows(f"PRAGMA user_version = {len(MIGRATIONS)}")
