import time
from collections.abc import Callable

import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli import arguments
from chatlab_tui.cli.output import report, say
from chatlab_tui.core.commands import Stop
from chatlab_tui.core.errors import ChatlabError, InputError
from chatlab_tui.core.experiment_types import Design
from chatlab_tui.store.conversation import SqliteConversationStore
from chatlab_tui.store.experiments import Experiments
from chatlab_tui.text.columns import table

_PATIENCE_SECONDS = 15
_MOST_LISTED = 20


@click.command("stop")
@arguments.optional_id
def command(conversation: str | None) -> None:
    """Stop a run in another process.

    Without ID, stops the one conversation or sweep that is running.
    """
    library = Lab().library
    experiments = Experiments(library)
    sweeps = [design for design in experiments.running_now() if conversation in (None, design.id)]
    if not conversation:
        stores = [store for store in library.running() if not experiments.sweeping(store)]
    elif sweeps:
        stores = []
    else:
        stores = [library.open(conversation)]
    _check_only_one(sweeps, stores)
    if sweeps:
        _stop_sweep(experiments, sweeps[0])
    elif stores and stores[0].ownership.activity().busy:
        _stop_conversation(stores[0])
    else:
        report("That conversation is not running." if conversation else "Nothing is running.")


def _check_only_one(sweeps: list[Design], stores: list[SqliteConversationStore]) -> None:
    titles = {design.id: design.title for design in sweeps}
    titles |= {store.id: store.setup().title for store in stores}
    if len(titles) > 1:
        commands = [(f"chatlab stop {name}", title) for name, title in titles.items()]
        kinds = "conversations and sweeps" if sweeps else "conversations"
        raise InputError(f"{len(titles)} {kinds} are running. Name one:\n{table(commands[:_MOST_LISTED])}")


def _stop_sweep(experiments: Experiments, design: Design) -> None:
    experiments.ask_to_stop(design.id)
    _wait_while(lambda: experiments.is_running(design.id))
    say(f"Stopped the sweep of {design.title}.")


def _stop_conversation(store: SqliteConversationStore) -> None:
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
