"""From the counts, placements and splits that a study names to the layouts that a driver runs on."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from heatscale.errors import InputError
from heatscale.plural import counted
from heatscale.results import Layout
from heatscale.sweep.drivers import Driver
from heatscale.sweep.machine import Machine
from heatscale.sweep.settings import Table, choice, count, several, text
from heatscale.sweep.topology import DOMAINS

PLACEMENT_KEYS = ("placement", "smt", "workers_per_node")
NO_TOPOLOGY = "the machine file has no topology; `heatscale init` captures one"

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


@dataclass(frozen=True)
class Placement:
    """How a series lays its workers on a node."""

    policy: str = "packed"
    smt: int | None = 1  # workers a core; None: one for each hardware thread
    workers_per_node: int | None = None  # what "full" means, if not all cores or GPUs

    def on(self, machine: Machine, driver: Driver) -> "Placement":
        """As it applies to this driver. A GPU's rank has whole cores."""
        topology = machine.topology
        smt = 1 if driver.on_gpu else self.smt or topology.smt
        if smt > topology.smt:
            known = f"the machine's cores have {counted(topology.smt, 'hardware thread')}"
            raise InputError(f"smt is {smt}, but {known if topology.known else NO_TOPOLOGY}")
        if machine.simulated and smt > 1:
            raise InputError("a simulated core runs one worker, so it takes no smt")
        return replace(self, smt=smt)

    def labels(self, among: Sequence["Placement"]) -> list[str]:
        """The words that tell it from the others."""
        words = {
            "policy": self.policy,
            "smt": f"smt={self.smt or 'all'}",
            "workers_per_node": f"{self.workers_per_node}/node" if self.workers_per_node else "full nodes",
        }
        return [word for key, word in words.items() if len({getattr(each, key) for each in among}) > 1]


PACKED = Placement()


def read_placements(table: Table) -> list[Placement]:
    axes = (
        table.get("placement", several(choice("packed", "spread")), ["packed"]),
        table.get("smt", several(_count_or_all), [1]),
        table.get("workers_per_node", several(_count_or_all), [None]),
    )
    return [Placement(*values) for values in dict.fromkeys(itertools.product(*axes))]


def _count_or_all(value: Any) -> int | None:
    if _rule(value) not in (None, "all"):
        raise ValueError(f'must be a whole number or "all", not {value!r}')
    return None if _rule(value) else count(value)


@dataclass(frozen=True)
class Split:
    """How a node's workers are divided into ranks of threads. With nothing given, as evenly as may be."""

    ranks: int | None = None
    threads: int | None = None
    domain: str | None = None  # a rank for each domain of this kind that has workers

    def threads_among(self, node: Layout, machine: Machine) -> int | None:
        """For the workers of one node. None where this split does not apply to them."""
        if self.domain:
            shares = machine.map(node).shares(self.domain) if machine.topology.has(self.domain) else []
            return shares[0] if len(set(shares)) == 1 else None
        workers = node.workers
        threads = self.threads or workers // (self.ranks or _middle_divisor(workers))
        fits = threads > 0 and workers % threads == 0 and self.ranks in (None, workers // threads)
        return threads if fits else None

    def why_unfit(self, machine: Machine) -> str:
        """Of a split by domain, where it applies to no worker count."""
        assert self.domain
        if not machine.topology.has(self.domain):
            return f"the topology shows no {DOMAINS[self.domain]}" if machine.topology.known else NO_TOPOLOGY
        shares = machine.map(Layout(machine.cores, 1, 1)).shares(self.domain)
        return (
            f"it needs as many workers in each {DOMAINS[self.domain]}, "
            f'as with placement = "spread" and workers_per_node = {min(shares) * len(shares)}'
        )

    @property
    def label(self) -> str:
        if self.domain:
            return f"rank/{self.domain}"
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
    if given == "even" or given in DOMAINS:
        return Split(domain=None if given == "even" else given)
    if not (sides := re.fullmatch(r"(\d+|\*)\s*[x×]\s*(\d+|\*)", given)):
        raise ValueError(
            'must be "even", "socket", "numa", "l3", ranks x threads ("2x8", "2x*", "*x8"), or "every" alone, '
            f"not {value!r}"
        )
    ranks, threads = (None if side == "*" else count(side) for side in sides.groups())
    return Split(ranks, threads)


def every_split(driver: Driver, extent: Extent, machine: Machine, placement: Placement) -> list[Split]:
    shares = [workers // nodes for workers, nodes in _workers_and_nodes(driver, extent, machine, placement)]
    return [Split(threads=threads) for threads in sorted({d for share in shares for d in _divisors(share)})]


def layouts(
    driver: Driver, split: Split, extent: Extent, machine: Machine, placement: Placement = PACKED
) -> list[Layout]:
    """Counts that a driver cannot run by its nature, such as threads across nodes, are left out."""
    found = []
    for workers, nodes in _workers_and_nodes(driver, extent, machine, placement):
        node = Layout(workers // nodes, 1, 1, placement.policy, placement.smt or 1)
        threads = (split.threads_among(node, machine) if driver.ranks else workers) if driver.threads else 1
        if threads and (driver.ranks or (nodes == 1 and threads == workers)):
            found.append(replace(node, ranks=workers // threads, threads=threads, nodes=nodes))
    return found


def _workers_and_nodes(driver: Driver, extent: Extent, machine: Machine, placement: Placement) -> list[tuple[int, int]]:
    """On as few nodes as hold them, and the same number on each."""
    smt = placement.smt or 1
    unit = "GPU" if driver.on_gpu else "core" if smt == 1 else "hardware thread"
    room = min(machine.gpus * machine.ranks_per_gpu, machine.cores) if driver.on_gpu else machine.cores * smt
    full = placement.workers_per_node or room
    if full > room:
        raise InputError(f"workers_per_node is {full}, but a node of {machine.name} has room for {room}, one a {unit}")
    totals = {*expand(extent.workers, full), *(nodes * full for nodes in expand(extent.nodes, machine.nodes))}
    counts = [(workers, math.ceil(workers / full)) for workers in sorted(totals)]
    for workers, nodes in counts:
        if nodes > machine.nodes:
            raise InputError(
                f"{workers} workers need a {unit} each, and {machine.name} has room for {full * machine.nodes} "
                f"({full} on each of {counted(machine.nodes, 'node')})"
            )
        if workers % nodes:
            raise InputError(f"{workers} workers cannot be spread evenly over {nodes} nodes; set workers_per_node")
    return counts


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
