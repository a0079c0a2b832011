import inspect
from pathlib import Path

import click

from chatlab_tui.cli.arguments import complete_protocol
from chatlab_tui.cli.output import report, say
from chatlab_tui.config.protocols import bundled_protocols, load_protocol
from chatlab_tui.config.toml_files import find_file, read_toml
from chatlab_tui.core.games.referees import BUNDLED_REFEREES, find_referee
from chatlab_tui.text.columns import table
from chatlab_tui.text.decoding import decode


@click.command("protocols")
@click.argument("name", required=False, shell_complete=complete_protocol)
def command(name: str | None) -> None:
    """List the bundled protocols and referees, or print one to start your own from."""
    if not name:
        _print_list()
    elif name in BUNDLED_REFEREES:
        _print_referee(name)
    else:
        load_protocol(name)  # so that a file that is no protocol is not printed
        path = find_file(name, bundled_protocols(), "protocol")
        say(decode(path.read_bytes()).replace("\r\n", "\n"), end="")


def _print_list() -> None:
    rows = [(name, read_toml(path)["description"]) for name, path in bundled_protocols().items()]
    rows += [(name, f"The referee of the scenario {name}, in Python.") for name in BUNDLED_REFEREES]
    say(table(rows))
    report('\nUse one with: chatlab ask --protocol NAME "A question"')


def _print_referee(name: str) -> None:
    """Print its source, with its imports taken from the public API."""
    source = Path(inspect.getfile(find_referee(name, {}))).read_text("utf-8")
    say(source.replace("from chatlab_tui.core.games.game import", "from chatlab_tui import"), end="")
