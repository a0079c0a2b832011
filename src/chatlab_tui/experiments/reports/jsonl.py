"""For scripts: an object for each run, then one for each condition."""

from collections.abc import Iterator

from chatlab_tui.experiments.reports.results import Results
from chatlab_tui.experiments.reports.rows import condition_record, run_record
from chatlab_tui.formats.json_text import dumps


def write(results: Results) -> Iterator[str]:
    for condition, trial in results.trials():
        yield dumps({"type": "run"} | run_record(condition, trial))
    for group in results.groups:
        yield dumps({"type": "condition"} | condition_record(group))
