import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli import arguments
from chatlab_tui.cli.process.tui import need_terminal, show


@click.command("new")
@arguments.scenario
@arguments.model
def command(scenario: str, model: str) -> None:
    """Start a conversation from a scenario.

    SCENARIO is a TOML file, or one of the names that `chatlab scenarios` lists.
    """

    lab = Lab()
    archive = lab.from_scenario(scenario, model)
    if model:
        from chatlab_tui.cli.downloading import download_if_needed

        need_terminal()
        download_if_needed(lab, model)
    show(lab, archive)
