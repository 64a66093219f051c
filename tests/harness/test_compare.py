"""`heatscale compare`, through the command line."""

from dataclasses import replace

import pytest
from synthetic import CUDA, MPI, OMP, Sweep

from heatscale.cli import main


def sweep_of(mpi=1.0, omp=1.0, workers=(1, 2), **settings):
    sweep = Sweep(**settings)
    for count in workers:
        for series, time in ((MPI, mpi), (OMP, omp)):
            if time:
                sweep.probe(sweep.add(series, count, compute=time / count), 9.6e9 * count)
    return sweep


@pytest.fixture
def compare(tmp_path, capsys):
    def run(old, new, *options):
        status = main(["compare", str(old.write(tmp_path / "old")), str(new.write(tmp_path / "new")), *options])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("omp", "options", "status", "phrase"),
    [
        (1.0, [], 0, "No significant regression"),
        (1.3, [], 1, "2 regressions"),
        (0.7, [], 0, "faster"),
        (1.04, [], 0, "slower"),
        (1.04, ["--threshold", "1"], 1, "2 regressions at a threshold of 1%"),
        (1.0, ["--threshold", "nan"], 2, "threshold must be"),
    ],
)
def test_a_regression_is_significant_and_past_the_threshold(compare, omp, options, status, phrase):
    found, text = compare(sweep_of(noise=0.004), sweep_of(omp=omp, noise=0.004, seed=2), *options)
    assert found == status
    assert phrase in text


def test_a_slowdown_within_the_noise_is_none(compare):
    status, text = compare(sweep_of(noise=0.4), sweep_of(omp=1.1, noise=0.4, seed=2))
    assert (status, "no measurable difference" in text) == (0, True)


def test_too_few_repeats_do_not_pass_for_no_regression(compare):
    status, text = compare(sweep_of(repeats=3), sweep_of(omp=2, repeats=3))
    assert (status, "too few repeats to judge" in text) == (2, True)


def test_a_lone_slowdown_among_many_points_asks_for_more_repeats(compare):
    old, new = (sweep_of(workers=range(1, 21), repeats=6, noise=0) for _ in range(2))
    old.add(MPI, 64, compute=1)
    new.add(MPI, 64, compute=2)
    status, text = compare(old, new)
    assert status == 0
    assert "Undecided: 1 point looked slower" in text
    assert "among 41 points cannot show with fewer than 7" in text


def test_a_general_slowdown_shows_even_if_no_single_point_can(compare):
    old, new = (sweep_of(time, time, workers=(1, 2, 4), repeats=3) for time in (1, 1.5))
    status, text = compare(old, new)
    assert (status, "REGRESSION across the board" in text) == (1, True)


def test_a_point_that_now_fails_is_a_regression(compare):
    new = sweep_of(omp=None)
    new.reject(new.plan(OMP, 2), "it [bold]crashed")
    status, text = compare(sweep_of(), new)
    assert status == 1
    assert "it [bold]crashed" in text
    assert "Left out: 1 point" in text


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"steps": 20}, "share no point"),
        ({"simulated": True}, "is simulated and the other is not"),
    ],
)
def test_unlike_runs_are_not_compared(compare, settings, phrase):
    status, text = compare(sweep_of(), sweep_of(**settings))
    assert (status, phrase in text) == (2, True)


def test_another_name_for_the_same_hardware_hides_no_regression(compare):
    old = sweep_of(recorded={"build": {"mpi": "Open MPI 4", "compiler": "cc 12"}})
    new = sweep_of(1.3, 1.3, machine="other", recorded={"build": {"mpi": "MPICH 4", "compiler": "cc 14"}})
    status, text = compare(old, new)
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert status == 1
    assert {"Machine's name desk other", "MPI Open MPI 4 MPICH 4", "Compiler cc 12 cc 14"} <= set(lines)


def test_a_further_device_in_one_folder_hides_no_regression(compare):
    old, new = sweep_of(), sweep_of(omp=1.3)
    for sweep in (old, new):
        sweep.add(CUDA, 1, compute=1)
    new.add(replace(CUDA, label="opencl"), 1, compute=1, recorded={"machine": {"gpu": "Other loom"}})
    assert compare(old, new)[0] == 1


def test_set_up_is_put_back_to_compare_with_a_folder_that_does_not_know_it(compare):
    status, text = compare(sweep_of(workers=[1]), sweep_of(workers=[1], setup=0.5))
    assert (status, "2 regressions" in text) == (1, True)


def test_across_machines_the_figure_of_merit_compares_unlike_meshes(compare):
    new = Sweep(noise=0, cpu="Slide rule")
    new.add(MPI, 2, side=2000, compute=1)
    status, text = compare(sweep_of(noise=0), new)
    assert status == 0
    assert "strong cg 1 mpi 200 M 400 M 2.00× (2.00 to 2.00)" in " ".join(text.split())


def test_across_machines_it_gives_performance_portability(compare):
    status, text = compare(sweep_of(noise=0), sweep_of(mpi=2, omp=4, noise=0, cpu="Slide rule"))
    (omp,) = (" ".join(line.split()) for line in text.splitlines() if " omp " in line)
    assert status == 0
    assert omp == "strong omp 500 ms, 2.00 s 100%, 50% → 67% 50%, 12% → 20%"


def test_a_series_that_runs_on_one_machine_only_has_no_portability(compare):
    _, text = compare(sweep_of(noise=0), sweep_of(omp=None, cpu="Slide rule"))
    assert "100%, 0% → 0%" in text


def test_another_solver_under_the_same_label_is_not_compared(compare):
    new = Sweep()
    new.add(replace(MPI, solver="mgcg"), 1, compute=0.1)
    status, text = compare(sweep_of(), new)
    assert (status, "share no point" in text) == (2, True)


@pytest.mark.parametrize(("digest", "warned"), [("0a", False), ("0b", True)])
def test_an_edited_deck_is_pointed_out(compare, digest, warned):
    _, text = compare(*(sweep_of(inputs={"decks": [f"my deck.in {each}"]}) for each in ("0a", digest)))
    assert ("The text of my deck.in differs" in text) == warned
