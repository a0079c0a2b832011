import asyncio
import gc
import signal

import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.cli import arguments
from chatlab_tui.cli.downloading import download_if_needed
from chatlab_tui.cli.output import ProgressLine, report, say
from chatlab_tui.cli.sweep_progress import show_progress
from chatlab_tui.experiments import reports
from chatlab_tui.experiments.design.grid import Grid, load_grid
from chatlab_tui.experiments.design.workload import workloads
from chatlab_tui.experiments.reports import FORMATS
from chatlab_tui.experiments.reports.results import Results
from chatlab_tui.experiments.reports.table import condition_columns
from chatlab_tui.experiments.running.sweep import Sweep
from chatlab_tui.log import log_loop_error
from chatlab_tui.text import dollars, one_line, plural
from chatlab_tui.text.columns import table as table


@click.command("sweep")
@click.argument("file", type=click.Path())
@click.option("--model", default="", metavar="PROVIDER/ID", help="Use this model for every agent and judge.")
@click.option("--format", type=click.Choice(FORMATS), default="table", show_default=True)
@click.option("--dry-run", is_flag=True, help="Show the grid and the number of requests; send none.")
@arguments.python
def command(file: str, model: str, format: str, dry_run: bool, python: tuple[str, ...]) -> int:
    """Run an experiment: a scenario, varied and judged.

    FILE is a scenario with a [sweep] table, or "haggle", the bundled example. Running the same file
    again resumes it; once it is complete, that only prints the report.
    """

    lab = Lab().load_python(python)
    grid = load_grid(file, lab.config, model)
    if dry_run:
        _show_plan(grid, Results(lab, grid.design))
        return 0
    download_if_needed(lab, model)
    gc.set_threshold(20_000, 1, 1)  # at its usual pace, collecting takes an eighth of a large sweep's time
    if not asyncio.run(_run(lab, grid)):
        report("Interrupted. The same command resumes it.")
        raise click.Abort
    results = Results(lab, grid.design)
    for line in reports.write(results, format):
        say(line)
    return int(any(group.failed or any(t.failed for t in group.tallies) for group in results.groups))


async def _run(lab: Lab, grid: Grid) -> bool:
    """False if a signal ended it."""

    line = ProgressLine()

    def warn(text: str) -> None:
        line.clear()
        report(one_line(text))

    asyncio.get_running_loop().set_exception_handler(log_loop_error)
    session = Session(lab, watched=False)
    sweep = Sweep(session, grid, warn)
    running, drawing = asyncio.create_task(sweep.run()), asyncio.create_task(show_progress(sweep, line))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            # Only once: a second cancel would cut short the storing of the replies in flight.
            asyncio.get_running_loop().add_signal_handler(
                number, lambda: running.cancelling() or running.cancel()
            )
    try:
        await asyncio.wait([running])
    finally:
        drawing.cancel()
        line.clear()
        await session.end()
    if not running.cancelled() and running.result() == "user":
        report("Stopped from another window. The same command resumes it.")
    return not running.cancelled()


def _show_plan(grid: Grid, results: Results) -> None:

    design, loads = grid.design, workloads(grid, results)
    for warning in filter(None, (*grid.warnings, grid.lacks_leave)):
        report(warning)
    counts = [["runs left", "requests"], *([f"{load.runs:,}", f"{load.requests:,}"] for load in loads)]
    rows = [[*name, *count] for name, count in zip(condition_columns(design.conditions), counts, strict=True)]
    say(f"{one_line(design.title)}\n\n{table(rows)}\n")
    factors = f"{plural(len(loads), 'condition')} × {plural(design.repeats, 'repeat')}"
    size = f"{factors} = {plural(design.size, 'run')}"
    say(f"{size}, {results.finished:,} finished already." if results.finished else f"{size}.")
    parts = [
        plural(sum(load.replies for load in loads), "reply", "replies"),
        plural(sum(load.moderations for load in loads), "moderator's choice"),
        plural(sum(load.verdicts for load in loads), "verdict"),
    ]
    requests = plural(sum(load.requests for load in loads), "request")
    kinds = ", ".join(part for part in parts if not part.startswith("0"))
    if grid.referees:
        say("A referee decides how many requests a run takes, so only a limit on turns can be counted.")
    else:
        say(f"At most {requests}{kinds and f' ({kinds})'}, retries aside.")
    say(f"Models: {one_line(', '.join(sorted(grid.models)))}.")
    say("No cost limit." if grid.max_cost is None else f"Cost limit: {dollars(grid.max_cost)}.")
