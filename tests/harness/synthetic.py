"""Result folders made from a formula, so that what a report should say is known."""

import random
from dataclasses import dataclass, field

from heatscale import store
from heatscale.results import Layout, Point, Probe, Results, Run, Series, Study

MPI, OMP, CUDA = (Series(driver, driver, "cg") for driver in ("mpi", "omp", "cuda"))
STRONG, WEAK, SIZE = (Study(kind, kind, "decks/problem2.in") for kind in ("strong", "weak", "size"))


def layout_of(series, workers, threads=None):
    threads = threads or (workers if series.driver == "omp" else 1)
    return Layout(workers // threads, threads, 1)


@dataclass
class Sweep:
    """Add points, then write the folder. Each run's time is off by a random factor of about 1 ± noise."""

    name: str = "made up"
    machine: str = "desk"
    cpu: str = "Abacus"
    debug: bool = False
    simulated: bool = False
    repeats: int = 7
    noise: float = 0.01
    seed: int = 1
    steps: int = 10
    fixed_iterations: int | None = None
    inputs: dict = field(default_factory=dict)
    points: list = field(default_factory=list)
    entries: list = field(default_factory=list)

    def __post_init__(self):
        self.random = random.Random(self.seed)

    def plan(self, series, workers, study=STRONG, side=1000, threads=None):
        copies = workers if study.kind == "weak" else 1
        layout = layout_of(series, workers, threads)
        self.points.append(Point(len(self.points), study, series, layout, (side * copies, side, 1), copies))
        return self.points[-1]

    def add(self, series, workers, study=STRONG, side=1000, threads=None, iterations=100, **phases):
        """A point that spends the given seconds in each phase, after a warm-up that takes ten times as long."""
        point = self.plan(series, workers, study, side, threads)
        for repeat in range(self.repeats + 1):
            factor = self.random.lognormvariate(0, self.noise) if repeat else 10
            spent = {phase: time * factor for phase, time in phases.items()}
            record = None if series.outside else self._record(point, iterations, spent)
            self.entries.append(Run(point, repeat, sum(spent.values()), record=record))
        return point

    def reject(self, point, reason):
        self.entries.append(Run(point, self.repeats + 1, 1e-6, rejected=reason))

    def probe(self, point, bandwidth):
        self.entries.append(Probe(point.series.driver, point.layout, {"probe": {"bandwidth": bandwidth}}))

    def _record(self, point, iterations, spent):
        time, cells, exchange = sum(spent.values()), point.cells[0] * point.cells[1], "exchange" in spent
        phases = ("compute", "pack", "halo_wait", "reduction", "thread_sync", "exchange", "io")
        gpu = "Loom" if point.series.driver == "cuda" else None
        useful = spent["compute"] / time
        return {
            "started": "2030-01-02T03:04:05Z",
            "build": {"version": "1", "debug": self.debug, "simulated": self.simulated},
            "problem": {"steps": self.steps, "exchange_fraction": 0.1 * exchange},
            "method": {"fixed_iterations": self.fixed_iterations},
            "machine": {"cpu": self.cpu, "gpu": gpu, "caches": {"in_use": 2e6 * point.workers + 8e6}},
            "placement": {"workers": [{"host": "a", "gpu": gpu}] * point.workers},
            "iterations": iterations,
            "time": {"solve": time, "phases": {phase: {"mean": spent.get(phase, 0.0)} for phase in phases}},
            "efficiency": {"load_balance": useful**0.25, "communication": useful**0.75, "parallel": useful},
            "traffic": {"bandwidth": 48 * cells * iterations / time},
            "memory": {"working_set": 32 * cells, "exchange_per_node": 8 * cells * point.layout.ranks * exchange},
        }

    def results(self):
        runs, probes = ([entry for entry in self.entries if isinstance(entry, kind)] for kind in (Run, Probe))
        about = self.name, "Times from a formula.", self.machine, self.simulated
        return Results(*about, self.points, runs, probes, self.inputs)

    def write(self, folder):
        store.write_manifest(folder, self.results())
        for entry in self.entries:
            store.append(folder, entry)
        return folder
