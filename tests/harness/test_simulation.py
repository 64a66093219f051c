"""Simulated clusters: that they do what real runs do, take the model's time, and say that they are simulated."""

import csv
import json
import math
import tomllib

import pytest
from sweeping import heatscale, needs_two_cores, stored, sweep

from conftest import BUILD
from heatscale.sweep.calibrate import Sample, fit, halfway
from matrix import METHODS, SOLVERS

pytestmark = pytest.mark.skipif(not (BUILD / "heatscale-smpi").exists(), reason="needs `make simgrid`")

FREE, INSTANT = "1000000000 GB/s", "0.000001 ns"
NAMES = [method["solver"] for method in SOLVERS]


def machine(arithmetic=(0, 0, 0), **changes):
    """Four nodes of two NUMA domains of two cores, each core with 1 MiB. Only what `changes` names takes any time."""
    keys = {"memory": FREE, "core": FREE, "thread_latency": INSTANT}
    keys |= {"link": FREE, "latency": INSTANT, "local_link": FREE, "local_latency": INSTANT} | changes
    methods = "\n".join(f"{name}-{dims}d = {list(arithmetic)}" for name in [*NAMES, "cg-keep"] for dims in (2, 3))
    return f"""launcher = "simgrid"
nodes = 4
topology = "pack:1 numa:2 l2:2(size=1MiB) core:1 pu:1"
bandwidth = "{keys["memory"]}"
[network]
bandwidth = "{keys["link"]}"
latency = "{keys["latency"]}"
local_bandwidth = "{keys["local_link"]}"
local_latency = "{keys["local_latency"]}"
[core]
bandwidth = "{keys["core"]}"
packing = "{FREE}"
thread_latency = "{keys["thread_latency"]}"
[arithmetic]
{methods}
"""


def study(**keys):
    keys = {"kind": "strong", "drivers": "mpi", "solvers": "cg-classic", "steps": 1, "iterations": 48} | keys
    variants = "".join(f"variants.{name} = {json.dumps(value)}\n" for name, value in keys.pop("variants", {}).items())
    return "[[study]]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in keys.items()) + variants


def simulate(folder, text, described):
    """The runs, in the order of the plan."""
    folder.mkdir(exist_ok=True)
    sweep(folder, text, described)
    return sorted(stored(folder).runs, key=lambda run: run.point.id)


def counts(record):
    traffic = record["traffic"]
    return record["iterations"], record["counts"], traffic["messages"], traffic["bytes_sent"], traffic["modelled_bytes"]


SHAPES = {
    "ranks in 2D": {"deck": "problem2", "cells": "410x330", "workers": 3},
    "hybrid in 3D": {"deck": "problem2-3d", "cells": "70x60x50", "drivers": "hybrid", "splits": "numa", "workers": 4},
    "shared windows": {"deck": "problem2", "cells": "410x330", "workers": 4, "variants": {"halo": "shm"}},
}


@pytest.mark.parametrize(
    ("shape", "methods"),
    [
        ("ranks in 2D", SOLVERS),
        ("hybrid in 3D", SOLVERS),
        *(pytest.param(shape, METHODS, marks=pytest.mark.exhaustive) for shape in SHAPES),
    ],
)
def test_every_solver_sends_and_reduces_what_it_does_in_a_real_run(tmp_path, run, shape, methods):
    variants = {
        "cg_form": "recompute",
        "preconditioner": sorted({each.get("preconditioner", "none") for each in methods}),
    }
    keys = SHAPES[shape] | {"variants": variants | SHAPES[shape].get("variants", {})}
    simulated = simulate(
        tmp_path / "simulated", study(**keys, solvers=NAMES, iterations=9, steps=2), machine((1, 0, 0))
    )
    assert len(simulated) == len(methods)
    for each in simulated:
        point = each.point
        layout = (point.layout.ranks, point.layout.threads)
        real = run(point.series.driver, keys["deck"], *point.arguments.split(), workers=layout)
        assert counts(each.record) == counts(real.record), point.series.label
        assert each.record["traffic"]["messages"] > 0


