"""Which process drives a conversation, how far its run is, and the commands left for it."""

import msgspec
from msgspec.structs import replace

from chatlab_tui.core.commands import Command, Pause, Stop
from chatlab_tui.core.events import Activity, Run, RunStopped
from chatlab_tui.store.database import Database, encode

_RUN = msgspec.json.Decoder(Run)
_STOPPED = msgspec.json.Decoder(RunStopped)
_COMMAND = msgspec.json.Decoder(Command)


class SqliteOwnershipStore:
    def __init__(self, database: Database, key: int) -> None:
        self._db, self._key = database, key
        self._token = ""

    def _holder(self) -> str | None:
        holder: str | None = self._db.value("SELECT token FROM drivers WHERE conversation = ?", self._key)
        return holder

    def claim(self) -> bool:
        with self._db.transaction(durable=False):
            holder = self._holder()
            if holder and holder != self._token and self._db.process_lock.alive(holder):
                return False
            self._token = self._token or self._db.process_lock.token()
            # What the last driver left undone is done now only for someone who still waits for it.
            sql, stopped = (
                "SELECT key, asker, body FROM commands WHERE conversation = ? ORDER BY key DESC",
                False,
            )
            for key, asker, body in self._db.rows(sql, self._key):
                stopped |= isinstance(self._db.decode(_COMMAND, body), Stop | Pause)
                if stopped or not (asker and self._db.process_lock.alive(asker)):
                    self.drop_command(key)
            self._db.rows(
                "INSERT INTO drivers (conversation, token) VALUES (?, ?) "
                "ON CONFLICT (conversation) DO UPDATE SET token = excluded.token",
                self._key,
                self._token,
            )
            return True

    def holds(self) -> bool:
        return self._holder() == self._token

    def release(self, stopped: RunStopped | None = None) -> None:
        sql = "UPDATE drivers SET token = NULL, stopped = ? WHERE conversation = ? AND token = ?"
        self._db.rows(sql, stopped and encode(stopped), self._key, self._token)

    def last_stop(self) -> RunStopped | None:
        sql = "SELECT stopped FROM drivers WHERE conversation = ? AND token IS NULL AND stopped IS NOT NULL"
        return next(iter(self._db.decoded(_STOPPED, sql, self._key)), None)

    def abandoned(self) -> bool:
        holder = self._holder()
        return holder is not None and not self._db.process_lock.alive(holder)

    def activity(self) -> Activity:
        rows = self._db.rows("SELECT token, run FROM drivers WHERE conversation = ?", self._key)
        holder, body = rows[0] if rows else (None, None)
        run: Run | None = self._db.decode(_RUN, body) if body else None
        if holder and self._db.process_lock.alive(holder):
            return Activity(run, busy=True, elsewhere=holder != self._token)
        return Activity(run and replace(run, state="paused"))

    def save_run(self, run: Run | None) -> None:
        with self._db.transaction(durable=False):
            sql = "UPDATE drivers SET run = ? WHERE conversation = ? AND token = ?"
            self._db.rows(sql, run and encode(run), self._key, self._token)

    def forward(self, command: Command) -> None:
        sql = "INSERT INTO commands (conversation, body, asker) VALUES (?, ?, ?)"
        self._db.rows(sql, self._key, encode(command), self._db.process_lock.token())

    def commands(self) -> dict[int, Command]:
        rows = self._db.rows("SELECT key, body FROM commands WHERE conversation = ? ORDER BY key", self._key)
        return {key: self._db.decode(_COMMAND, body) for key, body in rows}

    def drop_command(self, key: int) -> None:
        with self._db.transaction(durable=False):
            self._db.rows("DELETE FROM commands WHERE key = ?", key)
