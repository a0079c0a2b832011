"""A run as one flat row, for CSV and for a data frame."""

from collections.abc import Iterator

from chatlab_tui.core.experiment_types import INCIDENTS
from chatlab_tui.experiments.reports.results import Results
from chatlab_tui.experiments.reports.rows import run_record
from chatlab_tui.experiments.scoring.runs import Run

_FIXED = ("conversation", "repeat", "state", "stop_reason", "turns", "cost", "judge_cost", "changed", "error")


class FlatTable:
    def __init__(self, results: Results, reserved: tuple[str, ...] = ()) -> None:
        """No heading is one of `reserved`."""
        design, scores = results.design, results.findings.scores
        judges = design.conditions[0].judges
        self._factors, self._judges = design.factors, [judge.name for judge in judges]
        self._agents = list(dict.fromkeys(name for run in results.runs() for name in run.trial.result.words))
        self._scores = [name for name, score in scores.items() if not score.judged]
        self._seats = self._agents if scores else []
        self._labelled = [
            j.name for j in judges if any(j.label_key in r.trial.verdicts for r in results.runs())
        ]
        headings = [*self._factors, *_FIXED, *(f"words_{name}" for name in self._agents)]
        headings += [name + part for name in self._judges for part in ("", "_reason", "_problem")]
        headings += [f"replies_{kind}" for kind in INCIDENTS]
        headings += [name + part for name in self._scores for part in ("", "_answer", "_problem")]
        headings += [
            *(f"model_{name}" for name in self._seats),
            *(f"{name}_label" for name in self._labelled),
        ]
        headings += ["row", *design.columns] if design.dataset else []
        self.headings = list(_distinct(headings, len(self._factors), reserved))

    def cells(self, run: Run) -> Iterator[object]:
        record = run_record(run)
        yield from map(record["condition"].get, self._factors)
        yield from (record[key] for key in _FIXED)
        yield from map(record["words"].get, self._agents)
        for name in self._judges:
            yield from map(record["verdicts"].get(name, {}).get, ("value", "reason", "problem"))
        yield from map((record["incidents"] or {}).get, INCIDENTS)
        for name in self._scores:
            yield from (record[part].get(name) for part in ("scores", "answers", "problems"))
        yield from map(record["models"].get, self._seats)
        yield from map(record["labels"].get, self._labelled)
        yield from (run.row.number, *run.row.values.values()) if run.row.number else ()


def _distinct(headings: list[str], fixed_at: int, reserved: tuple[str, ...]) -> Iterator[str]:
    """The fixed columns keep their names, whatever the user has called a placeholder or a judge."""
    taken = {*_FIXED, *reserved}
    for place, heading in enumerate(headings):
        while heading in taken and not fixed_at <= place < fixed_at + len(_FIXED):
            heading += "_"
        taken.add(heading)
        yield heading
