import inspect
from pathlib import Path

import click

from chatlab_tui.cli.output import report, say
from chatlab_tui.config.protocols import bundled_protocols, load_protocol
from chatlab_tui.config.toml_files import find_file, read_toml
from chatlab_tui.core.games.referees import BUNDLED_REFEREES, find_referee
from chatlab_tui.text.columns import table


@click.command("protocols")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the bundled protocols and referees, or print one to start your own from."""
    protocols = bundled_protocols()
    referees = {known: Path(inspect.getfile(find_referee(known, {}))) for known in BUNDLED_REFEREES}
    if name in referees:
        source = referees[name].read_text("utf-8")
        say(source.replace("from chatlab_tui.core.games.game import", "from chatlab_tui import"), end="")
    elif name:
        load_protocol(name)
        say(find_file(name, protocols, "protocol").read_text("utf-8-sig"), end="")
    else:
        rows = [(known, read_toml(path)["description"]) for known, path in protocols.items()]
        say(
            table(
                [*rows, *((known, f"The referee of the scenario {known}, in Python.") for known in referees)]
            )
        )
        report('\nUse one with: chatlab ask --protocol NAME "A question"')