def test_memory_is_shared_within_a_numa_domain_and_the_cache_spares_it(tmp_path):
    text = study(cells="2000x2000", workers=[1, 2, 4]) + study(
        name="spread", cells="2000x2000", workers=2, placement="spread"
    )
    text += study(name="small", cells="100x100", workers=1) + study(name="about the cache", cells="128x256", workers=1)
    described = machine((0.001, 0, 0), memory="20 GB/s", core="8 GB/s")
    *large, small, full = simulate(tmp_path, text, described)
    for each, bandwidth in zip(large, (8e9, 10e9, 20e9, 16e9), strict=True):
        assert each.record["machine"]["caches"]["in_use"] == each.point.workers * 2**20
        assert each.time == pytest.approx(each.record["traffic"]["modelled_bytes"] / bandwidth, rel=0.01)
    assert small.time == pytest.approx(48 * 100**2 * 0.001e-9, rel=0.06)

    load = full.record["memory"]["working_set"] / 2**20
    (half,) = simulate(tmp_path / "half", study(cells="128x256", workers=1), f"effective_cache = {load}\n{described}")
    assert half.time == pytest.approx(full.record["traffic"]["modelled_bytes"] / 8e9 / 2, rel=0.01)
    assert half.time < full.time < 2 * half.time


@pytest.mark.parametrize(
    ("described", "within"), [(machine(core="1 GB/s"), 0.15), (machine((1, 10, 2)), 0.25)], ids=["bytes", "stencils"]
)
def test_the_operations_add_up_to_the_dry_run(tmp_path, described, within):
    """The dry run leaves out a step's residuals. It also leaves out the arithmetic of multigrid's coarse levels."""
    forms = {"cg_form": ["keep", "recompute"]}
    text = study(cells="3000x3000", workers=1, solvers=NAMES, iterations=480, variants=forms)
    for each in simulate(tmp_path, text, described):
        more = 0.9 * (each.point.series.solver == "mgcg" and within > 0.2)
        assert 1 - within < each.time / each.point.expected < 1 + within + more, each.point.series.label


def test_a_dry_run_charges_no_hours_for_simulated_nodes(tmp_path):
    output = sweep(tmp_path, study(nodes=[2, 4]), machine(), "--dry-run")
    assert "of one core to simulate" in output
    assert "node-hours" not in output


def test_a_reduction_takes_a_latency_for_each_doubling_of_the_nodes(tmp_path):
    for each in simulate(tmp_path, study(nodes=[2, 4]), machine(latency="1 ms")):
        done = each.record["counts"]
        hops = done["reductions"] * math.log2(each.point.layout.nodes) + done["halo_exchanges"]
        assert each.time == pytest.approx(hops * 1e-3, rel=0.02)


def test_the_ranks_of_a_node_share_its_link(tmp_path):
    """Two nodes meet along 4000 cells, as four messages each way or as one."""
    text = study(cells="4000x8000", nodes=2, drivers=["mpi", "hybrid"], splits="1x*", variants={"grid": "4x2"})
    for each in simulate(tmp_path, text, machine(link="1 MB/s")):
        crossing = each.record["counts"]["halo_exchanges"] * 4000 * 8
        assert each.record["steady"]["phases"]["halo_wait"]["max"] == pytest.approx(crossing / 1e6, rel=0.01)


def test_threads_and_ranks_pay_their_own_latencies(tmp_path):
    text = study(workers=2, drivers=["mpi", "omp"])
    for name, payer in {"thread_latency": "omp", "local_latency": "mpi"}.items():
        for each in simulate(tmp_path / name, text, machine((0.001, 0, 0), **{name: "1 ms"})):
            hops = each.record["counts"]["reductions"] + each.record["counts"]["halo_exchanges"]
            assert each.time == pytest.approx(hops * 1e-3 * (each.point.series.driver == payer), abs=2e-3)


@pytest.mark.parametrize(
    "work",
    [
        {"deck": "problem2-3d", "cells": "800x800x800", "solvers": "cacg", "iterations": 8},
        {"deck": "problem6", "solvers": "ppcg", "iterations": 1},
    ],
    ids=["tiles at the limit for hiding a halo", "threads that run many rounds ahead"],
)
def test_threads_keep_up_with_ranks_where_messages_are_free(tmp_path, work):
    described = machine((1, 0, 0)).replace("numa:2 l2:2", "numa:2 l2:64")
    ranks, threads = simulate(tmp_path, study(**work, nodes=1, drivers=["mpi", "hybrid"], splits="numa"), described)
    assert threads.time == pytest.approx(ranks.time, rel=0.03)


def test_the_long_range_exchange_carries_the_mesh_over_each_link(tmp_path):
    text = study(deck="exchange", cells="1000x1000", nodes=4, iterations=1, variants={"sharing": "window"})
    (each,) = simulate(tmp_path, text, machine(link="1 MB/s"))
    assert each.record["steady"]["phases"]["exchange"]["max"] == pytest.approx(8 * 3 / 4, rel=0.01)


