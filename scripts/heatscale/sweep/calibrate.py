"""`heatscale calibrate`: a simulated machine from measurements on a real one, and how well it predicts that one."""

import json
import math
import tempfile
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

from heatscale import model
from heatscale.columns import columns
from heatscale.errors import InputError
from heatscale.grouping import grouped
from heatscale.plural import counted
from heatscale.results import Layout, Record
from heatscale.sweep import choices, host
from heatscale.sweep.calibration import NANOSECOND, SHIPPED, Arithmetic, Calibration, method_key
from heatscale.sweep.command import check_can_launch
from heatscale.sweep.drivers import SIMULATOR, executable, named_driver
from heatscale.sweep.judge import read_record
from heatscale.sweep.launchers import Launcher
from heatscale.sweep.layouts import mirror
from heatscale.sweep.machine import Machine, load_machine
from heatscale.sweep.plan import make_plan
from heatscale.sweep.process import Launch, Supervisor, supervise
from heatscale.sweep.settings import Table, build_folder, find
from heatscale.sweep.spec import SWEEP_KEYS, read_sweep
from heatscale.sweep.tasks import RECORD, Task
from heatscale.sweep.topology import printed

TIME_LIMIT = 600.0
TOLERANCE = 0.25
THREAD_RADIX = 8  # of the threads' reduction tree

# Each worker's tile, with long rows and with short ones. All fit in a core's share of a server's cache.
TILES = {2: ((480, 128), (64, 960)), 3: ((128, 24, 24), (24, 56, 56))}
LARGE, LEAST_CELL_BYTES = 4, 32  # A third tile is so many times the cache, even for the leanest solver.
# One core's working sets, as multiples of its cache, among which the time goes from that in cache to that out of it.
LADDER, LADDER_SOLVER, LADDER_CELL_BYTES = [2 ** (step / 2) for step in range(-8, 5)], "cg-classic", 40
FREE = 1e30  # bytes a second
FACES = {2: 1000, 3: 100}  # as on the stock decks' larger meshes; this sets multigrid's levels and ppcg's steps
# The meshes of the check, for one worker or for all: in cache, and far out of it.
CHECKED = {"problem2": ("300x300", "700x700", "1400x1400", "2400x2400"), "problem2-3d": ("64x64x64", "130x130x130")}
# On a large tile. An iteration of ppcg or mgcg does the work of many of the others'.
ITERATIONS, USUAL_ITERATIONS = {"ppcg": 2, "mgcg": 4}, 24


def calibrate(path: Path, machine_name: str | None, rounds: int, check: bool) -> int:
    """With `check`, 1 if a simulated time is further from the real one than the tolerance. A machine that does not
    exist yet is measured and checked in the same rounds, so that a host's drift is not taken for the model's error."""
    real = load_machine(find(machine_name, "machine", ".toml", Path()) if machine_name else None)
    if real.simulated or real.needs_job:
        raise InputError("calibrate times a real node: run it on one, or inside an allocation")
    if real.cores < 2:
        raise InputError("calibrate needs two cores or more, to time what passes between them")
    executable(build_folder(), SIMULATOR)
    simulated = None
    if check and (path.exists() or path.suffix != ".toml"):
        simulated = load_machine(find(str(path), "machine", ".toml", Path()))
        if not simulated.simulated:
            raise InputError(f"{path} is not a simulated machine")
    elif path.exists() or not path.parent.is_dir():
        raise InputError(
            f"{path} exists; it is left as it is" if path.exists() else f"there is no folder {path.parent}"
        )
    # Here and not in /tmp, which the other nodes do not see.
    with (
        tempfile.TemporaryDirectory(dir=".", prefix="heatscale-calibrate-") as work,
        supervise(Path(work)) as supervisor,
    ):
        bench = _Bench(supervisor, rounds)
        studies = _check_studies(real) if check else []
        checks = [task.launch() for task in _tasks(real, studies)] if check else []
        print(f"Timing {real.name}, {counted(rounds, 'round')}. Nothing else should run on it meanwhile.")
        if simulated:
            return _check(bench, simulated, studies, bench.records(checks))
        measured, records = _measured(bench, real, Path(work).absolute(), checks)
        path.write_text(_machine_file(measured), "utf-8")
        print(f"Wrote {path}. Set its nodes and [network], then give it to `heatscale sweep` with --machine.")
        return _check(bench, load_machine(path), studies, records) if check else 0


