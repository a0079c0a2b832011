"""Waiting for a sweep: the signals that end it, and its progress on stderr."""

import asyncio
import signal
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from chatlab_tui.cli.output import ProgressLine
from chatlab_tui.experiments.reports.table import bar
from chatlab_tui.experiments.running.sweep import Sweep
from chatlab_tui.log import log_loop_error
from chatlab_tui.text import dollars

T = TypeVar("T")
_FRAME_SECONDS = 0.25


async def until_signalled(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """The task once it has ended, or a signal has cancelled it."""
    loop, running = asyncio.get_running_loop(), asyncio.create_task(work)
    loop.set_exception_handler(log_loop_error)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            # Only once: a second cancel would cut short the storing of the replies in flight.
            loop.add_signal_handler(number, lambda: running.cancelling() or running.cancel())
    await asyncio.wait([running])
    return running


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _progress_text(sweep: Sweep, seconds: float) -> str:
    total, done, budget = sweep.design.size, sweep.done, sweep.budget
    parts = [f"{done:,}/{total:,} runs"]
    if sweep.failed:
        parts.append(f"{sweep.failed:,} failed")
    spent = budget.spent.price_text
    if budget.limit.is_set:
        spent += f" of {dollars(budget.limit.dollars)}"
    parts.append(spent)
    if (gained := sweep.progress - sweep.done_before) > 0 and done < total:
        parts.append(f"{_duration(seconds * (total - sweep.progress) / gained)} left")
    return " · ".join(parts)


async def show_progress(sweep: Sweep, line: ProgressLine) -> None:
    """One changing line on a terminal, and elsewhere a line for each tenth."""
    started, size = time.monotonic(), sweep.design.size
    while True:
        await asyncio.sleep(_FRAME_SECONDS)
        text = _progress_text(sweep, time.monotonic() - started)
        line.show(
            f"{bar(sweep.progress / size)} {text}" if line.on_terminal else text, 10 * sweep.done // size
        )
