"""The classic measures of scaling: Karp and Flatt's, Amdahl's and Pennycook's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import harmonic_mean

import numpy as np


def karp_flatt(speedup: float, workers: float) -> float:
    """The serial fraction with which Amdahl's law gives this speed-up on workers > 1."""
    return (1 / speedup - 1 / workers) / (1 - 1 / workers)


@dataclass(frozen=True)
class Amdahl:
    """The law T(p) = serial + parallel / p, and the worst relative miss of the fitted points."""

    serial: float
    parallel: float
    misfit: float

    def time(self, workers: float) -> float:
        return self.serial + self.parallel / workers


def amdahl_fit(workers: Sequence[int], times: Sequence[float]) -> Amdahl | None:
    """Least squares on relative errors, so that the long runs do not decide alone.

    None for fewer than four worker counts, or if the best fit has a negative part, as it
    does where the speed-up is above linear.
    """
    if len(set(workers)) < 4:
        return None
    terms = np.array([(1 / t, 1 / (p * t)) for p, t in zip(workers, times, strict=True)])
    serial, parallel = map(float, np.linalg.lstsq(terms, np.ones(len(terms)), rcond=None)[0])
    if parallel <= 0 or serial < -1e-12 * parallel:
        return None
    misfit = float(np.abs(terms @ (serial, parallel) - 1).max())
    return Amdahl(max(serial, 0.0), parallel, misfit)


def raised_ceiling(shares: Iterable[float]) -> float:
    """What to divide one device's shares of its probe's bandwidth by, so that none is above 1.

    The probe measures memory. Runs whose data stay in cache can pass it, and the fastest of them is then the ceiling.
    """
    return max([1.0, *shares])


def performance_portability(efficiencies: Sequence[float]) -> float:
    """Pennycook's metric: the harmonic mean over machines, and 0 if any has efficiency 0."""
    return float(harmonic_mean(efficiencies))
