"""Results as text: one module a format, each with `write(results)`, which yields whole lines."""

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chatlab_tui.experiments.reports.results import Results

FORMATS = ("table", "csv", "jsonl", "html", "junit")


def write(results: "Results", format: str) -> Iterator[str]:
    lines: Iterator[str] = import_module(f"{__name__}.{format}").write(results)
    return lines
