"""Running a grid: a fixed number of workers, each taking the next run that is not yet played and judged."""

import asyncio
import math
import resource
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Literal

from msgspec.structs import replace

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.errors import InputError, ProviderError, StoreError
from chatlab_tui.core.events import ActivityChanged, Event, Notice
from chatlab_tui.core.experiment_types import Condition, Judge, Row, Trial, Verdict
from chatlab_tui.core.games.referees import find_referee
from chatlab_tui.core.ownership import POLL_SECONDS
from chatlab_tui.core.recipes import ModelSettings
from chatlab_tui.core.replies.budget import Budget
from chatlab_tui.core.replies.call import Caller
from chatlab_tui.core.requests import Request
from chatlab_tui.core.running.unpriced import unpriced_warnings
from chatlab_tui.experiments.design.grid import Grid
from chatlab_tui.experiments.design.workload import most_input, most_turns, requests_per_reply
from chatlab_tui.experiments.judge import ask_judge
from chatlab_tui.experiments.running.admission import Admission, Place
from chatlab_tui.experiments.running.throttle import throttle
from chatlab_tui.experiments.running.trial import play
from chatlab_tui.experiments.scoring.reading import transcript, with_readings
from chatlab_tui.experiments.scoring.runs import Run, run_of
from chatlab_tui.providers.functions import check_functions
from chatlab_tui.store.experiments import Experiments, TrialStore
from chatlab_tui.text import one_line

Ending = Literal["done", "cost", "user"]
MAX_FAILURES_IN_A_ROW = 10
_WARNINGS_OF_A_KIND = 5
_SPARE_FILES = 100
_USUAL_GAME = 100  # turns; a guess at what a referee will ask for


Job = tuple[Condition, Row, int]  # with a repeat
_OLD_LOOP_RULE = (
    "Version 0.1 ended some of these runs as loops, which a sweep now does only with stop_on_loop = true. "
    "To run them all by one rule, add --fresh."
)


def check_names(grid: Grid, lab: Lab) -> None:
    """That the user has supplied every function that the experiment names."""
    for name in grid.referees:
        find_referee(name, lab.functions)
    scores = (score.function for score in grid.table.scores)
    check_functions((*scores, *map(lab.config.function_of, grid.models)), lab.functions)


