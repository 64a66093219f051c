"""mgcg on materials that defeat a multigrid which knows only the mesh."""

import pytest

from materials import KINDS, materials_deck
from matrix import solve_all

SHAPES = ([157, 140], [37, 30, 33])
MGCG = {"solver": "mgcg", "eps": 1e-15}


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    folder, jobs = tmp_path_factory.mktemp("materials"), []
    for kind in KINDS:
        for shape in SHAPES:
            for seed in (0, 1):
                path = folder / f"{kind}-{len(shape)}d-{seed}.in"
                path.write_text(materials_deck(kind, shape, seed))
                jobs.append({"deck": path, **MGCG})
    return jobs


@pytest.fixture(scope="module")
def alone(build, family):
    return solve_all(build, "omp", 1, family)


def test_narrow_gaps_take_few_iterations_to_the_answer_of_cg(build, family, alone):
    """With piecewise constant transfers alone, all but the two mildest take 30 to 160."""
    by_cg = solve_all(build, "omp", 1, [job | {"solver": "cg", "preconditioner": "jac_diag"} for job in family])
    for (job, result), (_, other) in zip(alone, by_cg, strict=True):
        assert result["converged"], job
        assert result["iterations"][0] <= 25, job
        assert result["U"] == pytest.approx(other["U"], rel=1e-10), job


@pytest.mark.parametrize(
    ("driver", "workers", "settings"),
    [("omp", 12, {}), ("omp", 3, {"threading": "loop"}), ("omp", 2, {"kernels": "reference"}), ("mpi", 4, {})],
)
def test_the_iterations_do_not_depend_on_the_workers(build, alone, driver, workers, settings):
    """The stiff decks, whose coarse levels smooth for long."""
    stiff = alone[1::2]
    solved = solve_all(build, driver, workers, [job | settings for job, _ in stiff])
    for (job, result), (_, other) in zip(solved, stiff, strict=True):
        assert result["iterations"] == pytest.approx(other["iterations"], abs=1), job
        assert result["U"] == pytest.approx(other["U"], rel=1e-10), job


def test_thin_layers_at_a_contrast_of_1e8_take_fewer_iterations_than_cg(run):
    """They must be coarsened along their length first. cg sees only 19 distinct layers."""
    mgcg, cg = (run("omp", "layers", "--solver", solver).record for solver in ("mgcg", "cg"))
    assert mgcg["iterations"] <= 20 < cg["iterations"]
    bound = mgcg["check"]["U_bound"] + cg["check"]["U_bound"]
    assert mgcg["summary"]["U"] == pytest.approx(cg["summary"]["U"], abs=bound)
