"""Keeping a database to one host at a time.

SQLite's write-ahead log needs memory that all its users share, so two hosts that open one file over a network
would damage it. Each process therefore keeps an empty marker file beside the database, named after its host,
and does not open the database while another host has a live marker there. This holds on any file system, so
nothing has to tell which kind this one is.

A marker is live while it is locked or freshly touched. Both are needed: some file systems do not pass locks
between hosts, and a suspended process touches nothing.
"""

import fcntl
import os
import re
import sys
import threading
import time
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from chatlab_tui.core.errors import StoreError

TOUCH_SECONDS = 15
FRESH_SECONDS = 60


class Host(NamedTuple):
    name: str
    boot: str  # tells hosts apart where names do not: containers share a kernel, and laptops change names


@cache
def this_host() -> Host:
    name = re.sub("[^A-Za-z0-9.-]", "-", os.uname().nodename)[:64]
    return Host(name, re.sub("[^A-Za-z0-9]", "", _boot_id())[:16] or name)


def _boot_id() -> str:
    with suppress(OSError):
        if sys.platform == "darwin":
            import subprocess

            command = ["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"]
            return subprocess.run(command, capture_output=True, text=True).stdout
        return Path("/proc/sys/kernel/random/boot_id").read_text()
    return ""


class HostMarker:
    """Holds a database for this host. Making one raises a StoreError if another host has it open."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self._host = this_host()
        self._prefix = f".{database.name[:100]}-host_"
        name = f"{self._prefix}{self._host.name}_{self._host.boot}_{os.urandom(4).hex()}"
        self._path = database.with_name(name)
        self._touched_at = 0.0
        self._rival = ""  # the name of another host that has the database
        self._touching = threading.Lock()
        self._released = threading.Event()
        self._descriptors: list[int] = []
        when_collected = weakref.finalize(self, _release, self._path, self._descriptors, self._released)
        when_collected.atexit = False  # at exit, the database releases this after its last write
        self.check()
        threading.Thread(target=_keep_fresh, args=(weakref.ref(self), self._released), daemon=True).start()

    def release(self) -> None:
        _release(self._path, self._descriptors, self._released)

    def check(self) -> None:
        """Raises a StoreError if another host has the database, as it may after this process has slept."""
        if time.time() - self._touched_at > 2 * TOUCH_SECONDS:
            self.refresh()
        if self._rival:
            raise StoreError(
                f"The database {self._database} is open on the host {self._rival}, and two hosts cannot "
                "share it safely. Use chatlab there, or quit it there and start it here again. If it was "
                "killed there, wait a minute. To work on both hosts, give each its own file in CHATLAB_DB."
            )

    def refresh(self) -> None:
        """Touches the marker before it looks for others, so two hosts that start together never both win."""
        with self._touching:
            if self._rival or self._released.is_set():
                return
            lapsed = time.time() - self._touched_at > 2 * TOUCH_SECONDS
            now = self._touch()
            # A marker that has been live all along has no rival: any newcomer is about to withdraw.
            if lapsed:
                self._rival = self._find_rival(now)
            self._touched_at = time.time()
            if self._rival:
                self.release()

    def _touch(self) -> float:
        """Returns the time by the file server's clock, which the hosts' own clocks need not match."""
        try:
            if not self._path.exists():
                self._descriptors.append(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
                with suppress(OSError):
                    fcntl.flock(self._descriptors[-1], fcntl.LOCK_EX)
            os.utime(self._path)
            return self._path.stat().st_mtime
        except OSError:  # a full or read-only disk, which SQLite reports when it needs to write
            return time.time()

    def _find_rival(self, now: float) -> str:
        """Returns the name of another host that has a live marker, if any. Removes dead markers."""
        for marker in self._database.parent.glob(".*-host_*_*_*"):
            parts = marker.name.removeprefix(self._prefix).split("_")
            if marker == self._path or not marker.name.startswith(self._prefix) or len(parts) != 3:
                continue
            name, boot, _ = parts
            with suppress(OSError), marker.open("rb") as file:
                locked = _is_locked(file.fileno())
                fresh = now - os.fstat(file.fileno()).st_mtime < FRESH_SECONDS
                # A fresh marker under this host's own name is from before it was restarted.
                if boot != self._host.boot and (locked or (fresh and name != self._host.name)):
                    return name
                if not locked and not fresh:
                    marker.unlink()
        return ""


def _is_locked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _keep_fresh(reference: "weakref.ref[HostMarker]", released: threading.Event) -> None:
    while not released.wait(TOUCH_SECONDS):
        marker = reference()
        if marker is not None:
            marker.refresh()
        del marker  # or it would never be collected


def _release(path: Path, descriptors: list[int], released: threading.Event) -> None:
    released.set()
    while descriptors:
        os.close(descriptors.pop())
    with suppress(OSError):
        path.unlink()
