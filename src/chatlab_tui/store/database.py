"""The SQLite file: a connection for each thread, transactions, migrations, and errors in plain words."""

import atexit
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import msgspec

from chatlab_tui.core.errors import StoreError
from chatlab_tui.store.migrations import APPLICATION_ID, MIGRATIONS
from chatlab_tui.store.process_lock import ProcessLock

BUSY_SECONDS = 10.0
BATCH_SECONDS = 0.2  # for which long work holds the lock at a time
_TRY_SECONDS = 0.05
_NOTICEABLE_SECONDS = 0.4
_REWRITTEN_BYTES = 30_000_000
_LULL_SECONDS = 1.0
_GAP_SECONDS = 0.04  # between batches; a writer that waits for the lock tries more often than this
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
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
_open_databases: "weakref.WeakSet[Database]" = weakref.WeakSet()


class _Unwritable(StoreError):
    """The file may still be readable."""


@atexit.register
def _leave_whole() -> None:
    """SQLite does this only when a last connection is closed, and those of other threads never are."""
    for database in list(_open_databases):
        database.make_whole()


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def encode(value: object) -> str:
    return msgspec.json.encode(value).decode()


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._resolved = self.path.resolve()
        self.process_lock = ProcessLock(Path(f"{self._resolved}-drivers"))
        self.patience = BUSY_SECONDS  # with another program's lock
        self.on_wait: Callable[[bool], object] = lambda waiting: None  # for that lock, and no longer
        self._local = threading.local()
        self._address = f"{self.path.as_uri()}?mode=rw"
        self._unwritable: StoreError | None = None
        self._locked_since = self._locked_at = self._written_at = 0.0
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not self.path.exists():
                # SQLite gives its side files the mode of this one.
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            self._file = self.path.stat()
        except OSError as error:
            raise StoreError(f"The database {self.path} {_READ_ONLY} ({error.strerror})") from None
        try:
            self._prepare()
        except _Unwritable as error:
            self._open_for_reading(error)
        _open_databases.add(self)

    def _prepare(self) -> None:
        outdated = self._version() < len(MIGRATIONS)
        if self.value("PRAGMA journal_mode") == "delete":  # as a new file is, or a backup
            self.rows("PRAGMA journal_mode = WAL")
        if outdated:
            self._migrate()

    def _open_for_reading(self, error: StoreError) -> None:
        """On a full or read-only disk, SQLite cannot make the side files that even a reader needs."""
        self._local, pending = threading.local(), self._has_log()
        self._address = f"{self.path.as_uri()}?{'mode=ro' if pending else 'immutable=1'}"
        try:
            if self._version() < len(MIGRATIONS):
                self._address = f"file:/{os.urandom(8).hex()}?vfs=memdb"
                self._copy = sqlite3.connect(
                    self._address, uri=True, check_same_thread=False
                )  # keeps it alive
                self.rows("VACUUM INTO ?", self._address)
                self._local = threading.local()
                self._migrate()
        except StoreError:
            raise error from None
        self._unwritable = error

    def _has_log(self) -> bool:
        try:
            return Path(f"{self._resolved}-wal").stat().st_size > 0
        except OSError:
            return False

    def check_place(self) -> None:
        """Once its file has moved, SQLite would go on writing a log that nothing will read again."""
        with suppress(OSError):
            if os.path.samestat(self._file, self.path.stat()):
                return
        if hasattr(self._local, "connection"):
            self._checkpoint()  # whatever has become of the log's name
        raise StoreError(
            f"The database {self.path} was moved, replaced or deleted while it was open. If it was moved on "
            "the same disk, it holds all that was saved before. Put it back, or start chatlab again."
        )

    def make_whole(self) -> bool:
        """Move the write-ahead log into the file itself. False if another process is in the way."""
        return not (self._has_log() or self._written_at) or self._checkpoint()

    def _checkpoint(self) -> bool:
        for _ in range(4):
            with suppress(StoreError, sqlite3.Error):
                if not self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    self._written_at = 0
                    return True
                time.sleep(_TRY_SECONDS)
        return False

    def tend(self) -> None:
        """Call it often. In a lull the file is brought up to date, in case it is moved or copied."""
        self.check_place()
        if self._written_at and time.monotonic() - self._written_at > _LULL_SECONDS:
            self._written_at = 0
            with suppress(sqlite3.Error):
                self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()

    def copy_into(self, target: str) -> None:
        """Raises SQLite's own error, which is most likely about the target."""
        self._connection.execute("VACUUM INTO ?", [target])

    def _failure(self, error: Exception) -> StoreError:
        if isinstance(error, sqlite3.IntegrityError) and "FOREIGN KEY" in str(error):
            return StoreError("This conversation has been deleted.")
        cause = _CAUSES.get(_code(error), f"failed: {error}.")
        if self._unwritable and cause == _READ_ONLY:
            return self._unwritable
        return (_Unwritable if _code(error) in _NO_ROOM else StoreError)(f"The database {self.path} {cause}")

    @property
    def _connection(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            self.check_place()
            connection = sqlite3.connect(self._address, _TRY_SECONDS, isolation_level=None, uri=True)
            for setting in ("foreign_keys = ON", "secure_delete = ON", "synchronous = NORMAL"):
                connection.execute(f"PRAGMA {setting}")
            self._local.connection = connection
        return connection

    def rows(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            if _code(error) != sqlite3.SQLITE_BUSY:
                raise self._failure(error) from None
        return self._rows_once_free(sql, values)

    def _rows_once_free(self, sql: str, values: Sequence[object]) -> list[Any]:
        """Writes that have queued up behind one lock share one wait for it."""
        if time.monotonic() - self._locked_at > 2 * _NOTICEABLE_SECONDS:
            self._locked_since = time.monotonic()
        told = False
        try:
            while True:
                try:
                    rows = self._connection.execute(sql, values).fetchall()
                except sqlite3.Error as error:
                    self._locked_at = time.monotonic()
                    waited = self._locked_at - self._locked_since
                    if _code(error) != sqlite3.SQLITE_BUSY or waited > self.patience:
                        raise self._failure(error) from None
                    if waited > _NOTICEABLE_SECONDS and not told:
                        self.on_wait(told := True)
                    time.sleep(0.002)  # some statements do not wait by themselves
                else:
                    self._locked_at = 0
                    return rows
        finally:
            if told:
                self.on_wait(False)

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
        if self._unwritable:
            raise self._unwritable
        self.check_place()
        if durable != getattr(self._local, "durable", False):  # SQLite compiles a pragma anew each time
            self.rows(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._local.durable = durable
        self.rows("BEGIN IMMEDIATE")
        self._local.writing = True
        try:
            yield
            self.rows("COMMIT")
            self._written_at = time.monotonic()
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

    def in_batches(self, steps: Iterator[object], between: Callable[[], object] = lambda: None) -> None:
        """Take the steps of a long piece of work in short transactions, so that others can write between."""
        while True:
            with self.transaction(durable=False):
                deadline = time.monotonic() + BATCH_SECONDS
                done = all(time.monotonic() < deadline for _ in steps)
            between()
            if done:
                return
            time.sleep(_GAP_SECONDS)

    def scrub(self) -> bool:
        """Deleted rows are zeroed, but their words linger in the search index and the write-ahead log."""
        self.in_batches(self.merge_index())
        # SQLite can also leave part of a row behind in a page that it has rearranged. Only a rewrite clears
        # that, and a rewrite cannot be done in batches.
        pages = self.value("PRAGMA page_count") - self.value("PRAGMA freelist_count")
        if pages * self.value("PRAGMA page_size") <= _REWRITTEN_BYTES:
            time.sleep(_GAP_SECONDS)
            with suppress(StoreError):  # it needs room for a copy
                self.rows("VACUUM")
        return self.make_whole()

    def merge_index(self) -> Iterator[None]:
        """FTS5's "optimize", in steps: a negative count of pages begins it, and a positive one goes on."""
        for pages in chain([-30], repeat(30)):
            before = self._connection.total_changes
            self.rows("INSERT INTO words (words, rank) VALUES ('merge', ?)", pages)
            if self._connection.total_changes - before < 2:
                return
            yield None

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
