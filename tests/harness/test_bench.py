"""The benchmark's cases, ceilings and tables."""

import itertools
import math
import re

import pytest
from sweeping import heatscale, stored
from synthetic import MPI, SIZE, Sweep

from conftest import BUILD
from heatscale.bench.cases import CHOICES, LEARNT, bench_sweep, mesh, select
from heatscale.bench.decks import write_stretched_deck
from heatscale.bench.solves import Ceiling, ceiling, print_table, unblocked_seconds
from heatscale.sweep.machine import load_machine
from heatscale.sweep.plan import make_plan


def test_meshes():
    assert mesh("prime", 2, 4e6) == [2003, 2011]
    assert mesh("prime", 3, 4e6) == [163, 167, 173]
    assert mesh("power-of-two", 3, 4e6) == [128, 128, 256]
    assert mesh("oblong", 2, 4e6) == [10000, 401]
    assert mesh("narrow", 2, 4e6) == [64, 62501]
    assert mesh("narrow", 3, 4e6) == [64, 251, 257]
    assert math.prod(mesh("tenfold", 2, 4e6)) == pytest.approx(4e7, rel=0.01)


def test_memory_is_the_ceiling_only_out_of_cache():
    probe = {"bandwidth": 1e10, "halo_latency": 1e-6, "reduction_latency": 3e-6, "launch_latency": None}
    record = {
        "counts": {"halo_exchanges": 100, "reductions": 200, "operator_applications": 100},
        "machine": {"gpu": None, "caches": {"in_use": 1e7}},
        "traffic": {"modelled_bytes": 5e9},
    }
    assert ceiling(record | {"memory": {"working_set": 1e8}}, probe) == Ceiling(0.5, "memory")
    assert ceiling(record | {"memory": {"working_set": 1e6}}, probe) == Ceiling(pytest.approx(7e-4), "latency")


def test_the_unblocked_bound_is_only_for_blocked_solvers():
    def seconds(**more):
        return unblocked_seconds({"traffic": {"modelled_bytes": 1000, **more}}, {"bandwidth": 500})

    assert [seconds(unblocked_bytes=4000), seconds(unblocked_bytes=1000)] == [8, None]


def test_rates_leave_the_set_up_out(capsys):
    sweep = Sweep(repeats=1)
    sweep.probe(sweep.add(MPI, 1, SIZE, compute=9), 2e9)
    for run in sweep.results().runs:
        run.record.update(iterations=300, counts={"halo_exchanges": 0, "reductions": 0})
        run.record["counts"]["operator_applications"], run.record["problem"]["steps"] = 300, 3
        run.record.update(time={"solve": 9, "setup": 6}, steady={"time": 3})
        run.record.update(traffic={"modelled_bytes": 3e9, "unblocked_bytes": 9e9})
    print_table(sweep.results())
    assert capsys.readouterr().out.split()[-7:] == ["6.000", "1.0000", "10", "1.0", "memory", "50%", "150%"]


def planned(tmp_path, monkeypatch, full=False, **lists):
    """The points on a node so large that a narrow mesh of the stock deck would be too stiff to solve."""
    monkeypatch.setenv("HEATSCALE_BUILD", str(BUILD))
    (tmp_path / "node.toml").write_text('scheduler = "slurm"\nnodes = 1\ncores = 256')
    machine = load_machine(tmp_path / "node.toml")
    selection = select(dict.fromkeys([*CHOICES, *LEARNT]) | lists, None, 1, full)
    return make_plan(bench_sweep(selection, machine, tmp_path), machine).manifest.points


def test_every_shape_can_run_on_a_large_node(tmp_path, monkeypatch):
    points = planned(tmp_path, monkeypatch, solvers="mgcg", drivers="omp")
    assert len({point.cells for point in points}) == 2 * len(CHOICES["shapes"])


@pytest.mark.parametrize("sides", [[64, 62501], [10000, 401], [64, 251, 257]])
def test_every_shape_has_square_cells_and_the_stock_volume(tmp_path, sides):
    lengths = re.findall(r"^[xyz]max=(.*)", write_stretched_deck(sides, tmp_path).read_text(), re.MULTILINE)
    spacing = 10 / math.prod(sides) ** (1 / len(sides))
    assert [float(length) for length in lengths] == pytest.approx([spacing * cells for cells in sides])


@pytest.mark.parametrize(
    ("full", "shapes", "drivers"), [(False, ["prime"], ["mpi"]), (True, ["prime", "narrow"], ["mpi", "omp"])]
)
def test_preconditioners_run_on_the_first_shape_with_one_driver(tmp_path, monkeypatch, full, shapes, drivers):
    points = planned(
        tmp_path, monkeypatch, full, solvers="cg,jacobi,mgcg", drivers="mpi,omp", dims="2", shapes="prime,narrow"
    )
    assert {(point.study.name, point.series.label) for point in points if "preconditioner" in point.arguments} == {
        (f"2D {shape} cg", f"{driver}, preconditioner={name}")
        for shape, driver, name in itertools.product(shapes, drivers, ["jac_diag", "jac_block"])
    }


def test_each_driver_gets_the_variants_that_it_accepts(tmp_path, monkeypatch):
    points = planned(tmp_path, monkeypatch, solvers="mgcg", drivers="mpi,omp", dims="2", shapes="prime")
    variants = [value for point in points for _, value in point.series.options]
    assert variants == ["neighbor", "rma", "shm", "loop"]


def test_a_selection_is_run_and_printed(tmp_path):
    parts = "solves,start-up,set-up,output,restart"
    options = f"--parts {parts} --solvers cg --drivers omp --dims 3 --shapes prime --workers 1 -o out"
    output = heatscale(tmp_path, "bench", *options.split())
    for case in ("prime cg .* omp ", "prime cg .* omp, threading=loop", "start-up", "set-up", "output", "restart"):
        assert re.search(rf"^3D {case}.* ([\d.]+%|-)$", output, re.MULTILINE), output
    found = stored(tmp_path)
    assert [run.record["status"] for run in found.runs if run.counts] == ["fixed_work"] * 4
    assert found.probe(found.points[0])["bandwidth"] > 0
    assert "already holds" in heatscale(tmp_path, "bench", *options.replace(parts, "solves").split())


def test_a_folder_is_refused_where_there_are_no_solves_to_keep(tmp_path):
    assert "-o keeps the solves" in heatscale(tmp_path, "bench", "--parts", "start-up", "-o", ".", exit=2)
    assert not list(tmp_path.iterdir())


def test_an_unknown_choice(tmp_path):
    assert "did you mean 'mgcg'?" in heatscale(tmp_path, "bench", "--solvers", "cg,mgc", exit=2)
