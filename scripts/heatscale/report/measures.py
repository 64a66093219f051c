"""From runs to what is reported: one Measure for each point, one Scaling for each study."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from math import prod
from statistics import median
from typing import Any, TypeVar

from heatscale.report.laws import karp_flatt
from heatscale.results import DRIVERS, Point, Record, Results, Run, Series, Study
from heatscale.statistics import Estimate, median_estimate, ratio_estimate

# The phases that add up to the solve time, by their names in the record.
PHASES = {
    "compute": "compute",
    "pack": "packing",
    "halo_wait": "halo wait",
    "reduction": "reduction",
    "thread_sync": "thread synchronisation",
    "exchange": "long-range exchange",
}

# What is taken from each record: its name here and in summary.csv, and its place there.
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
}

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def lookup(record: Record | None, path: str) -> Any:
    """The value at a dotted path, or None if any part of the path is missing."""
    value: Any = record
    for key in path.split("."):
        value = value.get(key) if value else None
    return value


@dataclass(frozen=True, eq=False)
class Measure:
    """The good runs of one point."""

    point: Point
    times: list[float]
    time: Estimate
    samples: dict[str, list[float]]  # of those QUANTITIES that the records hold
    record: Record | None  # of the first run
    ceilings: Record  # the probe's, under the same placement
    rejected: int

    @property
    def label(self) -> str:
        return self.point.series.label

    @property
    def on_gpu(self) -> bool:
        return self.point.series.driver == "cuda"

    @property
    def cells(self) -> int:
        return prod(self.point.cells)

    @property
    def x(self) -> int:
        """The place on the study's axis."""
        return self.cells if self.point.study.kind == "size" else self.point.workers

    def value(self, quantity: str) -> float | None:
        return median(self.samples[quantity]) if quantity in self.samples else None

    def estimate(self, quantity: str) -> Estimate | None:
        return median_estimate(self.samples[quantity]) if quantity in self.samples else None

    @property
    def phases(self) -> dict[str, float]:
        """Seconds in each phase; empty for an outside program."""
        return {phase: self.value(f"{phase}_s") or 0.0 for phase in PHASES} if "compute_s" in self.samples else {}

    @property
    def cache_load(self) -> float | None:
        """The working set over the cache above the workers."""
        working_set, cache = self.value("working_set_bytes"), self.value("cache_bytes")
        return working_set / cache if working_set and cache else None

    @property
    def in_cache(self) -> bool:
        return self.cache_load is not None and self.cache_load <= 1

    @property
    def bandwidth_share(self) -> float | None:
        """Achieved bandwidth over the probe's."""
        bandwidth, ceiling = self.value("bandwidth_bytes_per_s"), self.ceilings.get("bandwidth")
        return bandwidth / ceiling if bandwidth and ceiling else None


def _measure(results: Results, runs: list[Run]) -> Measure | None:
    good = [run for run in runs if run.counts]
    times = [run.time for run in good if run.time]
    if not times:
        return None
    samples = {
        name: values
        for name, path in QUANTITIES.items()
        if (values := [value for run in good if (value := lookup(run.record, path)) is not None])
    }
    if results.simulated:  # The caches are those of the host that ran the simulation.
        samples.pop("cache_bytes", None)
    point = good[0].point
    rejected = sum(run.rejected is not None for run in runs)
    return Measure(point, times, median_estimate(times), samples, good[0].record, results.probe(point) or {}, rejected)


def measure_all(results: Results) -> list[Measure]:
    """Every point that has a good run, in the order of the plan."""
    by_point = grouped(results.runs, lambda run: run.point.id)
    return [measure for _, runs in sorted(by_point.items()) if (measure := _measure(results, runs))]


def method(series: Series) -> Hashable:
    """Series with the same method do the same arithmetic on the same kind of processor."""
    if series.outside:
        return series.label
    return series.driver == "cuda", series.solver, dict(series.options).get("preconditioner")


