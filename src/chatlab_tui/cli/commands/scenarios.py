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


@click.command("scenarios")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List your saved casts and the bundled scenarios, or print one to start your own from."""

    experiments = bundled_experiments()
    if name:
        path = find_file(name, known_scenarios() | experiments, "scenario")
        if "sweep" not in read_toml(path):
            load_scenario(path)
        say(path.read_text(encoding="utf-8-sig"), end="")
    else:
        rows = [(known, one_line(about)) for known, about in described_scenarios().items()]
        rows += [
            (known, f"Experiment: {read_toml(path)['description']}") for known, path in experiments.items()
        ]
        say(table(rows))
        report("\nStart a scenario with: chatlab new NAME\nRun an experiment with: chatlab sweep NAME")
