import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli import arguments
from chatlab_tui.cli.process.headless import run_headless
from chatlab_tui.core.errors import InputError


@click.command("run")
@arguments.scenario
@click.option(
    "--turns", type=click.IntRange(0, 10**9), metavar="N", help="Replies; 0 stores the opening only."
)
@arguments.model
@click.option("--format", "output", type=click.Choice(["text", "jsonl"]), default="text", show_default=True)
def command(scenario: str, turns: int | None, model: str, output: str) -> int:
    """Run a scenario with no UI, and store the result.

    SCENARIO is a TOML file, or one of the names that `chatlab scenarios` lists.
    """

    lab = Lab()
    archive = lab.from_scenario(scenario, model)
    turns = archive.setup.rules.turns if turns is None else turns
    if turns and (lacking := [agent.name for agent in archive.setup.unmuted if not agent.model]):
        raise InputError(
            f"{lacking[0]} has no model. Give one with --model PROVIDER/ID, set a vendor's API key, "
            "or start chatlab with no arguments to set one up."
        )
    if model and turns:
        from chatlab_tui.cli.downloading import download_if_needed

        download_if_needed(lab, model)
    return run_headless(lab, archive, turns, jsonl=output == "jsonl")
