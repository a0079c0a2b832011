"""A score's figures in words."""

from typing import NamedTuple

from chatlab_tui.core.experiment_types import Score
from chatlab_tui.experiments.reports.results import Results
from chatlab_tui.experiments.reports.statistics import Estimate
from chatlab_tui.experiments.reports.summaries import Summary


class Figures(NamedTuple):
    score: Score
    binary: bool
    decimals: int

    @staticmethod
    def of(results: Results, name: str) -> "Figures":
        """With the same decimals throughout a score, or a family of them."""
        findings = results.findings
        score = findings.scores[name]
        kin = [n for n, other in findings.scores.items() if n == name or (other.family or 0) == score.family]
        means = (abs(s.estimate.value) for n in kin for _, s in findings.having(n) if s.estimate)
        largest = max(means, default=0)
        decimals = sum(largest < size for size in (1000, 10)) + sum(
            0 < largest < s for s in (0.1, 0.01, 0.001)
        )
        return Figures(score, name in findings.binary, decimals)

    def value(self, value: float, sign: str = "-") -> str:
        """A difference of shares is in percentage points, so it has a sign and no percent sign."""
        if not self.binary:
            return f"{value:{sign}z,.{self.decimals}f}"
        nearly_whole = 0 < abs(value) < 0.005 or 0.995 <= abs(value) < 1
        return f"{value * 100:{sign}z.{int(nearly_whole)}f}" + "%" * (sign == "-")

    def interval(self, estimate: Estimate | None, sign: str = "-") -> str:
        ends = estimate.interval if estimate else None
        return f"[{', '.join(self.value(end, sign) for end in ends)}]" if ends else ""

    def whole(self, estimate: Estimate, sign: str = "-") -> str:
        value = self.value(estimate.value, sign)
        unit = (" point" if value in ("+1", "-1") else " points") * (self.binary and sign == "+")
        return f"{value}{unit} {self.interval(estimate, sign)}".strip()

    def caveats(self, *summaries: Summary) -> str:
        names = (self.score.otherwise or "missing", "refused", "cut", "left out")
        counts = map(sum, zip(*((s.missing, s.refused, s.cut, s.left_out) for s in summaries), strict=True))
        return ", ".join(f"{count:,} {name}" for name, count in zip(names, counts, strict=True) if count)
