"""What an experiment has found so far, condition by condition. Every report is drawn from this."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean

from msgspec import Struct

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.experiment_types import Condition, Design, Incident, Judge, Trial
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.messages import Message
from chatlab_tui.core.usage import Spend
from chatlab_tui.experiments.reports import statistics
from chatlab_tui.experiments.reports.statistics import Estimate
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
    trials: list[Trial]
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


class Results:
    def __init__(self, lab: Lab, design: Design) -> None:
        self.design = design
        self._experiments = Experiments(lab.library)
        by_condition: dict[str, list[Trial]] = {condition.key: [] for condition in design.conditions}
        for trial in self._experiments.trials(design.id):
            if trial.repeat <= design.repeats and trial.condition in by_condition:
                by_condition[trial.condition].append(trial)
        self.groups = [_group(c, by_condition[c.key], design.repeats) for c in design.conditions]
        self.spend = sum((group.spend for group in self.groups), Spend())
        self.finished = sum(group.finished for group in self.groups)

    def trials(self) -> Iterator[tuple[Condition, Trial]]:
        return ((group.condition, trial) for group in self.groups for trial in group.trials)

    def transcript(self, trial: Trial) -> tuple[Setup, list[Message]]:
        return transcript(self._experiments, trial)


class Listed(Struct, frozen=True):
    design: Design
    started: float
    running: bool


def stored_experiments(lab: Lab) -> list[Listed]:
    """Newest first."""
    store = Experiments(lab.library)
    return [Listed(design, started, store.is_running(design.id)) for design, started in store.designs()]


def transcript(experiments: Experiments, trial: Trial) -> tuple[Setup, list[Message]]:
    """The run as the sweep left it, without what anyone has done to the conversation since."""
    conversation = Conversation(experiments.trial_store(trial.conversation))
    setup, path = conversation.as_of(trial.result.position, trial.result.head)
    return setup, [message for message in reversed(path) if not message.deleted][::-1]


def _group(condition: Condition, trials: list[Trial], repeats: int) -> Group:
    finished = [trial for trial in trials if trial.finished]
    results = [trial.result for trial in finished]
    failed = sum(trial.result.state == "failed" for trial in trials)
    refused = sum(trial.result.state == "refused" for trial in trials)
    agents = results[0].words if results else {}
    return Group(
        condition=condition,
        trials=trials,
        finished=len(finished),
        refused=refused,
        failed=failed,
        incidents=dict(sum((Counter(trial.result.incidents) for trial in trials), Counter[Incident]())),
        pending=repeats - len(finished) - refused - failed,
        turns=fmean(result.turns for result in results) if results else None,
        words={name: fmean(result.words[name] for result in results) for name in agents},
        stops=dict(Counter(str(result.reason) for result in results).most_common()),
        spend=sum((trial.spend for trial in trials), Spend()),
        tallies=[_tally(judge, finished, refused) for judge in condition.judges],
    )


def _tally(judge: Judge, finished: list[Trial], refused: int) -> JudgeTally:
    key = judge.key
    verdicts = [trial.verdicts[key] for trial in finished if key in trial.verdicts]
    values = [verdict.value for verdict in verdicts if verdict.value is not None]
    failed = sum(verdict.failed for verdict in verdicts)
    counts = {choice: values.count(choice) for choice in judge.choices}
    if not values:
        estimates = {}
    elif judge.scale:
        estimates = {"mean": statistics.mean([float(value) for value in values])}
    else:
        estimates = {choice: statistics.share(count, len(values)) for choice, count in counts.items()}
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
