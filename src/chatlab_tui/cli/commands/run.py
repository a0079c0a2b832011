import fcntl
import os
import termios
from contextlib import suppress

import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli import arguments
from chatlab_tui.cli.output import report
from chatlab_tui.cli.process.headless import run_headless
from chatlab_tui.core.errors import InputError


def _warn_of_input() -> bool:
    """It does not wait: cron and ssh leave a pipe open that nothing is ever written to."""
    with suppress(OSError):
        if not os.isatty(0) and any(fcntl.ioctl(0, termios.FIONREAD, bytes(4))):
            report(
                "Standard input is ignored. To give the agents a text, put it in the scenario's [[messages]]."
            )
            return True
    return False


@click.command("run")
@arguments.scenario
@click.option(
    "--turns", type=click.IntRange(0, 10**9), metavar="N", help="Replies; 0 stores the opening only."
)
@arguments.model
@click.option("--format", "output", type=click.Choice(["text", "jsonl"]), default="text", show_default=True)
def command(scenario: str, turns: int | None, model: str, output: str) -> int:
    """Run a scenario with no UI, and store the result.

    SCENARIO is a TOML file, or one of the names that `chatlab scenarios` lists.
    """

    lab = Lab()
    archive = lab.from_scenario(scenario, model)
    turns = archive.setup.rules.turns if turns is None else turns
    if turns and (lacking := [agent.name for agent in archive.setup.unmuted if not agent.model]):
        raise InputError(
            f"{lacking[0]} has no model. Give one with --model PROVIDER/ID, set a vendor's API key, "
            "or start chatlab with no arguments to set one up."
        )
    if model and turns:
        from chatlab_tui.cli.downloading import download_if_needed

        download_if_needed(lab, model)
    warned = archive.setup.rules.human_seat or _warn_of_input()
    code = run_headless(lab, archive, turns, jsonl=output == "jsonl")
    if not warned:
        _warn_of_input()  # from a writer that was slow to begin
    return code
