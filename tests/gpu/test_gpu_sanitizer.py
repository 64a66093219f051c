"""Every solver, and the paths between GPUs, under compute-sanitizer."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from conftest import find_deck, placed
from gpu import needs_gpu
from matrix import METHODS

SANITIZER = shutil.which("compute-sanitizer")

pytestmark = [
    needs_gpu,
    pytest.mark.skipif(not SANITIZER, reason="compute-sanitizer is not on PATH"),
    pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck", "synccheck"]),
]


@pytest.fixture
def assert_clean(build, tmp_path, tool):
    """Runs each method on each mesh. Racecheck spends seconds a job on the host, so its jobs run side by side."""

    def check(driver, workers, meshes, methods, env=None):
        def run(name, jobs):
            (tmp_path / name).write_text("\n".join(jobs))
            command, variables = placed(driver, workers, env=env)
            command += [SANITIZER, "--tool", tool, "--error-exitcode", "9", build / f"tests/matrix-{driver}", name]
            done = subprocess.run(
                command, env=variables, cwd=tmp_path, capture_output=True, text=True, timeout=600, check=False
            )
            assert done.returncode == 0, done.stdout + done.stderr
            assert done.stdout.count('"fault": ""') == len(jobs)

        jobs = [
            f"{find_deck(deck)}\tcells={cells} steps=1 iterations=3 " + " ".join(f"{k}={v}" for k, v in method.items())
            for deck, cells in meshes.items()
            for method in methods
        ]
        shares = min(len(jobs), len(os.sched_getaffinity(0)), 16) if tool == "racecheck" else 1
        with ThreadPoolExecutor(shares) as pool:
            list(pool.map(lambda n: run(f"jobs{n}", jobs[n::shares]), range(shares)))

    return check


def test_the_solvers_are_clean(assert_clean):
    """The meshes are odd, and span more than one team along every axis."""
    assert_clean("cuda", 1, {"exchange": "131x23", "box3d": "35x33x5"}, METHODS)


@pytest.mark.parametrize(("driver", "workers"), [("cuda-threads", (1, 4)), ("cuda", (2, 1))])
def test_the_paths_are_clean(assert_clean, tool, driver, workers):
    methods = [{"solver": solver} for solver in ("cg", "cacg", "mgcg")]
    # The other tools are too slow for graphs, each of which holds a whole batch of iterations.
    env = {"CUDA_LAUNCH_BLOCKING": int(tool != "memcheck")}
    assert_clean(driver, workers, {"oblong": "131x71", "box3d": "35x33x9"}, methods, env)
