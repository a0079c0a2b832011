import sys

import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli.output import report
from chatlab_tui.core.errors import InputError
from chatlab_tui.text import one_line, plural


@click.command("delete")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def command(ids: tuple[str, ...], yes: bool) -> None:
    """Delete each conversation whose id starts with ID, and erase its text from the database."""
    library = Lab().library
    by_id = {store.id: store for store in map(library.open, ids)}  # two prefixes may name one
    stores = list(by_id.values())
    what = plural(len(stores), "conversation")
    if len(stores) == 1:
        info = library.info(stores[0])
        what = f'"{one_line(info.title, 60)}" ({info.id}, {plural(info.length, "message")})'
    if not yes:
        if not sys.stdin.isatty():
            raise InputError(f"There is no terminal to ask on. To delete {what}, add --yes.")
        if not click.confirm(f"Delete {what} for good?", err=True):
            report("Nothing was deleted.")
            return
    erased = library.delete(*stores)
    report(f"Deleted {what}.")
    if not erased:
        report("Another program is reading the database, so traces stay in its log until that one closes it.")
