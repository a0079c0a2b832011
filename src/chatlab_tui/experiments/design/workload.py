"""What is left of a sweep, for a dry run."""

from msgspec import Struct

from chatlab_tui.core.experiment_types import Condition
from chatlab_tui.experiments.design.grid import Grid
from chatlab_tui.experiments.reports.results import Results


class Workload(Struct, frozen=True):
    """Requests are the most that it can take, retries aside: a run may stop before its last turn."""

    condition: Condition
    runs: int
    replies: int
    moderations: int
    verdicts: int

    @property
    def requests(self) -> int:
        return self.replies + self.moderations + self.verdicts


def workloads(grid: Grid, results: Results) -> list[Workload]:
    found = []
    for group in results.groups:
        condition, runs = group.condition, grid.design.repeats - group.finished
        setup = grid.opening(condition, 1).setup
        rules, cast_size = setup.rules, len(setup.unmuted)
        done = [trial.result.turns for trial in group.trials if not trial.finished]
        done += [0] * (runs - len(done))
        chaired = rules.order == "moderator" and cast_size > 1
        first_chaired = rules.blind_rounds * cast_size if chaired else rules.turns
        found.append(
            Workload(
                condition,
                runs,
                replies=sum(max(rules.turns - turns, 0) for turns in done),
                moderations=sum(max(rules.turns - max(turns, first_chaired), 0) for turns in done),
                verdicts=runs * len(condition.judges) + sum(t.unasked + t.failed for t in group.tallies),
            )
        )
    return found
