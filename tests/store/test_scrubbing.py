"""What is erased leaves no byte in the file, whatever its size."""

import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from random import Random

import pytest

from chatlab_tui.core.errors import StoreError
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.editing import Editor
from chatlab_tui.store import database
from chatlab_tui.store.library import Library
from tests.support.openings import archive

pytestmark = pytest.mark.slow


def herons(tmp_path):
    """Another process counts them, because closing the file here would drop SQLite's locks."""
    found = subprocess.run(["grep", "-aoh", "heron", *tmp_path.glob("chatlab.db*")], capture_output=True)
    return found.stdout.count(b"heron")


def much_edited(library, seed):
    """Returns a conversation about herons, whose rows SQLite has moved about among those of another."""
    random = Random(seed)
    stores = {word: library.create(archive()) for word in ("heron ", "otter ")}
    editors = {word: Editor(Conversation(store), "User") for word, store in stores.items()}
    with library.database.transaction():
        library.database.rows("INSERT INTO contents VALUES (NULL, 'filler', 0, zeroblob(31000000))")
        words = random.choices(list(stores), k=200)
        posts = [(word, editors[word].post(word * random.randrange(1, 60)).id) for word in words]
        for word, message_id in random.choices(posts, k=600):
            editors[word].edit(message_id, word * random.randrange(1, 200))
    return stores["heron "]


@pytest.mark.parametrize("seed", [0, 4, 5])
def test_a_deletion_from_a_large_database_leaves_no_byte(library, tmp_path, seed):
    assert library.delete(much_edited(library, seed))
    assert herons(tmp_path) == 0


def test_a_purge_from_a_large_database_leaves_no_byte(library, tmp_path):
    store = library.create(archive(messages=[("User", "A heron.")]))
    with closing(sqlite3.connect(tmp_path / "chatlab.db", isolation_level=None)) as other:
        other.execute("INSERT INTO contents VALUES (NULL, 'filler', 0, zeroblob(31000000))")
        other.execute("PRAGMA secure_delete = OFF")  # to leave a stray copy, as SQLite does by chance
        other.execute("CREATE TABLE stray AS SELECT body FROM messages")
        other.execute("DELETE FROM stray")
    assert Editor(Conversation(store), "User").purge(1)
    assert herons(tmp_path) == 0


def test_a_rewrite_that_fails_is_reported_and_done_at_the_next_start(library, tmp_path, monkeypatch):
    def fail():
        raise StoreError("The disk is full.")

    monkeypatch.setattr(library.database, "rewrite", fail)
    with pytest.raises(StoreError, match="traces of it may stay"):
        library.delete(much_edited(library, 4))
    assert library.database.make_whole() and herons(tmp_path) > 0
    Library(tmp_path / "chatlab.db")
    assert herons(tmp_path) == 0


def test_a_rewrite_that_is_killed_is_done_at_the_next_start(library, tmp_path):
    doomed = much_edited(library, 4)
    script = (
        "import os, sys; from chatlab_tui.app.lab import Lab; library = Lab().library; "
        "library.database.rewrite = lambda: os._exit(0); library.delete(library.open(sys.argv[1]))"
    )
    subprocess.run([sys.executable, "-c", script, doomed.id], check=True)
    Library(tmp_path / "chatlab.db")
    assert herons(tmp_path) == 0


def test_others_outwait_a_long_rewrite(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0)
    library, other = Library(tmp_path / "chatlab.db"), Library(tmp_path / "chatlab.db")
    waiting = threading.Event()
    other.database.on_wait = lambda _: waiting.set()
    writer = threading.Thread(target=other.create, args=[archive()])

    def rewrite_slowly():
        with library.database.transaction():
            writer.start()
            assert waiting.wait(30)
        writer.join()

    monkeypatch.setattr(library.database, "rewrite", rewrite_slowly)
    library.delete(library.create(archive()))
    assert len(library.listing()) == 1
