"""From runs to what is reported: one Measure for each point of a result folder."""

import gc
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import prod
from pathlib import Path
from statistics import median
from typing import Any

from heatscale import model
from heatscale.axis import Axis, Method, choose_axis, method_of, place_on
from heatscale.grouping import grouped
from heatscale.results import Point, Record, Results, Run, load
from heatscale.statistics import Estimate, median_estimate

# The phases that add up to the solve time, by their names in the record.
PHASES = {
    "compute": "compute",
    "pack": "packing",
    "halo_wait": "halo wait",
    "reduction": "reduction",
    "thread_sync": "thread synchronisation",
    "exchange": "long-range exchange",
}

# What is taken from each record: its name here and in the CSV files, and its place there.
QUANTITIES = {
    "iterations": "iterations",
    **{f"{phase}_s": f"time.phases.{phase}.mean" for phase in PHASES},
    "load_balance": "efficiency.load_balance",
    "communication_efficiency": "efficiency.communication",
    "parallel_efficiency": "efficiency.parallel",
    "bandwidth_bytes_per_s": "traffic.bandwidth",
    "messages": "traffic.messages",
    "sent_bytes": "traffic.bytes_sent",
    "working_set_bytes": "memory.working_set",
    "cache_bytes": "machine.caches.in_use",
    "peak_bytes_per_node": "memory.peak_per_node",
    "exchange_bytes_per_node": "memory.exchange_per_node",
    "exchange_fraction": "problem.exchange_fraction",
    "energy_j": "energy.joules",
    "remote_share": "placement.remote_share",
    "load": "machine.load",
}
# Their places for a run whose time leaves out the set-up.
STEADY_QUANTITIES = QUANTITIES | {
    **{f"{phase}_s": f"steady.phases.{phase}.mean" for phase in PHASES},
    **{name: f"steady.{path}" for name, path in QUANTITIES.items() if path.startswith("efficiency.")},
    "bandwidth_bytes_per_s": "steady.bandwidth",
}

# What a solver chooses by itself unless it is told, by the names in the record's `method`.
CHOICES = {"cg_form": "cg's form", "halo_depth": "halo depth", "inner_steps": "inner steps"}

# Runs that differ in any of these were not asked for the same thing.
WORK = (
    "problem.steps",
    "problem.timestep",
    "problem.exchange_fraction",
    "problem.noise",
    "method.criterion",
    "method.eps",
    "method.fixed_iterations",
)


@cache
def _keys(path: str) -> list[str]:
    return path.split(".")


def lookup(record: Record | None, path: str) -> Any:
    """The value at a dotted path, or None if any part of the path is missing."""
    value: Any = record
    for key in _keys(path):
        value = value.get(key) if value else None
    return value


def quantities(run: Run) -> dict[str, float | None]:
    paths = QUANTITIES if run.setup is None else STEADY_QUANTITIES
    return {"setup_s": run.setup} | {name: lookup(run.record, path) for name, path in paths.items()}


@dataclass(frozen=True, eq=False)
class Folder:
    """A result folder. It has a label where a report holds several."""

    results: Results
    label: str = ""

    def labelled(self, text: str) -> str:
        return f"{self.label}: {text}" if self.label else text


def _with_setup(results: Results) -> Results:
    runs = [
        replace(run, time=run.time + run.setup, setup=None) if run.time and run.setup else run for run in results.runs
    ]
    return replace(results, runs=runs)


def load_folders(paths: Sequence[Path]) -> list[Folder]:
    """If some runs do not know their set-up apart, it is put back into every time, so that all compare."""
    gc.disable()  # Records hold no cycles, and walking through millions of their parts would double the time.
    try:
        loaded = [load(path) for path in paths]
    finally:
        gc.freeze()
        gc.enable()
    if any(run.counts and run.record and run.setup is None for results in loaded for run in results.runs):
        loaded = list(map(_with_setup, loaded))
    if len(paths) == 1:
        return [Folder(loaded[0])]
    names = (
        [results.machine for results in loaded],
        [path.resolve().name for path in paths],
        [f"{path.resolve().name} #{number}" for number, path in enumerate(paths, 1)],
    )
    labels = next(each for each in names if len(set(each)) == len(each))
    return [Folder(r, label + " (simulated)" * r.simulated) for r, label in zip(loaded, labels, strict=True)]


