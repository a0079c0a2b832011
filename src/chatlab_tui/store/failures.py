"""SQLite's errors in plain words."""

import sqlite3
from pathlib import Path

from chatlab_tui.core.errors import StoreError

DAMAGED = "is damaged, or is not a chatlab database. Restore a copy, or set CHATLAB_DB to a new file."
READ_ONLY = "cannot be written. Check the permissions of the file and its folder, or set CHATLAB_DB."
_CAUSES = {
    sqlite3.SQLITE_BUSY: "is locked by another program. Close that program and try again.",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full. Free some space and try again.",
    sqlite3.SQLITE_IOERR: "could not be written or read. Check that the disk is not full or failing.",
    sqlite3.SQLITE_READONLY: READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: READ_ONLY,
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: DAMAGED,
}
_READ_ONLY_CODES = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
_UNWRITABLE_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, *_READ_ONLY_CODES)


class Unwritable(StoreError):
    """The file cannot be written, but it may still be readable."""


def _code(error: Exception) -> int:
    """Returns SQLite's primary code, without the bits of the extended one."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def is_busy(error: Exception) -> bool:
    return _code(error) == sqlite3.SQLITE_BUSY


def is_read_only(error: Exception) -> bool:
    return _code(error) in _READ_ONLY_CODES


def explain(error: Exception, path: Path) -> StoreError:
    if isinstance(error, sqlite3.IntegrityError) and "FOREIGN KEY" in str(error):
        return StoreError("This conversation has been deleted.")
    cause = _CAUSES.get(_code(error), f"failed: {error}.")
    if _code(error) in _UNWRITABLE_CODES:
        return Unwritable(f"The database {path} {cause}")
    return StoreError(f"The database {path} {cause}")
