"""The table of solves, each as a share of its ceiling."""

import math
from collections import defaultdict
from dataclasses import dataclass

from heatscale.bench.table import percent, print_rows
from heatscale.results import Point, Record, Results, Run

WORST = 5


@dataclass(frozen=True)
class Ceiling:
    """The least time in which the machine could do a run's work, and what sets it."""

    seconds: float
    name: str


def ceiling(record: Record, probe: Record) -> Ceiling:
    """Memory does not bind a mesh that stays in cache. What cannot be avoided there is the wait for each message."""
    counts = record["counts"]
    waits = {
        "halo_latency": counts["halo_exchanges"],
        "reduction_latency": counts["reductions"],
        "launch_latency": counts["operator_applications"] if record["driver"] == "cuda" else 0,
    }
    latency = Ceiling(sum(times * (probe.get(name) or 0) for name, times in waits.items()), "latency")
    if record["memory"]["working_set"] <= (record["machine"]["caches"]["in_use"] or 0):
        return latency
    memory = Ceiling(record["traffic"]["modelled_bytes"] / probe["bandwidth"], "memory")
    return max(memory, latency, key=lambda each: each.seconds)


def unblocked_seconds(record: Record, probe: Record) -> float | None:
    """The least time of a solver that is blocked for cache, were it to pass over memory once for each sweep."""
    method = record["method"]
    per_cell = {"jacobi": 40, "chebyshev": 56, "ppcg": 88 + 32 * ((method["inner_steps"] or 0) + 1)}
    if method["solver"] not in per_cell:
        return None
    cell_iterations = math.prod(record["problem"]["cells"]) * record["iterations"]
    return float(per_cell[method["solver"]] * cell_iterations / probe["bandwidth"])


def print_table(stored: Results) -> None:
    runs: dict[Point, list[Run]] = defaultdict(list)
    for run in stored.runs:
        if run.counts:
            runs[run.point].append(run)
    rows = [_row(_middle(runs[point]), stored.probe(point)) for point in stored.points if point in runs]
    heads = ["case", "cells", "series", "seconds", "ns/cell/iteration", "GB/s", "ceiling", "share", "unblocked"]
    print_rows(f"Solves on {stored.machine}", heads, [cells for _, cells in rows], text_columns=3)
    bound = sorted((share, cells) for share, cells in rows if share and "memory" in cells)
    if len(bound) > WORST:
        print_rows(
            "Furthest below the memory's bandwidth", heads, [cells for _, cells in bound[:WORST]], text_columns=3
        )


def _middle(runs: list[Run]) -> Run:
    return sorted(runs, key=lambda run: run.time or 0)[len(runs) // 2]


def _row(run: Run, probe: Record | None) -> tuple[float | None, list[str]]:
    """The share by which the row is ranked, and its cells."""
    point, record, seconds = run.point, run.record, run.time
    assert record and seconds
    limit = ceiling(record, probe) if probe else None
    share = limit.seconds / seconds if limit and limit.seconds else None
    plain = unblocked_seconds(record, probe) if probe and limit and limit.name == "memory" else None
    unblocked = plain / seconds if plain else None
    return unblocked or share, [
        point.study.name,
        point.size,
        point.series.label,
        f"{seconds:.3f}",
        f"{seconds * 1e9 / math.prod(point.cells) / max(1, record['iterations']):.3g}",
        f"{record['traffic']['modelled_bytes'] / seconds / 1e9:.1f}",
        limit.name if limit and share else "-",
        percent(share),
        percent(unblocked),
    ]
