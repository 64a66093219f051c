"""A node's sockets, domains and caches, and where a layout's workers go on it.

heatscale-bind works both out, for the plan here and again on the node of each run, so the two cannot differ in method.
"""

import json
import os
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from typing import Any

from heatscale.errors import InputError
from heatscale.plural import counted
from heatscale.results import Layout
from heatscale.sweep import host
from heatscale.sweep.settings import build_folder

BINDER = "heatscale-bind"
DOMAINS = {"socket": "socket", "numa": "NUMA domain", "l3": "L3 cache"}
CACHE_PER_CORE = 4 * 2.0**20  # assumed where the topology gives no sizes; about the most of common server CPUs


@dataclass(frozen=True)
class Place:
    """Of one worker."""

    cpus: str  # a list such as "0-3,8"
    domains: dict[str, int]  # by the keys of DOMAINS
    gpu: int | None


@dataclass(frozen=True)
class NodeMap:
    """The workers of one node, by rank and then thread."""

    workers: list[Place]
    cache: float  # bytes of the L2 and L3 caches above them

    def shares(self, kind: str) -> list[int]:
        """How many workers are in each domain of this kind that has any."""
        return [len(list(group)) for _, group in groupby(place.domains[kind] for place in self.workers)]

    def __str__(self) -> str:
        if self.workers[0].gpu is not None:
            return "; ".join(f"GPU {place.gpu} with CPUs {place.cpus}" for place in self.workers)
        return "CPUs " + host.cpu_list([int(place.cpus) for place in self.workers])


@dataclass(frozen=True)
class Topology:
    """What a job may use of one node."""

    source: str | None  # an XML file's path or a synthetic string; None for this computer
    known: bool  # False if only the cores are
    cores: int
    smt: int  # hardware threads a core
    gpus: int
    domains: dict[str, int]  # how many of each kind; 0 if the topology does not say

    def __str__(self) -> str:
        parts = [counted(number, DOMAINS[kind]) for kind, number in self.domains.items() if number and self.known]
        return ", ".join([*parts, counted(self.cores, "core") + f" of {self.smt} hardware threads" * (self.smt > 1)])

    def has(self, kind: str) -> bool:
        return self.known and self.domains[kind] > 0

    def map(self, layout: Layout, gpus: int = 0) -> NodeMap:
        """`gpus` are those of a node, if the workers use them."""
        as_ranks = replace(layout, ranks=layout.workers, threads=1)
        found = _printed("map", self.source, f"--cores={self.cores}", *binder_options(as_ranks, gpus))
        places = [Place(each["cpus"], each["domains"], each["gpu"] if gpus else None) for each in found["workers"]]
        node = NodeMap(places, found["cache"])
        # hwloc makes up the sizes that a synthetic string leaves out.
        if node.cache and (not self.source or "/" in self.source or "size=" in self.source):
            return node
        under = self.cores * len(node.shares("l3")) / self.domains["l3"] if self.has("l3") else 0
        return replace(node, cache=CACHE_PER_CORE * (under or layout.cores / layout.nodes))

    def run_options(self) -> list[str]:
        """For heatscale-bind on a node, which then keeps to these cores and refuses a node of another shape."""
        expected = ",".join(map(str, [*self.domains.values(), self.cores]))
        return [f"--cores={self.cores}", *[f"--expect={expected}"] * (self.known and self.source is not None)]


def read_topology(source: str | None, cores: int | None = None) -> Topology:
    """Cut down to its first `cores`."""
    return Topology(source, True, **_printed("shape", source, *[f"--cores={cores}"] * bool(cores)))


def only_cores(cores: int) -> Topology:
    return Topology(f"core:{cores} pu:1", False, cores, 1, 0, dict.fromkeys(DOMAINS, 0))


def binder() -> str:
    if not os.access(path := build_folder() / BINDER, os.X_OK):
        raise InputError(f"{path} is missing; build it with `make`")
    return str(path)


def binder_options(layout: Layout, gpus: int) -> list[str]:
    options = [f"--ranks={layout.ranks // layout.nodes}", f"--threads={layout.threads}"]
    return [*options, f"--placement={layout.placement}", f"--gpus={gpus}" if gpus else f"--smt={layout.smt}"]


def printed(what: str, source: str | None, *options: str) -> str:
    result = host.ask([binder(), f"--print={what}", *[f"--topology={source}"] * bool(source), *options])
    if result.returncode:
        raise InputError(result.stderr.strip().rpartition("heatscale: ")[2] or f"{BINDER} cannot read {source}")
    return result.stdout


@cache
def _printed(what: str, source: str | None, *options: str) -> dict[str, Any]:
    return dict(json.loads(printed(what, source, *options)))
