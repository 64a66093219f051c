"""Meshes and step counts that follow the machine."""

import math
import re
from collections.abc import Iterable


def cache_multiple(cells: str | None) -> float | None:
    """The 4 of "4x cache"; None for a mesh that is written out."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*x\s*cache", cells or "")
    return float(match[1]) if match else None


def mesh_for(multiple: float, cells_that_fill: Iterable[float], dims: int) -> str:
    """A square or cube whose working set is at least this multiple of the cache at every point, or at most if it is
    below 1. `cells_that_fill` are, for each point, the cells of one copy of the deck that would just fill its cache.
    """
    outermost, rounded = (max, math.ceil) if multiple >= 1 else (min, math.floor)
    side = max(1, (multiple * outermost(cells_that_fill)) ** (1 / dims))
    unit = 10 ** max(0, math.floor(math.log10(side)) - 1)  # two digits
    return "x".join([str(rounded(side / unit) * unit)] * dims)


def steps_for(least_time: float, steps: int, seconds: Iterable[float]) -> int:
    """The steps in which the quickest of some points takes `least_time`, given the `seconds` that each takes now."""
    return max(steps, math.ceil(steps * least_time / min(seconds)))
