import asyncio
import gc
from pathlib import Path

import click
from msgspec.structs import replace

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.cli import arguments
from chatlab_tui.cli.cost_option import max_cost_option
from chatlab_tui.cli.downloading import download_if_needed
from chatlab_tui.cli.output import ProgressLine, report, say
from chatlab_tui.cli.sweep_progress import show_progress, until_signalled
from chatlab_tui.config.toml_files import located
from chatlab_tui.core.errors import InputError
from chatlab_tui.experiments import reports
from chatlab_tui.experiments.design.grid import Grid, grouped_by, load_grid
from chatlab_tui.experiments.design.workload import workloads
from chatlab_tui.experiments.reports import FORMATS, wording
from chatlab_tui.experiments.reports.conclusions import requirement_line
from chatlab_tui.experiments.reports.results import Results
from chatlab_tui.experiments.reports.table import condition_columns
from chatlab_tui.experiments.running.sweep import Sweep
from chatlab_tui.experiments.scoring.reading import read_stored
from chatlab_tui.text import dollars, one_line, plural
from chatlab_tui.text.columns import table

BELOW_THRESHOLD = 3


@click.command("sweep")
@click.argument("file", type=click.Path())
@click.option("--model", default="", metavar="PROVIDER/ID", help="Use this model for every agent and judge.")
@click.option("--dataset", default="", type=click.Path(), metavar="FILE", help="Use these rows: CSV or JSON.")
@click.option("--format", type=click.Choice(FORMATS), default="table", show_default=True)
@click.option("--by", multiple=True, metavar="NAME", help="Group the scores by this factor or column too.")
@click.option("--junit", type=click.Path(dir_okay=False, path_type=Path), help="Also write JUnit XML here.")
@click.option("--dry-run", is_flag=True, help="Show the grid and the number of requests; send none.")
@click.option("--report", "only_report", is_flag=True, help="Report the stored results; send nothing.")
@click.option("--fresh", is_flag=True, help="Run everything again. The old results are kept apart.")
@max_cost_option
@arguments.folder
@arguments.allow
@arguments.python
def command(
    file: str,
    model: str,
    dataset: str,
    format: str,
    by: tuple[str, ...],
    junit: Path | None,
    dry_run: bool,
    only_report: bool,
    fresh: bool,
    max_cost: float | None,
    folder: str,
    allow: tuple[str, ...],
    python: tuple[str, ...],
) -> int:
    """Run an experiment: a scenario, varied, scored and judged.

    FILE is a scenario with a [sweep] table, or a bundled one: "haggle" or "council-or-one". Running the
    same file again resumes it; once it is complete, that only prints the report.
    """

    if only_report and (fresh or dry_run):
        raise InputError("--report shows what is stored, so it goes with neither --fresh nor --dry-run.")
    lab = Lab(max_cost=max_cost).load_python(python).allowing(allow, folder)
    grid = load_grid(file, lab.config, model, dataset, folder)
    with located("--by"):
        design = grouped_by(grid.design, by) if by else grid.design
    if dry_run:
        _show_plan(lab, grid, Results(lab, replace(design, id="") if fresh else design))
        return 0
    if junit:  # now, so that neither a bad path nor an old file outlives the sweep
        _write(junit, "")
    gc.set_threshold(20_000, 1, 1)  # at its usual pace, collecting takes an eighth of a large sweep's time
    by_ceiling = False
    if only_report:
        asyncio.run(read_stored(lab, design))
        results = Results(lab, design)
        results.earlier = sum(run.trial.ended for run in results.runs())
    else:
        download_if_needed(lab, model)
        sweep = asyncio.run(_run(lab, grid, fresh))
        results = Results(lab, design, earlier=sweep.earlier)
        by_ceiling = sweep.by_ceiling
    if junit:
        _write(junit, "".join(f"{line}\n" for line in reports.write(results, "junit")))
    for line in reports.write(results, format):
        say(line)
    unmet = [requirement for requirement in results.findings.requirements if not requirement.met]
    if format != "table":  # which says as much itself
        for line in filter(
            None, (wording.earlier_note(results), *(requirement_line(results, r) for r in unmet[:5]))
        ):
            report(line)
    if by_ceiling:
        return 1
    failed = any(group.failed or any(t.failed for t in group.tallies) for group in results.groups)
    below = any(requirement.met is False for requirement in unmet)
    return BELOW_THRESHOLD if below or (unmet and not failed) else int(failed)


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


async def _run(lab: Lab, grid: Grid, fresh: bool) -> Sweep:
    line = ProgressLine()

    def warn(text: str) -> None:
        line.clear()
        report(one_line(text))

    session = Session(lab, watched=False)
    sweep = Sweep(session, grid, warn, fresh=fresh)
    drawing = asyncio.create_task(show_progress(sweep, line))
    try:
        running = await until_signalled(sweep.run())
    finally:
        drawing.cancel()
        line.clear()
        await session.end()
    again = f"The same command{', without --fresh,' * fresh} resumes it."
    if running.cancelled():
        report(f"Interrupted. {again}")
        raise click.Abort
    if running.result() == "user":
        report(f"Stopped from another window. {again}")
    return sweep


def _show_plan(lab: Lab, grid: Grid, results: Results) -> None:

    design, loads = grid.design, workloads(grid, results)
    for warning in filter(None, (*grid.warnings, grid.lacks_leave)):
        report(warning)
    counts = [["runs left", "requests"], *([f"{load.runs:,}", f"{load.requests:,}"] for load in loads)]
    rows = [[*name, *count] for name, count in zip(condition_columns(design.conditions), counts, strict=True)]
    say(f"{one_line(design.title)}\n\n{table(rows)}\n")
    rows_part = f" × {plural(len(design.rows), 'row')}" * bool(design.dataset)
    factors = f"{plural(len(loads), 'condition')}{rows_part} × {plural(design.repeats, 'repeat')}"
    size = f"{factors} = {plural(design.size, 'run')}"
    say(f"{size}, {results.finished:,} finished already." if results.finished else f"{size}.")
    parts = [
        plural(sum(load.replies for load in loads), "reply", "replies"),
        plural(sum(load.tool_steps for load in loads), "step with tools", "steps with tools"),
        plural(sum(load.summaries for load in loads), "summary", "summaries"),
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
    limit = lab.cost_limit.lowered_to(grid.table.max_cost)
    say(f"Cost limit: {dollars(limit.dollars)}." if limit.is_set else "No cost limit.")
