"""Which process owns a conversation, how far its run is, the commands left for it, and who is there."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from chatlab_tui.core.commands import Command, Pause, Stop
from chatlab_tui.core.events import Activity, Run, RunStopped
from chatlab_tui.store.database import Database, encode

_RUN = msgspec.json.Decoder(Run)
_STOPPED = msgspec.json.Decoder(RunStopped)
_COMMAND = msgspec.json.Decoder(Command)


class SqliteOwnershipStore:
    """The table `drivers` has a row for each conversation that has had an owner."""

    def __init__(self, database: Database, key: int) -> None:
        self._db = database
        self._key = key
        self._token = ""
        self._window: Path | None = None  # the mark that says who is at this window

    def _owner(self) -> str | None:
        """Returns the token of the claim, whose process may have died."""
        owner: str | None = self._db.value("SELECT token FROM drivers WHERE conversation = ?", self._key)
        return owner

    def _is_alive(self, token: str | None) -> bool:
        return token is not None and self._db.process_lock.alive(token)

    def claim(self) -> bool:
        with self._db.transaction(durable=False):
            owner = self._owner()
            if owner != self._token and self._is_alive(owner):
                return False
            if not self._token:
                self._token = self._db.process_lock.token()
            self._drop_unwanted_commands()
            sql = (
                "INSERT INTO drivers (conversation, token) VALUES (?, ?) "
                "ON CONFLICT (conversation) DO UPDATE SET token = excluded.token"
            )
            self._db.rows(sql, self._key, self._token)
            return True

    def _drop_unwanted_commands(self) -> None:
        """What the last owner left undone is done only if its asker still waits, and nobody stopped it."""
        newest_first = "SELECT key, asker, body FROM commands WHERE conversation = ? ORDER BY key DESC"
        stopped = False
        for key, asker, body in self._db.rows(newest_first, self._key):
            if isinstance(self._db.decode(_COMMAND, body), Stop | Pause):
                stopped = True
            if stopped or not self._is_alive(asker):
                self.drop_command(key)

    def holds(self) -> bool:
        return self._owner() == self._token

    def release(self, stopped: RunStopped | None = None) -> None:
        sql = "UPDATE drivers SET token = NULL, stopped = ? WHERE conversation = ? AND token = ?"
        self._db.rows(sql, encode(stopped) if stopped else None, self._key, self._token)

    def last_stop(self) -> RunStopped | None:
        sql = "SELECT stopped FROM drivers WHERE conversation = ? AND token IS NULL AND stopped IS NOT NULL"
        stops = self._db.decoded(_STOPPED, sql, self._key)
        return stops[0] if stops else None

    def abandoned(self) -> bool:
        owner = self._owner()
        return owner is not None and not self._is_alive(owner)

    def activity(self) -> Activity:
        rows = self._db.rows("SELECT token, run FROM drivers WHERE conversation = ?", self._key)
        if not rows:
            return Activity()
        owner, body = rows[0]
        run: Run | None = self._db.decode(_RUN, body) if body else None
        if self._is_alive(owner):
            return Activity(run, busy=True, elsewhere=owner != self._token)
        return Activity(replace(run, state="paused") if run else None)

    def save_run(self, run: Run | None) -> None:
        with self._db.transaction(durable=False):
            sql = "UPDATE drivers SET run = ? WHERE conversation = ? AND token = ?"
            self._db.rows(sql, encode(run) if run else None, self._key, self._token)

    def forward(self, command: Command) -> None:
        sql = "INSERT INTO commands (conversation, body, asker) VALUES (?, ?, ?)"
        self._db.rows(sql, self._key, encode(command), self._db.process_lock.token())

    def commands(self) -> dict[int, Command]:
        rows = self._db.rows("SELECT key, body FROM commands WHERE conversation = ? ORDER BY key", self._key)
        return {key: self._db.decode(_COMMAND, body) for key, body in rows}

    def drop_command(self, key: int) -> None:
        with self._db.transaction(durable=False):
            self._db.rows("DELETE FROM commands WHERE key = ?", key)

    # Windows are marked beside the database, so that opening one needs no lock and changes no data.

    def set_person_here(self, person: str | None) -> None:
        old = self._window
        self._window = None
        if person is not None:
            self._window = self._db.process_lock.mark(f"window-{self._key}-{person.encode().hex()}")
        if old:
            with suppress(OSError):
                old.unlink()

    def people_here(self) -> set[str]:
        labels = self._db.process_lock.labels(f"window-{self._key}-")
        return {bytes.fromhex(label).decode() for label in labels}
