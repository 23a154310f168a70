"""How sure a rate is, and whether a difference is more than noise."""

import math
from collections.abc import Mapping, Sequence

from msgspec import Struct

SIGNIFICANCE = 0.05
_Z = 1.959964


class Rate(Struct, frozen=True):
    count: int
    of: int
    rate: float | None = None
    low: float | None = None  # Of its 95% interval.
    high: float | None = None

    def __str__(self) -> str:
        if self.rate is None:
            return "-"
        return f"{percent(self.rate)} ({self.count:,}/{self.of:,}; {percent(self.low)[:-1]}-{percent(self.high)})"


class Comparison(Struct):
    """Paired: only cases that both have scored count, and only those on which they differ are evidence."""

    first: str
    second: str
    cases: int
    first_better: int
    second_better: int
    difference: float  # In task success, first less second.
    p_value: float
    noise: bool

    def __str__(self) -> str:
        if not self.cases:
            return f"{self.first} and {self.second} have no scored case in common."
        if not self.first_better + self.second_better:
            return f"{self.first} and {self.second} did the same on each of {self.cases:,} cases."
        return (
            f"{self.first} against {self.second}: {self.difference * 100:+.1f} points, better on {self.first_better:,} "
            f"and worse on {self.second_better:,} of {self.cases:,} cases. That {self.verdict}."
        )

    @property
    def verdict(self) -> str:
        p = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        return f"{'may be' if self.noise else 'is more than'} noise ({p})"


def percent(share: float | None) -> str:
    """Never 100% or 0% by rounding."""
    if share is None:
        return "-"
    return ">99%" if 0.995 <= share < 1 else "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def rate(count: int, of: int, tries: float = 1) -> Rate:
    """With Wilson's interval. Several `tries` of one case are not independent, so they count as one sample."""
    if not of:
        return Rate(0, 0)
    share, n = count / of, max(1.0, of / tries)
    spread = _Z * math.sqrt(share * (1 - share) / n + _Z**2 / (4 * n * n))
    low, high = ((share + _Z**2 / (2 * n) + side * spread) / (1 + _Z**2 / n) for side in (-1, 1))
    return Rate(count, of, share, max(0.0, round(low, 6)), min(1.0, round(high, 6)))


def percentile(ordered: Sequence[float], share: float) -> float | None:
    return ordered[max(0, math.ceil(share * len(ordered)) - 1)] if ordered else None


def compare(first: str, ours: Mapping[str, float], second: str, theirs: Mapping[str, float]) -> Comparison:
    """Each mapping has the share of tries passed, by case. The exact sign test is McNemar's where there is one try."""
    gaps = [share - theirs[case] for case, share in ours.items() if case in theirs]
    wins, losses = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
    n, term, tail = wins + losses, 1, 0
    for k in range(min(wins, losses) + 1):
        tail, term = tail + term, term * (n - k) // (k + 1)
    p = min(1.0, 2 * tail / 2**n)
    difference = round(math.fsum(gaps) / len(gaps), 9) if gaps else 0.0
    return Comparison(first, second, len(gaps), wins, losses, difference, p, p >= SIGNIFICANCE)


def correct(comparisons: Sequence[Comparison]) -> None:
    """Holm's correction: among many pairs of models, one would look different by luck."""
    floor = 0.0
    for rank, each in enumerate(sorted(comparisons, key=lambda each: each.p_value)):
        each.p_value = floor = min(1.0, max(floor, each.p_value * (len(comparisons) - rank)))
        each.noise = each.p_value >= SIGNIFICANCE
