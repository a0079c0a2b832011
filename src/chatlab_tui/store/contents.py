"""Bytes that are stored once under their hash, however many holders they have, and erased with the last."""

import os
from collections.abc import Collection, Iterable, Iterator

from chatlab_tui.core.attachments import Blob, File, Origin
from chatlab_tui.core.errors import StoreError
from chatlab_tui.store import search_index
from chatlab_tui.store.database import Database

Holder = int | str  # a message's id, the id of a draft's speaker, or `migrations.TOOLS_HOLDER`
_LARGE_BYTES = 1_000_000  # from which on bytes are read in place, to save memory
_GONE = "That file is no longer in the database."


def read(db: Database, digest: str) -> bytes:
    sql = f"SELECT key, CASE WHEN length(data) < {_LARGE_BYTES} THEN data END FROM contents WHERE digest = ?"
    rows = db.rows(sql, digest)
    if not rows:
        raise StoreError(_GONE)
    key, data = rows[0]
    if data is not None:
        return bytes(data)
    with db.blob("contents", "data", key, readonly=True) as blob:
        # Another process may have erased it meanwhile, and given its key to another file.
        if db.value("SELECT digest FROM contents WHERE key = ?", key) != digest:
            raise StoreError(_GONE)
        return blob.read()


def hold(db: Database, conversation: int, held: Iterable[tuple[Holder, str]]) -> None:
    """Records who holds which digest. Call it before `add`, so that no content is ever without a holder."""
    rows = [(conversation, holder, digest) for holder, digest in held]
    if rows:
        db.many("INSERT OR IGNORE INTO attached VALUES (?, ?, ?)", rows)


def add(db: Database, content: Blob) -> None:
    """Stores the content, unless it is there already or nothing holds it."""
    digest = content.digest
    if not _is_held(db, digest) or db.value("SELECT 1 FROM contents WHERE digest = ?", digest):
        return
    sql = "INSERT INTO contents (digest, searchable, data) VALUES (?, ?, zeroblob(?))"
    db.rows(sql, digest, content.searchable, len(content.data))
    key = db.value("SELECT last_insert_rowid()")
    with db.blob("contents", "data", key, readonly=False) as blob:
        blob.write(content.data)
    if content.searchable:
        search_index.index_file(db, key, content.data)


def _is_held(db: Database, digest: str) -> bool:
    return bool(db.value("SELECT 1 FROM attached WHERE digest = ? LIMIT 1", digest))


def add_origin(db: Database, conversation: int, speaker: str, file: File) -> None:
    if not file.stamp:
        return
    attachment = file.attachment
    row = (conversation, attachment.digest, attachment.name, speaker, os.fsencode(file.source), file.stamp)
    db.rows("INSERT OR REPLACE INTO file_origins VALUES (?, ?, ?, ?, ?, ?)", *row)


def origins(db: Database, conversation: int, speaker: str) -> list[Origin]:
    sql = "SELECT digest, name, path, stamp FROM file_origins WHERE conversation = ? AND speaker = ?"
    rows = db.rows(sql, conversation, speaker)
    return [Origin(digest, name, os.fsdecode(path), stamp) for digest, name, path, stamp in rows]


def of_messages(db: Database, conversation: int) -> list[Blob]:
    """Returns the files of a conversation's messages, without those that only a draft holds."""
    held = "SELECT digest FROM attached WHERE conversation = ? AND typeof(holder) = 'integer'"
    sql = f"SELECT digest, searchable FROM contents WHERE digest IN ({held}) ORDER BY digest"
    return [Blob(read(db, digest), bool(searchable)) for digest, searchable in db.rows(sql, conversation)]


def release(db: Database, conversation: int, holder: Holder, keep: Collection[str] = ()) -> None:
    """Lets go of what this holder has, except for `keep`, and erases what nothing else holds."""
    its_rows = "FROM attached WHERE conversation = ? AND holder = ?"
    for (digest,) in db.rows(f"SELECT digest {its_rows}", conversation, holder):
        if digest in keep:
            continue
        db.rows(f"DELETE {its_rows} AND digest = ?", conversation, holder, digest)
        if not db.value("SELECT 1 FROM attached WHERE digest = ? AND conversation = ?", digest, conversation):
            db.rows("DELETE FROM file_origins WHERE conversation = ? AND digest = ?", conversation, digest)
        if not _is_held(db, digest):
            _erase(db, digest)


def _erase(db: Database, digest: str) -> None:
    for (key,) in db.rows("SELECT key FROM contents WHERE digest = ? AND searchable", digest):
        search_index.unindex_file(db, key, read(db, digest))
    db.rows("DELETE FROM contents WHERE digest = ?", digest)


def release_all(db: Database, conversation: int) -> Iterator[None]:
    """Releases all of a conversation's holders, one in each step."""
    while holders := db.rows("SELECT holder FROM attached WHERE conversation = ? LIMIT 1", conversation):
        release(db, conversation, holders[0][0])
        yield None
