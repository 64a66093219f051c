"""The default accuracy, the bounds on the error, and that healthy runs pass every check."""

import pytest

from conftest import ROOT
from matrix import METHODS, solve_all
from random_decks import random_deck

FAULTS = ROOT / "tests/faults"


@pytest.fixture(
    scope="module",
    params=[range(200), pytest.param(range(200, 1200), marks=pytest.mark.exhaustive)],
    ids=["some", "more"],
)
def decks(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("decks")
    return [random_deck(seed, folder) for seed in request.param]


def jobs_for(decks, turns, **settings):
    """Each deck meets one in `turns` of the methods. Those that take κ or √κ steps skip the stiffest."""
    most = {"jacobi": 1e2, "chebyshev": 1e6, "ppcg": 1e7}
    return [
        {"deck": path, **method, **settings}
        for n, (path, _, stiffness) in enumerate(decks)
        for m, method in enumerate(METHODS)
        if (n + m) % turns == 0 and stiffness < most.get(method["solver"], 1e9)
    ]


def assert_healthy_and_bounded(solved, decks):
    exact = {path: u for path, u, _ in decks}
    for job, result in solved:
        assert (result["sound"], result["fault"]) == (True, ""), job
        assert result["energy_drift"] <= result["energy_bound"], job
        assert abs(result["U"] - exact[job["deck"]]) <= result["U_bound"], job


@pytest.mark.parametrize(("workers", "turns"), [(1, 2), (2, 13)])
def test_random_decks_meet_the_default_accuracy(build, decks, workers, turns):
    solved = solve_all(build, "omp", workers, jobs_for(decks, turns))
    assert_healthy_and_bounded(solved, decks)
    for job, result in solved:
        assert result["U_bound"] <= 1e-6 * result["U"], job


@pytest.mark.parametrize(
    "settings", [{"eps": 1e-4}, {"eps": 1e-15}, {"iterations": 3}, {"iterations": 40}, {"iterations": 120}], ids=str
)
def test_the_bound_holds_at_any_tolerance_and_under_fixed_work(build, decks, settings):
    assert_healthy_and_bounded(solve_all(build, "omp", 1, jobs_for(decks, 5, **settings)), decks)


@pytest.mark.parametrize("solver", ["cg", "pipecg", "chebyshev", "ppcg", "mgcg"])
@pytest.mark.parametrize(("deck", "right"), [("dense-block", 0.0286131478), ("dense-block-mild", 0.00924005154)])
def test_a_dense_cold_block_gets_six_digits(run, deck, right, solver):
    record = run("omp", FAULTS / f"{deck}.in", "--solver", solver).record
    assert (record["status"], record["method"]["accuracy"]) == ("converged", 1e-6)
    assert record["summary"]["U"] == pytest.approx(right, rel=1e-6)
    assert record["check"]["U_bound"] <= 1e-6 * right


def test_a_tolerance_of_the_users_is_obeyed_and_its_error_bounded(run):
    record = run("omp", FAULTS / "dense-block.in", "--eps", 1e-10).record
    assert (record["status"], record["method"]["accuracy"]) == ("converged", None)
    assert 1e-3 < abs(record["summary"]["U"] - 0.0286131478) <= record["check"]["U_bound"]


def test_a_u_that_cancels_is_said_to_be_beyond_doubles(run, tmp_path):
    deck = tmp_path / "cancels.in"
    deck.write_text(
        "state 1 density=1 energy=1\nstate 2 density=1 energy=-1 geometry=rectangle xmin=0 xmax=50 ymin=0 ymax=100\n"
        "end_step=1"
    )
    done = run("omp", deck, exit=1)
    assert done.record["status"] == "not_converged"
    assert "double precision cannot give U to 1e-06" in done.messages[0]
    assert run("omp", deck, "--eps", 1e-10).record["status"] == "converged"


def test_noise_and_the_checksum_follow_the_deck_into_its_mirrors_and_onto_any_workers(build):
    for deck, mirror, copies in [("oblong", "3x2", 6), ("box3d", "2x1x2", 4)]:
        job = {"deck": deck, "noise": 0.5, "steps": 1, "eps": 1e-12}
        (_, one), (_, plain) = solve_all(build, "omp", 1, [job, job | {"noise": 0}])
        [(_, many)] = solve_all(build, "omp", 5, [job | {"mirror": mirror}])
        assert many["iterations"] == pytest.approx(one["iterations"], abs=1)
        for figure in ("U", "checksum"):
            assert many[figure] == pytest.approx(copies * one[figure], rel=1e-10)
            assert 1e-6 < abs(one[figure] / plain[figure] - 1) < 0.5


def test_the_checksum_tells_apart_fields_with_the_same_u(build, tmp_path):
    jobs = []
    for x in (10, 70):
        jobs.append({"deck": tmp_path / f"{x}.in"})
        spot = f"state 2 density=1 energy=9 geometry=rectangle xmin={x} xmax={x + 20} ymin=0 ymax=20"
        jobs[-1]["deck"].write_text(f"state 1 density=1 energy=0\n{spot}\nend_step=1")
    (_, left), (_, right) = solve_all(build, "omp", 1, jobs)
    assert left["U"] == pytest.approx(right["U"], rel=1e-9)
    assert left["checksum"] != pytest.approx(right["checksum"], rel=1e-2)
