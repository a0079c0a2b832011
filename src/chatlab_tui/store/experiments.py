"""The queries behind experiments: their designs, their runs and the verdicts on those."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec.structs import replace

from chatlab_tui.core.commands import Command, Pause, Stop
from chatlab_tui.core.errors import InputError, StoreError
from chatlab_tui.core.experiment_types import Design, Trial, TrialResult, Verdict
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.changes import Change
from chatlab_tui.core.messages import Message
from chatlab_tui.core.usage import Spend
from chatlab_tui.store.conversation import SqliteConversationStore
from chatlab_tui.store.database import Database, encode
from chatlab_tui.store.library import Library
from chatlab_tui.store.ownership import SqliteOwnershipStore

_DESIGN = msgspec.json.Decoder(Design)
_RESULT = msgspec.json.Decoder(TrialResult)
_VERDICT = msgspec.json.Decoder(Verdict)
_FREE = Spend()
_PAGE = 1000  # runs


def _cell(condition: str, row: str) -> str:
    """What the column `condition` holds."""
    return f"{condition}:{row}" if row else condition


class _TrialOwnership(SqliteOwnershipStore):
    stop_asked = False

    def commands(self) -> dict[int, Command]:
        commands = super().commands()
        self.stop_asked |= Stop() in commands.values()
        if any(not isinstance(command, Stop | Pause) for command in commands.values()):
            self._db.rows("UPDATE runs SET last_written = NULL WHERE conversation = ?", self._key)
        return commands


class TrialStore(SqliteConversationStore):
    """A conversation as its sweep holds it, able to tell the sweep's own writing from anyone else's."""

    ownership: _TrialOwnership

    def __init__(self, database: Database, key: int, conversation_id: str) -> None:
        super().__init__(database, key, conversation_id)
        self.ownership, self.snapshot = _TrialOwnership(database, key), database.snapshot

    def insert(self, message: Message, on_path: bool) -> None:
        super().insert(message, on_path)
        # A gap in the ids is another's message, and leaves this NULL for good.
        sql = "UPDATE runs SET last_written = CASE last_written WHEN ? THEN ? END WHERE conversation = ?"
        self._db.rows(sql, message.id - 1, message.id, self.key)

    def steered(self) -> bool:
        """Whether a person has added, changed or asked for anything."""
        last = self._db.value("SELECT last_written FROM runs WHERE conversation = ?", self.key)
        return last != self.next_id() - 1 or any(map(self._is_a_persons, self.manual_changes(0)))

    def _is_a_persons(self, change: Change) -> bool:
        """By itself, a run only adds messages, moves its head, and seats a game's referee."""
        if change.step or change.kind != "speaker":
            return bool(change.step) or change.kind not in ("message", "head")
        return not self.setup().speaker(change.target).referee

    def save_result(self, result: TrialResult | None) -> None:
        with self.transaction(durable=False):
            sql = "UPDATE runs SET outcome = ? WHERE conversation = ?"
            self._db.rows(sql, result and encode(result), self.key)

    def add_verdict(self, judge_key: str, verdict: Verdict) -> None:
        with self.transaction(durable=False):
            sql = "INSERT INTO verdicts (conversation, judge, body) VALUES (?, ?, ?)"
            self._db.rows(sql, self.key, judge_key, encode(verdict))

    def hand_over(self) -> None:
        """Make this an ordinary conversation, which frees its place in the experiment."""
        with self.transaction():
            self._db.rows("DELETE FROM runs WHERE conversation = ?", self.key)
            self._set("experiment = ''")


