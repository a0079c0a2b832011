"""The public Python API. Import its names from `chatlab_tui` itself."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import takewhile
from typing import Any

import msgspec

from chatlab_tui.api.background import Background
from chatlab_tui.api.events import Comparison, ConditionResult, Message, Notice, RunResult, Standing, Stop
from chatlab_tui.api.inputs import Rows, Source, grid_of, lab_with, opening
from chatlab_tui.api.room import Room as Room
from chatlab_tui.api.room import public_message, public_stop
from chatlab_tui.app.engine_thread import EngineThread
from chatlab_tui.app.session import Session
from chatlab_tui.core import events as room_events
from chatlab_tui.core.games.referees import Functions
from chatlab_tui.experiments.reports import wording
from chatlab_tui.experiments.reports.flat import FlatTable
from chatlab_tui.experiments.reports.results import Results
from chatlab_tui.experiments.reports.rows import condition_record, finding_records, known_cost, run_record
from chatlab_tui.experiments.running.sweep import Sweep, check_names
from chatlab_tui.experiments.scoring.reading import plain_transcript, read_stored
from chatlab_tui.experiments.scoring.runs import Run

_SweepEvent = RunResult | ConditionResult | Comparison | Standing | Notice | Stop


def run(
    scenario: Source,
    *,
    turns: int | None = None,
    model: str | None = None,
    functions: Functions | None = None,
    max_cost: float | None = None,
) -> Iterator[Message | Notice | Stop]:
    """Run a scenario, given as a file, a bundled name or a dict, and store it as a conversation.

    Yields the opening messages, each reply as it ends, and last a `Stop`. `model` replaces every agent's.
    `functions` are the agents and referees that it may name. `max_cost` replaces the cost ceiling.
    Leaving the loop early stops the run. Bad input raises `InputError` at once.
    """
    session = Session(lab_with(functions, max_cost), watched=False)
    archive = opening(session.lab, scenario, model, turns)

    async def work(put: Callable[[Message | Notice | Stop], None]) -> None:
        conversation = await session.start(archive, keep_if_empty=True)
        reader, told = conversation.reader, 0

        def tell(event: room_events.Event | None) -> None:
            nonlocal told
            if isinstance(event, room_events.Notice):
                put(Notice(text=event.text))
            elif not (isinstance(event, room_events.MessageChanged) and event.message.status == "streaming"):
                # In the transcript's order, whichever reply of a blind round ends first.
                for message in takewhile(lambda m: m.status != "streaming", reader.scan(told)):
                    told = message.id
                    put(public_message(message, reader))

        try:
            tell(None)
            conversation.listen(tell)
            stopped = await conversation.run()
        finally:
            await session.end()
        put(public_stop(stopped, reader))

    return Background(session, work)


def sweep(
    experiment: Source,
    *,
    model: str | None = None,
    functions: Functions | None = None,
    dataset: Rows | None = None,
    fresh: bool = False,
    max_cost: float | None = None,
) -> Iterator[_SweepEvent]:
    """Run or resume an experiment, given as a file, a bundled name or a dict.

    Yields a `RunResult` for each run (those finished earlier come first), a `ConditionResult` for each
    condition, any `Comparison` and `Standing`, and last a `Stop`. `model` replaces every agent's and every
    judge's. `max_cost` replaces the cost ceiling.
    Leaving the loop early stops the sweep. Bad input raises `InputError` at once.
    """
    lab = lab_with(functions, max_cost)
    session, grid = Session(lab, watched=False), grid_of(lab, experiment, model, dataset)
    check_names(grid, lab)

    async def work(put: Callable[[_SweepEvent], None]) -> None:
        def tell(run: Run) -> None:
            put(msgspec.convert(run_record(run), RunResult))

        running = Sweep(session, grid, lambda text: put(Notice(text=text)), tell, fresh)
        try:
            ending = await running.run()
        finally:
            await session.end()
        results = Results(lab, grid.design, running.earlier)
        if note := wording.earlier_note(results):
            put(Notice(text=note.replace("--fresh", "fresh=True")))
        for group in results.groups:
            put(msgspec.convert(condition_record(results, group), ConditionResult))
        for kind, record in finding_records(results):
            if kind == "comparison":
                put(msgspec.convert(record, Comparison))
            elif kind == "standing":
                put(msgspec.convert(record, Standing))
        met = [requirement.met for requirement in results.findings.requirements]
        cost, passed = known_cost(results.spend), all(met) if met else None
        put(Stop(reason=ending, detail=wording.headline(results), cost=cost, passed=passed))

    return Background(session, work)


def rows(
    experiment: Source,
    *,
    model: str | None = None,
    functions: Functions | None = None,
    dataset: Rows | None = None,
    transcripts: bool = True,
) -> list[dict[str, Any]]:
    """The stored runs of an experiment, one flat dict each, for a data frame. It sends nothing.

    The keys are the columns of the csv report, and `transcript`: a list with a dict for each message.
    """
    lab = lab_with(functions)
    design = grid_of(lab, experiment, model, dataset).design
    with closing(EngineThread()) as thread:
        thread.submit(read_stored, lab, design).result()
    results = Results(lab, design)
    table, found = FlatTable(results, reserved=("transcript",)), []
    for run in results.runs():
        found.append(row := dict(zip(table.headings, table.cells(run), strict=True)))
        if transcripts:
            row["transcript"] = plain_transcript(*results.transcript(run.trial), run.trial.conversation)
    return found