def test_a_sweep_and_a_machine_of_the_last_release_run_as_fixed_work_and_are_labelled(tmp_path):
    described = 'launcher = "simgrid"\nnodes = 3\ncores = 4\n[network]\nbandwidth = "1 GB/s"\nlatency = "1 ms"\n'
    described += 'local_bandwidth = "9 GB/s"\nlocal_latency = "1 us"'
    text = '[runs]\nrepeats = 6\n[[study]]\nkind = "strong"\neps = 1e-8\n'
    text += 'solvers = ["cg-classic", "cacg"]\nnodes = [2, 3]\n'
    assert "runs 16 iterations a step" in sweep(tmp_path, text, described)
    found = stored(tmp_path)
    assert found.simulated
    assert len(found.runs) == len(found.points) == 8
    for each in found.runs:
        record = each.record
        assert (each.counts, each.unchecked, record["status"]) == (True, None, "fixed_work")
        assert record["build"]["simulated"]
        assert set(record["summary"].values()) == {record["steps"][0]["residual"]} == {None}

    said = " ".join(heatscale(tmp_path, "report", "out").split())
    assert "Between methods, by the time of an iteration: - On 2 to 3 nodes, use cacg." in said
    assert "each point ran once and has no interval" in said
    assert "95%" not in said
    assert "repeats" not in said
    with (tmp_path / "out/summary.csv").open(encoding="utf-8-sig") as file:
        assert {(row["source"], row["time_s_low"]) for row in csv.DictReader(file)} == {("simulated", "")}

    again = simulate(tmp_path / "again", text, described)
    assert {each.point.id: each.time for each in found.runs} == {each.point.id: each.time for each in again}
    assert "No significant regression" in heatscale(tmp_path, "compare", "out", "again/out")


def test_the_log_claims_no_answer(tmp_path):
    (each,) = simulate(tmp_path, study(workers=2, wrapper=["env"]), machine((1, 0, 0)))
    log = (tmp_path / "out" / each.files / "tea.out").read_text()
    assert "every time is simulated, and no answer was computed" in log
    assert not any(word in log for word in ("Final U", "PASSED", "Energy", "Conduction error"))


@pytest.mark.parametrize(
    ("text", "described", "message", "status"),
    [
        (study(workers=2, variants={"halo": "rma"}), machine(), "--halo but p2p or shm cannot be simulated", 1),
        (study(workers=2, drivers="omp", variants={"threading": "loop"}), machine(), "loop cannot be simulated", 1),
        (study(workers=2), machine((1, -1, 0)), "must be the nanoseconds of", 2),
        (study(workers=2), machine().replace("cg-classic-2d", "other"), "has no 'cg-classic-2d'", 2),
        (study(workers=2), 'calibration = "zen4"\n' + machine(), "did you mean 'zen5'", 2),
        (study(nodes=5000, cells="1000x1000"), machine().replace("nodes = 4", "nodes = 5000"), "the 16384 that", 2),
    ],
    ids=["rma", "loop", "negative", "missing", "unknown", "huge"],
)
def test_what_cannot_be_simulated_is_refused(tmp_path, text, described, message, status):
    assert message in sweep(tmp_path, text, described, exit=status)


def test_the_fit_finds_the_times_that_made_its_samples():
    def sample(stencils, rows, missed):
        return Sample(stencils, rows, missed, stencils * (2 + 5 * missed) + rows * 30)

    assert fit(sample(1000, 2, 0), sample(900, 15, 0), sample(1e5, 50, 0.8)) == pytest.approx((2, 30, 5))
    assert fit(Sample(10, 1, 0, 21), Sample(10, 5, 0, 19), Sample(100, 1, 0.5, 150)) == (2, 0, 0)


def test_the_effective_cache_is_where_the_time_has_risen_halfway():
    assert halfway({0.125: 1, 0.25: 1, 0.5: 1.5, 1: 3.5, 2: 3}) == pytest.approx(0.625)
    assert halfway({0.25: 1, 0.5: 1.3, 2: 1.1}) == 1


def test_calibrate_replaces_no_file(tmp_path):
    (tmp_path / "mine.toml").write_text("mine")
    assert "exists" in heatscale(tmp_path, "calibrate", "mine.toml", exit=2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.exhaustive
@needs_two_cores
def test_a_calibrated_machine_runs_every_solver(tmp_path):
    said = heatscale(tmp_path, "calibrate", "mine.toml", "--rounds", 1, "--check", exit=None)
    assert f"of {18 * len(NAMES)} are over 25%" in said
    described = (tmp_path / "mine.toml").read_text()
    assert len(tomllib.loads(described)["arithmetic"]) == 2 * (len(NAMES) + 1)
    runs = simulate(tmp_path / "use", study(workers=2, solvers=NAMES), described)
    assert [each.counts for each in runs] == [True] * len(NAMES)
