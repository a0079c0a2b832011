import time

import click

from chatlab_tui.cli import arguments
from chatlab_tui.cli.output import report, say, table
from chatlab_tui.core.errors import ChatlabError, InputError

_PATIENCE_SECONDS = 15


@click.command("stop")
@arguments.optional_id
def command(conversation: str | None) -> None:
    """Stop a run in another process.

    Without ID, stops the one conversation that is running.
    """
    from chatlab_tui.core.commands import Stop
    from chatlab_tui.lab import Lab

    library = Lab().library
    running = [library.open(conversation)] if conversation else library.running()
    if len(running) > 1:
        choices = table([(f"chatlab stop {records.id}", records.setup().title) for records in running[:20]])
        raise InputError(f"{len(running)} conversations are running. Name one:\n{choices}")
    if not running or not running[0].driving.activity().busy:
        report("That conversation is not running." if conversation else "Nothing is running.")
        return
    records = running[0]
    records.driving.forward(Stop())
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while records.driving.activity().busy:
        if time.monotonic() > deadline:
            raise ChatlabError(
                "The process that runs it does not answer. If it is suspended, it stops on waking."
            )
        time.sleep(0.05)
    say(f"Stopped {records.id}.")
