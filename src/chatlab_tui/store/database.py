"""The SQLite file: opening it, a connection for each thread, and transactions."""

import atexit
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from chatlab_tui.core.errors import StoreError
from chatlab_tui.store import failures
from chatlab_tui.store.hosts import HostMarker
from chatlab_tui.store.migrations import APPLICATION_ID, MIGRATIONS
from chatlab_tui.store.process_lock import ProcessLock

BUSY_SECONDS = 10.0  # the wait for another program's lock
BATCH_SECONDS = 0.2  # for which long work holds the lock at a time
_REWRITE_SECONDS = 600.0  # the wait for a chatlab that is rewriting the file
_TRY_SECONDS = 0.05
_NOTICEABLE_SECONDS = 0.4
_LULL_SECONDS = 1.0
_GAP_SECONDS = 0.04  # between batches; a writer that waits for the lock tries more often than this
_open_databases: "weakref.WeakSet[Database]" = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """SQLite empties its log only when the last connection is closed, and other threads' never are."""
    for database in list(_open_databases):
        database.make_whole()
        database.host_marker.release()


def encode(value: object) -> str:
    return msgspec.json.encode(value).decode()


def memory_address() -> str:
    """Returns the address of a new database in memory, which all threads can share."""
    return f"file:/{os.urandom(8).hex()}?vfs=memdb"


