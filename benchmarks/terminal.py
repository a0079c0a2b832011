"""One program on a pseudo-terminal. Output is timed as it arrives, and emulated only when asked for."""

import fcntl
import os
import re
import signal
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pyte

COLUMNS, ROWS = 120, 40
PATIENCE = 120  # seconds
now = time.monotonic

# What an xterm answers. A query left unanswered would cost a program its timeout.
_ANSWERS = {
    b"\x1b[c": b"\x1b[?62;22c",
    b"\x1b[16t": b"\x1b[6;20;10t",
    b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
    b"\x1b[6n": b"",  # the cursor's position
}
_QUERY = re.compile(b"|".join(map(re.escape, _ANSWERS)))
_UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[[<>=][0-9;]*u|\x1b_.*?\x1b\\")


class Terminal:
    def __init__(
        self, command: Sequence[str | Path], environment: dict[str, str], home: Path, columns: int = COLUMNS
    ) -> None:
        self._fd, far_end = os.openpty()
        self._screen = pyte.Screen(columns, ROWS)
        self._emulator = pyte.ByteStream(self._screen)
        self._emulating, self._arrival = threading.Lock(), threading.Condition()
        self._chunks: list[tuple[float, bytes]] = []
        self._emulated = self.bytes = 0
        self.resize(columns)
        self.started = now()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            env=environment,
            cwd=home,
            stdin=far_end,
            stdout=far_end,
            stderr=far_end,
        )
        os.close(far_end)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._reader.join(2)
        os.close(self._fd)

    def _read(self) -> None:
        with suppress(OSError):
            while data := os.read(self._fd, 1 << 16):
                with self._arrival:
                    self._chunks.append((now(), data))
                    self.bytes += len(data)
                    self._arrival.notify_all()
                for query in _QUERY.findall(data):
                    os.write(self._fd, _ANSWERS[query] or self._cursor())

    def _cursor(self) -> bytes:
        self.text()
        return b"\x1b[%d;%dR" % (
            self._screen.cursor.y + 1,
            min(self._screen.cursor.x + 1, self._screen.columns),
        )

    def send(self, keys: str) -> float:
        sent = now()
        os.write(self._fd, keys.encode())
        return sent

    def resize(self, columns: int) -> float:
        asked = now()
        fcntl.ioctl(self._fd, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, columns, columns * 10, ROWS * 20))
        return asked

    def text(self) -> str:
        with self._emulating:
            new = self._chunks[self._emulated :]
            self._emulated += len(new)
            self._emulator.feed(_UNKNOWN_TO_PYTE.sub(b"", b"".join(data for _, data in new)))
            rows, columns = self._screen.buffer, range(self._screen.columns)
            return "\n".join("".join(rows[y][x].data for x in columns).rstrip() for y in range(ROWS))

    def seen(self, text: str, since: float, timeout: float) -> float | None:
        """When `text` first arrived after `since`. It must have been drawn in one piece."""
        wanted, tail, deadline = text.encode(), b"", now() + timeout
        with self._arrival:
            index = len(self._chunks)
            while index and self._chunks[index - 1][0] >= since:
                index -= 1
            while True:
                for arrived, data in self._chunks[index:]:
                    if wanted in tail + data:
                        return arrived
                    tail = (tail + data)[-len(wanted) :]
                index = len(self._chunks)
                if now() > deadline or self.process.poll() is not None:
                    return None
                self._arrival.wait(min(timeout, 1))

    def wait_for(self, text: str, since: float = 0) -> float:
        if (arrived := self.seen(text, since, PATIENCE)) is None:
            raise TimeoutError(f"{text!r} was never drawn. The screen:\n{self.text()}")
        return arrived

    @property
    def last_output(self) -> float:
        return self._chunks[-1][0]

    def settle(self, quiet: float = 0.3) -> None:
        """Wait for that many seconds in which the program uses under a tenth of a core and wants no more."""
        deadline = now() + PATIENCE
        while now() < deadline:
            before = self._demand()
            time.sleep(quiet)
            if self._demand() - before < quiet / 10:
                return
        raise TimeoutError("The program never came to rest.")

    def _proc(self, name: str) -> str:
        return Path(f"/proc/{self.process.pid}/{name}").read_text()

    def _demand(self) -> float:
        return self.cpu() + int(self._proc("schedstat").split()[1]) / 1e9

    def cpu(self) -> float:
        """Seconds, in user and system mode, of every thread that the process has had."""
        return time.clock_gettime(~self.process.pid << 3 | 2)  # the id that clock_getcpuclockid(3) gives

    def megabytes(self) -> float:
        return int(self._proc("statm").split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20

    def peak_megabytes(self) -> float:
        return int(self._proc("status").partition("VmHWM:")[2].split()[0]) / 1024

    def has_loaded(self, library: str) -> bool:
        return library in self._proc("maps")
