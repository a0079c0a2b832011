"""Asking a judge about conversations that are already stored.

An ordinary one becomes a run of one standing experiment, with no copy made. So its verdict is paid for
once, is deleted with it, and can be labelled in the results.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, count

from msgspec.structs import replace

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.experiment_types import Condition, Design, Judge, Row, Trial
from chatlab_tui.core.replies.budget import Budget
from chatlab_tui.core.replies.call import Caller
from chatlab_tui.core.running.runner import unpriced_warnings
from chatlab_tui.experiments.judge import ask_judge
from chatlab_tui.experiments.running.throttle import throttle
from chatlab_tui.experiments.scoring.reading import transcript
from chatlab_tui.experiments.scoring.runs import Run, run_of
from chatlab_tui.store.conversation import SqliteConversationStore
from chatlab_tui.store.experiments import Experiments

JUDGED = "judged"  # the id of that experiment
_AT_ONCE = 8
_MOST_FAILURES = 10  # in a row


def _design(before: Design | None, judge: Judge, ids: Sequence[str]) -> Design:
    """With this judge first, in place of any of the same name."""
    others = [j for j in before.conditions[0].judges if j.name != judge.name] if before else []
    keys = dict.fromkeys([*(row.key for row in (before.rows if before else ())), *ids])
    return Design(
        id=JUDGED,
        title="Judged conversations",
        repeats=1,
        conditions=(Condition({}, (judge, *others)),),
        rows=tuple(Row(key, number, {}) for number, key in enumerate(keys, 1)),
    )


def name_for(lab: Lab, question: str) -> str:
    """Labels belong to a judge's name, so another question must get another."""
    design = Experiments(lab.library).design(JUDGED)
    asked = {judge.name: judge.question for judge in design.conditions[0].judges} if design else {}
    unused = (f"verdict{number if number > 1 else ''}" for number in count(1))
    return next(name for name in chain(asked, unused) if asked.get(name, question) == question)


async def judge_stored(
    lab: Lab,
    judge: Judge,
    stores: Sequence[SqliteConversationStore],
    budget: Budget,
    warn: Callable[[str], None],
) -> list[Run]:
    """A run for each conversation. One of a sweep is judged as the sweep left it."""
    experiments, gates = Experiments(lab.library), throttle(lab.config, _AT_ONCE, warn)
    ordinary = [store.id for store in stores if experiments.home_of(store) in ("", JUDGED)]
    design, trials, failures = _design(experiments.design(JUDGED), judge, ordinary), dict[str, Trial](), 0
    condition = design.conditions[0]

    async def work(queue: Iterator[SqliteConversationStore]) -> None:
        nonlocal failures
        for store in queue:
            trial = trials[store.id] = experiments.include(JUDGED, condition.key, store)
            if trial.unasked((judge,)) and failures < _MOST_FAILURES and not experiments.stop_asked(JUDGED):
                own, caller = experiments.trial_store(store.id), Caller(lab.models, budget, gates)
                keep = partial(own.add_verdict, judge.key)
                await ask_judge(caller, judge, *transcript(experiments, trial), own.content, keep)
                trial = trials[store.id] = experiments.trial_of(store)
                failures = failures + 1 if trial.unasked((judge,)) else 0

    if experiments.is_running(JUDGED):
        raise InputError("Another `chatlab judge` is running. Wait, or end it with: chatlab stop")
    await lab.models.profile(judge.model)
    for warning in await unpriced_warnings(lab.models, [judge.model], budget.limit):
        warn(warning)
    with experiments.running(design):
        queue = iter(stores)
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(_AT_ONCE):
                    group.create_task(work(queue))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
    alone = replace(condition, judges=(judge,))
    return [
        run_of(alone, Row(store.id, number, {}), trials[store.id]) for number, store in enumerate(stores, 1)
    ]