def _driver_order(measure: Measure) -> tuple[bool, int]:
    return measure.point.series.outside, DRIVERS.index(measure.point.series.driver)


def _speedup(base: Measure, measure: Measure) -> Estimate:
    """The ratio of cells solved in a second, which is the scaled speed-up if the meshes differ."""
    if measure is base:
        return Estimate(1.0)
    return ratio_estimate(base.times, measure.times).scaled(measure.cells / base.cells)


class Scaling:
    """A study's measures, as lines along its axis and as columns across it, and their bases."""

    def __init__(self, study: Study, measures: list[Measure]) -> None:
        self.study = study
        self.measures = sorted(measures, key=lambda measure: measure.x)
        by_series = grouped(sorted(measures, key=_driver_order), lambda measure: measure.point.series)
        self.lines = {series: sorted(line, key=lambda measure: measure.x) for series, line in by_series.items()}
        self.columns = grouped(self.measures, lambda measure: measure.x)
        self.base = self._pick_base(measures)
        by_method = grouped(measures, lambda measure: method(measure.point.series))
        self.method_bases = {key: self._pick_base(group) for key, group in by_method.items()}

    def _pick_base(self, measures: list[Measure]) -> Measure:
        """The first point of the series that the sweep names, or else the fastest first point on CPUs."""
        return min(measures, key=lambda m: (m.label != self.study.base, m.on_gpu, m.x, m.time.value))

    def method_base(self, measure: Measure) -> Measure:
        return self.method_bases[method(measure.point.series)]

    def speedup_base(self, measure: Measure) -> Measure | None:
        """The base that all series share; in a size study, its series at the same size."""
        if self.study.kind != "size":
            return self.base
        return next((other for other in self.columns[measure.x] if other.label == self.base.label), None)

    def speedup(self, measure: Measure) -> Estimate | None:
        base = self.speedup_base(measure)
        return _speedup(base, measure) if base else None

    def efficiency(self, measure: Measure) -> Estimate | None:
        """Against the base of the same method: a slower solver does not scale worse for being slower."""
        if self.study.kind == "size":
            return None
        base = self.method_base(measure)
        return _speedup(base, measure).scaled(base.x / measure.x)

    def serial_fraction(self, measure: Measure) -> Estimate | None:
        """Karp and Flatt's, which counts the workers of the base as one."""
        workers = measure.x / self.method_base(measure).x
        if self.study.kind != "strong" or workers <= 1:
            return None
        speedup = _speedup(self.method_base(measure), measure)
        if speedup.interval is None:
            return Estimate(karp_flatt(speedup.value, workers))
        high, low = (karp_flatt(bound, workers) for bound in speedup.interval)
        return Estimate(karp_flatt(speedup.value, workers), (low, high))

    @property
    def fixed_iterations(self) -> int | None:
        """In each step, if the study times fixed work instead of solving."""
        return next(filter(None, (lookup(m.record, "method.fixed_iterations") for m in self.measures)), None)

    def recorded(self, path: str) -> list[str]:
        """The distinct values that the points' records hold at a dotted path."""
        return sorted({str(value) for measure in self.measures if (value := lookup(measure.record, path))})

    @property
    def solver(self) -> str | None:
        """The one that all series share, which their labels therefore leave out."""
        solvers = {None if series.outside else series.solver for series in self.lines}
        return solvers.pop() if len(solvers) == 1 else None

    @property
    def mixes_cores_and_gpus(self) -> bool:
        return len({measure.on_gpu for measure in self.measures}) > 1

    @property
    def has_exchange(self) -> bool:
        return any(measure.value("exchange_fraction") for measure in self.measures)


def scalings(results: Results) -> list[Scaling]:
    by_study = grouped(measure_all(results), lambda measure: measure.point.study)
    return [Scaling(study, measures) for study, measures in by_study.items()]
