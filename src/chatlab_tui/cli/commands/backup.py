from pathlib import Path

import click

from chatlab_tui import paths
from chatlab_tui.cli.output import report
from chatlab_tui.core.errors import InputError
from chatlab_tui.store.backup import back_up


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Copy the database, with every conversation and experiment, to FILE.

    It is safe while chatlab runs. An earlier backup is replaced, and no other file.
    """
    source = paths.database_file()
    if not source.exists():
        raise InputError(f"There is nothing to back up: {source} does not exist.")
    back_up(source, file)
    report(f"Saved {file}.")
    report(
        f"To restore it, quit every chatlab, delete {source}-wal if it is there, and copy it over {source}."
    )
