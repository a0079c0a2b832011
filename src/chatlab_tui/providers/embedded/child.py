"""Child processes that end when their parent does, however it ends. Both sides of the arrangement.

The child reads one line of orders from stdin, answers in lines on stdout, and exits when stdin closes,
which the kernel sees to even after `kill -9`. It has a session of its own, so the terminal's Ctrl+C and
hang-up do not reach it while chatlab carries a run on.
"""

import asyncio
import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

_GRACE_SECONDS = 5


class Child:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process

    @classmethod
    async def start(cls, module: str, orders: dict[str, Any], log: IO[bytes] | None = None) -> "Child":
        command = [sys.executable, "-P", "-m", f"{__package__}.{module}"]  # -P: no imports from the cwd
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=log or asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
        assert process.stdin
        process.stdin.write(json.dumps(orders).encode() + b"\n")
        return cls(process)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    async def died(self) -> bool:
        """Returns whether it has ended. This waits a moment, as its connection breaks before its exit."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), 1)
        return not self.alive

    async def answer(self) -> dict[str, Any] | None:
        """Returns the child's next answer, or None once it has ended."""
        assert self._process.stdout
        line = await self._process.stdout.readline()
        return json.loads(line) if line.endswith(b"\n") else None

    async def end(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        try:
            await asyncio.wait_for(self._process.communicate(), _GRACE_SECONDS)
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()


class Parent:
    """The parent process, as the child sees it."""

    def __init__(self) -> None:
        self._answers = os.dup(1)
        os.dup2(2, 1)  # whatever a library prints is log, not an answer
        self.orders: dict[str, Any] = json.loads(sys.stdin.readline())
        self.before_exit: Callable[[], object] = lambda: None
        threading.Thread(target=self._exit_with_parent, daemon=True).start()

    def tell(self, **answer: object) -> None:
        with suppress(BrokenPipeError):
            os.write(self._answers, json.dumps(answer).encode() + b"\n")

    def _exit_with_parent(self) -> None:
        os.read(0, 1)
        try:
            self.before_exit()
        finally:
            os._exit(0)
