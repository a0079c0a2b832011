"""A sweep's progress on stderr: one changing line on a terminal, and elsewhere a line for each tenth."""

import asyncio
import os
import sys
import time
from contextlib import suppress

from chatlab_tui.cli.output import report
from chatlab_tui.experiments.reports.table import bar
from chatlab_tui.experiments.running.sweep import Sweep
from chatlab_tui.text import dollars, one_line

_FRAME_SECONDS = 0.25


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def progress_line(sweep: Sweep, seconds: float) -> str:
    total, done, budget = sweep.design.size, sweep.done, sweep.budget
    parts = [f"{done:,}/{total:,} runs"]
    if sweep.failed:
        parts.append(f"{sweep.failed:,} failed")
    parts.append(budget.spent.price_text + ("" if budget.limit is None else f" of {dollars(budget.limit)}"))
    if (gained := sweep.progress - sweep.done_before) > 0 and done < total:
        parts.append(f"{_duration(seconds * (total - sweep.progress) / gained)} left")
    return " · ".join(parts)


class ProgressBar:
    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._drawn = ""

    def warn(self, text: str) -> None:
        self.clear()
        report(one_line(text))

    def clear(self) -> None:
        self._draw("")

    async def follow(self, sweep: Sweep) -> None:
        started, reported = time.monotonic(), None
        while True:
            await asyncio.sleep(_FRAME_SECONDS)
            line = progress_line(sweep, time.monotonic() - started)
            if self._on_terminal:
                self._draw(f"{bar(sweep.progress / sweep.design.size)} {line}")
            elif reported != (tenth := 10 * sweep.done // sweep.design.size):
                reported = tenth
                report(line)

    def _draw(self, line: str) -> None:
        if line != self._drawn:
            self._drawn = line
            with suppress(OSError):  # the terminal may be gone
                columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
                print(f"\r{line[: columns - 1]}\x1b[K", end="", file=sys.stderr, flush=True)
