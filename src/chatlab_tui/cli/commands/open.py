import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli import arguments
from chatlab_tui.cli.process.tui import files_for_the_screen, show


@click.command("open")
@arguments.optional_id
@click.option("--as", "name", default="", metavar="NAME", help="Join as another person.")
def command(conversation: str | None, name: str) -> None:
    """Reopen a conversation, even one that is running.

    ID may be any unique start of an id. Without it, the latest conversation opens.
    """

    lab = Lab()
    show(lab, lab.library.open(conversation).id, name, files_for_the_screen())
