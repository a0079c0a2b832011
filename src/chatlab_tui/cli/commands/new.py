import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli import arguments
from chatlab_tui.cli.cost_option import max_cost_option
from chatlab_tui.cli.process.tui import files_for_the_screen, need_terminal, show
from chatlab_tui.config.opening import with_post


@click.command("new")
@arguments.scenario
@arguments.model
@arguments.files
@arguments.name
@max_cost_option
@arguments.folder
@arguments.allow
@arguments.python
def command(
    scenario: str,
    model: str,
    files: tuple[str, ...],
    name: str,
    max_cost: float | None,
    folder: str,
    allow: tuple[str, ...],
    python: tuple[str, ...],
) -> None:
    """Start a conversation from a scenario.

    SCENARIO is a TOML file, or one of the names that `chatlab scenarios` lists.
    """
    lab = Lab(max_cost=max_cost).load_python(python).trusting(allow, folder)
    archive = lab.from_scenario(scenario, model)
    archive = with_post(archive, lab.config.user.name, files_for_the_screen(files))
    if model:
        from chatlab_tui.cli.downloading import download_if_needed

        need_terminal()
        download_if_needed(lab, model)
    show(lab, archive, name, folder=folder)
