"""Writing to the terminal: results to stdout, everything else to stderr, and never a control code."""

import sys
from contextlib import suppress

from chatlab_tui.text import visible


def say(text: str, end: str = "\n") -> None:
    sys.stdout.buffer.write((visible(text) + end).encode())
    sys.stdout.buffer.flush()


def report(text: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        print(visible(text), file=sys.stderr, flush=True)
