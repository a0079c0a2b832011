"""The bytes of attachments: one row for each, however many messages and drafts hold it."""

from collections.abc import Collection, Iterable, Iterator

from chatlab_tui.core.attachments import Blob
from chatlab_tui.core.errors import StoreError
from chatlab_tui.store import search_index
from chatlab_tui.store.database import Database

Holder = int | str  # a message's id or, for a draft, its speaker's


def read(db: Database, digest: str) -> bytes:
    if (data := db.value("SELECT data FROM contents WHERE digest = ?", digest)) is None:
        raise StoreError("That file is no longer in the database.")
    return bytes(data)


def hold(db: Database, conversation: int, held: Iterable[tuple[Holder, str]]) -> None:
    """Before `add`, so that no content is ever without a holder."""
    db.many("INSERT OR IGNORE INTO attached VALUES (?, ?, ?)", ((conversation, *pair) for pair in held))


def add(db: Database, content: Blob) -> None:
    sql = "SELECT 1 FROM attached WHERE digest = ?1 AND NOT EXISTS (SELECT 1 FROM contents WHERE digest = ?1)"
    if db.value(f"{sql} LIMIT 1", digest := content.digest):
        sql = "INSERT INTO contents (digest, searchable, data) VALUES (?, ?, ?)"
        db.rows(sql, digest, content.searchable, content.data)
        if content.searchable:
            search_index.index_file(db, db.value("SELECT last_insert_rowid()"), content.data)


def of_conversation(db: Database, conversation: int) -> list[Blob]:
    """Without what only a draft holds."""
    held = "SELECT digest FROM attached WHERE conversation = ? AND typeof(holder) = 'integer'"
    rows = db.rows(
        f"SELECT data, searchable FROM contents WHERE digest IN ({held}) ORDER BY digest", conversation
    )
    return [Blob(data, bool(searchable)) for data, searchable in rows]


def release(db: Database, conversation: int, holder: Holder, keep: Collection[str] = ()) -> None:
    """Erases what nothing else holds."""
    place = "FROM attached WHERE conversation = ? AND holder = ?"
    for (digest,) in db.rows(f"SELECT digest {place}", conversation, holder):
        if digest in keep:
            continue
        db.rows(f"DELETE {place} AND digest = ?", conversation, holder, digest)
        if not db.value("SELECT 1 FROM attached WHERE digest = ? LIMIT 1", digest):
            for key, data in db.rows(
                "SELECT key, data FROM contents WHERE digest = ? AND searchable", digest
            ):
                search_index.unindex_file(db, key, data)
            db.rows("DELETE FROM contents WHERE digest = ?", digest)


def release_all(db: Database, conversation: int) -> Iterator[None]:
    """A holder at a time."""
    while (
        holder := db.value("SELECT holder FROM attached WHERE conversation = ? LIMIT 1", conversation)
    ) is not None:
        release(db, conversation, holder)
        yield None
