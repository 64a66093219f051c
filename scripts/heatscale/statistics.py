"""The statistics of timings. Nothing here assumes a distribution, for run times follow none.

It uses no NumPy or SciPy, so that a compute node needs nothing but Python to run a sweep.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from math import exp, floor, inf, sqrt
from statistics import NormalDist, median

ALPHA = 0.05
MIN_REPEATS = 6  # The least n for which P(all n runs fall on one side of the median) <= ALPHA.
EXACT_PAIRS = 2500  # Beyond this many pairs of runs, a rank statistic is taken to be normal.
MOST_WALSH = 256  # Beyond this many samples, the means of their pairs are too many, and the median serves.


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval, which is None where the runs are too few to give one."""

    value: float
    interval: tuple[float, float] | None = None
    exact: bool = False  # It comes from runs that do not vary, so its interval is the value alone.

    @classmethod
    def exactly(cls, value: float) -> "Estimate":
        return cls(value, (value, value), exact=True)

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
        return Estimate(self.value * factor, (low * factor, high * factor), self.exact)

    def inverse(self) -> "Estimate":
        return Estimate(1 / self.value, self.interval and (1 / self.interval[1], 1 / self.interval[0]), self.exact)

    def above(self, limit: float) -> bool:
        """Whether the whole interval is."""
        return self.interval is not None and self.interval[0] > limit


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


@dataclass(frozen=True)
class RankLaw:
    """The law of a rank statistic where nothing differs.

    Its generating function is the product of (1 - q^a) / (1 - q^b) over the factors (a, b), up to a constant. The law
    of a sum of independent statistics therefore has the factors of them all.
    """

    factors: tuple[tuple[int, int], ...]

    @property
    def greatest(self) -> int:
        return sum(a - b for a, b in self.factors)

    @cached_property
    def _cumulative(self) -> list[float]:
        ways = [1] + [0] * self.greatest
        for a, b in self.factors:
            for u in range(len(ways) - 1, a - 1, -1):
                ways[u] -= ways[u - a]
            for u in range(b, len(ways)):
                ways[u] += ways[u - b]
        total = sum(ways)
        return [count / total for count in accumulate(ways)]

    @cached_property
    def _normal(self) -> NormalDist | None:
        """Where the exact law would take too long. Its far tails are the heavier, so it errs on the safe side."""
        variance = sum(a * a - b * b for a, b in self.factors) / 12
        return NormalDist(self.greatest / 2, sqrt(variance)) if self.greatest > EXACT_PAIRS else None

    def at_most(self, u: int) -> float:
        return self._normal.cdf(u + 0.5) if self._normal else self._cumulative[u]

    @property
    def critical_rank(self) -> int:
        """The greatest k for which twice P(U < k) is at most ALPHA."""
        if self._normal:
            return max(0, floor(self._normal.inv_cdf(ALPHA / 2) + 0.5))
        return bisect_right(self._cumulative, ALPHA / 2)


@cache
def rank_sum_law(*sizes: tuple[int, int]) -> RankLaw:
    """Of Mann and Whitney's U, summed over pairs of samples of these sizes."""
    return RankLaw(tuple((max(pair) + i, i) for pair in sizes for i in range(1, min(pair) + 1)))


@cache
def signed_rank_law(*sizes: int) -> RankLaw:
    """Of Wilcoxon's signed-rank statistic, summed over samples of these sizes."""
    return RankLaw(tuple((2 * i, i) for n in sizes for i in range(1, n + 1)))


def pairs_not_above(a: Sequence[float], b: Sequence[float]) -> int:
    """Mann and Whitney's U: the pairs in which the value from `a` is at most that from `b`."""
    ordered = sorted(a)
    return sum(bisect_right(ordered, y) for y in b)


def walsh_averages(samples: Sequence[float]) -> list[float]:
    """The means of all pairs, and the samples themselves, in order. Wilcoxon's statistic counts those below zero."""
    halves = sorted(sample / 2 for sample in samples)
    return sorted([x + y for index, x in enumerate(halves) for y in halves[index:]])


def rank_sum_p(a: Sequence[float], b: Sequence[float]) -> float:
    """Mann and Whitney's two-sided p-value. Ties count against there being a difference."""
    return min(1.0, 2 * rank_sum_law((len(a), len(b))).at_most(min(pairs_not_above(a, b), pairs_not_above(b, a))))


def paired_ratio(log_ratios: Sequence[float]) -> Estimate:
    """Hodges and Lehmann's estimate of a ratio, within the factors that the signed-rank test does not reject."""
    if len(log_ratios) > MOST_WALSH:
        return median_estimate([exp(each) for each in log_ratios])
    averages, k = walsh_averages(log_ratios), signed_rank_law(len(log_ratios)).critical_rank
    return Estimate(exp(median(averages)), (exp(averages[k - 1]), exp(averages[-k])) if k else None)


def ratio_estimate(a: Sequence[float], b: Sequence[float]) -> Estimate:
    """median(a) / median(b), within the factors that the rank-sum test does not reject.

    Those lie between the k-th least and k-th greatest of all ratios a_i / b_j (Moses). The
    interval is widened, where need be, to hold the ratio of the medians.
    """
    value = median(a) / median(b)
    k = rank_sum_law((len(a), len(b))).critical_rank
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


def family_threshold(p_values: Sequence[float]) -> float:
    """The same by Hochberg's stricter rule: the chance of any false claim is at most ALPHA, whatever else differs."""
    ranked = enumerate(sorted(p_values, reverse=True), start=1)
    return next((p for rank, p in ranked if p <= ALPHA / rank), -1.0)


def repeats_needed(comparisons: int) -> int:
    """The repeats with which one clear difference can be significant among so many comparisons."""
    n = 2
    while 2 * rank_sum_law((n, n)).at_most(0) > ALPHA / comparisons:
        n += 1
    return n
