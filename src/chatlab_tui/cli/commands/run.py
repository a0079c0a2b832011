import fcntl
import os
import termios
from contextlib import suppress
from functools import partial

import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.cli import arguments
from chatlab_tui.cli.cost_option import max_cost_option
from chatlab_tui.cli.inputs import given_files
from chatlab_tui.cli.output import report
from chatlab_tui.cli.printing import Printer
from chatlab_tui.cli.process.headless import run_headless
from chatlab_tui.config.opening import with_post
from chatlab_tui.core.events import RunStopped
from chatlab_tui.core.running.runner import HUMANS_TURN


def _warn_of_input() -> bool:
    """It does not wait: cron and ssh leave a pipe open that nothing is ever written to."""
    with suppress(OSError):
        if not os.isatty(0) and any(fcntl.ioctl(0, termios.FIONREAD, bytes(4))):
            report("Standard input is ignored. To attach it, add: -f -")
            return True
    return False


def _by_own_rule(stop: RunStopped) -> bool:
    """Whether one of the run's own stop rules ended it. The cost ceiling is none of them."""
    if stop.detail == HUMANS_TURN.detail and not stop.run.game:
        return True  # the input for the human's seat has ended
    return stop.reason in ("turns", "cost", "time", "phrase", "loop") and not stop.by_ceiling


@click.command("run")
@arguments.scenario
@click.option(
    "--turns", type=click.IntRange(0, 10**9), metavar="N", help="Replies; 0 stores the opening only."
)
@arguments.model
@arguments.files
@max_cost_option
@arguments.folder
@arguments.allow
@arguments.python
@arguments.output_format
def command(
    scenario: str,
    turns: int | None,
    model: str,
    files: tuple[str, ...],
    max_cost: float | None,
    folder: str,
    allow: tuple[str, ...],
    python: tuple[str, ...],
    output: str,
) -> int:
    """Run a scenario with no UI, and store the result.

    SCENARIO is a TOML file, or one of the names that `chatlab scenarios` lists.
    """

    lab = Lab(max_cost=max_cost).load_python(python).trusting(allow, folder)
    archive = lab.from_scenario(scenario, model)
    archive = with_post(archive, lab.config.user.name, given_files(files))
    turns = archive.setup.turns if turns is None else turns
    arguments.check_models(archive.setup.unmuted if turns else ())
    if model and turns:
        from chatlab_tui.cli.downloading import download_if_needed

        download_if_needed(lab, model)
    warned = archive.setup.rules.human_seat or "-" in files or _warn_of_input()
    session = Session(lab)
    conversation = session.thread.submit(session.start, archive, keep_if_empty=True).result()
    if folder:
        session.thread.submit(conversation.open_folder, folder).result()
    printer = Printer(conversation.reader, jsonl=output == "jsonl")
    code = run_headless(session, conversation, partial(conversation.run, turns), printer, _by_own_rule)
    if not warned:
        _warn_of_input()  # from a writer that was slow to begin
    return code
