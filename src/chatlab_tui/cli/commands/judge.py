import asyncio
from collections.abc import Iterator
from typing import Any

import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli import arguments
from chatlab_tui.cli.cost_option import max_cost_option
from chatlab_tui.cli.downloading import download_if_needed
from chatlab_tui.cli.output import report, say
from chatlab_tui.cli.sweep_progress import until_signalled
from chatlab_tui.config.toml_files import located, typed
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.experiment_types import Judge, Verdict
from chatlab_tui.core.replies.budget import Budget
from chatlab_tui.experiments.design.scores import check_judge
from chatlab_tui.experiments.reports import wording
from chatlab_tui.experiments.reports.csv import csv_line
from chatlab_tui.experiments.reports.results import tally_of
from chatlab_tui.experiments.reports.rows import verdict_record
from chatlab_tui.experiments.reports.table import tally_rows
from chatlab_tui.experiments.running.judging import judge_stored, name_for
from chatlab_tui.experiments.scoring.runs import Run
from chatlab_tui.formats.json_text import dumps
from chatlab_tui.providers.functions import check_functions
from chatlab_tui.store.conversation import SqliteConversationStore
from chatlab_tui.text import one_line, well_formed
from chatlab_tui.text.columns import table


@click.command("judge")
@click.argument("question")
@click.argument("ids", metavar="[ID]...", nargs=-1, shell_complete=arguments.complete_id)
@click.option("--all", "everything", is_flag=True, help="Every conversation that `chatlab list` shows.")
@click.option("--model", default="", metavar="PROVIDER/ID", help="The judge. By default, the default model.")
@click.option("--choice", "choices", multiple=True, help="An allowed answer. By default, yes and no.")
@click.option("--scale", type=(int, int), metavar="LOW HIGH", help="Ask for a score instead.")
@click.option("--name", default="", help="The judge's name in /results. By default, one for each question.")
@click.option("--sees-prompts", is_flag=True, help="Show the judge the premise and the system prompts.")
@click.option("--temperature", type=float)
@click.option("--max-tokens", type=int)
@click.option("--effort")
@max_cost_option
@click.option("--format", type=click.Choice(["table", "csv", "jsonl"]), default="table", show_default=True)
@arguments.python
def command(
    ids: tuple[str, ...],
    everything: bool,
    max_cost: float | None,
    format: str,
    python: tuple[str, ...],
    **given: Any,
) -> int:
    """Ask a model one question about stored conversations.

    Without ID or --all, about the latest. Verdicts are kept: asking again sends only what is new or changed.
    """

    lab = Lab(max_cost=max_cost).load_python(python)
    judge = _judge(lab, given)
    if everything and ids:
        raise InputError("Give either ids or --all.")
    wanted = [info.id for info in lab.library.listing() if info.length] if everything else ids
    opened = map(lab.library.open, wanted) if wanted else [lab.library.open()]
    stores = list({store.id: store for store in opened}.values())
    download_if_needed(lab, given["model"])
    budget = Budget(lab.cost_limit)
    runs = asyncio.run(_run(lab, judge, stores, budget))
    for line in _lines(judge, runs, [lab.library.info(store).title for store in stores], format):
        say(line)
    if budget.has_refused:
        report(f"{budget.refusal_text} The same command goes on.")
    report(f"Spent {budget.spent.price_text}.")
    if budget.has_refused and budget.limit.is_ceiling:
        return 1
    return int(any(verdict.failed for run in runs for verdict in run.verdicts.values()))


def _judge(lab: Lab, given: dict[str, Any]) -> Judge:
    if not (model := given["model"] or next(iter(lab.config.reachable_models()), "")):
        raise InputError(f"The judge has no model. {arguments.HOW_TO_GET_A_MODEL}")
    with located("--model"):
        lab.config.check_model(model)
        check_functions([lab.config.function_of(model)], lab.functions)
    choices = [*map(well_formed, given["choices"])] or ([] if given["scale"] else ["yes", "no"])
    texts = {key: well_formed(value) for key, value in given.items() if isinstance(value, str)}
    texts["name"] = texts["name"] or name_for(lab, texts["question"])
    judge = typed(
        given | texts | {"model": model, "choices": choices, "scale": [*(given["scale"] or ())]}, Judge
    )
    check_judge(judge)
    return judge


async def _run(lab: Lab, judge: Judge, stores: list[SqliteConversationStore], budget: Budget) -> list[Run]:
    try:
        running = await until_signalled(judge_stored(lab, judge, stores, budget, report))
    finally:
        await lab.models.close()
    if running.cancelled():
        report("Interrupted. The same command goes on.")
        raise click.Abort
    return running.result()


def _lines(judge: Judge, runs: list[Run], titles: list[str], format: str) -> Iterator[str]:
    verdicts = [run.verdicts.get(judge.name) for run in runs]
    records = [
        {"conversation": run.trial.conversation, "title": title}
        | verdict_record(judge.model, verdict or Verdict(problem="Not judged."))
        for run, title, verdict in zip(runs, titles, verdicts, strict=True)
    ]
    if format == "jsonl":
        yield from (dumps({"type": "verdict"} | record) for record in records)
    elif format == "csv":
        yield from map(csv_line, (records[0], *(record.values() for record in records)))
    else:
        rows = [
            (
                r["conversation"],
                one_line(r["title"], 32),
                wording.answer(v),
                one_line(r["problem"] or r["reason"], 90),
            )
            for r, v in zip(records, verdicts, strict=True)
        ]
        tally = tally_of(judge, runs)
        yield f"{table(rows)}\n\n{one_line(judge.question)}\n{one_line(wording.method([tally]))}"
        yield table(list(tally_rows([], tally)))
