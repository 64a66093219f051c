"""The statistics of timings. Nothing here assumes a distribution, for run times follow none.

It uses no NumPy or SciPy, so that a compute node needs nothing but Python to run a sweep.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from math import floor, inf, sqrt
from statistics import NormalDist, median

ALPHA = 0.05
MIN_REPEATS = 6  # The least n for which P(all n runs fall on one side of the median) <= ALPHA.
EXACT_PAIRS = 2500  # Beyond this many pairs of runs, the rank sum is taken to be normal.


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval, which is None where the runs are too few to give one."""

    value: float
    interval: tuple[float, float] | None = None

    @property
    def relative_width(self) -> float:
        """The interval's width as a share of the value; infinite without an interval."""
        if self.interval is None:
            return inf
        low, high = self.interval
        return (high - low) / self.value

    def scaled(self, factor: float) -> "Estimate":
        """The estimate of a positive multiple of the same quantity."""
        if self.interval is None:
            return Estimate(self.value * factor)
        low, high = self.interval
        return Estimate(self.value * factor, (low * factor, high * factor))


def median_estimate(samples: Sequence[float]) -> Estimate:
    """The median, between the k-th least and k-th greatest sample.

    The count of samples below the true median is binomial(n, 1/2), and k is the greatest
    rank for which twice P(count < k) is at most ALPHA.
    """
    ordered = sorted(samples)
    n = len(ordered)
    k, ways, tail = 0, 1, 1
    while 2 * tail / 2**n <= ALPHA:
        k += 1
        ways = ways * (n - k + 1) // k
        tail += ways
    return Estimate(median(ordered), (ordered[k - 1], ordered[-k]) if k else None)


@cache
def _rank_sum_cdf(m: int, n: int) -> list[float]:
    """P(U <= u) for Mann and Whitney's U, from the Gaussian binomial (m + n choose m)."""
    ways = [1] + [0] * (m * n)
    for i in range(1, m + 1):  # Multiply by (1 - q^(n + i)) / (1 - q^i).
        for u in range(m * n, n + i - 1, -1):
            ways[u] -= ways[u - n - i]
        for u in range(i, m * n + 1):
            ways[u] += ways[u - i]
    total = sum(ways)
    return [count / total for count in accumulate(ways)]


def _rank_sum_normal(m: int, n: int) -> NormalDist:
    return NormalDist(m * n / 2, sqrt(m * n * (m + n + 1) / 12))


def _rank_sum_tail(u: int, m: int, n: int) -> float:
    if m * n > EXACT_PAIRS:
        return _rank_sum_normal(m, n).cdf(u + 0.5)
    return _rank_sum_cdf(min(m, n), max(m, n))[u]


def _critical_rank(m: int, n: int) -> int:
    """The greatest k for which twice P(U < k) is at most ALPHA."""
    if m * n > EXACT_PAIRS:
        return max(0, floor(_rank_sum_normal(m, n).inv_cdf(ALPHA / 2) + 0.5))
    return bisect_right(_rank_sum_cdf(min(m, n), max(m, n)), ALPHA / 2)


def rank_sum_p(a: Sequence[float], b: Sequence[float]) -> float:
    """Mann and Whitney's two-sided p-value. Ties count against there being a difference."""
    ordered = sorted(b)
    at_least = sum(bisect_right(ordered, x) for x in a)
    at_most = sum(len(b) - bisect_left(ordered, x) for x in a)
    return min(1.0, 2 * _rank_sum_tail(min(at_least, at_most), len(a), len(b)))


def ratio_estimate(a: Sequence[float], b: Sequence[float]) -> Estimate:
    """median(a) / median(b), within the factors that the rank-sum test does not reject.

    Those lie between the k-th least and k-th greatest of all ratios a_i / b_j (Moses). The
    interval is widened, where need be, to hold the ratio of the medians.
    """
    value = median(a) / median(b)
    k = _critical_rank(len(a), len(b))
    if k == 0 or min(len(a), len(b)) < 2:
        return Estimate(value)
    divisors = sorted(b, reverse=True)  # Rising runs are what sorted() merges fastest.
    ratios = sorted(x / y for x in a for y in divisors)
    return Estimate(value, (min(ratios[k - 1], value), max(ratios[-k], value)))


def discovery_threshold(p_values: Sequence[float]) -> float:
    """The greatest p-value that counts as significant among these, or -1 if none does.

    Benjamini and Hochberg's rule: false claims average at most ALPHA of all claims, so where
    nothing differs, the chance of any claim at all is at most ALPHA.
    """
    ranked = enumerate(sorted(p_values), start=1)
    return max((p for rank, p in ranked if p <= ALPHA * rank / len(p_values)), default=-1.0)


def repeats_needed(comparisons: int) -> int:
    """The repeats with which one clear difference can be significant among so many comparisons."""
    n = 2
    while 2 * _rank_sum_tail(0, n, n) > ALPHA / comparisons:
        n += 1
    return n
