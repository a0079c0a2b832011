"""A program's process: found, started with none of the user's keys, and ended with all that it started."""

import asyncio
import os
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from chatlab_tui.config.programs import SECRET_NAME, filled, located_command
from chatlab_tui.config.providers import Provider
from chatlab_tui.core.errors import InputError, ProviderError
from chatlab_tui.providers.http.faults import quoted

_LONGEST_LINE = 50_000_000  # bytes
_GRACE_SECONDS = 1.5
_TAIL_BYTES = 4000


class Running(NamedTuple):
    process: asyncio.subprocess.Process
    input: asyncio.StreamWriter
    output: asyncio.StreamReader
    errors: IO[bytes]


def check_installed(name: str, provider: Provider) -> None:
    program = located_command(provider.command or ())[0]
    if not shutil.which(program, path=_environment(name, provider).get("PATH")):
        is_there = "/" in program and Path(program).is_file()
        remedy = "Make it executable" if is_there else "Install it"
        raise ProviderError("setup", f"cannot run {program}. {remedy}, or correct the command of {name}.")


def _environment(name: str, provider: Provider) -> dict[str, str]:
    """A coding agent that found an API key would bill that, and not its subscription."""
    harmless = {key: value for key, value in os.environ.items() if not SECRET_NAME.search(key)}
    try:
        return harmless | filled(provider.env or {})
    except InputError as error:
        raise ProviderError("setup", f"the env of {name}: {error}") from None


@asynccontextmanager
async def running(
    name: str, provider: Provider, folder: Path, variables: Mapping[str, str]
) -> AsyncIterator[Running]:
    with tempfile.TemporaryFile() as errors:
        try:
            process = await asyncio.create_subprocess_exec(
                *located_command(provider.command or ()),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=errors,
                cwd=folder,
                env=_environment(name, provider) | dict(variables),
                limit=_LONGEST_LINE,
                start_new_session=True,  # away from the terminal, and in a group that can be ended whole
            )
        except (OSError, ValueError) as error:
            raise ProviderError("setup", f"cannot start {name}: {quoted(str(error))}.") from None
        assert process.stdin and process.stdout
        try:
            yield Running(process, process.stdin, process.stdout, errors)
        finally:
            process.stdin.close()
            _signal_group(process, signal.SIGTERM)
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
            finally:
                _signal_group(process, signal.SIGKILL)


def _signal_group(process: asyncio.subprocess.Process, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


def last_words(errors: IO[Any]) -> str:
    """The end of what a program wrote to this file, as a sentence."""
    size = os.fstat(errors.fileno()).st_size
    tail = os.pread(errors.fileno(), _TAIL_BYTES, max(0, size - _TAIL_BYTES)).decode(errors="replace")
    return f"It said: {quoted(tail.strip().splitlines()[-1])}" if tail.strip() else ""
