"""Downloading the embedded model that a command line names."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from chatlab_tui.cli.output import report
from chatlab_tui.core.errors import InputError, ProviderError

if TYPE_CHECKING:
    from chatlab_tui.app.lab import Lab
    from chatlab_tui.core.downloads import Progress


def download_if_needed(lab: "Lab", model: str) -> None:
    """For a model given with --model, never for one that a file names. Other kinds need nothing."""
    import asyncio

    from chatlab_tui.core.downloads import SMALL, byte_size

    try:
        if not model or not lab.downloads.needed(model):
            return
    except ProviderError as error:
        if error.fault == "model":
            raise InputError(f"--model: {error}") from None
        raise
    report(f"Fetching {model}. This happens once; Ctrl+C cancels.")
    meter = _Meter()
    try:
        asyncio.run(lab.downloads.fetch(model, meter.show))
    except ProviderError as error:
        if small := lab.downloads.fallback(model):
            offer = f"There is a smaller one ({byte_size(SMALL.size)}; {SMALL.quality}): --model {small}"
            raise ProviderError(error.fault, f"{error}\n{offer}") from None
        raise
    finally:
        meter.rewrite("")


class _Meter:
    """One line that changes on a terminal; elsewhere, a line for each quarter."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._last: object = None

    def show(self, progress: "Progress") -> None:
        step = (progress.stage, int(progress.share * (200 if self._on_terminal else 4)))
        if step != self._last:
            self._last = step
            (self.rewrite if self._on_terminal else report)(str(progress))

    def rewrite(self, line: str) -> None:
        if self._on_terminal:
            with suppress(OSError):  # the terminal may be gone
                print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
