"""The evidence that one series is faster than another, at one place or pooled over several.

A sweep goes on where a verdict is open, and a test that is repeated until it succeeds finds differences that are not
there. So three tests share the error rate, and each holds however the sweep stops:

- Wilcoxon's signed ranks of the ratios in each round, over the planned rounds alone. Drift cancels in them.
- Mann and Whitney's rank sum, over the same rounds. It can prove a wide gap from fewer runs.
- A bet on each round's ratio, over all rounds. Where nothing differs, the random order within a round makes the log
  ratio d as likely as -d, so multiplying one's capital by 1 + stake * tanh(slope * d) is a fair game. By Ville's
  inequality the capital ever reaches 1 / p with a chance of at most p.

Simulated times do not vary, so they need no test. A gap between them counts if it is at least LEAST_EXACT_GAP.
"""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from math import exp, log, log1p, tanh

from heatscale.results import Run
from heatscale.statistics import (
    MIN_REPEATS,
    Estimate,
    paired_ratio,
    pairs_not_above,
    rank_sum_law,
    ratio_estimate,
    signed_rank_law,
    walsh_averages,
)

SIGNED_RANK_SHARE, RANK_SUM_SHARE, BET_SHARE = 0.4, 0.35, 0.25
LEAST_EXACT_GAP = 0.03
# (stake, slope). The capital is spread evenly over them. The best slope is about the gap over the variance of d.
BETS = ((0.9, 5), (0.9, 10), (0.9, 20), (0.9, 50), (0.99, 200), (0.5, 50))


def _in_pairs(runs: Sequence[Run], others: Sequence[Run]) -> tuple[list[tuple[Run, Run]], bool]:
    """The runs that shared a round, or if those are too few, the n-th run of each. And whether they took turns."""
    in_order = list(zip(runs, others, strict=False))
    if runs[0].point.layout.nodes != others[0].point.layout.nodes:  # Each node count has its own rounds.
        return in_order, False
    by_round = {run.round: run for run in others if run.round}
    shared = [(run, by_round[run.round]) for run in runs if run.round in by_round]
    if len(shared) >= min(MIN_REPEATS, len(in_order)):
        return shared, True
    apart = sum(run.round != other.round for run, other in in_order)  # Folders without rounds have 0 throughout.
    return in_order, 2 * apart < len(in_order)


class PairedTimes:
    """The times of two series at one place, round by round. The tests ask whether `slow` is indeed the slower."""

    def __init__(
        self, slow: list[float], fast: list[float], planned: int, interleaved: bool, exact: bool = False
    ) -> None:
        self.exact = exact
        self.slow, self.fast, self.planned, self.interleaved = slow, fast, min(planned, len(slow)), interleaved
        self.log_ratios = [log(a / b) for a, b in zip(slow, fast, strict=True)]

    @classmethod
    def of_runs(cls, slow: Sequence[Run], fast: Sequence[Run], planned: int) -> "PairedTimes":
        pairs, interleaved = _in_pairs(slow, fast)
        exact = slow[0].exact and fast[0].exact
        times = [(a.time, b.time) for a, b in pairs if a.time and b.time]
        return cls([a for a, _ in times], [b for _, b in times], planned, interleaved or exact, exact)

    def swapped(self) -> "PairedTimes":
        other = PairedTimes(self.fast, self.slow, self.planned, self.interleaved, self.exact)
        other.ratio = self.ratio.inverse()
        return other

    @cached_property
    def ratio(self) -> Estimate:
        """Slow over fast. The rank sum gives an interval from fewer runs than the signed ranks need."""
        if self.exact:
            return Estimate.exactly(self.slow[0] / self.fast[0])
        return paired_ratio(self.log_ratios) if len(self.slow) >= MIN_REPEATS else ratio_estimate(self.slow, self.fast)

    @cached_property
    def contrary_signed_ranks(self) -> int:
        return bisect_right(walsh_averages(self.log_ratios[: self.planned]), 0)

    @cached_property
    def contrary_pairs(self) -> int:
        return pairs_not_above(self.slow[: self.planned], self.fast[: self.planned])

    @cached_property
    def log_capitals(self) -> list[float]:
        return [sum([log1p(stake * tanh(slope * d)) for d in self.log_ratios]) for stake, slope in BETS]


def p_value(places: Sequence[PairedTimes]) -> float:
    """One-sided. Ranks are taken within each place, for the noise differs from one to the next."""
    if all(place.exact for place in places):
        return float(any(place.ratio.value < 1 + LEAST_EXACT_GAP for place in places))
    sizes = sorted(place.planned for place in places)
    signed_ranks = signed_rank_law(*sizes).at_most(sum(place.contrary_signed_ranks for place in places))
    rank_sum = rank_sum_law(*zip(sizes, sizes, strict=True)).at_most(sum(place.contrary_pairs for place in places))
    p = min(1.0, signed_ranks / SIGNED_RANK_SHARE, rank_sum / RANK_SUM_SHARE)
    if all(len(place.slow) == place.planned for place in places):
        return p
    logs = [sum(each) for each in zip(*(place.log_capitals for place in places), strict=True)]
    capital = sum(exp(max(-100, min(100, each))) for each in logs) / len(BETS)
    return min(p, 1 / capital / BET_SHARE)
