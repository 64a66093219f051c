"""The portable kernels: as `--kernels reference`, on OpenCL, and under OpenMP offload on the host."""

import functools
import json
import os
import re
import signal
import subprocess

import pytest

from conftest import find_deck
from matrix import CASES_2D, METHODS, SOLVERS, assert_answers, each, solve_all
from test_answers import PUBLISHED

# PoCL's device without threads is the quicker on small meshes, and when ranks share cores.
ON_HOST = {"OMP_TARGET_OFFLOAD": "DISABLED", "POCL_DEVICES": "basic"}
DEVICES = ["opencl", "target"]
MULTIGRID = {"solver": "mgcg"}


@functools.cache
def has_opencl_device(build):
    command = [build / "heatscale-opencl", find_deck("problem1"), "--out", os.devnull]
    return (
        b"finds no device"
        not in subprocess.run(command, env=os.environ | ON_HOST, capture_output=True, check=False).stderr
    )


@pytest.fixture(autouse=True)
def _needs_its_driver(request, build):
    driver = getattr(request.node, "callspec", None) and request.node.callspec.params.get("driver")
    if driver in DEVICES and not (build / f"heatscale-{driver}").exists():
        pytest.skip(f"heatscale-{driver} is not built")
    if driver == "opencl" and not has_opencl_device(build):
        pytest.skip("there is no OpenCL device")


def solve(build, driver, workers, jobs, answers, kernels="reference"):
    solved = solve_all(build, driver, workers, [job | {"kernels": kernels} for job in jobs], env=ON_HOST)
    assert_answers(solved, answers)
    assert {result["table"] for _, result in solved} == {driver if driver in DEVICES else kernels}


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize("driver", ["mpi", *DEVICES])
def test_every_solver_gives_the_known_answers(build, expected, driver, ranks):
    jobs = each(["problem1"], METHODS) + each(["point", "problem1-3d"], SOLVERS) + each(["exchange"], [MULTIGRID])
    solve(build, driver, ranks, jobs, expected | PUBLISHED)


@pytest.mark.parametrize(("driver", "workers"), [("mpi", 1), ("hybrid", (2, 2))])
def test_every_solver_runs_on_the_required_operations_alone(build, expected, driver, workers):
    solve(build, driver, workers, each(["point", "problem1-3d"], METHODS), expected | PUBLISHED, "required")


def test_no_solver_reads_a_halo_that_is_under_way(build, expected):
    """In a debug build, such as that of `make test-asan`, those cells are NaN."""
    solve(build, "omp", 2, each(["point"], SOLVERS) + each(["problem1-3d"], [MULTIGRID]), expected | PUBLISHED)


@pytest.mark.parametrize("kernels", ["reference", "required"])
def test_the_portable_kernels_run_in_parallel_loops(build, kernels):
    """The meshes are large enough to be cut into slabs."""
    jobs = [{"deck": deck, "cells": cells, "steps": 1} for deck, cells in (("oblong", "70x61"), ("box3d", "17x16x15"))]
    tuned = {job["deck"]: {"U": result["U"]} for job, result in solve_all(build, "omp", 1, jobs)}
    methods = [method for method in METHODS if method["solver"] != "jacobi"]
    jobs = [{**job, **method, "threading": "loop"} for job in jobs for method in methods]
    solve(build, "omp", 2, jobs, tuned, kernels)


@pytest.mark.exhaustive
@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize("driver", ["mpi", *DEVICES])
def test_every_method_solves_every_case(build, expected, driver, ranks):
    solve(build, driver, ranks, each([*CASES_2D, "box3d"], METHODS), expected)


@pytest.mark.exhaustive
@pytest.mark.parametrize("driver", DEVICES)
def test_each_operation_matches_the_reference(build, driver):
    subprocess.run([build / f"tests/test_kernels-{driver}"], env=os.environ | ON_HOST, check=True)


@pytest.mark.parametrize("driver", ["target"])
def test_no_kernel_overflows_the_stack_that_gcc_gives_it(build, driver):
    """A larger frame ends a run on an NVIDIA GPU with an illegal memory access."""
    ptx = (build / f"heatscale-{driver}").read_bytes().decode("latin-1")
    functions = re.findall(r"BEGIN FUNCTION DEF: (thread_\w+)(.*?)\n}\n(?=.{0,3}//)", ptx, re.DOTALL)
    if not functions:
        pytest.skip("this build has no PTX from GCC")
    frames = {name: int(size) for name, body in functions for size in re.findall(r"%frame,%sspprev,(\d+)", body)}
    assert frames, "CG's state, at least, is on the stack"
    assert {name: size for name, size in frames.items() if size > 120} == {}


def test_the_record_names_the_kernels(run):
    tuned, reference = (run("omp", "problem1", "--kernels", name).record for name in ("tuned", "reference"))
    assert (tuned["machine"]["kernels"], reference["machine"]["kernels"]) == ("tuned", "reference")
    assert reference["status"] == "passed"
    assert reference["machine"]["isa"] is None


@pytest.mark.parametrize("driver", DEVICES)
def test_an_interrupted_run_resumes_on_the_cpu(start, run, driver):
    stopped = start(driver, "problem1", "--steps", "1000000", env=ON_HOST).under_way().interrupt(signal.SIGUSR1)
    machine = stopped.record["machine"]
    assert machine["kernels"] == "reference"
    assert bool(machine["gpu"]) == (driver == "opencl")  # the host is not named twice
    steps = ("--steps", stopped.last_step + 1)
    resumed = run("omp", "problem1", *steps, "--restart", stopped.folder / "tea.checkpoint.h5").record
    assert resumed["summary"]["U"] == pytest.approx(run("omp", "problem1", *steps).record["summary"]["U"], rel=1e-10)


@pytest.mark.parametrize(("driver", "words"), [("opencl", "no device"), ("target", "OMP_TARGET_OFFLOAD=DISABLED")])
def test_without_a_device_the_run_is_refused(run, tmp_path, driver, words):
    hidden = {"OCL_ICD_VENDORS": tmp_path, "OCL_ICD_FILENAMES": None, "OMP_TARGET_OFFLOAD": None}
    refused = run(driver, "problem1", env=hidden | {"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": ""}, exit=3)
    assert words in refused.message
    assert refused.record is None


@pytest.mark.parametrize("driver", DEVICES)
def test_a_plan_needs_no_device(build, root, tmp_path, driver):
    def plan(*options):
        command = [build / f"heatscale-{driver}", root / "configs/decks/problem1.in", "--plan", "1", *options]
        hidden = os.environ | {"OCL_ICD_VENDORS": str(tmp_path)}
        return subprocess.run(command, env=hidden, capture_output=True, text=True, check=False)

    assert json.loads(plan().stdout)["cost"]["bytes"] == 40
    for option, value in (("--gpu-buffers", "device"), ("--cg-form", "keep")):
        refused = plan(option, value)
        assert refused.returncode == 2
        assert f"{option} {value}" in refused.stderr
