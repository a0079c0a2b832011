"""Results, and the Markdown table of them."""

from collections.abc import Iterable
from typing import NamedTuple


class Result(NamedTuple):
    work: str
    measured: str
    against: str = ""
    ratio: str = ""
    target: str = ""
    passed: bool | None = None  # None: there is no target


def amount(value: float, unit: str) -> str:
    if unit == "ms":
        value *= 1000
    return f"{value:,.{0 if value >= 100 or value == 0 else 1 if value >= 10 else 2}f} {unit}"


def compared(work: str, value: float, other: str, base: float, unit: str, limit: float | None) -> Result:
    """Times are given in seconds, whatever unit they are shown in."""
    shown = (work, amount(value, unit), f"{other} {amount(base, unit)}", f"{value / base:.2f}×")
    return Result(*shown) if limit is None else Result(*shown, f"≤ {limit:g}×", value <= limit * base)


def bounded(work: str, value: float, unit: str, limit: float) -> Result:
    target = f"≤ {limit * (1000 if unit == 'ms' else 1):g} {unit}"
    return Result(work, amount(value, unit), target=target, passed=value <= limit)


def table(results: Iterable[Result]) -> str:
    verdicts = {True: "pass", False: "**miss**", None: ""}
    rows = [("Work", "chatlab", "Against", "Ratio", "Target", "Result"), ("---",) * 6]
    rows += [(*result[:5], verdicts[result.passed]) for result in results]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
