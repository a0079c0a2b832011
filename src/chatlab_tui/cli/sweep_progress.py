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
    """Do the work, and return its task once it has ended or a signal has cancelled it."""
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(log_loop_error)
    task = asyncio.create_task(work)

    def cancel_once() -> None:
        if not task.cancelling():  # a second cancel would cut short the storing of the replies in flight
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
            loop.add_signal_handler(number, cancel_once)
    await asyncio.wait([task])
    return task


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def _progress_text(sweep: Sweep, seconds: float) -> str:
    total = sweep.design.size
    parts = [f"{sweep.done:,}/{total:,} runs"]
    if sweep.failed:
        parts.append(f"{sweep.failed:,} failed")
    spent = sweep.budget.spent.price_text
    if sweep.budget.limit.is_set:
        spent += f" of {dollars(sweep.budget.limit.dollars)}"
    parts.append(spent)
    gained = sweep.progress - sweep.done_before
    if gained > 0 and sweep.done < total:
        seconds_left = seconds * (total - sweep.progress) / gained
        parts.append(f"{_duration(seconds_left)} left")
    return " · ".join(parts)


async def show_progress(sweep: Sweep, line: ProgressLine) -> None:
    """Show one changing line on a terminal, and elsewhere a line for each tenth of the runs."""
    started = time.monotonic()
    total = sweep.design.size
    while True:
        await asyncio.sleep(_FRAME_SECONDS)
        text = _progress_text(sweep, time.monotonic() - started)
        if line.on_terminal:
            text = f"{bar(sweep.progress / total)} {text}"
        line.show(text, stage=10 * sweep.done // total)
