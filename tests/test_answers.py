"""Every solver, preconditioner and driver against published and independent answers."""

import pytest

from matrix import CASES_2D, METHODS, assert_answers, solve_all

DRIVERS = ["mpi", "omp", "hybrid"]
CGS = ["cg", "cg-classic", "cacg"]
PUBLISHED = {
    "problem1": {"U": 157.55084183279294, "energy": 3.49},
    "problem2": {"U": 106.27221178646569, "energy": 3.49},
    "problem3": {"U": 99.955877498324000, "energy": 3.49},
    "problem4": {"U": 97.277332050749976, "energy": 3.49},
    "problem1-3d": {"U": 1099.6237305862667},
    "problem2-3d": {"U": 1039.0046623461017},
    "problem4-3d": {"U": 1176.3114252290486},
}
# In steps 1, 2 and 10. TeaLeaf prints one fewer than it performs.
TEALEAF_COUNTS = {
    "problem1": (11, 11, 11),
    "problem2": (229, 243, 198),
    "problem3": (449, 493, 398),
    "problem4": (888, 1001, 809),
}


def layouts(*counts):
    return [(driver, workers) for driver in DRIVERS for workers in counts]


def assert_tealeaf_counts(solved):
    for job, result in solved:
        counts = [result["iterations"][step] for step in (0, 1, 9)]
        assert counts == pytest.approx(TEALEAF_COUNTS[job["deck"]], rel=0.01, abs=1), job


def jobs_for(decks):
    return [{"deck": deck, **method} for deck in decks for method in METHODS]


@pytest.mark.parametrize(("driver", "workers"), layouts(1, 2, 3, 6))
def test_every_method_solves_the_cases(build, expected, driver, workers):
    solved = solve_all(build, driver, workers, jobs_for([*CASES_2D, "problem1"]))
    assert_answers(solved, expected | PUBLISHED)


@pytest.mark.parametrize(("driver", "workers"), layouts(1, 2, 3, 8))
def test_every_method_solves_in_3d(build, expected, driver, workers):
    solved = solve_all(build, driver, workers, jobs_for(["box3d", "problem1-3d", "problem4-3d"]))
    assert_answers(solved, expected | PUBLISHED)


@pytest.mark.parametrize(("driver", "workers"), layouts(5))
def test_cg_solves_the_cases_on_five_workers(build, expected, driver, workers):
    assert_answers(solve_all(build, driver, workers, [{"deck": d} for d in CASES_2D]), expected)


@pytest.mark.parametrize(("driver", "workers"), layouts(1, 2, 3, 5, 6))
def test_cg_matches_tealeaf(build, driver, workers):
    jobs = [{"deck": deck, "solver": solver} for deck in ("problem1", "problem2") for solver in CGS]
    solved = solve_all(build, driver, workers, jobs)
    assert_answers(solved, PUBLISHED)
    assert_tealeaf_counts(solved)


def sampled(always, counts):
    """Each layout; all but those in `always` are left to `pytest -m exhaustive`."""
    return [
        pytest.param(*layout, marks=() if layout in always else pytest.mark.exhaustive) for layout in layouts(*counts)
    ]


@pytest.mark.parametrize(("driver", "workers"), sampled([("mpi", 2)], (1, 2, 3, 6)))
def test_every_method_solves_problem_2(build, driver, workers):
    assert_answers(solve_all(build, driver, workers, jobs_for(["problem2"])), PUBLISHED)


@pytest.mark.parametrize(("driver", "workers"), sampled([("omp", 2)], (1, 2, 3, 5, 6)))
def test_cg_matches_tealeaf_on_larger_meshes(build, driver, workers):
    solved = solve_all(build, driver, workers, [{"deck": "problem3"}, {"deck": "problem4"}])
    assert_answers(solved, PUBLISHED)
    assert_tealeaf_counts(solved)


@pytest.mark.parametrize(("driver", "workers"), sampled([("mpi", 2)], (1, 2, 3, 8)))
def test_3d_problem_2(build, driver, workers):
    jobs = [{"deck": "problem2-3d", "solver": solver} for solver in ("cg", "mgcg")]
    assert_answers(solve_all(build, driver, workers, jobs), PUBLISHED)
