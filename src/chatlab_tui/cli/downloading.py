"""Downloading the embedded model that a command line names."""

import asyncio

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli.output import ProgressLine, remark
from chatlab_tui.core.downloads import Progress
from chatlab_tui.core.errors import InputError, ProviderError
from chatlab_tui.text import byte_size


def download_if_needed(lab: Lab, model: str) -> None:
    """Download an embedded model that is missing. Call this for --model, never for a model in a file."""
    model = lab.config.expand_alias(model)
    try:
        if not model or not lab.downloads.needed(model):
            return
    except ProviderError as error:
        if error.fault == "model":
            raise InputError(f"--model: {error}") from None
        raise
    remark(f"Fetching {model}. This happens once; Ctrl+C cancels.")
    line = ProgressLine()

    def show(progress: Progress) -> None:
        quarter = int(progress.share * 4)
        line.show(str(progress), stage=(progress.stage, quarter))

    try:
        asyncio.run(lab.downloads.fetch(model, show))
    except ProviderError as error:
        if fallback := lab.downloads.fallback(model):
            other, about = fallback
            offer = f"There is another ({byte_size(about.size)}; {about.quality}): --model {other}"
            raise ProviderError(error.fault, f"{error}\n{offer}") from None
        raise
    finally:
        line.clear()
