import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli import arguments
from chatlab_tui.cli.process.tui import files_for_the_screen, show


@click.command("open")
@arguments.optional_id
@arguments.name
@arguments.folder
@arguments.python
def command(conversation: str | None, name: str, folder: str, python: tuple[str, ...]) -> None:
    """Reopen a conversation, even one that is running.

    ID may be any unique start of an id. Without it, the latest conversation opens.
    """

    lab = Lab().load_python(python)
    show(lab, lab.library.open(conversation).id, name, files_for_the_screen(), folder)
