"""Sweeps that fit themselves to the machine, and what they say that they will cost."""

import math
import re

import pytest
from sweeping import ALONE, ONCE, heatscale, stored, sweep

from conftest import BUILD, ROOT
from heatscale import model
from heatscale.sweep import forecast
from heatscale.sweep.machine import load_machine
from heatscale.sweep.plan import make_plan
from heatscale.sweep.settings import duration
from heatscale.sweep.sizing import mesh_for
from heatscale.sweep.spec import load_sweep

MIB = 2**20
NODE = 'scheduler = "slurm"\ntopology = "pack:2 numa:2 l3:2(size={}MiB) l2:4(size=1MiB) core:1 pu:2"\n'


def planned(tmp_path, monkeypatch, sweep_file, l3=32, more="nodes = 1"):
    monkeypatch.setenv("HEATSCALE_BUILD", str(BUILD))
    (tmp_path / "node.toml").write_text(NODE.format(l3) + more)
    return make_plan(load_sweep(sweep_file), load_machine(tmp_path / "node.toml"))


def written(tmp_path, text):
    (tmp_path / "sweep.toml").write_text(text)
    return tmp_path / "sweep.toml"


def test_the_model_adds_up_its_terms():
    work, ceilings = model.Work(8e9, 100, 200, 300, 1e6), model.Ceilings(4e9, 1e-6, 1e9, 1e-5, 1e-4)
    times = model.expected(work, ceilings)
    assert (times.memory, times.halos, times.reductions, times.launches) == pytest.approx((2, 1.2e-3, 3e-3, 1e-2))
    assert times.total == pytest.approx(2.0142)


def test_meshes_are_rounded_away_from_the_cache():
    assert (mesh_for(4, [1e5, 1.01e6], 2), mesh_for(0.25, [1.01e6, 1e8], 2)) == ("2100x2100", "500x500")
    assert mesh_for(1, [1.01e6], 3) == "110x110x110"


@pytest.mark.parametrize("l3", [pytest.param(2, marks=pytest.mark.exhaustive), 96])
def test_smp_is_out_of_each_machines_cache_and_long_enough_to_time(tmp_path, monkeypatch, l3):
    tasks = planned(tmp_path, monkeypatch, ROOT / "configs/sweeps/smp.toml", l3).tasks
    for task in tasks:
        point, cache = task.point, (l3 * math.ceil(task.point.workers / 4) + task.point.workers) * MIB
        assert task.estimate.cache == cache
        assert task.estimate.solve >= 0.099
        assert "--noise" in point.arguments
        if point.study.name == "strong in cache":
            assert task.estimate.working_set <= cache / 4
        elif point.study.kind != "size":
            assert task.estimate.working_set >= 4 * cache
    classic = {task.point.series.label for task in tasks if task.point.series.solver == "cg-classic"}
    assert classic == {"mpi", "omp, threading=loop"}


def test_cluster_has_a_rank_for_each_domain_and_leaves_out_what_does_not_fit(tmp_path, monkeypatch, capsys):
    plan = planned(tmp_path, monkeypatch, ROOT / "configs/sweeps/cluster.toml", more='nodes = 8\nmemory = "6 GiB"')
    strong = [task.point for task in plan.tasks if task.point.study.name == "strong 2D"]
    assert [point.layout.ranks // 8 for point in strong if point.layout.nodes == 8] == [32, 8, 4, 2]
    assert {point.layout.nodes for point in strong} == {2, 4, 8}
    assert "study 'strong 2D', mpi, as 32 x 1 at" in capsys.readouterr().err


def test_cluster_falls_back_on_two_ranks_a_node_where_no_topology_is_known(tmp_path, monkeypatch):
    monkeypatch.setenv("HEATSCALE_BUILD", str(BUILD))
    (tmp_path / "node.toml").write_text('scheduler = "slurm"\nnodes = 1\ncores = 8')
    plan = make_plan(load_sweep(ROOT / "configs/sweeps/cluster.toml"), load_machine(tmp_path / "node.toml"))
    assert {str(point.layout) for point in plan.manifest.points} == {"8 x 1", "2 x 4"}


def test_each_node_count_gets_a_job_as_long_as_its_estimate(tmp_path):
    text = (
        '[runs]\nbudget = "1s"\n[[study]]\nkind = "strong"\ndrivers = "mpi"\nnodes = [1, 64]\ncells = "30000x30000"\n'
    )
    text += "steps = 1\niterations = 1000"
    machine = NODE.format(32) + 'nodes = 64\nbandwidth = "100 GB/s"\n'
    output = sweep(tmp_path, text, machine, "--dry-run")
    table = [line.split() for line in output.splitlines() if line.startswith("# strong ")]
    assert [row[-6] for row in table] == ["28,125,000", "439,453"]
    assert float(table[0][-2]) == pytest.approx(9e8 * 1000 * 40 / 100e9, rel=0.05)

    assert re.findall(r"#SBATCH --nodes=(\d+)", output) == ["1", "64"]
    runs = [9 * float(row[-1]) for row in table]  # with the warm-up
    walltimes = list(map(duration, re.findall(r"#SBATCH --time=(\S+)", output)))
    assert walltimes == pytest.approx([2 * seconds + 330 for seconds in runs], rel=0.01, abs=45)
    hours = float(re.search(r"In all: (\S+) node-hours", output)[1])
    assert hours == pytest.approx((runs[0] + 64 * runs[1]) / 3600, rel=0.07)


@pytest.mark.parametrize(
    ("key", "walltime"), [("", 46 * 60), ('max_walltime = "30m"', 1800), ('walltime = "3h"', 10800)]
)
def test_the_budget_and_the_machine_limit_a_job(tmp_path, monkeypatch, key, walltime):
    text = '[runs]\nmax_repeats = 100000\nbudget = "40m"\n[[study]]\nkind = "strong"\ndrivers = "omp"\nworkers = 1'
    plan = planned(tmp_path, monkeypatch, written(tmp_path, text), more=f"nodes = 1\n{key}")
    assert forecast.cost(plan, plan.tasks).walltime == walltime


def test_estimates_stand_beside_the_measurements(tmp_path):
    sweep(tmp_path, ONCE + '[[study]]\nkind = "strong"\ndeck = "problem1"\ndrivers = "omp"\nworkers = 1', ALONE)
    (run,) = stored(tmp_path).runs
    *_, row, total = heatscale(tmp_path, "status", "out", "--estimates").splitlines()
    assert float(row.split()[-4]) == pytest.approx(run.time / run.point.expected, rel=0.06)
    assert float(total.split()[-1]) == pytest.approx(run.wall / run.point.expected_wall, abs=0.01)
