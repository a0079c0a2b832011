"""Telling whether the process behind a token is alive.

Each process holds a lock on a file of its own. The kernel drops the lock when the process dies, however
it dies, and keeps it while the process is merely slow or suspended. A heartbeat could do neither.
"""

import fcntl
import os
import weakref
from contextlib import suppress
from pathlib import Path

from chatlab_tui.core.errors import StoreError


def _unlock(descriptor: int, path: Path) -> None:
    path.unlink(missing_ok=True)
    os.close(descriptor)


class ProcessLock:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name = f"{os.getpid()}-{os.urandom(4).hex()}"
        self._held = False

    def token(self) -> str:
        """Returns a new token that stays alive as long as this object does."""
        if not self._held:
            path = self._folder / self._name
            try:
                self._folder.mkdir(mode=0o700, exist_ok=True)
                descriptor = os.open(path, os.O_CREAT | os.O_WRONLY, 0o600)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            except OSError as error:
                raise StoreError(f"Cannot write in {self._folder}: {error.strerror}.") from None
            weakref.finalize(self, _unlock, descriptor, path)
            self._held = True
        return f"{self._name}.{os.urandom(4).hex()}"

    def mark(self, label: str) -> Path | None:
        """Leaves a label, without dots, that holds until its file is removed or this process dies."""
        path = self._folder / f"{self.token()}-{label}"
        try:
            path.touch(0o600)
        except OSError as error:
            raise StoreError(f"Cannot write in {self._folder}: {error.strerror}.") from None
        return path

    def labels(self, prefix: str) -> set[str]:
        """Returns what follows `prefix` in the labels of all living processes."""
        found = set()
        with suppress(OSError):
            for path in self._folder.iterdir():
                _, is_wanted, rest = path.name.partition(f"-{prefix}")
                if is_wanted and self.alive(path.name):
                    found.add(rest)
                elif is_wanted:
                    path.unlink(missing_ok=True)
        return found

    def alive(self, token: str) -> bool:
        if self._held and token.startswith(f"{self._name}."):
            return True
        path = self._folder / Path(token).stem
        try:
            with path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            path.unlink(missing_ok=True)
        except BlockingIOError:
            return True
        except OSError:
            pass
        return False
