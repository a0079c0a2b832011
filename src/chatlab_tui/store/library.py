"""All conversations in the database: creating, finding, copying and deleting them."""

from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from chatlab_tui.core.errors import InputError
from chatlab_tui.core.events import Activity
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.checkpoints import with_chunks
from chatlab_tui.core.history.listing import ConversationInfo, Hit, conversation_title
from chatlab_tui.core.prompts.version_1 import GAP_CUE, GO_ON_CUE, OPEN_CUE
from chatlab_tui.core.usage import Spend
from chatlab_tui.store import bulk, contents, scrubbing, search
from chatlab_tui.store.conversation import SETUP, SqliteConversationStore
from chatlab_tui.store.database import Database
from chatlab_tui.store.migrations import SEEN
from chatlab_tui.text import preview, well_formed

_SPENDS = msgspec.json.Decoder(list[Spend])
_CUES = (OPEN_CUE, GO_ON_CUE, GAP_CUE)  # an imported training file has them as messages; they make no title
_INFO = """
    SELECT key, id, updated, length, setup,
        (SELECT coalesce(nullif(substr(json_extract(body, '$.text'), 1, 240), ''),
                json_extract(body, '$.attachments[0].name')) FROM messages INDEXED BY transcript
            WHERE conversation = c.key AND on_path AND NOT deleted
                AND json_type(body, '$.audience') IS NULL AND json_type(body, '$.part') IS NULL
                AND json_extract(body, '$.text') NOT IN (?, ?, ?) ORDER BY id LIMIT 1),
        (SELECT group_concat(body) FROM spend WHERE conversation = c.key),
        (SELECT 1 FROM drivers WHERE conversation = c.key AND coalesce(token, run) IS NOT NULL)
    FROM conversations AS c WHERE
"""


class Library:
    def __init__(self, path: Path) -> None:
        self.database = Database(path)
        scrubbing.finish_pending(self.database)

    def create(self, archive: Archive, experiment: str = "") -> SqliteConversationStore:
        """Store a new, short conversation. Those of an experiment stay out of the ordinary list."""
        return bulk.add(self.database, archive, experiment)

    def create_all(
        self, archives: Iterable[Archive], progress: Callable[[int], object] = lambda messages: None
    ) -> list[str]:
        """Store all of them or none, and return their ids. `progress` hears how many messages are stored."""
        return bulk.add_all(self.database, archives, progress)

    def open(self, prefix: str | None = None) -> SqliteConversationStore:
        """The conversation whose id starts with `prefix`; for None, the latest."""
        if prefix is None:
            sql = "SELECT key, id FROM conversations WHERE experiment = '' ORDER BY updated DESC LIMIT 1"
            if not (rows := self.database.rows(sql)):
                raise InputError("There are no conversations yet. Start one with: chatlab")
        else:
            start = well_formed(prefix).strip().lower()
            sql = f"SELECT key, id FROM conversations WHERE id >= ? AND id < ? AND {SEEN} LIMIT 6"
            if not start or not (rows := self.database.rows(sql, start, start + "~")):
                raise InputError(f'No conversation has an id that starts with "{prefix}". See: chatlab list')
            if len(rows) > 1:
                ids = ", ".join(row[1] for row in rows[:5])
                raise InputError(f'More than one id starts with "{prefix}": {ids}. Give more of it.')
        return SqliteConversationStore(self.database, *rows[0])

    def imported_from(self, source: str, prefix: bool = False) -> list[SqliteConversationStore]:
        """The conversation with this `Archive.source`, if any; or the latest few whose source starts so."""
        sql = (
            "SELECT key, id FROM conversations INDEXED BY conversations_by_source "
            "WHERE source BETWEEN ? AND ? AND experiment = '' ORDER BY key DESC LIMIT ?"
        )
        rows = self.database.rows(sql, source, source + "~" * prefix, 20 if prefix else 1)
        return [SqliteConversationStore(self.database, *row) for row in rows]

    def listing(self, limit: int | None = None) -> list[ConversationInfo]:
        """The ordinary conversations, newest first."""
        return self._listing("experiment = '' ORDER BY updated DESC LIMIT ?", limit or -1)

    def info(self, store: SqliteConversationStore) -> ConversationInfo:
        if not (found := self._listing("key = ?", store.key)):
            raise InputError("That conversation has been deleted.")
        return found[0]

    def _listing(self, condition: str, *values: object) -> list[ConversationInfo]:
        db, infos = self.database, []
        rows = db.rows(_INFO + condition, *_CUES, *values)
        for key, id_, updated, length, body, opening, spend, driven in rows:
            setup = db.decode(SETUP, body)
            infos.append(
                ConversationInfo(
                    id=id_,
                    title=setup.title or preview(opening or "", 60) or "Untitled",
                    agents=tuple(agent.name for agent in setup.agents),
                    length=length,
                    updated=updated,
                    spend=sum(db.decode(_SPENDS, f"[{spend}]"), Spend()) if spend else Spend(),
                    activity=SqliteConversationStore(db, key, id_).ownership.activity()
                    if driven
                    else Activity(),
                )
            )
        return infos

    def search(self, query: str, limit: int = 50, experiments: bool = False) -> list[Hit]:
        """The newest messages, on any branch, that hold every word of `query`."""
        return search.find(self.database, query, limit, experiments)

    def duplicate(self, store: SqliteConversationStore) -> SqliteConversationStore:
        archive = self.archive(store)
        # A title is public, so it is not taken from the list, which may show a hidden message.
        title = f"{conversation_title(archive.setup, archive.path()) or 'Untitled'} (copy)"
        return self.open(*self.create_all([replace(archive, setup=replace(archive.setup, title=title))]))

    def running(self) -> list[SqliteConversationStore]:
        """Conversations that some process is driving, those of experiments included."""
        sql = "SELECT key, id FROM conversations JOIN drivers ON conversation = key WHERE token IS NOT NULL"
        claimed = (SqliteConversationStore(self.database, *row) for row in self.database.rows(sql))
        return [store for store in claimed if store.ownership.activity().busy]

    def archive(self, store: SqliteConversationStore) -> Archive:
        """The whole conversation at one moment. A reply in flight is there as far as it was saved."""
        with self.database.snapshot():
            driven = store.ownership.activity().busy
            messages = [
                with_chunks(m, store.chunks(m.id)) if m.status == "streaming" else m
                for m in store.all_messages()
            ]
            return Archive(
                setup=store.setup(),
                messages=messages if driven else list(map(bulk.ended, messages)),
                contents=contents.of_conversation(self.database, store.key),
                head=store.head(),
                changes=store.changes(0),
                spend=store.spend(),
                created=self.database.value("SELECT created FROM conversations WHERE key = ?", store.key),
            )

    def delete(self, *conversations: SqliteConversationStore) -> bool:
        """Remove conversations and their text. False if traces must wait for another process's read."""
        return bulk.remove_all(self.database, conversations)

    def discard_if_untouched(self, conversation_id: str) -> None:
        """So that starting chatlab and leaving again adds nothing to the list."""
        self.database.rows(
            "DELETE FROM conversations WHERE id = ? AND updated = created "
            "AND NOT EXISTS (SELECT 1 FROM messages WHERE conversation = conversations.key)",
            conversation_id,
        )
