"""Shares and means, with 95% intervals."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean, stdev

from msgspec import Struct

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


class Estimate(Struct, frozen=True):
    value: float
    interval: tuple[float, float] | None  # None for the mean of a single number


def share(hits: int, total: int) -> Estimate:
    """With Wilson's score interval, which stays sensible for few runs and for shares near 0 or 1."""
    centre = (hits + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return Estimate(hits / total, (centre - reach if hits else 0.0, centre + reach if hits < total else 1.0))


def mean(numbers: Sequence[float]) -> Estimate:
    """With Student's t interval."""
    centre, count = fmean(numbers), len(numbers)
    if count < 2:
        return Estimate(centre, None)
    reach = t_critical(count - 1) * stdev(numbers) / math.sqrt(count)
    return Estimate(centre, (centre - reach, centre + reach))


@cache
def t_critical(freedom: int) -> float:
    """The t that |T| stays within at our confidence, by bisection on the angle atan(t / √freedom)."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        low, high = (angle, high) if _within(angle, freedom) < CONFIDENCE else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _within(angle: float, freedom: int) -> float:
    """P(|T| < t). For whole degrees of freedom this is a finite series in the angle's cosine."""
    odd, cosine = freedom % 2, math.cos(angle)
    total, term = 0.0, cosine if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
