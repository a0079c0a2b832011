"""What an experiment has found so far, condition by condition. Every report is drawn from this."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from statistics import fmean

from msgspec import Struct

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.experiment_types import Condition, Design, Incident, Judge, Trial, Verdict
from chatlab_tui.core.messages import Message
from chatlab_tui.core.usage import Spend
from chatlab_tui.experiments.reports import statistics
from chatlab_tui.experiments.reports.findings import Findings
from chatlab_tui.experiments.reports.statistics import Estimate
from chatlab_tui.experiments.reports.summaries import clustered
from chatlab_tui.experiments.scoring.reading import transcript
from chatlab_tui.experiments.scoring.runs import Run, run_of
from chatlab_tui.store.experiments import Experiments


class JudgeTally(Struct, frozen=True, kw_only=True):
    """One judge's verdicts on one condition."""

    judge: Judge
    scored: int
    unusable: int
    failed: int
    unasked: int
    shortened: int
    refused: int  # runs, which the figures leave out
    counts: dict[str, int]  # by choice
    estimates: dict[str, Estimate]  # by choice, or under "mean"; empty until a verdict is scored


class Group(Struct, frozen=True, kw_only=True):
    """One condition's runs. `turns`, `words`, `stops` and `tallies` come from the finished ones alone."""

    condition: Condition
    runs: list[Run]
    finished: int
    refused: int  # runs that a model ended by refusing, with no text
    failed: int
    incidents: dict[Incident, int]  # in the replies of all runs
    pending: int  # unfinished, or not begun
    turns: float | None  # a run, like `words`
    words: dict[str, float]
    stops: dict[str, int]
    spend: Spend
    tallies: list[JudgeTally]

    @property
    def trials(self) -> list[Trial]:
        return [run.trial for run in self.runs]


class Results:
    def __init__(self, lab: Lab, design: Design, earlier: int = 0) -> None:
        """`earlier` is the number of runs that had ended before the sweep that this reports."""
        self.design, self.earlier = design, earlier
        self._experiments = Experiments(lab.library)
        conditions, rows = {c.key: c for c in design.conditions}, {row.key: row for row in design.rows}
        runs: dict[str, list[Run]] = {key: [] for key in conditions}
        for trial in self._experiments.trials(design.id):
            if trial.repeat <= design.repeats and trial.condition in runs and trial.row in rows:
                runs[trial.condition].append(run_of(conditions[trial.condition], rows[trial.row], trial))
        self.groups = [_group(c, runs[c.key], design.runs_each) for c in design.conditions]
        self.spend = sum((group.spend for group in self.groups), Spend())
        self.finished = sum(group.finished for group in self.groups)

    @cached_property
    def findings(self) -> Findings:
        return Findings(self.design, [group.runs for group in self.groups])

    def runs(self) -> Iterator[Run]:
        return (run for group in self.groups for run in group.runs)

    def trials(self) -> Iterator[tuple[Condition, Trial]]:
        return ((run.condition, run.trial) for run in self.runs())

    def transcript(self, trial: Trial) -> tuple[Setup, list[Message]]:
        return transcript(self._experiments, trial)

    def label(self, run: Run, judge: Judge, value: str | float | None) -> None:
        """Store a person's own answer to the judge's question. None takes it back."""
        label = Verdict(value=value)
        self._experiments.trial_store(run.trial.conversation).add_verdict(judge.label_key, label)
        run.trial.verdicts[judge.label_key] = label


class Listed(Struct, frozen=True):
    design: Design
    started: float
    running: bool


def stored_experiments(lab: Lab) -> list[Listed]:
    """Newest first."""
    store = Experiments(lab.library)
    return [Listed(design, started, store.is_running(design.id)) for design, started in store.designs()]


def _group(condition: Condition, runs: list[Run], size: int) -> Group:
    runs.sort(key=lambda run: (run.row.number, run.trial.repeat))
    trials = [run.trial for run in runs]
    finished = [trial for trial in trials if trial.finished]
    results = [trial.result for trial in finished]
    failed = sum(trial.result.state == "failed" for trial in trials)
    refused = sum(trial.result.state == "refused" for trial in trials)
    agents = results[0].words if results else {}
    return Group(
        condition=condition,
        runs=runs,
        finished=len(finished),
        refused=refused,
        failed=failed,
        incidents=dict(sum((Counter(t.result.incidents) for t in trials if t.result.incidents), Counter())),
        pending=size - len(finished) - refused - failed,
        turns=fmean(result.turns for result in results) if results else None,
        words={name: fmean(result.words[name] for result in results) for name in agents},
        stops=dict(Counter(str(result.reason) for result in results).most_common()),
        spend=sum((trial.spend for trial in trials), Spend()),
        tallies=[
            tally_of(judge, [r for r in runs if r.trial.finished], refused) for judge in condition.judges
        ],
    )


def tally_of(judge: Judge, finished: list[Run], refused: int = 0) -> JudgeTally:
    judged = [(run, run.verdicts[judge.name]) for run in finished if judge.name in run.verdicts]
    verdicts = [verdict for _, verdict in judged]
    scored = [(run, verdict.value) for run, verdict in judged if verdict.value is not None]
    values = [value for _, value in scored]
    failed = sum(verdict.failed for verdict in verdicts)
    counts = {choice: values.count(choice) for choice in judge.choices}
    if not values:
        estimates = {}
    elif judge.scale:
        estimates = {"mean": statistics.clustered_mean(clustered((r, float(v)) for r, v in scored).values())}
    else:
        estimates = {
            choice: statistics.clustered_share(clustered((r, v == choice) for r, v in scored).values())
            for choice in judge.choices
        }
    return JudgeTally(
        judge=judge,
        scored=len(values),
        unusable=len(verdicts) - len(values) - failed,
        failed=failed,
        unasked=len(finished) - len(verdicts),
        shortened=sum(verdict.shortened for verdict in verdicts),
        refused=refused,
        counts=counts,
        estimates=estimates,
    )
