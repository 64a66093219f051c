"""From the worker counts, node counts and splits that a study names to the layouts that a driver runs on."""

import math
import re
from dataclasses import dataclass
from typing import Any

from heatscale.errors import InputError
from heatscale.plural import counted
from heatscale.results import Layout
from heatscale.sweep.drivers import Driver
from heatscale.sweep.machine import Machine
from heatscale.sweep.settings import choice, count, several, text

Counts = list[int] | str  # or a rule that fits itself to the machine


def _rule(value: Any) -> str | None:
    """The word, if the value is a single one, in a list or not."""
    (first, *more) = value if isinstance(value, list) and value else [value]
    return first.strip().lower() if isinstance(first, str) and first.strip().isalpha() and not more else None


def read_counts(value: Any) -> Counts:
    rule = _rule(value)
    return choice("doubling", "every", "all")(rule) if rule else several(count)(value)


def expand(counts: Counts, most: int) -> list[int]:
    if not isinstance(counts, str):
        return counts
    rules = {"doubling": [2**k for k in range(most.bit_length())], "every": list(range(1, most)), "all": []}
    return sorted({*rules[counts], most})


@dataclass(frozen=True)
class Extent:
    """How much of the machine a study uses."""

    workers: Counts  # the rules count within one node
    nodes: Counts  # of full nodes
    workers_per_node: int | None  # what "full" means, if not all cores or GPUs


@dataclass(frozen=True)
class Split:
    """How the hybrid driver divides a node's workers. With neither number, as evenly as may be."""

    ranks: int | None = None
    threads: int | None = None

    def threads_among(self, workers: int) -> int | None:
        """None where this split does not apply to so many workers on a node."""
        threads = self.threads or workers // (self.ranks or _middle_divisor(workers))
        fits = threads > 0 and workers % threads == 0 and self.ranks in (None, workers // threads)
        return threads if fits else None

    @property
    def label(self) -> str:
        if self.ranks and self.threads:
            return f"{self.ranks} × {self.threads}"
        if self.ranks:
            return f"{counted(self.ranks, 'rank')}/node"
        return f"{counted(self.threads, 'thread')}/rank" if self.threads else ""


def read_splits(value: Any) -> list[Split] | None:
    """None stands for every split."""
    return None if _rule(value) == "every" else several(_read_split)(value)


def _read_split(value: Any) -> Split:
    given = text(value).lower()
    if given == "even":
        return Split()
    if not (sides := re.fullmatch(r"(\d+|\*)\s*[x×]\s*(\d+|\*)", given)):
        raise ValueError(f'must be "even", ranks x threads ("2x8", "2x*", "*x8"), or "every" alone, not {value!r}')
    return Split(*(None if side == "*" else count(side) for side in sides.groups()))


def every_split(driver: Driver, extent: Extent, machine: Machine) -> list[Split]:
    shares = [workers // nodes for workers, nodes in _spreads(driver, extent, machine)]
    return [Split(threads=threads) for threads in sorted({d for share in shares for d in _divisors(share)})]


def layouts(driver: Driver, split: Split, extent: Extent, machine: Machine) -> list[Layout]:
    """Counts that a driver cannot run by its nature, such as threads across nodes, are left out."""
    found = []
    for workers, nodes in _spreads(driver, extent, machine):
        threads = (split.threads_among(workers // nodes) if driver.ranks else workers) if driver.threads else 1
        if threads and (driver.ranks or (nodes == 1 and threads == workers)):
            found.append(Layout(workers // threads, threads, nodes))
    return found


def _spreads(driver: Driver, extent: Extent, machine: Machine) -> list[tuple[int, int]]:
    """(workers, nodes): on as few nodes as hold them, and the same number on each."""
    unit = "GPU" if driver.on_gpu else "core"
    room = min(machine.gpus * machine.ranks_per_gpu, machine.cores) if driver.on_gpu else machine.cores
    full = extent.workers_per_node or room
    if full > room:
        raise InputError(f"workers_per_node is {full}, but a node of {machine.name} has room for {room}, one a {unit}")
    totals = {*expand(extent.workers, full), *(nodes * full for nodes in expand(extent.nodes, machine.nodes))}
    spreads = [(workers, math.ceil(workers / full)) for workers in sorted(totals)]
    for workers, nodes in spreads:
        if nodes > machine.nodes:
            raise InputError(
                f"{workers} workers need a {unit} each, and {machine.name} has room for {full * machine.nodes} "
                f"({full} on each of {counted(machine.nodes, 'node')})"
            )
        if workers % nodes:
            raise InputError(f"{workers} workers cannot be spread evenly over {nodes} nodes; set workers_per_node")
    return spreads


def mirror(copies: int, dims: int) -> list[int]:
    """Factors of `copies`, one an axis, as near to each other as may be. The greatest is last: rows stay short."""
    if dims == 1:
        return [copies]
    candidates = (sorted([d, *mirror(copies // d, dims - 1)]) for d in _divisors(copies))
    return min(candidates, key=sum)


def _divisors(n: int) -> list[int]:
    return [d for d in range(1, n + 1) if n % d == 0]


def _middle_divisor(n: int) -> int:
    return max(d for d in _divisors(n) if d * d <= n)