class Experiments:
    def __init__(self, library: Library) -> None:
        self._library, self._db = library, library.database

    @contextmanager
    def running(self, design: Design, fresh: bool = False) -> Iterator[None]:
        """Store the design, and keep other processes from running it meanwhile.

        With `fresh`, its runs so far become an experiment of their own.
        """
        db = self._db
        with db.transaction():
            if self.is_running(design.id):
                raise InputError("This experiment is already running. Wait, or end it with: chatlab stop")
            if fresh:
                self._set_aside(design.id)
            db.rows(
                "INSERT INTO experiments (id, updated, token, body) VALUES (?1, ?2, ?3, ?4) "
                "ON CONFLICT (id) DO UPDATE SET updated = ?2, token = ?3, body = ?4, stop_asked = 0",
                *(design.id, time.time(), db.process_lock.token(), encode(design)),
            )
        try:
            yield
        finally:
            with suppress(StoreError):  # the claim ends with this process anyway
                db.rows("UPDATE experiments SET token = NULL WHERE id = ?", design.id)

    def _set_aside(self, experiment: str) -> None:
        db, old = self._db, self.design(experiment)
        if old and db.value("SELECT 1 FROM runs WHERE experiment = ? LIMIT 1", experiment):
            old = replace(old, id=os.urandom(8).hex(), title=f"{old.title} (earlier)")
            sql = "INSERT INTO experiments (id, updated, body) SELECT ?, updated, ? FROM experiments"
            db.rows(f"{sql} WHERE id = ?", old.id, encode(old), experiment)
            for table in ("runs", "conversations"):
                db.rows(f"UPDATE {table} SET experiment = ? WHERE experiment = ?", old.id, experiment)

    def design(self, experiment: str) -> Design | None:
        found = self._db.decoded(_DESIGN, "SELECT body FROM experiments WHERE id = ?", experiment)
        return found[0] if found else None

    def is_running(self, experiment: str) -> bool:
        token = self._db.value("SELECT token FROM experiments WHERE id = ?", experiment)
        return token is not None and self._db.process_lock.alive(token)

    def ask_to_stop(self, experiment: str) -> None:
        self._db.rows("UPDATE experiments SET stop_asked = 1 WHERE id = ?", experiment)

    def stop_asked(self, experiment: str) -> bool:
        return bool(self._db.value("SELECT stop_asked FROM experiments WHERE id = ?", experiment))

    def running_now(self) -> list[Design]:
        started = self._db.decoded(_DESIGN, "SELECT body FROM experiments WHERE token IS NOT NULL")
        return [design for design in started if self.is_running(design.id)]

    def sweeping(self, store: SqliteConversationStore) -> bool:
        """Whether this is a run that a running sweep has yet to finish."""
        sql = "SELECT experiment FROM runs WHERE conversation = ? AND outcome IS NULL"
        return self.is_running(self._db.value(sql, store.key) or "")

    def designs(self) -> list[tuple[Design, float]]:
        """With the time when each was last started, newest first."""
        rows = self._db.rows("SELECT body, updated FROM experiments ORDER BY updated DESC")
        return [(self._db.decode(_DESIGN, body), updated) for body, updated in rows]

    def add_run(self, experiment: str, condition: str, row: str, repeat: int, archive: Archive) -> TrialStore:
        """It is claimed for this process."""
        with self._db.transaction(durable=False):
            created = self._library.create(archive, experiment)
            self._db.rows(
                "INSERT INTO runs (conversation, experiment, condition, repeat, last_written) "
                "VALUES (?, ?, ?, ?, ?)",
                *(created.key, experiment, _cell(condition, row), repeat, len(archive.messages)),
            )
            store = TrialStore(self._db, created.key, created.id)
            store.ownership.claim()
        return store

    def include(self, experiment: str, condition: str, store: SqliteConversationStore) -> Trial:
        """The run that a conversation is. An ordinary one joins `experiment` as it stands, its id its row."""
        db = self._db
        with db.transaction(durable=False):
            sql = (
                "INSERT OR IGNORE INTO runs (conversation, experiment, condition, repeat) VALUES (?, ?, ?, 1)"
            )
            db.rows(sql, store.key, experiment, _cell(condition, store.id))
            result = TrialResult(
                state="finished", turns=store.length(), head=store.head(), position=store.position()
            )
            sql = "UPDATE runs SET outcome = ?1 WHERE conversation = ?2 AND experiment = ?3"
            if db.rows(f"{sql} AND outcome IS NOT ?1 RETURNING 1", encode(result), store.key, experiment):
                # They were about what it said before. Only their cost still counts.
                db.rows("UPDATE verdicts SET judge = '' WHERE conversation = ?", store.key)
            return self.trial_of(store)

    def trial_of(self, store: SqliteConversationStore) -> Trial:
        if not (found := self._trials("runs.conversation = ?", store.key)):
            raise StoreError("This conversation has been deleted.")
        return found[0]

    def home_of(self, store: SqliteConversationStore) -> str:
        """The experiment that it is a run of, if any."""
        return self._db.value("SELECT experiment FROM runs WHERE conversation = ?", store.key) or ""

    def trial_store(self, conversation_id: str) -> TrialStore:
        key = self._db.value("SELECT key FROM conversations WHERE id = ?", conversation_id)
        if key is None:
            raise StoreError("This conversation has been deleted.")
        return TrialStore(self._db, key, conversation_id)

    def trials(self, experiment: str) -> Iterator[Trial]:
        """A page at a time, in no useful order."""
        where, last = "runs.experiment = ? AND (condition, repeat) > (?, ?)", ("", 0)
        while page := self._trials(f"{where} ORDER BY condition, repeat LIMIT {_PAGE}", experiment, *last):
            yield from page
            last = _cell(page[-1].condition, page[-1].row), page[-1].repeat

    def trial(self, experiment: str, condition: str, row: str, repeat: int) -> Trial | None:
        where = "runs.experiment = ? AND condition = ? AND repeat = ?"
        found = self._trials(where, experiment, _cell(condition, row), repeat)
        return found[0] if found else None

    def _trials(self, where: str, *values: object) -> list[Trial]:
        sql = (
            "SELECT key, id, condition, repeat, outcome, "
            "(SELECT coalesce(max(seq), 0) FROM changes WHERE changes.conversation = runs.conversation), "
            "EXISTS (SELECT 1 FROM verdicts WHERE verdicts.conversation = runs.conversation) "
            f"FROM runs JOIN conversations ON key = conversation WHERE {where}"
        )
        with self._db.snapshot():
            return [self._trial(*row) for row in self._db.rows(sql, *values)]

    def _trial(
        self, key: int, id_: str, cell: str, repeat: int, body: str | None, position: int, judged: bool
    ) -> Trial:
        db = self._db
        if body:
            result = db.decode(_RESULT, body)
        else:  # it is running now, or its process was killed
            store = SqliteConversationStore(db, key, id_)
            spend = sum(store.spend().values(), _FREE)
            result = TrialResult(state="unfinished", spend=spend, head=store.head(), position=position)
        sql = "SELECT judge, body FROM verdicts WHERE conversation = ? ORDER BY key"
        verdicts = [
            (judge, db.decode(_VERDICT, text)) for judge, text in (db.rows(sql, key) if judged else ())
        ]
        condition, _, row = cell.partition(":")
        return Trial(
            conversation=id_,
            condition=condition,
            row=row,
            repeat=repeat,
            result=result,
            verdicts=dict(verdicts),
            judging=sum((verdict.spend for _, verdict in verdicts), _FREE),
            changed=position != result.position,
        )
