"""The kernels of every device driver, and the answers of OpenCL and OpenMP offload, on the GPU."""

import subprocess

import pytest

from gpu import needs_gpu
from matrix import CASES_2D, METHODS, SOLVERS, assert_answers, each, solve_all
from test_answers import PUBLISHED

pytestmark = needs_gpu

MULTIGRID = {"solver": "mgcg"}


@pytest.fixture
def driver(request, build):
    if not (build / f"heatscale-{request.param}").exists():
        pytest.skip(f"heatscale-{request.param} is not built")
    return request.param


@pytest.mark.parametrize("driver", ["cuda", "opencl", "target"], indirect=True)
def test_each_operation_matches_the_reference(build, driver):
    subprocess.run([build / f"tests/test_kernels-{driver}"], check=True)


@pytest.mark.parametrize("driver", ["opencl"], indirect=True)
def test_every_method_solves_every_case(build, expected, driver):
    jobs = each([*CASES_2D, "box3d"], METHODS) + each(["problem4", "problem2-3d"], [{"solver": "cg"}, MULTIGRID])
    assert_answers(solve_all(build, driver, 1, jobs), expected | PUBLISHED)


@pytest.mark.parametrize(
    ("driver", "ranks"), [("target", 1), ("target", 2), ("opencl", 2), ("opencl", 3)], indirect=["driver"]
)
def test_every_solver_solves_small_problems(build, expected, driver, ranks):
    """They are small since ranks take turns on a GPU, and a launch by GCC's runtime is slow."""
    jobs = each(["problem1"], SOLVERS) + each(["point"], [MULTIGRID])
    if ranks == 1:
        jobs += each(["problem1-3d"], METHODS)
    assert_answers(solve_all(build, driver, ranks, jobs), expected | PUBLISHED)


@pytest.mark.parametrize("driver", ["opencl", "target"], indirect=True)
def test_the_record_names_the_gpu_and_a_run_repeats_exactly(run, driver):
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=True).stdout
    first, second = (run(driver, "problem3", "--steps", "1", "--solver", "mgcg").record for _ in range(2))
    assert first["machine"]["gpu"] in listing
    assert first["summary"] == second["summary"]
