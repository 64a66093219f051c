"""The three paths between GPUs, on an emulated device: MPI, NCCL (emulated too) and threads."""

import itertools

import pytest

from matrix import METHODS, assert_answers, solve_all
from test_comm import check_cells
from test_planted_faults import planted

PATHS = pytest.mark.parametrize(
    ("driver", "workers", "halos"),
    [("mpi", (3, 1), ["p2p", "nccl"]), ("omp", (1, 3), ["p2p"])],
    ids=["ranks", "threads"],
)


@pytest.mark.parametrize(
    ("driver", "workers", "halos"), [("mpi", (4, 1), ["p2p", "neighbor", "nccl"]), ("omp", (1, 6), ["p2p"])]
)
def test_streams_and_their_recordings_move_the_right_cells(build, driver, workers, halos):
    check_cells(build, driver, workers, "streams", *halos)


@PATHS
def test_answers_and_faults(build, driver, workers, halos, expected):
    variants = [{"halo": halo, "kernels": "emulated"} for halo in halos]
    sound = [
        {**variant, **method, "deck": "point"}
        for variant, method in itertools.product(variants, METHODS)
        if method["solver"] != "jacobi"
    ]
    sound += [{**variants[-1], "deck": deck, "solver": "mgcg"} for deck in ("exchange", "box3d")]
    faulty = [job for job in planted(variants) if job["deck"] == "problem2" and "mirror" in job and "iterations" in job]
    faulty.append({**faulty[-1], "fault": "omit-on-device:1"})
    solved = solve_all(build, driver, workers, sound + faulty)
    assert_answers(solved[: len(sound)], expected)
    for job, result in solved[len(sound) :]:
        assert ("communication is faulty" in result["fault"]) == (job["fault"] != "none:"), job


def test_passes_without_a_rim_take_the_iterations_of_one_worker(build):
    jobs = [
        {"deck": deck, "kernels": "emulated", "noise": 0.5, "steps": 1, "iterations": 9, "preconditioner": "jac_diag"}
        for deck in ("oblong", "box3d")
    ]
    alone, together = (solve_all(build, "omp", (1, threads), jobs) for threads in (1, 8))
    for (_, one), (_, eight) in zip(alone, together, strict=True):
        assert eight["checksum"] == pytest.approx(one["checksum"], rel=1e-12)


def test_nccl_is_refused_without_a_gpu(run):
    (message,) = run("mpi", "problem1", "--halo", "nccl", exit=2).messages
    assert "only with heatscale-cuda" in message
