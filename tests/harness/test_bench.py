"""The benchmark's cases, ceilings and tables."""

import math
import re

import pytest
from sweeping import heatscale, stored

from heatscale.bench.cases import mesh
from heatscale.bench.solves import Ceiling, ceiling, unblocked_seconds


def test_meshes():
    assert mesh("prime", 2, 4e6) == [2003, 2011]
    assert mesh("prime", 3, 4e6) == [163, 167, 173]
    assert mesh("power-of-two", 3, 4e6) == [128, 128, 256]
    assert mesh("oblong", 2, 4e6) == [10000, 401]
    assert math.prod(mesh("tenfold", 2, 4e6)) == pytest.approx(4e7, rel=0.01)


def test_memory_is_the_ceiling_only_out_of_cache():
    probe = {"bandwidth": 1e10, "halo_latency": 1e-6, "reduction_latency": 3e-6, "launch_latency": None}
    record = {
        "driver": "mpi",
        "counts": {"halo_exchanges": 100, "reductions": 200, "operator_applications": 100},
        "machine": {"caches": {"in_use": 1e7}},
        "traffic": {"modelled_bytes": 5e9},
    }
    assert ceiling(record | {"memory": {"working_set": 1e8}}, probe) == Ceiling(0.5, "memory")
    assert ceiling(record | {"memory": {"working_set": 1e6}}, probe) == Ceiling(pytest.approx(7e-4), "latency")


def test_the_unblocked_bound():
    def seconds(solver):
        record = {"method": {"solver": solver, "inner_steps": 9}, "problem": {"cells": [10, 10, 1]}, "iterations": 5}
        return unblocked_seconds(record, {"bandwidth": 500})

    assert [seconds(solver) for solver in ("jacobi", "ppcg", "cg")] == [40, 408, None]


def test_a_selection_is_run_and_printed(tmp_path):
    parts = "solves,start-up,set-up,output,restart"
    options = f"--parts {parts} --solvers cg --drivers omp --dims 3 --shapes prime --workers 1 -o out"
    output = heatscale(tmp_path, "bench", *options.split())
    for case in ("prime cg .* omp ", "prime cg .* omp, threading=loop", "start-up", "set-up", "output", "restart"):
        assert re.search(rf"^3D {case}.* ([\d.]+%|-)$", output, re.MULTILINE), output
    found = stored(tmp_path)
    assert [run.record["status"] for run in found.runs if run.counts] == ["fixed_work"] * 2
    assert found.probe(found.points[0])["bandwidth"] > 0


def test_an_unknown_choice(tmp_path):
    assert "did you mean 'mgcg'?" in heatscale(tmp_path, "bench", "--solvers", "cg,mgc", exit=2)
