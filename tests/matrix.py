"""Runs many solves in one launch of tests/c/matrix.c, and lists what there is to solve."""

import json
import subprocess
import tempfile

import pytest

from conftest import find_deck, placed

CASES_2D = ["circles", "end-time", "exchange", "oblong", "point", "strip", "uniform"]
PRECONDITIONERS = ["none", "jac_diag", "jac_block"]
METHODS = [
    *(
        {"solver": solver, "preconditioner": preconditioner}
        for solver in ("cg", "cg-classic", "pipecg", "cacg", "chebyshev", "ppcg")
        for preconditioner in PRECONDITIONERS
    ),
    {"solver": "jacobi", "max_iters": 10**6},
    {"solver": "mgcg"},
]
SOLVERS = [method for method in METHODS if method.get("preconditioner", "none") == "none"]


def each(decks, methods):
    return [{"deck": deck, **method} for deck in decks for method in methods]


def solve_all(build, driver, workers, jobs, launcher=None, env=None, timeout=400, polite=True):
    """Each job is a dict of "deck" (a name or a path) and settings. Returns (job, result) pairs.

    workers, launcher, env: as for `placed`.
    polite: ranks wait as they do on a crowded node. Otherwise they wait inside MPI, where each message can cost a time
        slice if other processes are busy. So can Open MPI's own yield, which is therefore turned off.
    """
    env = {"OMPI_MCA_mpi_yield_when_idle": int(not polite), **(env or {})}
    command, variables = placed(driver, workers, launcher, env)
    with tempfile.NamedTemporaryFile("w", suffix=".jobs") as file:
        for job in jobs:
            settings = " ".join(f"{key}={value}" for key, value in job.items() if key != "deck")
            print(find_deck(job["deck"]), settings, sep="\t", file=file, flush=True)
        command += [build / "tests" / f"matrix-{driver}", file.name, *["polite"] * polite]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=timeout, check=False)
    lines = [line for line in done.stdout.splitlines() if line.startswith("{")]
    assert done.returncode == 0, f"after {len(lines)} of {len(jobs)} jobs:\n{done.stderr}"
    return list(zip(jobs, map(json.loads, lines), strict=True))


def assert_answers(solved, answers):
    """Every job converged, to within 1e-9 of each value in answers[deck]."""
    for job, result in solved:
        assert (result["converged"], result["fault"]) == (True, ""), job
        for name, value in answers[job["deck"]].items():
            assert result[name] == pytest.approx(value, rel=1e-9, abs=0), (job, name)
