import click

from chatlab_tui.cli.output import report, say
from chatlab_tui.config.scenarios import bundled, find_scenario, load_scenario
from chatlab_tui.text.columns import table as table


@click.command("scenarios")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the bundled scenarios, or print one to start your own from."""

    if name:
        path = find_scenario(name)
        load_scenario(path)
        say(path.read_text(encoding="utf-8-sig"), end="")
    else:
        say(table([(known, load_scenario(path).description) for known, path in bundled().items()]))
        report("\nStart one with: chatlab new NAME")
