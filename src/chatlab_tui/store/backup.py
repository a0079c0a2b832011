"""A whole copy of the database as of one moment, taken while others go on writing."""

import sqlite3
from pathlib import Path

from chatlab_tui import paths
from chatlab_tui.core.errors import InputError, StoreError
from chatlab_tui.store.database import Database
from chatlab_tui.store.migrations import APPLICATION_ID


def back_up(database: Database, target: Path) -> None:
    try:
        if target.exists() and target.samefile(database.path):
            raise InputError(f"{target} is the database itself. Name another file.")
        if target.exists() and not _is_replaceable(target):
            raise InputError(f"{target} exists, and is not an earlier backup. Name another file.")
        with paths.replacing(target) as draft:
            database.copy_into(str(draft))
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"Cannot write {target}: {getattr(error, 'strerror', error)}.") from None


def _is_replaceable(file: Path) -> bool:
    """A backup is a chatlab database that nothing has opened since, which would have turned its log on."""
    with file.open("rb") as opened:
        header = opened.read(100)
    return not header or (header[18:20] == b"\1\1" and header[68:72] == APPLICATION_ID.to_bytes(4))
