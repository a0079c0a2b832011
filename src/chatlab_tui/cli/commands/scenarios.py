import click

from chatlab_tui.cli.output import report, say
from chatlab_tui.config.scenarios import (
    bundled_experiments,
    described_scenarios,
    known_scenarios,
    load_scenario,
)
from chatlab_tui.config.toml_files import find_file, read_toml
from chatlab_tui.text import one_line
from chatlab_tui.text.columns import table
from chatlab_tui.text.decoding import decode


@click.command("scenarios")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List your saved casts and the bundled scenarios, or print one to start your own from."""
    if name:
        _print_one(name)
    else:
        _print_list()


def _print_one(name: str) -> None:
    path = find_file(name, known_scenarios() | bundled_experiments(), "scenario")
    if "sweep" not in read_toml(path):
        load_scenario(path)  # so that a file that is no scenario is not printed
    say(decode(path.read_bytes()).replace("\r\n", "\n"), end="")


def _print_list() -> None:
    rows = [(name, one_line(description)) for name, description in described_scenarios().items()]
    for name, path in bundled_experiments().items():
        rows.append((name, f"Experiment: {read_toml(path)['description']}"))
    say(table(rows))
    report("\nStart a scenario with: chatlab new NAME\nRun an experiment with: chatlab sweep NAME")
