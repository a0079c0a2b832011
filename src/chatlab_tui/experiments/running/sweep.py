"""Running a grid: a fixed number of workers, each taking the next run that is not yet played and judged."""

import asyncio
import math
import resource
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Literal

from msgspec.structs import replace

from chatlab_tui.app.session import Session
from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.errors import InputError, ProviderError, StoreError
from chatlab_tui.core.events import ActivityChanged, Event, Notice
from chatlab_tui.core.experiment_types import Condition, Judge, Trial, Verdict
from chatlab_tui.core.games.position import find_referee
from chatlab_tui.core.ownership import POLL_SECONDS
from chatlab_tui.core.recipes import ModelSettings
from chatlab_tui.core.replies.budget import Budget
from chatlab_tui.core.replies.call import Caller
from chatlab_tui.core.requests import Request
from chatlab_tui.core.running.runner import unpriced_warnings
from chatlab_tui.core.usage import Spend
from chatlab_tui.experiments.design.grid import Grid
from chatlab_tui.experiments.design.workload import most_turns
from chatlab_tui.experiments.judge import ask_judge
from chatlab_tui.experiments.reports.results import transcript
from chatlab_tui.experiments.running.admission import Admission
from chatlab_tui.experiments.running.throttle import throttle
from chatlab_tui.experiments.running.trial import play
from chatlab_tui.store.experiments import Experiments, TrialStore
from chatlab_tui.text import dollars, one_line

Ending = Literal["done", "cost", "user"]
MAX_FAILURES_IN_A_ROW = 10
_WARNINGS_OF_A_KIND = 5
_SPARE_FILES = 100


_USUAL_GAME = 100  # turns; a guess at what a referee will ask for


