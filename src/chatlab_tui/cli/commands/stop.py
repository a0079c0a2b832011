import time
from collections.abc import Callable

import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli import arguments
from chatlab_tui.cli.output import report, say
from chatlab_tui.core.commands import Stop
from chatlab_tui.core.errors import ChatlabError, InputError
from chatlab_tui.store.experiments import Experiments
from chatlab_tui.text.columns import table

_PATIENCE_SECONDS = 15


@click.command("stop")
@arguments.optional_id
def command(conversation: str | None) -> None:
    """Stop a run in another process.

    Without ID, stops the one conversation or sweep that is running.
    """

    library = Lab().library
    experiments = Experiments(library)
    sweeps = [design for design in experiments.running_now() if conversation in (None, design.id)]
    if conversation:
        running = [] if sweeps else [library.open(conversation)]
    else:
        running = [store for store in library.running() if not experiments.sweeping(store)]
    titles = {design.id: design.title for design in sweeps} | {r.id: r.setup().title for r in running}
    if len(titles) > 1:
        choices = table([(f"chatlab stop {name}", title) for name, title in titles.items()][:20])
        kinds = "conversations and sweeps" if sweeps else "conversations"
        raise InputError(f"{len(titles)} {kinds} are running. Name one:\n{choices}")
    if sweeps:
        experiments.ask_to_stop(sweeps[0].id)
        _wait_while(lambda: experiments.is_running(sweeps[0].id))
        say(f"Stopped the sweep of {sweeps[0].title}.")
        return
    if not running or not running[0].ownership.activity().busy:
        report("That conversation is not running." if conversation else "Nothing is running.")
        return
    store = running[0]
    store.ownership.forward(Stop())
    _wait_while(lambda: store.ownership.activity().busy)
    say(f"Stopped {store.id}.")


def _wait_while(busy: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while busy():
        if time.monotonic() > deadline:
            raise ChatlabError(
                "The process that runs it does not answer. If it is suspended, it stops on waking."
            )
        time.sleep(0.05)
