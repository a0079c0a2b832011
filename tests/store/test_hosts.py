"""Two hosts that share a folder, as over NFS, take turns at the database."""

import os
import subprocess
import sys
import time

import pytest

from chatlab_tui.core.errors import StoreError
from chatlab_tui.store import hosts
from chatlab_tui.store.library import Library
from tests.support.openings import archive
from tests.support.terminal import chatlab
from tests.support.waiting import until

ELSEWHERE = """
import sys
from chatlab_tui.app.lab import Lab
from chatlab_tui.store import hosts
hosts.this_host = lambda: hosts.Host(sys.argv[1], sys.argv[2])
library = Lab().library
print("open", flush=True)
sys.stdin.read()
"""


def open_on(name, boot):
    command = [sys.executable, "-c", ELSEWHERE, name, boot]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "open\n"
    return process


def markers(tmp_path):
    return list(tmp_path.glob(".chatlab.db-host_*"))


def age(marker):
    past = time.time() - 2 * hosts.FRESH_SECONDS
    os.utime(marker, (past, past))


@pytest.mark.slow
def test_a_second_host_is_refused_until_the_first_has_quit(tmp_path):
    with open_on("login2", "otherboot"):
        for command in (["list"], ["backup", "kept.db"]):
            done = chatlab(*command)
            assert done.returncode == 1 and "is open on the host login2" in done.stderr
        (marker,) = markers(tmp_path)
        age(marker)  # as if it were suspended
        assert chatlab("list").returncode == 1
    assert (chatlab("list").returncode, markers(tmp_path)) == (0, [])


def test_a_host_whose_lock_cannot_be_seen_counts_until_its_marker_is_old(tmp_path):
    with open_on("login2", "otherboot") as process:
        process.kill()
    with pytest.raises(StoreError, match="login2"):
        Library(tmp_path / "chatlab.db")
    (marker,) = markers(tmp_path)
    age(marker)
    Library(tmp_path / "chatlab.db")
    assert not marker.exists()


@pytest.mark.slow
def test_neither_a_restart_nor_another_name_makes_another_host(tmp_path):
    here = hosts.this_host()
    with open_on("container", here.boot):
        Library(tmp_path / "chatlab.db").database.host_marker.release()
    with open_on(here.name, "earlierboot") as process:
        process.kill()
    Library(tmp_path / "chatlab.db")


def test_a_process_that_has_slept_while_another_host_came_writes_nothing(library, tmp_path, monkeypatch):
    markers(tmp_path)[0].unlink()  # the other host has found it dead
    with open_on("login2", "otherboot"):
        monkeypatch.setattr(hosts, "TOUCH_SECONDS", 0)
        with pytest.raises(StoreError, match="login2"):
            library.create(archive())


async def test_an_idle_process_keeps_its_marker_fresh(tmp_path, monkeypatch):
    monkeypatch.setattr(hosts, "TOUCH_SECONDS", 0.01)
    library = Library(tmp_path / "chatlab.db")
    (marker,) = markers(tmp_path)
    age(marker)
    await until(lambda: time.time() - marker.stat().st_mtime < hosts.FRESH_SECONDS)
    library.database.host_marker.release()
