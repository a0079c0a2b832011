"""The files that a command is given: by -f, and on standard input."""

import os
import select
import stat
import sys
from collections.abc import Sequence

from chatlab_tui.cli.output import report
from chatlab_tui.core.attachments import File, check_amount, with_files
from chatlab_tui.core.errors import InputError

_PATIENCE_SECONDS = 3


def is_piped() -> bool:
    """Whether standard input may hold something: it is no terminal, and not /dev/null."""
    return sys.stdin is not None and not stat.S_ISCHR(os.fstat(0).st_mode)


def _has_input() -> bool:
    """Waits for the first byte. Cron and ssh can leave a pipe open that nothing is ever written to."""
    if not select.select([0], [], [], _PATIENCE_SECONDS)[0]:
        report("Waiting for standard input. If there is none to come, add: < /dev/null")
    return bool(sys.stdin.buffer.peek(1))  # type: ignore[union-attr]


def given_files(names: Sequence[str], piped: bool = False) -> list[File]:
    """The name "-" is standard input. With `piped`, whatever is piped in is taken too."""
    files: list[File] = []
    for name in dict.fromkeys([*["-"] * (piped and "-" not in names and is_piped()), *names]):
        from chatlab_tui.files import finding, reading

        if name != "-":
            found = finding.find(name)
            if found.is_folder or found.skipped or len(found.files) > 1:
                report(found.summary)
            read = found.files
        elif sys.stdin is None:
            raise InputError("There is no standard input to read.")
        elif sys.stdin.isatty() or _has_input() or "-" in names:
            read = [reading.read_stream(sys.stdin.buffer, "stdin")]
        else:
            if stat.S_ISFIFO(os.fstat(0).st_mode):  # as when `git diff` has found no change
                report("The pipe was empty, so nothing is attached from it.")
            continue
        files = with_files(files, read)
    check_amount([file.attachment for file in files])
    return files
