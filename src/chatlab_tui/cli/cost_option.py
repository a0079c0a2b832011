"""The option --max-cost. It is apart from `arguments.py` so that `chatlab --help` imports little."""

import click


def _checked(context: click.Context, option: click.Parameter, dollars: float | None) -> float | None:
    if dollars is not None and not dollars >= 0:  # which also catches "nan"
        raise click.BadParameter("give a number of dollars, 0 or more, or inf for no limit.")
    return dollars


max_cost_option = click.option(
    "--max-cost",
    type=float,
    callback=_checked,
    metavar="DOLLARS",
    help="The most to spend, in place of the cost ceiling ($5 by default).",
)