class _Closer:
    """Closes a connection as soon as its thread or its database is gone.

    A connection refers to itself, so only the garbage collector would close it, and that may never run. The
    newest writes would then stay in the log, and a copy of the file would lack them.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def __del__(self) -> None:
        self._connection.close()


class _ThreadState(threading.local):
    connection: sqlite3.Connection | None = None
    closer: _Closer | None = None
    writing = False
    durable = False


class Database:
    _SETTINGS: tuple[str, ...] = ("foreign_keys = ON", "secure_delete = ON", "synchronous = NORMAL")

    def __init__(self, path: Path, migrate: bool = True) -> None:
        """Without `migrate`, the file is left in the format that it has, and is only fit to be copied."""
        self.path = path.absolute()
        self._resolved = self.path.resolve()
        self.process_lock = ProcessLock(Path(f"{self._resolved}-drivers"))
        self._start(f"{self.path.as_uri()}?mode=rw")
        self._file = self._find_or_create_file()
        self.host_marker = HostMarker(self._resolved)
        try:
            self._open(migrate)
        except BaseException:
            self.host_marker.release()
            raise
        _open_databases.add(self)

    # Opening

    def _start(self, address: str) -> None:
        self.patience = BUSY_SECONDS
        self.on_wait: Callable[[bool], object] = lambda waiting: None  # hears a wait for a lock begin and end
        self._thread = _ThreadState()
        self._address = address
        self._unwritable: StoreError | None = None
        self._locked_since = 0.0
        self._locked_at = 0.0
        self._written_at = 0.0

    def _find_or_create_file(self) -> os.stat_result:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not self.path.exists():
                # SQLite gives its side files the mode of this one.
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            return self.path.stat()
        except OSError as error:
            raise StoreError(f"The database {self.path} {failures.READ_ONLY} ({error.strerror})") from None

    def _open(self, migrate: bool) -> None:
        try:
            outdated = self._version() < len(MIGRATIONS)
            if not migrate:
                return
            if self.value("PRAGMA journal_mode") == "delete":  # as a new file is, or a backup
                self.rows("PRAGMA journal_mode = WAL")
            if outdated:
                self._migrate()
        except failures.Unwritable as error:
            self._open_for_reading(error, migrate)

    def _open_for_reading(self, error: StoreError, migrate: bool) -> None:
        """On a full or read-only disk, SQLite cannot make the side files that even a reader needs."""
        self._thread = _ThreadState()
        mode = "mode=ro" if self._has_log() else "immutable=1"
        self._address = f"{self.path.as_uri()}?{mode}"
        try:
            if self._version() < len(MIGRATIONS) and migrate:
                self._move_to_memory()
                self._migrate()
        except StoreError:
            raise error from None
        self._unwritable = error

    def _move_to_memory(self) -> None:
        address = memory_address()
        # The copy lasts only as long as some connection to it does.
        self._memory_copy = sqlite3.connect(address, uri=True, check_same_thread=False)
        self.rows("VACUUM INTO ?", address)
        self._address = address
        self._thread = _ThreadState()

    def _version(self) -> int:
        """Returns the file's format. Refuses, before anything is written, one that must not be touched."""
        with self.snapshot():
            version: int = self.value("PRAGMA user_version")
            ours = self.value("PRAGMA application_id") == APPLICATION_ID
            empty = not self.value("SELECT count(*) FROM sqlite_master")
        if version > len(MIGRATIONS):
            raise StoreError(f"The database {self.path} was made by a newer chatlab. Upgrade to open it.")
        if not ours and not empty:
            raise self.damaged()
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

    @property
    def _connection(self) -> sqlite3.Connection:
        connection = self._thread.connection
        if connection is None:
            self.check_place()
            connection = sqlite3.connect(
                self._address,
                _TRY_SECONDS,
                isolation_level=None,
                uri=True,
                check_same_thread=False,  # another thread may close it
            )
            self._thread.closer = _Closer(connection)
            for setting in self._SETTINGS:
                connection.execute(f"PRAGMA {setting}")
            self._thread.connection = connection
        return connection

    def _failure(self, error: Exception) -> StoreError:
        if self._unwritable and failures.is_read_only(error):
            return self._unwritable  # the reason why it was opened for reading
        return failures.explain(error, self.path)

    def damaged(self) -> StoreError:
        return StoreError(f"The database {self.path} {failures.DAMAGED}")

    # The file and its write-ahead log

    def check_place(self) -> None:
        """Raises a StoreError if the file has moved, or if another host has taken it."""
        self.host_marker.check()
        with suppress(OSError):
            if os.path.samestat(self._file, self.path.stat()):
                return
        # SQLite would go on writing a log that nothing will read again.
        if self._thread.connection:
            self._checkpoint()
        raise StoreError(
            f"The database {self.path} was moved, replaced or deleted while it was open. If it was moved on "
            "the same disk, it holds all that was saved before. Put it back, or start chatlab again."
        )

    def _has_log(self) -> bool:
        try:
            return Path(f"{self._resolved}-wal").stat().st_size > 0
        except OSError:
            return False

    def make_whole(self) -> bool:
        """Moves the write-ahead log into the file itself. Returns False if another process is in the way."""
        if not self._has_log() and not self._written_at:
            return True
        return self._checkpoint()

    def _checkpoint(self) -> bool:
        for _ in range(4):
            with suppress(StoreError, sqlite3.Error):
                self.host_marker.check()
                blocked = self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
                if not blocked:
                    self._written_at = 0
                    return True
                time.sleep(_TRY_SECONDS)
        return False

    def tend(self) -> None:
        """Brings the file up to date in a lull, in case it is then moved or copied. Call it often."""
        self.check_place()
        if self._written_at and time.monotonic() - self._written_at > _LULL_SECONDS:
            self._written_at = 0
            with suppress(sqlite3.Error):
                self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()

    def rewrite(self) -> None:
        """Builds the file anew from its live rows. This holds the write lock until it is done."""
        time.sleep(_GAP_SECONDS)  # writers that are waiting go first
        self.rows("VACUUM")

    def copy_into(self, target: str) -> None:
        """Raises SQLite's own error, which is most likely about the target."""
        self._connection.execute("VACUUM INTO ?", [target])

    # Statements

    def rows(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            if not failures.is_busy(error):
                raise self._failure(error) from None
        return self._rows_once_free(sql, values)

    def _rows_once_free(self, sql: str, values: Sequence[object]) -> list[Any]:
        # Writes that have queued up behind one lock share one wait for it.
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
                    if not failures.is_busy(error) or not self._may_wait_longer(waited, sql):
                        raise self._failure(error) from None
                    if waited > _NOTICEABLE_SECONDS and not told:
                        told = True
                        self.on_wait(True)
                    time.sleep(0.002)  # some statements do not wait by themselves
                else:
                    self._locked_at = 0
                    return rows
        finally:
            if told:
                self.on_wait(False)

    def _may_wait_longer(self, waited: float, sql: str) -> bool:
        """A chatlab that rewrites a large file is slow, but it will finish, so it is given more time."""
        if waited <= self.patience:
            return True
        in_a_hurry = self.patience < BUSY_SECONDS
        if in_a_hurry or waited > _REWRITE_SECONDS or sql == "VACUUM":
            return False
        try:
            scrubs = self._connection.execute("SELECT token FROM pending_scrubs").fetchall()
        except sqlite3.Error:
            return False
        return any(self.process_lock.alive(token) for (token,) in scrubs)

    def value(self, sql: str, *values: object) -> Any:
        """Returns the first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def decoded(self, decoder: "msgspec.json.Decoder[Any]", sql: str, *values: object) -> list[Any]:
        """Returns the first column of each row, read as JSON."""
        return [self.decode(decoder, row[0]) for row in self.rows(sql, *values)]

    def decode(self, decoder: "msgspec.json.Decoder[Any]", body: str | bytes) -> Any:
        try:
            return decoder.decode(body)
        except (msgspec.DecodeError, TypeError):
            raise self.damaged() from None

    def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise self._failure(error) from None

    @contextmanager
    def blob(self, table: str, column: str, key: int, readonly: bool) -> Iterator[sqlite3.Blob]:
        """Opens one value to be read or written in place. A statement would hold two more copies of it."""
        try:
            with self._connection.blobopen(table, column, key, readonly=readonly) as blob:
                yield blob
        except sqlite3.Error as error:
            raise self._failure(error) from None

    # Transactions

    @contextmanager
    def transaction(self, durable: bool = True) -> Iterator[None]:
        """Nested use joins the outer transaction. Any commit survives a crash; a durable one, a power cut."""
        thread = self._thread
        if thread.writing:
            yield
            return
        if self._unwritable:
            raise self._unwritable
        self.check_place()
        if durable != thread.durable:  # SQLite compiles a pragma anew each time
            self.rows(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            thread.durable = durable
        self.rows("BEGIN IMMEDIATE")
        thread.writing = True
        try:
            yield
            self.rows("COMMIT")
            self._written_at = time.monotonic()
        finally:
            thread.writing = False
            if self._connection.in_transaction:
                self.rows("ROLLBACK")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All reads inside this see the same moment."""
        self.rows("SAVEPOINT snapshot")
        try:
            yield
        finally:
            self.rows("RELEASE snapshot")

    def in_batches(self, steps: Iterator[object], between: Callable[[], object] = lambda: None) -> None:
        """Takes the steps of a long piece of work in short transactions, so that others can write between."""
        while True:
            with self.transaction(durable=False):
                done = _advance(steps, deadline=time.monotonic() + BATCH_SECONDS)
            between()
            if done:
                return
            time.sleep(_GAP_SECONDS)


def _advance(steps: Iterator[object], deadline: float) -> bool:
    """Takes steps until the deadline. Returns whether they have run out."""
    return all(time.monotonic() < deadline for _ in steps)
