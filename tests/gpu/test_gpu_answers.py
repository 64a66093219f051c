"""The GPU's answers. Ranks that share a GPU take turns at each wait, so their cases are small."""

import json

import pytest

from gpu import needs_gpu
from matrix import CASES_2D, METHODS, assert_answers, each, solve_all

pytestmark = needs_gpu

MULTIGRID, S_STEP = {"solver": "mgcg"}, {"solver": "cacg"}


@pytest.fixture
def solve(build, root, expected):
    """solve(ranks, jobs) checks each job against its deck's known answer, and gives the results."""
    answers = dict(expected)
    families = json.loads((root / "configs/answers.json").read_text())["families"]
    for family, suffix in zip(families, ("", "-3d"), strict=True):
        for answer in family["answers"]:
            if "number" in answer:
                answers[f"problem{answer['number']}{suffix}"] = {"U": answer["U"]}

    def checked(ranks, jobs):
        solved = solve_all(build, "cuda", ranks, jobs)
        assert_answers(solved, answers)
        return [result for _, result in solved]

    return checked


def test_every_method_on_one_rank(solve):
    solve(1, each([*CASES_2D, "box3d", "problem1", "problem1-3d"], METHODS))
    solve(1, each(["problem2"], [method for method in METHODS if method["solver"] != "jacobi"]))


@pytest.mark.parametrize("ranks", [2, 3, 6])
def test_every_method_on_several_ranks(solve, ranks):
    solve(ranks, each(["point", "problem1"], METHODS))


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_cases_and_published_problems_on_several_ranks(solve, ranks):
    large = [f"problem{number}" for number in range(2, 6)]
    solve(ranks, each(CASES_2D, [{"solver": "cg"}, MULTIGRID]) + each(large, [MULTIGRID]))


@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
def test_three_dimensions(solve, ranks):
    """Only the tiles of problem2-3d are large enough to have an interior and a rim."""
    methods = [{"solver": "cg"}, {"solver": "ppcg"}, S_STEP, MULTIGRID]
    solve(ranks, each(["box3d", "problem1-3d", "problem4-3d"], methods) + each(["problem2-3d"], [S_STEP, MULTIGRID]))


def test_halo_variants_and_a_shared_window(solve):
    variants = [{"halo": "neighbor"}, {"halo": "neighbor", **MULTIGRID}, {"sharing": "window"}]
    solve(3, each(["exchange"], variants))


def test_cg_keeps_the_published_iteration_counts(solve):
    printed = {  # by TeaLeaf for steps 1, 2 and 10; it prints one fewer than it takes
        "problem2": (228, 242, 197),
        "problem3": (448, 492, 397),
        "problem4": (887, 1000, 808),
        "problem5": (3381, 4096, 3340),
    }
    for counts, result in zip(printed.values(), solve(1, each(printed, [{"solver": "cg"}])), strict=True):
        taken = [result["iterations"][step] for step in (0, 1, 9)]
        assert taken == pytest.approx([count + 1 for count in counts], rel=0.01)


@pytest.mark.parametrize("deck", ["problem4", "problem3-3d"])
@pytest.mark.parametrize("preconditioner", ["none", "jac_diag"])
def test_cacg_takes_the_iterations_of_cg(solve, deck, preconditioner):
    cg, cacg = solve(1, [{"deck": deck, "solver": name, "preconditioner": preconditioner} for name in ("cg", "cacg")])
    assert sum(cacg["iterations"]) == pytest.approx(sum(cg["iterations"]), rel=0.01)


def test_multigrid_takes_few_iterations_on_the_largest_meshes(solve):
    for result in solve(1, each(["problem5", "problem6", "problem3-3d"], [MULTIGRID])):
        assert max(result["iterations"]) <= 25


def test_a_repeated_run_has_the_same_bits(solve):
    jobs = each(["problem4"], [{"solver": "cg"}, {"solver": "ppcg"}, MULTIGRID]) + each(["problem2-3d"], [S_STEP])
    assert solve(1, jobs) == solve(1, jobs)