class _Bench:
    def __init__(self, supervisor: Supervisor, rounds: int) -> None:
        self.supervisor, self.rounds = supervisor, rounds

    def record(self, launch: Launch) -> Record:
        with self.supervisor.run(launch, TIME_LIMIT) as outcome:
            record, fault = read_record(outcome)
        if fault or not record:
            raise InputError(f"a run failed: {fault}")
        return record

    def records(self, launches: list[Launch]) -> list[list[Record]]:
        """Of each launch. They take turns, so that a drift of the machine touches all alike."""
        rounds = [[self.record(launch) for launch in launches] for _ in range(self.rounds)]
        return [list(own) for own in zip(*rounds, strict=True)]


def _tasks(machine: Machine, studies: list[dict[str, Any]]) -> list[Task]:
    table = Table({"study": studies}, "calibrate", SWEEP_KEYS)
    plan = make_plan(read_sweep(table, Path("calibrate"), ""), machine)
    check_can_launch(plan, plan.tasks)
    return plan.tasks


def _work(solver: str, cells: float) -> dict[str, Any]:
    """Some tens of milliseconds for a worker with so many cells, in one step: the fields that only a step's start
    touches would evict the others from the cache. But cacg cuts its blocks short once it has converged."""
    iterations, repeats = ITERATIONS.get(solver, USUAL_ITERATIONS), math.ceil(2e6 / cells)
    steps = repeats if solver == "cacg" else 1
    return {"solvers": solver, "noise": 0.1, "iterations": iterations * repeats // steps, "steps": steps}


def _solvers(machine: Machine) -> tuple[str, ...]:
    return named_driver(build_folder(), "mpi", machine).solvers


# ---- Measuring


class Sample(NamedTuple):
    """The computing of one run: what the simulation counts in it, and what it took."""

    stencils: float
    rows: float
    missed: float
    seconds: float


def _measured(bench: _Bench, real: Machine, work: Path, others: list[Launch]) -> tuple[Machine, list[list[Record]]]:
    """The machine, and the records of other launches that take turns with its own."""
    studies = _tile_studies(real, work)
    tasks, ladder = _tasks(real, studies), _tasks(real, _ladder_studies(real))
    probes = _probes(real)
    timed = iter(bench.records([*(task.launch() for task in (*tasks, *ladder)), *probes, *others]))
    records, rungs, probed = (list(islice(timed, len(each))) for each in (tasks, ladder, probes))
    draft = _probed(real, probed)
    core = draft.calibration
    assert core
    effective = halfway(
        {
            task.estimate.working_set / task.estimate.cache: median(map(_time_a_byte, own))
            for task, own in zip(ladder, rungs, strict=True)
        }
    )
    keys = [method_key(own[0]) for own in records]

    def count(unit: Arithmetic) -> list[float]:
        """The simulated time of each task, where one thing takes a nanosecond and all else next to none."""
        free = Calibration(FREE, FREE, core.thread_latency, dict.fromkeys(keys, unit))
        twins = _tasks(replace(draft, calibration=free, bandwidth=FREE), studies)
        return [_computing(bench.record(twin.launch())) / NANOSECOND for twin in twins]

    missed = [model.missed(task.estimate.working_set, effective * task.estimate.cache) for task in tasks]
    seconds = [median(map(_computing, own)) for own in records]
    samples = list(
        map(Sample, count(Arithmetic(NANOSECOND, 0, 0)), count(Arithmetic(0, NANOSECOND, 0)), missed, seconds)
    )
    by_key = grouped(zip(keys, samples, strict=True), lambda pair: pair[0])
    arithmetic = {key: fit(*(sample for _, sample in pairs)) for key, pairs in by_key.items()}
    return replace(draft, calibration=replace(core, arithmetic=arithmetic), effective_cache=effective), list(timed)


def _computing(record: Record) -> float:
    """Of the slowest worker, for whom the others wait."""
    return float(record["steady"]["phases"]["compute"]["max"])


def _time_a_byte(record: Record) -> float:
    return _computing(record) / float(record["traffic"]["modelled_bytes"])


def halfway(times: dict[float, float]) -> float:
    """The working set at which the time has come halfway from the first to the last; 1 if the cache hardly matters."""
    first, *_, last = times.values()
    if last < (1 + TOLERANCE) * first:
        return 1.0
    middle = (first + last) / 2
    small, large = next(pair for pair in pairwise(times) if times[pair[1]] >= middle)
    return small + (large - small) * (middle - times[small]) / (times[large] - times[small])


def fit(wide: Sample, narrow: Sample, large: Sample) -> Arithmetic:
    """The first two are in cache. If noise makes the time of a stencil or a row negative, rows are taken to be free."""
    determinant = wide.stencils * narrow.rows - narrow.stencils * wide.rows
    stencil = (wide.seconds * narrow.rows - narrow.seconds * wide.rows) / determinant
    row = (wide.stencils * narrow.seconds - narrow.stencils * wide.seconds) / determinant
    if stencil <= 0 or row <= 0:
        stencil, row = (wide.seconds + narrow.seconds) / (wide.stencils + narrow.stencils), 0.0
    stalled = large.seconds - large.stencils * stencil - large.rows * row
    return Arithmetic(stencil, row, max(0.0, stalled) / large.stencils / large.missed)


def _tile_studies(real: Machine, work: Path) -> list[dict[str, Any]]:
    """In cache every core works at once, since a full node has a lower clock. Out of it one works alone, since the
    model itself shares the memory's bandwidth out."""
    large = LARGE * real.cache_bytes(Layout(1, 1, 1)) / LEAST_CELL_BYTES
    studies = []
    for dims, tiles in TILES.items():
        for tile, workers in [*((tile, real.cores) for tile in tiles), ((round(large ** (1 / dims)),) * dims, 1)]:
            deck = work / f"{'x'.join(map(str, tile))}.in"
            mesh = "".join(f"{axis}_cells={n}\n{axis}max={n}\n" for axis, n in zip("xyz", tile, strict=False))
            deck.write_text(
                f"*tea\nstate 1 density=1 energy=1\n{mesh}initial_timestep={FACES[dims]}\nend_step=1\n*endtea\n"
            )
            variants = {"cg_form": [choices.RECOMPUTE, choices.KEEP], "grid": "x".join(map(str, mirror(workers, dims)))}
            common = {"kind": "weak", "deck": str(deck), "drivers": "omp", "workers": workers, "variants": variants}
            studies += [
                common | {"name": f"{solver} {deck.stem}"} | _work(solver, math.prod(tile)) for solver in _solvers(real)
            ]
    return studies


def _ladder_studies(real: Machine) -> list[dict[str, Any]]:
    """A core may get far less of its cache than there is: other tenants of a host share it, for one."""
    sides = [round(math.sqrt(rung * real.cache_bytes(Layout(1, 1, 1)) / LADDER_CELL_BYTES)) for rung in LADDER]
    return [
        {"name": f"ladder {side}", "kind": "strong", "cells": f"{side}x{side}", "drivers": "omp", "workers": 1}
        | _work(LADDER_SOLVER, side**2)
        for side in sides
    ]


def _ceilings(records: list[Record]) -> model.Ceilings:
    """Of the exchanges the slowest round counts. A virtual machine's cores share an L3 cache in some runs and not in
    others. Ranks and threads must be priced alike, and most cores of a large node share none."""
    rounds = [model.Ceilings.of_probe(record["probe"]) for record in records]
    return model.Ceilings(
        median(each.bandwidth for each in rounds),
        halo_latency=max(each.halo_latency for each in rounds),
        halo_bandwidth=min(each.halo_bandwidth for each in rounds),
        reduction_latency=max(each.reduction_latency for each in rounds),
    )


def _probes(real: Machine) -> list[Launch]:
    """One thread, all cores as threads and as ranks, and two nodes if there are two."""
    layouts = [("omp", Layout(1, 1, 1)), ("omp", Layout(1, real.cores, 1)), ("mpi", Layout(real.cores, 1, 1))]
    layouts += [("mpi", Layout(2, 1, 2))] * ((host.allocated_nodes() or real.nodes) > 1)
    return [
        Launcher(real).wrap(Launch([str(executable(build_folder(), driver)), "--probe", "--json", RECORD]), layout)
        for driver, layout in layouts
    ]


def _probed(real: Machine, probes: list[list[Record]]) -> Machine:
    """A simulated machine with what the probes tell, and as yet no arithmetic."""
    cores = real.cores
    alone, threads, ranks, *far = map(_ceilings, probes)
    packing = 2 * threads.halo_bandwidth  # A thread packs and unpacks each byte, and nothing else.

    def carrying(halo_bandwidth: float) -> float:
        """The rate of what a rank's exchange adds to packing."""
        return 1 / max(1 / halo_bandwidth - 2 / packing, 1 / packing)

    # A rank takes its messages in turn, while a thread waits for all its neighbours at once.
    neighbours = sum(min(side - 1, 2) for side in mirror(cores, 2))
    hops = [ranks.halo_latency / neighbours, ranks.reduction_latency / math.ceil(math.log2(cores))]
    signals = [threads.halo_latency, threads.reduction_latency / math.ceil(math.log(cores, THREAD_RADIX) - 1e-9)]
    shipped = load_machine(find(SHIPPED, "machine", ".toml", Path()))
    assert shipped.network
    network = replace(
        shipped.network, local_bandwidth=cores * carrying(ranks.halo_bandwidth), local_latency=geometric_mean(hops)
    )
    if far:
        network = replace(network, bandwidth=carrying(far[0].halo_bandwidth), latency=far[0].reduction_latency)
    return replace(
        shipped,
        name=real.name,
        nodes=real.nodes,
        topology=real.topology,
        cores=cores,
        bandwidth=threads.bandwidth,
        network=network,
        calibration=Calibration(alone.bandwidth, packing, geometric_mean(signals), {}),
    )


def _machine_file(machine: Machine) -> str:
    core, network, topology = machine.calibration, machine.network, machine.topology
    assert core
    assert network
    node = f"cores = {machine.cores}"
    if topology.known:
        try:
            node += f"\ntopology = {json.dumps(printed('synthetic', topology.source).strip())}"
        except InputError as error:
            node += f"\n# {error}: name the file of `heatscale init` as the topology"
    far = "measured between two nodes" if machine.nodes > 1 else "not measured, since there was one node"
    arithmetic = "\n".join(
        f"{key} = [{', '.join(f'{each / NANOSECOND:.3g}' for each in times)}]" for key, times in core.arithmetic.items()
    )
    return f"""\
# Written by `heatscale calibrate`.
name = {json.dumps(machine.name, ensure_ascii=False)}
launcher = "simgrid"
nodes = {machine.nodes}
{node}
bandwidth = "{machine.node_bandwidth / 1e9:.1f} GB/s"
effective_cache = {machine.effective_cache:.2f}

[network]
bandwidth = "{network.bandwidth / 1e9:.2f} GB/s"  # {far}
latency = "{network.latency * 1e6:.3f} us"  # likewise
local_bandwidth = "{network.local_bandwidth / 1e9:.1f} GB/s"
local_latency = "{network.local_latency * 1e6:.3f} us"

[core]
bandwidth = "{core.bandwidth / 1e9:.1f} GB/s"
packing = "{core.packing / 1e9:.1f} GB/s"
thread_latency = "{core.thread_latency * 1e6:.3f} us"

[arithmetic]  # nanoseconds of a stencil, of a row, and of a stall
{arithmetic}
"""


# ---- Checking


def _check_layouts(cores: int) -> dict[str, tuple[str, int]]:
    return {"1 core": ("mpi", 1), f"{cores} ranks": ("mpi", cores), f"{cores} threads": ("omp", cores)}


def _check_studies(real: Machine) -> list[dict[str, Any]]:
    """One rank, and all cores as ranks and as threads, on meshes that the calibration did not use."""
    return [
        {"name": f"{solver} {cells} {name}", "kind": "strong", "deck": deck, "cells": cells}
        | {"drivers": driver, "workers": workers}
        | _work(solver, math.prod(map(int, cells.split("x"))) / workers)
        for solver in _solvers(real)
        for deck, meshes in CHECKED.items()
        for cells in meshes
        for name, (driver, workers) in _check_layouts(real.cores).items()
    ]


def _check(bench: _Bench, simulated: Machine, studies: list[dict[str, Any]], timed: list[list[Record]]) -> int:
    """`timed` holds the real records of each study."""
    rows: dict[tuple[str, str], list[str]] = {}
    errors, spreads, unlike = [], [], []
    for twin, records in zip(_tasks(simulated, studies), timed, strict=True):
        predicted, times = bench.record(twin.launch()), [record["steady"]["time"] for record in records]
        took = median(times)
        spreads.append(max(times) / min(times) - 1)
        errors.append(predicted["steady"]["time"] / took - 1)
        row = rows.setdefault((str(twin.point.series.solver), twin.point.size), [])
        row += [f"{1e3 * took:.1f}", f"{errors[-1]:+.0%}"]
        if _counts(predicted) != _counts(records[0]):
            made = (record["counts"]["reductions"] for record in (predicted, records[0]))
            unlike.append("{}: {} reductions, against a real {}".format(twin.point.study.name, *made))
    layouts = _check_layouts(max(study["workers"] for study in studies))
    heads = ["solver", "cells", *(head for name in layouts for head in (f"{name}, ms", "error"))]
    print(*columns(heads, [[*key, *row] for key, row in rows.items()], text=2), sep="\n")
    wide = sum(abs(error) > TOLERANCE for error in errors)
    print(
        f"An error is the simulated time over the median real one, less 1. The median is "
        f"{median(map(abs, errors)):.0%} in size, and {wide} of {len(errors)} are over {TOLERANCE:.0%}."
    )
    print(f"In the median case, the slowest real run took {median(spreads):.0%} longer than the fastest.")
    print(f"The counts of messages, bytes and reductions are equal in {len(errors) - len(unlike)} cases.")
    print(*(f"They differ in {case}.\n" for case in unlike), sep="", end="")
    return int(wide > 0)


def _counts(record: Record) -> tuple[Any, ...]:
    return record["counts"], record["traffic"]["messages"], record["traffic"]["bytes_sent"]
