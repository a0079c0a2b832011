import os
import resource
import sqlite3
import stat
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.errors import StoreError
from chatlab_tui.store import database, migrations
from chatlab_tui.store.library import Library
from tests.support.openings import archive
from tests.support.scripted import DONE, Scripted
from tests.support.terminal import Terminal, chatlab
from tests.support.ui import window
from tests.support.waiting import until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="limits another process")


def test_the_database_and_its_side_files_are_private(library, tmp_path):
    library.create(archive())
    files = list(tmp_path.glob("chatlab.db*"))
    assert len(files) == 3
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


def make_newer(path):
    chatlab("run", "waterloo", "--turns", 0)
    connection = sqlite3.connect(path)
    connection.execute("PRAGMA user_version = 999")
    connection.close()


def make_foreign(path):
    connection = sqlite3.connect(path)
    connection.execute("CREATE TABLE recipes (name)")
    connection.close()


def make_damaged(path):
    chatlab("run", "waterloo", "--turns", 0)
    connection = sqlite3.connect(path)
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    connection.close()
    whole = path.read_bytes()
    path.write_bytes(whole[:4096] + b"\xff" * (len(whole) - 4096))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (make_newer, "newer chatlab"),
        (make_foreign, "not a chatlab database"),
        (make_damaged, "damaged"),
        (lambda path: path.write_text("Dear diary, " * 100), "not a chatlab database"),
    ],
)
def test_a_database_that_cannot_be_used_is_refused_and_left_untouched(tmp_path, spoil, said):
    path = tmp_path / "chatlab.db"
    spoil(path)
    before = path.read_bytes()
    for command in (["list"], ["run", "waterloo", "--turns", 0]):
        done = chatlab(*command)
        assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert path.read_bytes() == before


def test_a_read_only_folder_gets_a_clear_refusal():
    # Root may write anywhere, so the child gives that up once it has loaded its code.
    script = (
        "import os, sys\n"
        "from chatlab_tui.store.library import Library; from chatlab_tui.core.errors import StoreError\n"
        "from pathlib import Path\n"
        "if os.geteuid() == 0: os.setuid(65534)\n"
        "try: Library(Path(sys.argv[1]))\n"
        "except StoreError as error: print(error)"
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o555)
        done = subprocess.run([sys.executable, "-c", script, f"{folder}/db"], capture_output=True, text=True)
        assert ("Check the permissions" in done.stdout, os.listdir(folder)) == (True, [])  # noqa: PTH208


@pytest.mark.slow
async def test_a_locked_database_keeps_the_draft(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.05)
    async with window(models=Scripted()) as ui:
        other = sqlite3.connect(tmp_path / "chatlab.db", isolation_level=None)
        other.execute("BEGIN IMMEDIATE")
        await ui.say("precious")
        await ui.shows("locked")
        assert (ui.draft, ui.lab.models.requests) == ("precious", [])
        other.close()
        await ui.press("enter")
        await ui.shows("Reply 1")


def limit_pages(lab, pages):
    """SQLite answers as it does on a full disk."""
    lab.library.database.rows(f"PRAGMA max_page_count = {pages}")


@pytest.mark.slow
async def test_a_reply_that_meets_a_full_disk_is_saved_once_there_is_room():
    gate, lab, long = threading.Event(), Lab(), "word " * 20_000 + "End."
    async with window(models=Scripted(["Begun ", gate, long, DONE]), lab=lab) as ui:
        await ui.press("ctrl+r")
        await ui.shows("Begun")
        await ui.app.chat.session.thread.call(limit_pages, lab, 1)
        gate.set()
        await ui.shows("End.", "is full")
        await ui.say("draft " * 9000, "ctrl+s")
        assert ui.draft == "draft " * 9000
        await ui.app.chat.session.thread.call(limit_pages, lab, 10**6)
        await until(lambda: not lab.library.running())
        saved = lab.library.archive(lab.library.open()).path()
        assert [(m.text, m.status) for m in saved] == [("Begun " + long, "complete")]


@pytest.mark.slow
def test_a_reply_that_can_never_be_saved_is_printed(fake):
    fake.say(["word " * 90_000, "LAST WORDS"])
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))\n"
        "from chatlab_tui.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "run", "waterloo", "--model", "lab/tiny"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "LAST WORDS" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert (len(fake.requests), "Waterloo" in chatlab("list").stdout) == (1, True)


WRITER = """
import sys
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.editing import Editor
from chatlab_tui.app.lab import Lab
lab = Lab()
editor = Editor(Conversation(lab.library.open(sys.argv[1])), sys.argv[2])
for number in range(40):
    message = editor.post("unedited")
    editor.edit(message.id, f"{sys.argv[2]} {number}")
"""


@pytest.mark.slow
def test_four_processes_write_one_conversation_at_once(library):
    store = library.create(archive())
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, store.id, name]) for name in "ABCD"]
    assert [writer.wait() for writer in writers] == [0] * 4
    texts = [message.text for message in library.archive(store).path()]
    assert store.length() == len(texts) == 160
    for name in "ABCD":
        assert [text for text in texts if text[0] == name] == [f"{name} {number}" for number in range(40)]


@pytest.mark.slow
def test_four_processes_create_the_database_at_once(tmp_path):
    environment = os.environ | {"CHATLAB_DB": str(tmp_path / "new" / "db")}
    command = [sys.executable, "-m", "chatlab_tui", "run", "waterloo", "--turns", "0"]
    starters = [subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [starter.wait() for starter in starters] == [0] * 4
    assert len(Library(tmp_path / "new" / "db").listing()) == 4


def test_a_migration_is_all_or_nothing(library, tmp_path, monkeypatch):
    library.create(archive(messages=[("User", "kept")]))
    broken = (*migrations.MIGRATIONS, "CREATE TABLE later (x); NOT SQL")
    monkeypatch.setattr(database, "MIGRATIONS", broken)
    with pytest.raises(StoreError):
        Library(tmp_path / "chatlab.db")
    monkeypatch.setattr(database, "MIGRATIONS", (*migrations.MIGRATIONS, "CREATE TABLE later (x)"))
    assert Library(tmp_path / "chatlab.db").open().message(1).text == "kept"


@pytest.mark.slow
@linux_only
def test_on_a_full_disk_both_the_reply_and_the_typed_text_are_printed(fake):
    gate = threading.Event()
    fake.say(["Begun ", gate, "LAST WORDS"])
    with Terminal() as terminal:
        terminal.shows("[GPT]")
        terminal.type("enter")
        terminal.shows("Begun")
        resource.prlimit(terminal.process.pid, resource.RLIMIT_FSIZE, (0, 0))
        gate.set()
        terminal.shows("LAST WORDS")
        terminal.type("my own words", "enter", "ctrl+q")
        assert terminal.exit_code() == 1
        terminal.shows("Begun LAST WORDS", "my own words")


@pytest.mark.slow
@linux_only
def test_on_a_full_disk_an_export_leaves_the_old_file(fake, tmp_path):
    (tmp_path / "old.md").write_text("Mine")
    with Terminal("new", "waterloo") as terminal:
        terminal.shows("Napoleon")
        resource.prlimit(terminal.process.pid, resource.RLIMIT_FSIZE, (9, 9))
        terminal.type("/export md old.md", "enter")
        terminal.shows("Replace it?")
        terminal.type("y")
        terminal.shows("Cannot write")
    assert [file.read_text() for file in tmp_path.glob("*old.md*")] == ["Mine"]
