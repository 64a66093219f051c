"""A study's measures along its axis, with their speed-up and efficiency."""

from collections.abc import Sequence
from functools import cached_property

from heatscale.grouping import grouped
from heatscale.report.laws import karp_flatt
from heatscale.report.measures import Folder, Measure, lookup, measure_all, study_key
from heatscale.statistics import Estimate, ratio_estimate


class Scaling:
    """Lines along the axis by their labels, columns across it by their places, and the bases."""

    def __init__(self, measures: list[Measure], base: str | None = None) -> None:
        """`base` is a series' label, in place of the one that the sweep names."""
        first = measures[0]
        self.study, self.axis = first.point.study, first.axis
        self.named_base = base or (self.study.base and first.folder.labelled(self.study.base))
        self.planned = measures  # in the order of the plan
        self.measures = sorted(measures, key=lambda measure: measure.x)
        self.folders = list(dict.fromkeys(measure.folder for measure in measures))
        by_label = grouped(sorted(measures, key=lambda m: m.point.series.outside), lambda measure: measure.label)
        self.lines = {label: sorted(line, key=lambda measure: measure.x) for label, line in by_label.items()}
        self.columns = grouped(self.measures, lambda measure: measure.x)
        self.base = self._pick_base(measures)
        self.methods = grouped(measures, lambda measure: (measure.folder, measure.method))
        self.method_bases = {key: self._pick_base(group) for key, group in self.methods.items()}
        self._speedups: dict[tuple[Measure, Measure], Estimate] = {}

    def _pick_base(self, measures: list[Measure]) -> Measure:
        """The first point of the series that is named, or else the fastest first point on CPUs."""
        return min(measures, key=lambda m: (m.label != self.named_base, m.on_gpu, m.x, m.time.value))

    def _speedup(self, base: Measure, measure: Measure) -> Estimate:
        """The ratio of cells solved in a second, which is the scaled speed-up if the meshes differ."""
        if measure is base:
            return Estimate(1.0)
        if (base, measure) not in self._speedups:
            self._speedups[base, measure] = ratio_estimate(base.times, measure.times).scaled(measure.cells / base.cells)
        return self._speedups[base, measure]

    def method_base(self, measure: Measure) -> Measure:
        return self.method_bases[measure.folder, measure.method]

    def speedup_base(self, measure: Measure) -> Measure | None:
        """The base that all series share; in a size study, its series at the same size."""
        if self.study.kind != "size":
            return self.base
        return next((other for other in self.columns[measure.x] if other.label == self.base.label), None)

    def speedup(self, measure: Measure) -> Estimate | None:
        base = self.speedup_base(measure)
        return self._speedup(base, measure) if base else None

    def efficiency(self, measure: Measure) -> Estimate | None:
        """Against the base of the same method: a slower solver does not scale worse for being slower."""
        if self.study.kind == "size":
            return None
        base = self.method_base(measure)
        return self._speedup(base, measure).scaled(base.x / measure.x)

    def serial_fraction(self, measure: Measure, base: Measure | None = None) -> Estimate | None:
        """Karp and Flatt's, which counts the workers of the base as one. By default that is the series' own first
        point: against another series, being slower at every place would pass for serial work."""
        base = base or self.lines[measure.label][0]
        workers = measure.x / base.x
        if self.study.kind != "strong" or workers <= 1:
            return None
        speedup = self._speedup(base, measure)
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

    def has(self, quantity: str) -> bool:
        return any(quantity in measure.samples for measure in self.measures)

    @property
    def has_setup(self) -> bool:
        return self.has("setup_s")

    @cached_property
    def steps(self) -> dict[int, int]:
        """At each place, if they differ: a size study gives its small meshes more, so that they can be timed."""
        found = {m.x: steps for m in self.measures if (steps := lookup(m.record, "problem.steps"))}
        return found if len(set(found.values())) > 1 and len(found) == len(self.columns) else {}

    @property
    def solver(self) -> str | None:
        """The one that all series share, which their labels therefore leave out."""
        solvers = {None if m.point.series.outside else m.point.series.solver for m in self.measures}
        return solvers.pop() if len(solvers) == 1 else None

    @cached_property
    def mixes_cores_and_gpus(self) -> bool:
        return len({measure.on_gpu for measure in self.measures}) > 1

    @property
    def has_exchange(self) -> bool:
        return any(measure.value("exchange_fraction") for measure in self.measures)

    @property
    def simulated(self) -> bool:
        """Whether all of it is. Where folders are mixed, their labels tell."""
        return all(folder.results.simulated for folder in self.folders)

    @cached_property
    def exact(self) -> bool:
        """Whether no time would change if its run were repeated."""
        return all(measure.exact for measure in self.measures)

    @cached_property
    def one_problem(self) -> bool:
        """Several folders may differ in the mesh or the settings of a study with one name."""
        return len(self.folders) == 1 or all(
            len({(m.cells, m.work) for m in column if m.record}) <= 1 for column in self.columns.values()
        )


def scalings(folders: Sequence[Folder]) -> list[Scaling]:
    return [Scaling(group) for group in grouped(measure_all(folders), lambda m: study_key(m.point)).values()]
