"""chatlab import"""

import sys
import time
from pathlib import Path

import click

from chatlab_tui.cli.output import report, say
from chatlab_tui.text import one_line, plural

QUIET_SECONDS = 0.5


class _Progress:
    """Silent for a quick import. A terminal gets one line that changes, and a log a line now and then."""

    def __init__(self) -> None:
        self._in_place = sys.stderr.isatty()
        self._due = time.monotonic() + QUIET_SECONDS

    def show(self, text: str) -> None:
        if (now := time.monotonic()) < self._due:
            return
        self._due = now + (0.2 if self._in_place else 2)
        if self._in_place:
            print(f"\r{one_line(text, 59)}\x1b[K", end="", file=sys.stderr, flush=True)
        else:
            report(text)

    def clear(self) -> None:
        if self._in_place:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


@click.command("import", short_help="Bring in chats, data sets and character cards.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
def command(files: tuple[Path, ...]) -> None:
    """Import conversations, and print the id of each.

    A file is recognised by its content: chatlab's own JSON, OpenAI messages, ShareGPT, a SillyTavern
    chat, or a character card as JSON, PNG or CHARX. If any file is broken, nothing is imported.
    """
    from chatlab_tui.app.lab import Lab
    from chatlab_tui.formats.importing.detect import read_file

    lab, progress = Lab(), _Progress()
    try:
        read = [
            read_file(
                path, lab.config, lambda count: progress.show(f"Reading: {plural(count, 'conversation')}")
            )
            for path in files
        ]
        archives = [archive for imported in read for archive in imported.archives]
        ids = lab.library.create_all(
            archives, lambda count: progress.show(f"Storing: {count:,} of {len(archives):,} conversations")
        )
    finally:
        progress.clear()
    for path, imported in zip(files, read, strict=True):
        report(f"{path}: imported {imported.amount}.")
        for note in imported.notes:
            report(f"  {note}")
    say("\n".join(ids))
    if not any(agent.model for agent in archives[-1].setup.agents):
        report("No model is set up yet: chatlab will ask you for one.")
    report(f"Continue {'it' if len(ids) == 1 else 'the last'} with: chatlab open {ids[-1]}")
