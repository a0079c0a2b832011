"""A database that never touches the disk, for `ask --no-save`."""

import os
import sqlite3
from pathlib import Path

from chatlab_tui.store.database import Database, memory_address
from chatlab_tui.store.process_lock import ProcessLock


class _OnlyProcess(ProcessLock):
    """No other process can see this database, so every token is alive and needs no file."""

    def token(self) -> str:
        return os.urandom(4).hex()

    def alive(self, token: str) -> bool:
        return True

    def mark(self, label: str) -> None:
        """There is nobody to read it."""


class MemoryDatabase(Database):
    _SETTINGS = (*Database._SETTINGS, "temp_store = MEMORY")

    def __init__(self) -> None:
        self.path = Path("in memory")
        self.process_lock = _OnlyProcess(self.path)
        self._start(memory_address())
        # The database lasts only as long as some connection to it does.
        self._memory_copy = sqlite3.connect(self._address, uri=True, check_same_thread=False)
        self._migrate()

    def check_place(self) -> None:
        """There is no file that could move."""

    def make_whole(self) -> bool:
        return True
