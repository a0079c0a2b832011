"""Shares, means and their differences, with 95% intervals. The runs of one row are not independent."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cache
from statistics import NormalDist, fmean

from msgspec import Struct

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
_MANY = 500  # degrees of freedom


class Estimate(Struct, frozen=True):
    value: float
    interval: tuple[float, float] | None  # None for the mean of a single number
    error: float | None = None  # the standard error


def share(hits: float, total: float) -> Estimate:
    """With Wilson's score interval, which stays sensible for few runs and for shares near 0 or 1."""
    centre = (hits + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return Estimate(hits / total, (centre - reach if hits else 0.0, centre + reach if hits < total else 1.0))


def mean(numbers: Sequence[float]) -> Estimate:
    """With Student's t interval."""
    centre, count = fmean(numbers), len(numbers)
    if count < 2:
        return Estimate(centre, None)
    error = math.sqrt(math.fsum((number - centre) ** 2 for number in numbers) / (count - 1) / count)
    return _with_interval(centre, error, count - 1)


def _with_interval(centre: float, error: float, freedom: int) -> Estimate:
    reach = t_critical(freedom) * error
    return Estimate(centre, (centre - reach, centre + reach), error)


def clustered_mean(clusters: Collection[Sequence[float]]) -> Estimate:
    """Of all values, with the cluster-robust error and a t interval on the number of clusters."""
    total, count = sum(map(len, clusters)), len(clusters)
    centre = math.fsum(map(math.fsum, clusters)) / total
    if count < 2:
        return Estimate(centre, None)
    squares = math.fsum((math.fsum(values) - centre * len(values)) ** 2 for values in clusters)
    return _with_interval(centre, math.sqrt(squares * count / (count - 1)) / total, count - 1)


def clustered_share(clusters: Collection[Sequence[float]]) -> Estimate:
    """Of ones among zeros. Wilson's interval, for as many independent runs as these are worth."""
    found, total, count = clustered_mean(clusters), sum(map(len, clusters)), len(clusters)
    spread, worth = found.value * (1 - found.value), float(count)
    if spread and found.error is not None:
        variance = found.error**2 * (count - 1) / count
        worth = min(spread / variance, total) if variance else total
    return Estimate(found.value, share(found.value * worth, worth).interval, found.error)


def paired_difference(
    a: Mapping[Hashable, float], b: Mapping[Hashable, float]
) -> tuple[Estimate, int] | None:
    """From each row's means, and the number of rows that both have."""
    differences = [value - b[row] for row, value in a.items() if row in b]
    return (mean(differences), len(differences)) if differences else None


def unpaired_difference(a: Sequence[float], b: Sequence[float]) -> Estimate:
    """With Welch's interval, its degrees of freedom rounded down."""
    first, second = mean(a), mean(b)
    if first.error is None or second.error is None:
        return Estimate(first.value - second.value, None)
    error = math.hypot(first.error, second.error)
    parts = (first.error / (error or 1)) ** 4 / (len(a) - 1) + (second.error / (error or 1)) ** 4 / (
        len(b) - 1
    )
    return _with_interval(first.value - second.value, error, int(1 / parts + 1e-9) if parts else 1)


def pass_k(rows: Collection[Sequence[float]]) -> list[float]:
    """From k = 1: the chance that k runs of one row all pass, over the rows that have k."""
    chances: list[list[float]] = [[] for _ in range(max(map(len, rows), default=0))]
    for values in rows:
        chance, passed = 1.0, sum(values)
        for k in range(len(values)):
            chance *= max(passed - k, 0) / (len(values) - k)
            chances[k].append(chance)
    return list(map(fmean, chances))


def kappa(pairs: Sequence[tuple[Hashable, Hashable]]) -> float | None:
    """Cohen's: agreement beyond chance. None if both only ever gave the same one answer."""
    first, second = (Counter(side) for side in zip(*pairs, strict=True))
    chance = sum(count * second[answer] for answer, count in first.items()) / len(pairs) ** 2
    return (fmean(a == b for a, b in pairs) - chance) / (1 - chance) if chance < 1 else None


@cache
def t_critical(freedom: int) -> float:
    """The t that |T| stays within at our confidence, by bisection on the angle atan(t / √freedom)."""
    if freedom > _MANY:  # where the series is long, and the expansion about the normal is exact to 1e-7
        return _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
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
