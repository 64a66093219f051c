"""Each fault of tests/c/faults.h, in each way of communicating, must fail the run by itself."""

import itertools

import pytest

from conftest import ROOT
from matrix import solve_all

HALOS = ["p2p", "neighbor", "rma", "shm"]
FAULTS = ["dead:5", "stale:5", "skip:5", "swap:5", "omit:9", "omit-once:9"]
# The shipped studies' kinds of problem, with a worker that has two neighbours.
PROBLEMS = [
    {"deck": "problem2", "cells": "60x60", "grid": "1x3"},
    {"deck": "problem2", "cells": "50x20", "mirror": "1x3", "grid": "1x3"},
    {"deck": "problem2-3d", "cells": "20x20x30", "grid": "1x1x3"},
    {"deck": "exchange", "grid": "3x1"},
]
SOLVERS = ["cg", "cg-classic", "pipecg", "cacg", "chebyshev", "ppcg", "jacobi", "mgcg", "cg"]  # coprime with the faults


def planted(variants):
    """The solvers take turns. Each job is solved in full, if it can be, or for fixed work."""
    work = [{"max_iters": 30, "eps": 1e-15}, {"iterations": 10}]
    solvers = itertools.cycle(SOLVERS)
    return [
        {**variant, **problem, **amount, "solver": next(solvers), "fault": fault}
        | {"noise": 0.5, "steps": 3, "halo_depth": 2}
        for variant, problem, amount, fault in itertools.product(variants, PROBLEMS, work, ["none:", *FAULTS, "none:"])
    ]


@pytest.mark.parametrize(
    ("driver", "workers", "variants"),
    [
        ("mpi", (3, 1), [{"halo": halo} for halo in HALOS]),
        ("omp", (1, 3), [{}]),
        ("hybrid", (3, 1), [{"threading": "loop"}]),
    ],
)
def test_every_fault_is_found_and_none_is_imagined(build, driver, workers, variants):
    for job, result in solve_all(build, driver, workers, planted(variants)):
        assert ("communication is faulty" in result["fault"]) == (job["fault"] != "none:"), job


@pytest.mark.parametrize(
    ("driver", "workers", "deck", "options", "fault", "reason"),
    [
        ("mpi", 2, "problem2", ["--mirror", "1x2", "--steps", 1], "dead:2", "got"),
        ("mpi", 2, "problem2", ["--mirror", "1x2", "--steps", 1], "dead:20", "faulty"),
        ("omp", 2, "problem2", ["--mirror", "1x2"], "stale:20", "worker 1 got a stale or wrong halo message"),
        ("hybrid", 4, ROOT / "tests/faults/hot-middle.in", ["--solver", "mgcg", "--iterations", 8], "dead:6", "faulty"),
        ("omp", 2, "problem2", ["--solver", "pipecg"], "omit-once:40", "a reduction"),
    ],
)
def test_a_run_fails_even_where_its_deck_is_uniform_at_the_cut(
    run, build, driver, workers, deck, options, fault, reason
):
    faulty = {"drivers": build / "tests/faulty", "env": {"HEATSCALE_FAULT": fault}}
    done = run(driver, deck, *options, "--checkpoint-every", 1, workers=workers, exit=1, **faulty)
    assert done.record["status"] == "failed"
    assert reason in done.record["reason"]
    assert not list(done.folder.glob("*.h5"))


@pytest.mark.parametrize(("driver", "variants"), [("mpi", [{"halo": halo} for halo in HALOS]), ("omp", [{}])])
def test_one_skipped_unpack_is_found_though_the_ghost_cells_held_the_same_values(build, driver, variants):
    """No heat reaches the mirror's plane in so few iterations."""
    job = {"deck": "problem2", "cells": "60x60", "mirror": "1x2", "grid": "1x2", "iterations": 10, "steps": 1}
    jobs = [job | variant | {"fault": f"skip:{number}"} for variant in variants for number in range(3, 9)]
    for job, result in solve_all(build, driver, 2, jobs):
        assert "worker 1 got a stale or wrong halo message" in result["fault"], job


@pytest.mark.parametrize("fault", ["none:", "short:1"])
def test_one_wrong_cell_at_the_end_of_a_long_message_is_found_by_the_test_of_the_halos(build, fault):
    """No stamp's sample falls on that cell in so few rounds."""
    job = {"deck": "problem2", "cells": "40000x8", "grid": "1x2", "solver": "cg-classic", "iterations": 1, "steps": 1}
    [(_, result)] = solve_all(build, "omp", 2, [job | {"fault": fault}])
    assert ("wrong cells in the test of the halos" in result["fault"]) == (fault != "none:")
