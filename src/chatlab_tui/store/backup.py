"""A whole copy of the database as of one moment, taken while others go on writing."""

import sqlite3
from pathlib import Path

from chatlab_tui import paths
from chatlab_tui.core.errors import InputError, StoreError
from chatlab_tui.store.database import Database
from chatlab_tui.store.migrations import APPLICATION_ID


def back_up(source: Path, target: Path) -> None:
    """Both files keep the source's format, so the chatlab that wrote it can still open them."""
    database = Database(source, migrate=False)
    try:
        if target.exists() and target.samefile(source):
            raise InputError(f"{target} is the database itself. Name another file.")
        if target.exists() and not _is_replaceable(target):
            raise InputError(f"{target} exists, and is not an earlier backup. Name another file.")
        with paths.replacing(target) as draft:
            database.copy_into(str(draft))
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"Cannot write {target}: {getattr(error, 'strerror', error)}.") from None


def _is_replaceable(file: Path) -> bool:
    """Returns whether the file is empty, or a backup that no chatlab has opened since it was made."""
    with file.open("rb") as opened:
        header = opened.read(100)
    if not header:
        return True
    is_ours = header[68:72] == APPLICATION_ID.to_bytes(4)
    never_opened = header[18:20] == b"\1\1"  # opening it turns the write-ahead log on, which makes these 2
    return is_ours and never_opened
