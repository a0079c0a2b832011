"""Removing the last traces of deleted text from the file.

SQLite zeroes a deleted row, but its words stay in the search index and in the write-ahead log, and an earlier
copy of it can stay in a page that SQLite has rearranged. Only rewriting the whole file clears those copies.
"""

import os
from collections.abc import Iterator
from contextlib import suppress

from chatlab_tui.core.errors import StoreError
from chatlab_tui.store.database import Database

_MERGED_PAGES = 30  # in one step


def scrub(db: Database) -> bool:
    """Returns False if traces stay in the write-ahead log until another process has finished reading."""
    token = db.process_lock.token()
    with db.transaction():  # so that another process does the work if this one is killed
        db.rows("INSERT INTO pending_scrubs VALUES (?)", token)
        covered = db.rows("SELECT token FROM pending_scrubs")
    try:
        db.in_batches(merge_index(db))
        db.rewrite()
    except StoreError as error:
        db.rows("UPDATE pending_scrubs SET token = 'failed' WHERE token = ?", token)
        raise StoreError(
            "The text is deleted, but traces of it may stay until the database has been rewritten. That "
            f"needs room for two copies of it, and is tried again when chatlab next starts. {error}"
        ) from None
    with db.transaction():
        db.many("DELETE FROM pending_scrubs WHERE token = ?", covered)
    return db.make_whole()


def finish_pending(db: Database) -> None:
    """Does any scrub that failed, or whose process has died. If it fails again, it stays pending."""
    with suppress(StoreError, OSError):
        tokens = [token for (token,) in db.rows("SELECT token FROM pending_scrubs")]
        if all(db.process_lock.alive(token) for token in tokens):
            return
        disk = os.statvfs(db.path)
        if disk.f_bavail * disk.f_frsize > db.path.stat().st_size:  # or every start would fill the disk
            scrub(db)


def merge_index(db: Database) -> Iterator[None]:
    """Does FTS5's "optimize" in steps, which drops the words of deleted rows."""
    pages = -_MERGED_PAGES  # a negative count begins the merge, and a positive one goes on with it
    while True:
        before = db.value("SELECT total_changes()")
        db.rows("INSERT INTO words (words, rank) VALUES ('merge', ?)", pages)
        if db.value("SELECT total_changes()") - before < 2:  # FTS5's sign that nothing was left to merge
            return
        pages = _MERGED_PAGES
        yield None