class Sweep:
    """`run` may be cancelled at any moment: everything that came is stored, and the next one resumes."""

    def __init__(
        self,
        session: Session,
        grid: Grid,
        warn: Callable[[str], None],
        on_run: Callable[[Run], None] = lambda run: None,
        fresh: bool = False,
    ) -> None:
        self.design = grid.design
        self.budget = Budget(session.lab.cost_limit.lowered_to(grid.table.max_cost))
        self._admission = Admission(self.budget, self._worst_case)
        self._conditions = {condition.key: condition for condition in self.design.conditions}
        self._worst_cases: dict[str, float] = {}  # the most that a run can cost, by condition
        self.done = self.failed = 0  # runs; `done` includes those that earlier sweeps completed
        self.done_before = 0
        self.earlier = 0  # runs that had ended, whether or not they were judged
        self._fresh, self._functions = fresh, session.lab.functions
        self._grid, self._experiments = grid, Experiments(session.lab.library)
        self._session, self._models = session, session.lab.models
        self._throttle = throttle(session.lab.config, grid.table.concurrency, self._warn)
        self._on_warning, self._on_run = warn, on_run
        self._warned: defaultdict[str, set[str]] = defaultdict(set)
        self._failures: Counter[str] = Counter()  # in a row, by condition
        self._workers: list[asyncio.Task[None]] = []
        self._ending: Ending = "done"
        self._in_hand: dict[Place, float] = {}  # the share of each run's turns that is written

    @property
    def progress(self) -> float:
        """In runs. Hundreds may be under way before the first is done."""
        return self.done + sum(self._in_hand.values())

    async def run(self) -> Ending:
        if self._fresh:  # before anything is set aside
            self._check_sendable()
        prompts = ((not self._fresh and self._experiments.design(self.design.id)) or self.design).prompts
        with self._experiments.running(replace(self.design, prompts=prompts), self._fresh):
            for warning in self._grid.warnings:
                self._warn(warning)
            if not (places := await self._take_stock()):
                return "done"
            if prompts != self.design.prompts:
                raise InputError(
                    "Another version of chatlab began this experiment, with other prompts, so the results "
                    "would not add up. Finish it with that version, or start again with --fresh."
                )
            self._check_sendable()
            await self._ready_models()
            count = min(self._grid.table.concurrency, len(places))
            _allow_open_files(count * 4 + _SPARE_FILES)
            queue = iter(places)
            try:
                async with asyncio.TaskGroup() as group:
                    self._workers = [group.create_task(self._work(queue)) for _ in range(count)]
                    group.create_task(self._watch_for_stop())
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
        if self._ending == "cost":
            self._on_warning(self._cost_warning())
        return self._ending

    @property
    def by_ceiling(self) -> bool:
        """Whether the cost ceiling stopped it, and not a limit of the experiment's own."""
        return self._ending == "cost" and self.budget.limit.is_ceiling

    def _cost_warning(self) -> str:
        limit = self.budget.limit
        advice = " To go on, raise max_cost and sweep again." if limit.source == "file" else ""
        return f"{self.budget.refusal_text}{advice}"

    def _check_sendable(self) -> None:
        if self._grid.lacks_leave:
            raise InputError(self._grid.lacks_leave)
        check_names(self._grid, self._session.lab)

    def _warn(self, text: str, kind: str = "") -> None:
        """Hundreds of runs tend to fail in the same words."""
        said = self._warned[kind or text]
        if text not in said and len(said) < _WARNINGS_OF_A_KIND:
            said.add(text)
            self._on_warning(text)

    async def _take_stock(self) -> list[Job]:
        """The trials with work left, a repeat and a row at a time, so that a sweep cut short is balanced."""
        design, settled, rows = self.design, set[Place](), {row.key: row for row in self.design.rows}
        for trial in self._experiments.trials(design.id):
            self.budget.spent += trial.spend
            condition, row = self._conditions.get(trial.condition), rows.get(trial.row)
            if not (condition and row and trial.ended and trial.repeat <= design.repeats):
                continue
            self.earlier += 1
            if (
                trial.result.reason == "loop"
                and not self._grid.opening(condition, 1).setup.rules.stop_on_loop
            ):
                self._warn(_OLD_LOOP_RULE)
            if not trial.unasked(condition.judges_of(row)):
                settled.add((condition.key, row.key, trial.repeat))
                self._announce(condition, row, await self._scored(condition, row, trial))
        self.done_before = self.done
        return [
            (condition, row, repeat)
            for repeat, row, condition in product(
                range(1, design.repeats + 1), design.rows, design.conditions
            )
            if (condition.key, row.key, repeat) not in settled
        ]

    async def _ready_models(self) -> None:
        judges = [judge for condition in self.design.conditions for judge in condition.judges]
        for model in sorted(self._grid.models):
            try:
                if not (await self._models.profile(model)).takes_temperature:
                    for judge in (j for j in judges if j.model == model and j.temperature is not None):
                        self._warn(f'{model} takes no temperature, so that of "{judge.name}" is left out.')
            except ProviderError as error:
                self._warn(f"{model} cannot be used: {error}", "model")
        for warning in await unpriced_warnings(self._models, self._grid.models, self.budget.limit):
            self._warn(warning)

    async def _work(self, queue: Iterator[Job]) -> None:
        for condition, row, repeat in queue:
            async with self._admission.admitted(place := (condition.key, row.key, repeat)):
                if not self._can_afford(place):
                    self._ending = "cost"
                    return
                if self._failures[condition.key] < MAX_FAILURES_IN_A_ROW:
                    await self._complete(condition, row, repeat)
                    self._in_hand.pop(place, None)
                    await asyncio.sleep(0)  # a run of no turns never waits for anything

    def _can_afford(self, place: Place) -> bool:
        if self.budget.is_spent or self.budget.has_refused:
            return False
        was_begun = self._experiments.trial(self.design.id, *place) is not None
        return was_begun or self._admission.can_finish(place[0])

    def _worst_case(self, key: str) -> float:
        """Return about the most that one run of a condition can cost."""
        if self._worst_cases.get(key, math.inf) < math.inf:  # else a first bill may have told more since
            return self._worst_cases[key]
        condition = self._conditions[key]
        opening = self._grid.opening(condition, 1)
        setup = opening.setup
        caller = Caller(self._models, self.budget)
        input_tokens = most_input(opening)
        askers: list[Speaker | Judge] = [*setup.unmuted, *condition.judges]
        costliest_request = 0.0
        for asker in askers:
            settings = ModelSettings(max_tokens=asker.max_tokens, extra=asker.extra)
            cost = caller.most_cost(Request(model=asker.model, messages=(), settings=settings), input_tokens)
            costliest_request = max(costliest_request, cost)
        turns = most_turns(setup) or min(setup.turns, _USUAL_GAME)
        requests = max(turns * requests_per_reply(setup) + len(condition.judges), 1)
        # As much again for the growing history, summaries and a moderator.
        self._worst_cases[key] = 2 * costliest_request * requests
        return self._worst_cases[key]

    async def _complete(self, condition: Condition, row: Row, repeat: int) -> None:
        place = (condition.key, row.key, repeat)
        stored = partial(self._experiments.trial, self.design.id, *place)
        trial = stored()
        if not (trial and trial.ended):
            if not (store := self._claim(condition, row, repeat, trial)):
                return
            conversation = self._session.trial(store, Caller(self._models, self.budget, self._throttle))
            conversation.listen(partial(self._follow, place))
            await play(store, conversation, condition.scores)
            if store.ownership.stop_asked:
                self._stop()
                return
            is_new, trial = trial is None, stored()
            if trial and is_new:  # a few runs that fail every time must not hold up the others for ever
                self._count_failure(condition, trial)
        try:
            if trial and (judges := trial.unasked(condition.judges_of(row))):
                await self._judge(judges, trial)
                trial = stored()
            if trial:
                self._announce(condition, row, await self._scored(condition, row, trial))
        except StoreError:
            if stored():
                raise  # else it was deleted while it was being read

    async def _scored(self, condition: Condition, row: Row, trial: Trial) -> Trial:
        return await with_readings(self._experiments, condition, row, trial, self._functions)

    def _follow(self, place: Place, event: Event) -> None:
        if isinstance(event, ActivityChanged) and (run := event.activity.run):
            self._in_hand[place] = run.done / (
                min(run.turns, run.done + _USUAL_GAME if run.game else run.turns) + 1
            )
            self._admission.follow(place, run.cost)
        elif isinstance(event, Notice):
            self._warn(event.text, "notice")

    def _claim(self, condition: Condition, row: Row, repeat: int, trial: Trial | None) -> TrialStore | None:
        if trial:
            store = self._experiments.trial_store(trial.conversation)
            if not store.ownership.claim():
                self._warn(f"{store.id} is running in another window, so it is left for the next sweep.")
                return None
            if not store.steered():
                return store
            store.ownership.release()
            store.hand_over()
            self._warn(f"Someone took over {store.id}. It is in `chatlab list` now; a new run replaces it.")
        opening = self._grid.opening(condition, repeat, row)
        return self._experiments.add_run(self.design.id, condition.key, row.key, repeat, opening)

    async def _watch_for_stop(self) -> None:
        working = asyncio.gather(*self._workers, return_exceptions=True)
        while not (await asyncio.wait([working], timeout=POLL_SECONDS))[0]:
            if self._experiments.stop_asked(self.design.id):
                self._stop()

    def _stop(self) -> None:
        """Whoever stops a run wants the spending to end, not the next run to begin."""
        self._ending = "user"
        for worker in self._workers:
            if not worker.cancelling():
                worker.cancel()

    def _count_failure(self, condition: Condition, trial: Trial) -> None:
        key = condition.key
        self._failures[key] = self._failures[key] + 1 if trial.result.state == "failed" else 0
        if self._failures[key] == MAX_FAILURES_IN_A_ROW:
            label = one_line(condition.label, 80)
            self._warn(f"{MAX_FAILURES_IN_A_ROW} runs in a row failed ({label}); the rest of them must wait.")

    async def _judge(self, judges: list[Judge], trial: Trial) -> None:
        store = self._experiments.trial_store(trial.conversation)

        def keep(judge: Judge, verdict: Verdict) -> None:
            store.add_verdict(judge.key, verdict)
            if verdict.failed:
                self._warn(f'The judge "{judge.name}" failed. {verdict.problem}', "judge")

        setup, messages = transcript(self._experiments, trial)
        for judge in judges:
            caller = Caller(self._models, self.budget, self._throttle)
            await ask_judge(caller, judge, setup, messages, store.content, partial(keep, judge))

    def _announce(self, condition: Condition, row: Row, trial: Trial) -> None:
        run = run_of(condition, row, trial)
        if self.budget.has_refused:
            self._ending = "cost"
        if run.trial.result.state == "failed":
            self.failed += 1
            self._warn(f"A run failed. {run.trial.result.detail}", "run")
        elif trial.finished:
            self._admission.learn(condition.key, trial.spend)
        self.done += trial.result.state != "unfinished"
        self._on_run(run)


def _allow_open_files(wanted: int) -> None:
    """Each reply in flight holds a socket, and macOS starts a process with room for only 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