class Sweep:
    """`run` may be cancelled at any moment: everything that came is stored, and the next one resumes."""

    def __init__(
        self,
        session: Session,
        grid: Grid,
        warn: Callable[[str], None],
        on_trial: Callable[[Condition, Trial], None] = lambda condition, trial: None,
    ) -> None:
        self.design = grid.design
        self.budget = Budget(grid.max_cost, Spend())
        self._admission = Admission(self.budget, self._worst_case)
        self._conditions = {condition.key: condition for condition in self.design.conditions}
        self._worst_cases: dict[str, float] = {}  # the most that a run can cost, by condition
        self.done = self.failed = 0  # runs; `done` includes those that earlier sweeps completed
        self.done_before = 0
        self._grid, self._experiments = grid, Experiments(session.lab.library)
        self._session, self._models = session, session.lab.models
        self._throttle = throttle(session.lab.config, grid.table.concurrency, self._warn)
        self._on_warning, self._on_trial = warn, on_trial
        self._warned: defaultdict[str, set[str]] = defaultdict(set)
        self._failures: Counter[str] = Counter()  # in a row, by condition
        self._workers: list[asyncio.Task[None]] = []
        self._ending: Ending = "done"
        self._in_hand: dict[tuple[str, int], float] = {}  # the share of each run's turns that is written

    @property
    def progress(self) -> float:
        """In runs. Hundreds may be under way before the first is done."""
        return self.done + sum(self._in_hand.values())

    async def run(self) -> Ending:
        begun = next(
            (design for design, _ in self._experiments.designs() if design.id == self.design.id), None
        )
        with self._experiments.running(replace(self.design, prompts=(begun or self.design).prompts)):
            for warning in self._grid.warnings:
                self._warn(warning)
            if not (places := self._take_stock()):
                return "done"
            if begun and begun.prompts != self.design.prompts:
                raise InputError(
                    "Another version of chatlab began this experiment, with other prompts, so the results "
                    "would not add up. Finish it with that version, or change the scenario to start again."
                )
            if self._grid.lacks_leave:
                raise InputError(self._grid.lacks_leave)
            for name in self._grid.referees:
                find_referee(name, self._session.lab.functions)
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
            limit = dollars(self.budget.limit)
            key = (
                "max_cost" if self.budget.limit == self._grid.table.max_cost else "the config's cost_ceiling"
            )
            self._on_warning(f"Reached the cost limit of {limit}. To go on, raise {key} and sweep again.")
        return self._ending

    def _warn(self, text: str, kind: str = "") -> None:
        """Hundreds of runs tend to fail in the same words."""
        said = self._warned[kind or text]
        if text not in said and len(said) < _WARNINGS_OF_A_KIND:
            said.add(text)
            self._on_warning(text)

    def _take_stock(self) -> list[tuple[Condition, int]]:
        """The trials with work left, a repeat at a time, so that a sweep cut short is still balanced."""
        trials = {(t.condition, t.repeat): t for t in self._experiments.trials(self.design.id)}
        places = []
        self.budget.spent = sum((trial.spend for trial in trials.values()), Spend())
        for repeat in range(1, self.design.repeats + 1):
            for key, condition in self._conditions.items():
                trial = trials.get((key, repeat))
                if trial and trial.ended and not trial.unasked(condition.judges):
                    self._announce(condition, trial)
                else:
                    places.append((condition, repeat))
        self.done_before = self.done
        return places

    async def _ready_models(self) -> None:
        judges = [judge for condition in self.design.conditions for judge in condition.judges]
        for model in sorted(self._grid.models):
            try:
                if not (await self._models.profile(model)).takes_temperature:
                    for judge in (j for j in judges if j.model == model and j.temperature is not None):
                        self._warn(f'{model} takes no temperature, so that of "{judge.name}" is left out.')
            except ProviderError as error:
                self._warn(f"{model} cannot be used: {error}", "model")
        if self.budget.limit is not None:
            for warning in await unpriced_warnings(self._models, self._grid.models):
                self._warn(warning)

    async def _work(self, queue: Iterator[tuple[Condition, int]]) -> None:
        for condition, repeat in queue:
            async with self._admission.admitted((condition.key, repeat)):
                if self.budget.exhausted:
                    self._ending = "cost"
                    return
                if self._failures[condition.key] < MAX_FAILURES_IN_A_ROW:
                    await self._complete(condition, repeat)
                    self._in_hand.pop((condition.key, repeat), None)
                    await asyncio.sleep(0)  # a run of no turns never waits for anything

    def _worst_case(self, key: str) -> float:
        if self._worst_cases.get(key, math.inf) == math.inf:  # a first bill may have told more since
            condition = self._conditions[key]
            setup, most = self._grid.opening(condition, 1).setup, Caller(self._models, self.budget).most_cost
            askers: list[Speaker | Judge] = [*setup.unmuted, *condition.judges]
            settings = ((a.model, ModelSettings(max_tokens=a.max_tokens, extra=a.extra)) for a in askers)
            dearest = max(most(Request(model=model, messages=(), settings=own)) for model, own in settings)
            turns = most_turns(setup) or min(setup.turns, _USUAL_GAME)
            # As much again for the prompts, and for a moderator.
            self._worst_cases[key] = 2 * dearest * ((turns + len(condition.judges)) or 1)
        return self._worst_cases[key]

    async def _complete(self, condition: Condition, repeat: int) -> None:
        place = (self.design.id, condition.key, repeat)
        trial = self._experiments.trial(*place)
        if not (trial and trial.ended):
            if not (store := self._claim(condition, repeat, trial)):
                return
            conversation = self._session.trial(store, Caller(self._models, self.budget, self._throttle))
            conversation.listen(lambda event: self._follow(place[1:], event))
            await play(store, conversation, self._grid.stops_on_loop(condition))
            if store.ownership.stop_asked:
                self._stop()
                return
            fresh, trial = trial is None, self._experiments.trial(*place)
            if trial and fresh:  # a few runs that fail every time must not hold up the others for ever
                self._count_failure(condition, trial)
        if trial and trial.finished:
            await self._judge(condition, trial)
        if trial := self._experiments.trial(*place):
            self._announce(condition, trial)

    def _follow(self, place: tuple[str, int], event: Event) -> None:
        if isinstance(event, ActivityChanged) and (run := event.activity.run):
            self._in_hand[place] = run.done / (
                min(run.turns, run.done + _USUAL_GAME if run.game else run.turns) + 1
            )
            self._admission.follow(place, run.cost)
        elif isinstance(event, Notice):
            self._warn(event.text, "notice")

    def _claim(self, condition: Condition, repeat: int, trial: Trial | None) -> TrialStore | None:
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
        opening = self._grid.opening(condition, repeat)
        store = self._experiments.add_run(self.design.id, condition.key, repeat, opening)
        return store if store.ownership.claim() else None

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

    async def _judge(self, condition: Condition, trial: Trial) -> None:
        def keep(judge: Judge, verdict: Verdict) -> None:
            self._experiments.trial_store(trial.conversation).add_verdict(judge.key, verdict)
            if verdict.failed:
                self._warn(f'The judge "{judge.name}" failed. {verdict.problem}', "judge")

        try:
            for judge in trial.unasked(condition.judges):
                caller = Caller(self._models, self.budget, self._throttle)
                read = self._experiments.trial_store(trial.conversation).content
                await ask_judge(
                    caller, judge, *transcript(self._experiments, trial), read, partial(keep, judge)
                )
        except StoreError:
            if self._experiments.trial(self.design.id, trial.condition, trial.repeat):
                raise  # else it was deleted while its judge read it

    def _announce(self, condition: Condition, trial: Trial) -> None:
        if self.budget.refused:
            self._ending = "cost"
        if trial.result.state == "failed":
            self.failed += 1
            self._warn(f"A run failed. {trial.result.detail}", "run")
        elif trial.finished:
            self._admission.learn(condition.key, trial.spend.cost)
        self.done += trial.result.state != "unfinished"
        self._on_trial(condition, trial)


def _allow_open_files(wanted: int) -> None:
    """Each reply in flight holds a socket, and macOS starts a process with room for only 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
