"""A sweep's progress on stderr: one changing line on a terminal, and elsewhere a line for each tenth."""

import asyncio
import time

from chatlab_tui.cli.output import ProgressLine
from chatlab_tui.experiments.reports.table import bar
from chatlab_tui.experiments.running.sweep import Sweep
from chatlab_tui.text import dollars

_FRAME_SECONDS = 0.25


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _progress_text(sweep: Sweep, seconds: float) -> str:
    total, done, budget = sweep.design.size, sweep.done, sweep.budget
    parts = [f"{done:,}/{total:,} runs"]
    if sweep.failed:
        parts.append(f"{sweep.failed:,} failed")
    parts.append(budget.spent.price_text + ("" if budget.limit is None else f" of {dollars(budget.limit)}"))
    if (gained := sweep.progress - sweep.done_before) > 0 and done < total:
        parts.append(f"{_duration(seconds * (total - sweep.progress) / gained)} left")
    return " · ".join(parts)


async def show_progress(sweep: Sweep, line: ProgressLine) -> None:
    started, size = time.monotonic(), sweep.design.size
    while True:
        await asyncio.sleep(_FRAME_SECONDS)
        text = _progress_text(sweep, time.monotonic() - started)
        line.show(
            f"{bar(sweep.progress / size)} {text}" if line.on_terminal else text, 10 * sweep.done // size
        )
