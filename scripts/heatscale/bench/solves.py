"""The table of solves, each as a share of its ceiling."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from heatscale import model
from heatscale.bench.table import percent, print_rows
from heatscale.results import Point, Record, Results

HEADS = ["case", "cells", "series", "set-up s", "step s", "ns/cell/iteration", "GB/s", "ceiling", "share", "unblocked"]
WORST = 5


@dataclass(frozen=True)
class Ceiling:
    """The least time in which the machine could do a run's work, and what sets it."""

    seconds: float
    name: str


def ceiling(record: Record, probe: Record) -> Ceiling:
    """Memory does not bind a mesh that stays in cache. What cannot be avoided there is the wait for each message."""
    ceilings = model.Ceilings.of_probe(probe | {"halo_bandwidth": None}, launches=bool(record["machine"]["gpu"]))
    times = model.expected(model.Work.of_record(record), ceilings)
    latency = Ceiling(times.waits, "latency")
    if record["memory"]["working_set"] <= (record["machine"]["caches"]["in_use"] or 0):
        return latency
    memory = Ceiling(times.memory, "memory")
    return max(memory, latency, key=lambda each: each.seconds)


def unblocked_seconds(record: Record, probe: Record) -> float | None:
    """The least time of a solver that is blocked for cache, were it to pass over memory once for each step."""
    traffic = record["traffic"]
    unblocked = traffic["unblocked_bytes"]
    return unblocked / probe["bandwidth"] if unblocked > traffic["modelled_bytes"] else None


class _Row(NamedTuple):
    bandwidth_share: float | None  # if memory is its ceiling; by the unblocked bytes where the solver is blocked
    cells: list[str]


def print_table(stored: Results) -> None:
    records: dict[Point, list[Record]] = defaultdict(list)
    for run in stored.runs:
        if run.counts and run.record:
            records[run.point].append(run.record)
    rows = [_row(point, _middle(records[point]), stored.probe(point)) for point in stored.points if point in records]
    print_rows(f"Solves on {stored.machine}", HEADS, [row.cells for row in rows])
    memory_bound = sorted(row for row in rows if row.bandwidth_share)
    if len(memory_bound) > WORST:
        print_rows("Furthest below the memory's bandwidth", HEADS, [row.cells for row in memory_bound[:WORST]])


def _middle(records: list[Record]) -> Record:
    return sorted(records, key=lambda record: record["steady"]["time"])[len(records) // 2]


def _row(point: Point, record: Record, probe: Record | None) -> _Row:
    seconds, set_up = record["steady"]["time"], record["time"]["setup"]
    step = seconds / record["problem"]["steps"]
    limit = ceiling(record, probe) if probe else None
    share = limit.seconds / seconds if limit and limit.seconds else None
    memory_bound = limit is not None and limit.name == "memory"
    plain = unblocked_seconds(record, probe) if probe and memory_bound else None
    unblocked = plain / seconds if plain else None
    cells = [
        point.study.name,
        point.size,
        point.series.label,
        f"{set_up:.3f}",
        f"{step:.4f}",
        f"{seconds * 1e9 / math.prod(point.cells) / max(1, record['iterations']):.3g}",
        f"{record['traffic']['modelled_bytes'] / seconds / 1e9:.1f}",
        limit.name if limit and share else "-",
        percent(share),
        percent(unblocked),
    ]
    return _Row((unblocked or share) if memory_bound else None, cells)
