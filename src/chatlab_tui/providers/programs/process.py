"""The process of a program or an MCP server. It ends with all that it started, even if chatlab is killed."""

import asyncio
import json
import os
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from chatlab_tui.providers.http.faults import quoted
from chatlab_tui.text import byte_size

MAX_MESSAGE_BYTES = 20_000_000
READ_BYTES = 65_536
_GRACE_SECONDS = 1.5
_KILL_SECONDS = 0.5
# Reads a process group's id, and then waits for the end of its input, which comes however chatlab ends.
_WATCHDOG = """
read group || exit
read nothing
kill -s TERM -- "-$group" && sleep 2 && kill -s KILL -- "-$group"
"""


class _ErrorTail:
    """A pipe for standard error, of which only the end is kept."""

    def __init__(self) -> None:
        self._read_end, self.write_end = os.pipe()
        self._tail = b""
        os.set_blocking(self._read_end, False)
        asyncio.get_running_loop().add_reader(self._read_end, self._read)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            self._tail = (self._tail + os.read(self._read_end, READ_BYTES))[-READ_BYTES:]

    def last_line(self) -> str:
        if self._read_end >= 0:
            self._read()
        lines = self._tail.decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else ""

    def close(self) -> None:
        self._read()
        asyncio.get_running_loop().remove_reader(self._read_end)
        os.close(self._read_end)
        os.close(self.write_end)
        self._read_end = -1


class Program:
    """A running process. `send` and `receive` are for one that speaks in lines of JSON."""

    def __init__(self, process: asyncio.subprocess.Process, errors: _ErrorTail) -> None:
        assert process.stdin and process.stdout
        self.process = process
        self.input = process.stdin
        self.output = process.stdout
        self.wrote_too_much = False
        self._errors = errors

    async def send(self, message: dict[str, Any]) -> None:
        self.input.write(json.dumps(message).encode() + b"\n")
        await self.input.drain()

    async def receive(self) -> dict[str, Any] | None:
        """Return the next JSON object, or None once no more can be read. Other lines are passed over."""
        while True:
            await asyncio.sleep(0)  # or a program that never pauses would hold up everything else
            try:
                line = await self.output.readline()
            except ValueError:
                self.wrote_too_much = True
                return None
            if not line:
                return None
            with suppress(ValueError, RecursionError):
                message = json.loads(line.decode(errors="replace"))
                if isinstance(message, dict):
                    return message

    def why_it_ended(self) -> str:
        """Return a sentence for an error message, or "" if nothing is known."""
        if self.wrote_too_much:
            return f"It wrote more than {byte_size(MAX_MESSAGE_BYTES)} in one message."
        line = self._errors.last_line()
        return f"It said: {quoted(line)}" if line else ""

    async def wait_for_exit(self, seconds: float) -> None:
        """Wait no longer than this. Unread output is thrown away, or the process could block on it."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while await self.output.read(READ_BYTES):
                    pass
                await self.process.wait()

    async def end(self) -> None:
        self.input.close()
        self._signal_group(signal.SIGTERM)
        try:
            await self.wait_for_exit(_GRACE_SECONDS)
        finally:
            self._signal_group(signal.SIGKILL)
        await self.wait_for_exit(_KILL_SECONDS)

    def _signal_group(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)


@asynccontextmanager
async def running(
    command: Sequence[str], folder: Path, environment: Mapping[str, str]
) -> AsyncIterator[Program]:
    """Run a command for the length of the block. It raises OSError or ValueError if it cannot start."""
    async with AsyncExitStack() as stack:
        watchdog = await stack.enter_async_context(_watchdog())
        errors = _ErrorTail()
        stack.callback(errors.close)
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=errors.write_end,
            cwd=folder,
            env=environment,
            limit=MAX_MESSAGE_BYTES,
            start_new_session=True,  # away from the terminal, and in a group that can be ended whole
        )
        watchdog.write(f"{process.pid}\n".encode())
        program = Program(process, errors)
        stack.push_async_callback(program.end)
        yield program


@asynccontextmanager
async def _watchdog() -> AsyncIterator[asyncio.StreamWriter]:
    """Give the input of a process that ends a group if chatlab dies within the block."""
    process = await asyncio.create_subprocess_exec(
        *("/bin/sh", "-c", _WATCHDOG),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.DEVNULL,
        env={"PATH": os.environ.get("PATH", os.defpath)},
        start_new_session=True,  # so that a signal to chatlab's own group spares it
    )
    assert process.stdin
    try:
        yield process.stdin
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