@dataclass(frozen=True, eq=False)
class Measure:
    """The good runs of one point."""

    folder: Folder
    point: Point
    axis: Axis
    runs: list[Run]
    rejected: int

    @cached_property
    def times(self) -> list[float]:
        return [run.time for run in self.runs if run.time]

    @cached_property
    def time(self) -> Estimate:
        return median_estimate(self.times)

    @cached_property
    def samples(self) -> dict[str, list[float]]:
        """Of those quantities that the records hold."""
        rows = list(map(quantities, self.runs))
        found = {name: [value for row in rows if (value := row[name]) is not None] for name in rows[0]}
        if self.folder.results.simulated and not self.exact:  # Up to 0.3.0, it is that of the simulation's host.
            del found["cache_bytes"]
        return {name: values for name, values in found.items() if values}

    @property
    def exact(self) -> bool:
        return self.runs[0].exact

    @property
    def record(self) -> Record | None:
        """Of the first run."""
        return self.runs[0].record

    @cached_property
    def ceilings(self) -> Record:
        """The probe's, under the same placement."""
        return self.folder.results.probe(self.point) or {}

    @property
    def label(self) -> str:
        return self.folder.labelled(self.point.series.label)

    @property
    def method(self) -> Method:
        return method_of(self.point.series)

    @property
    def on_gpu(self) -> bool:
        return self.point.series.on_gpu

    @property
    def cells(self) -> int:
        return prod(self.point.cells)

    @cached_property
    def x(self) -> int:
        """The place on the study's axis."""
        return place_on(self.axis, self.point)

    def value(self, quantity: str) -> float | None:
        return median(self.samples[quantity]) if quantity in self.samples else None

    def estimate(self, quantity: str) -> Estimate | None:
        return median_estimate(self.samples[quantity]) if quantity in self.samples else None

    @cached_property
    def phases(self) -> dict[str, float]:
        """Seconds in each phase; empty for an outside program."""
        return {phase: self.value(f"{phase}_s") or 0.0 for phase in PHASES} if "compute_s" in self.samples else {}

    @cached_property
    def cache_load(self) -> float | None:
        """The working set over the cache above the workers."""
        working_set, size = self.value("working_set_bytes"), self.value("cache_bytes")
        return working_set / size if working_set and size else None

    @property
    def in_cache(self) -> bool:
        return self.cache_load is not None and self.cache_load <= 1

    @property
    def rate(self) -> Estimate | None:
        """The figure of merit: cell updates a second, where an iteration updates each cell once."""
        iterations = self.value("iterations")
        return self.time.inverse().scaled(self.cells * iterations) if iterations else None

    @property
    def node_rate(self) -> Estimate | None:
        return self.rate and self.rate.scaled(1 / self.point.layout.nodes)

    @cached_property
    def expected(self) -> model.Times | None:
        """From the run's counts and the probe's ceilings."""
        if not (self.record and self.record.get("counts") and self.ceilings.get("bandwidth")):
            return None
        launches = self.on_gpu or lookup(self.record, "model.threading") == "loop"
        times = model.expected(model.Work.of_record(self.record), model.Ceilings.of_probe(self.ceilings, launches))
        return times if times.total else None

    @cached_property
    def choices(self) -> dict[str, str]:
        """Those that the solver made, and not the user."""
        told = dict(self.point.series.options)
        made = {key: lookup(self.record, f"method.{key}") for key in CHOICES if told.get(key, "auto") == "auto"}
        return {key: str(value) for key, value in made.items() if value is not None}

    def choices_unlike(self, other: "Measure") -> dict[str, tuple[str, str]]:
        """By name, what this and the other chose, where they run one method in two ways."""
        shared = [key for key in self.choices if key in other.choices and self.method == other.method]
        pairs = {CHOICES[key]: (self.choices[key], other.choices[key]) for key in shared}
        return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}

    @property
    def work(self) -> tuple[Any, ...]:
        return tuple(lookup(self.record, path) or None for path in WORK)

    @cached_property
    def unchecked(self) -> str | None:
        """Why nothing vouches for the answer."""
        silent = self.point.series.outside and any(run.answer is None for run in self.runs)
        return next((run.unchecked for run in self.runs if run.unchecked), "it gave no answer" if silent else None)

    @cached_property
    def slowest_hosts(self) -> Counter[str]:
        """In how many runs each host had the worker that computed longest."""
        return Counter(host for run in self.runs if (host := lookup(run.record, "slowest.host")))

    @cached_property
    def history(self) -> list[tuple[int, float]]:
        """Iterations and residuals, as far as a logarithmic axis can show them."""
        recorded: list[Any] = next(filter(None, (lookup(run.record, "history") for run in self.runs)), [])
        return [(iteration, residual) for iteration, residual in recorded if residual]

    def flagged(self, fault: str) -> bool:
        """Whether any run has this fault of its placement."""
        return any(lookup(run.record, f"placement.{fault}") for run in self.runs)


def study_key(point: Point) -> tuple[str, ...]:
    """Studies of several folders that agree in this are one study."""
    return point.study.name, point.study.kind, Path(point.study.deck).name


def measure_all(folders: Sequence[Folder]) -> list[Measure]:
    """Every point that has a good run, in the order of the plan."""
    lines = [line for f in folders for line in grouped(f.results.points, lambda p: (p.study, p.series)).values()]
    axes = {key: choose_axis(group) for key, group in grouped(lines, lambda line: study_key(line[0])).items()}
    return [
        Measure(folder, good[0].point, axes[study_key(good[0].point)], good, sum(bool(run.rejected) for run in runs))
        for folder in folders
        for _, runs in sorted(grouped(folder.results.runs, lambda run: run.point.id).items())
        if (good := [run for run in runs if run.counts and run.time])
    ]
