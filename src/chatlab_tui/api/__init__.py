"""The public Python API. Import its names from `chatlab_tui` itself."""

import os
from collections.abc import Callable, Iterator
from itertools import takewhile

import msgspec
from msgspec.structs import replace

from chatlab_tui.api.background import Background
from chatlab_tui.api.events import ConditionResult, Message, Notice, RunResult, Stop
from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.core import events as room_events
from chatlab_tui.core.experiment_types import Condition, Trial
from chatlab_tui.core.games.position import Functions, find_referee
from chatlab_tui.core.history.changes import patched
from chatlab_tui.core.usage import Spend
from chatlab_tui.experiments.design.grid import load_grid
from chatlab_tui.experiments.reports import wording
from chatlab_tui.experiments.reports.results import Results
from chatlab_tui.experiments.reports.rows import condition_record, known_cost, run_record
from chatlab_tui.experiments.running.sweep import Sweep
from chatlab_tui.formats.export.jsonl import message_line, outcome_fields


def run(
    scenario: str | os.PathLike[str],
    *,
    turns: int | None = None,
    model: str | None = None,
    functions: Functions | None = None,
) -> Iterator[Message | Notice | Stop]:
    """Run a scenario, given as a file or a bundled name, and store it as a conversation.

    Yields the opening messages, each reply as it ends, and last a `Stop`. `model` replaces every agent's.
    `functions` are the referees that it may name.
    Leaving the loop early stops the run. Bad input raises `InputError` at once.
    """
    session = Session(Lab(), watched=False)
    session.lab.functions |= functions or {}
    archive = session.lab.from_scenario(os.fspath(scenario), model or "")
    rules = archive.setup.rules
    rules = patched(rules, {"turns": rules.turns if turns is None else turns, "human_seat": False})
    archive = replace(archive, setup=replace(archive.setup, rules=rules))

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
                    put(msgspec.json.decode(message_line(message, reader.setup, reader.id), type=Message))

        try:
            tell(None)
            conversation.listen(tell)
            stopped = await conversation.run()
        finally:
            await session.end()
        cost = known_cost(sum(reader.spend().values(), Spend()))
        put(Stop(reason=stopped.reason, detail=stopped.detail, cost=cost, **outcome_fields(stopped.outcome)))

    return Background(session, work)


def sweep(
    experiment: str | os.PathLike[str], *, model: str | None = None, functions: Functions | None = None
) -> Iterator[RunResult | ConditionResult | Notice | Stop]:
    """Run or resume an experiment, given as a file or a bundled name.

    Yields a `RunResult` for each run (those finished earlier come first), then a `ConditionResult` for each
    condition, and last a `Stop`. `model` replaces every agent's and every judge's.
    Leaving the loop early stops the sweep. Bad input raises `InputError` at once.
    """
    lab = Lab()
    lab.functions |= functions or {}
    session = Session(lab, watched=False)
    grid = load_grid(os.fspath(experiment), lab.config, model or "")

    for name in grid.referees:
        find_referee(name, lab.functions)

    async def work(put: Callable[[RunResult | ConditionResult | Notice | Stop], None]) -> None:
        def tell(condition: Condition, trial: Trial) -> None:
            put(msgspec.convert(run_record(condition, trial), RunResult))

        try:
            ending = await Sweep(session, grid, lambda text: put(Notice(text=text)), tell).run()
        finally:
            await session.end()
        results = Results(lab, grid.design)
        for group in results.groups:
            put(msgspec.convert(condition_record(group), ConditionResult))
        put(Stop(reason=ending, detail=wording.headline(results), cost=known_cost(results.spend)))

    return Background(session, work)
