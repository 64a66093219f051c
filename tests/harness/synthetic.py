"""Result folders made from a formula, so that what a report should say is known."""

import random
from dataclasses import dataclass, field

from heatscale import store
from heatscale.results import Layout, Point, Probe, Repeats, Results, Run, Series, Study

MPI, OMP, HYBRID = (Series(driver, driver, "cg") for driver in ("mpi", "omp", "hybrid"))
CUDA = Series("cuda", "cuda", "cg", on_gpu=True)
STRONG, WEAK, SIZE = (Study(kind, kind, "decks/problem2.in") for kind in ("strong", "weak", "size"))
NODES = (1, 2, 4, 8, 16, 32, 64)
CORES = 128  # of a node of the cluster


def merged(record, changes):
    return record | {
        key: merged(record.get(key, {}), value) if isinstance(value, dict) else value for key, value in changes.items()
    }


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
    setup: float | None = None  # seconds; None as in a folder that does not time it apart
    first_round: int = 1
    recorded: dict = field(default_factory=dict)  # goes into every record
    inputs: dict = field(default_factory=dict)
    points: list = field(default_factory=list)
    entries: list = field(default_factory=list)

    def __post_init__(self):
        self.random = random.Random(self.seed)

    def plan(self, series, workers, study=STRONG, side=1000, threads=None, **layout):
        copies = workers if study.kind == "weak" else 1
        threads = threads or (workers if series.driver == "omp" else 1)
        layout = Layout(workers // threads, threads, **{"nodes": 1} | layout)
        self.points.append(Point(len(self.points), study, series, layout, (side * copies, side, 1), copies))
        return self.points[-1]

    def add(self, series, workers, study=STRONG, side=1000, threads=None, iterations=100, recorded=None, **more):
        """A point that spends the given seconds in each phase, after a warm-up that takes ten times as long."""
        layout = {key: more.pop(key) for key in ("nodes", "smt", "placement") if key in more}
        point = self.plan(series, workers, study, side, threads, **layout)
        for repeat in range(self.repeats + 1):
            factor = self.random.lognormvariate(0, self.noise) if repeat else 10
            spent = {phase: time * factor for phase, time in more.items()}
            known = {"round": self.first_round + max(0, repeat - 1)}
            if not series.outside:
                record = merged(self._record(point, iterations, spent, repeat), self.recorded | (recorded or {}))
                known |= {"record": record, "setup": self.setup}
            self.entries.append(Run(point, repeat, sum(spent.values()), **known))
        return point

    def reject(self, point, reason):
        self.entries.append(Run(point, self.repeats + 1, 1e-6, rejected=reason))

    def probe(self, point, bandwidth, **more):
        self.entries.append(Probe(point.series.driver, point.layout, {"probe": {"bandwidth": bandwidth} | more}))

    def _record(self, point, iterations, spent, repeat):
        cells, exchange = point.cells[0] * point.cells[1], "exchange" in spent
        gpu, moved = "Loom" if point.series.on_gpu else None, 48 * cells * iterations

        def timing(spent):
            phases = ("compute", "pack", "halo_wait", "reduction", "thread_sync", "exchange", "io")
            time = sum(spent.values())
            useful = spent["compute"] / time
            return {
                "time": time,
                "phases": {phase: {"mean": spent.get(phase, 0.0)} for phase in phases},
                "efficiency": {"load_balance": useful**0.25, "communication": useful**0.75, "parallel": useful},
                "bandwidth": moved / time,
            }

        whole = timing(spent | {"compute": spent["compute"] + (self.setup or 0)})
        return {
            "started": "2030-01-02T03:04:05Z",
            "build": {"version": "1", "debug": self.debug, "simulated": self.simulated},
            "problem": {"steps": self.steps, "exchange_fraction": 0.1 * exchange},
            "method": {"fixed_iterations": self.fixed_iterations},
            "model": {"workers": point.workers},
            "machine": {"cpu": self.cpu, "gpu": gpu, "caches": {"in_use": 2e6 * point.workers + 8e6}},
            "placement": {"workers": [{"host": "a", "gpu": gpu}] * min(4, point.workers)} if repeat < 2 else {},
            "iterations": iterations,
            "counts": {"operator_applications": iterations, "halo_exchanges": iterations, "reductions": iterations},
            "time": {"solve": whole["time"], "setup": self.setup, "phases": whole["phases"]},
            "steady": timing(spent) if self.setup else None,
            "efficiency": whole["efficiency"],
            "traffic": {"bandwidth": whole["bandwidth"], "modelled_bytes": moved},
            "memory": {"working_set": 32 * cells, "exchange_per_node": 8 * cells * point.layout.ranks * exchange},
        }

    def results(self):
        runs, probes = ([entry for entry in self.entries if isinstance(entry, kind)] for kind in (Run, Probe))
        about = self.name, "Times from a formula.", self.machine, self.simulated
        return Results(*about, self.points, runs, probes, self.inputs, Repeats(self.repeats, self.repeats))

    def write(self, folder):
        store.write_manifest(folder, self.results())
        for entry in self.entries:
            store.append(folder, entry)
        return folder


def cluster(times, sweep=None, solver="cg", study=STRONG, named=False, **more):
    """A study on 1 to 64 full nodes. `times` gives, by threads a rank, the seconds on so many nodes. What is beyond
    ideal scaling from the fastest single node is spent in reductions."""
    sweep = sweep or Sweep(repeats=8, noise=0.05)
    single = min(time(1) for time in times.values())
    for threads, time in times.items():
        driver, split = ("hybrid", f"{threads} threads/rank") if threads > 1 else ("mpi", None)
        series = Series(", ".join(filter(None, [driver, solver * named, split])), driver, solver)
        for nodes in NODES:
            compute = min(single / nodes, time(nodes))
            phases = {"compute": compute, "reduction": time(nodes) - compute}
            sweep.add(series, CORES * nodes, study, 16000, threads, nodes=nodes, **phases, **more)
    return sweep
