"""Bases, speed-up, efficiency and the verdict, on sweeps whose truth is known."""

from dataclasses import replace

import pytest
from synthetic import CUDA, MPI, OMP, SIZE, STRONG, WEAK, Sweep

from heatscale.report import tables, words
from heatscale.report.measures import scalings
from heatscale.report.verdict import Outcome, verdicts
from heatscale.results import Series

MGCG = Series("mgcg", "mpi", "mgcg")


def only_study(sweep):
    (scaling,) = scalings(sweep.results())
    return scaling


def all_verdicts(sweep):
    return [verdict for found in verdicts(scalings(sweep.results())).values() for verdict in found]


def said(verdict):
    return [str(finding) for finding in verdict.findings]


def values(scaling, quantity):
    return {(m.label, m.x): estimate.value for m in scaling.measures if (estimate := quantity(m))}


def test_all_series_share_the_fastest_serial_cpu_run_as_their_base():
    sweep = Sweep(noise=0)
    for series, workers, time in [(OMP, 1, 10), (OMP, 4, 2.5), (MPI, 1, 8), (MPI, 4, 4), (CUDA, 1, 0.5)]:
        sweep.add(series, workers, compute=time)
    scaling = only_study(sweep)
    assert words.base(scaling) == "mpi on 1 worker (8.00 s)"
    speedups = {("mpi", 1): 1, ("mpi", 4): 2, ("omp", 1): 0.8, ("omp", 4): 3.2, ("cuda", 1): 16}
    assert values(scaling, scaling.speedup) == pytest.approx(speedups)
    efficiencies = {("mpi", 1): 1, ("mpi", 4): 0.5, ("omp", 1): 0.8, ("omp", 4): 0.8, ("cuda", 1): 1}
    assert values(scaling, scaling.efficiency) == pytest.approx(efficiencies)
    assert values(scaling, scaling.serial_fraction) == pytest.approx({("mpi", 4): 1 / 3, ("omp", 4): 1 / 12})


def test_a_named_base_is_used_and_each_solver_has_its_own_efficiency():
    sweep, study = Sweep(noise=0), replace(STRONG, base="mpi")
    for series, workers, time in [(MPI, 2, 40), (MPI, 8, 10), (MGCG, 2, 4), (MGCG, 8, 2)]:
        sweep.add(series, workers, study, compute=time)
    scaling = only_study(sweep)
    assert values(scaling, scaling.speedup)["mgcg", 8] == 20
    assert values(scaling, scaling.efficiency) == {("mpi", 2): 1, ("mpi", 8): 1, ("mgcg", 2): 1, ("mgcg", 8): 0.5}


def test_a_named_base_without_a_good_run_is_not_replaced_in_silence():
    sweep, study = Sweep(), replace(STRONG, base="omp")
    sweep.add(MPI, 1, study, compute=1)
    sweep.reject(sweep.plan(OMP, 1, study), "it crashed")
    assert "another stands in" in tables.cautions(sweep.results(), [only_study(sweep)])[-1]


def test_fixed_work_does_not_pass_for_the_time_to_an_answer():
    sweep = Sweep(fixed_iterations=50)
    sweep.add(MPI, 1, compute=1)
    sweep.add(MGCG, 1, compute=5)
    scaling = only_study(sweep)
    assert words.title(scaling) == "Strong scaling of problem2.in, 1000×1000 cells, fixed at 50 iterations a step"
    assert "not by the time to an answer" in tables.cautions(sweep.results(), [scaling])[0]


def test_the_title_has_the_shared_solver_and_the_workers_of_every_series():
    sweep = Sweep()
    sweep.add(MPI, 64, SIZE, compute=1)
    sweep.add(CUDA, 1, SIZE, compute=1)
    assert words.title(only_study(sweep)) == "Size sweep of problem2.in with cg, on 64 workers or 1 GPU worker"


@pytest.mark.parametrize(
    ("cpu", "series", "workers", "phrase"),
    [
        ("Slide rule", MPI, 2, "strong ran on more than one model of CPU"),
        ("Abacus", CUDA, 2, "ranks share a GPU"),
        ("Abacus", Series("theirs", "mpi", outside=True), 1, "The answers of theirs were not checked"),
    ],
)
def test_points_that_are_not_alike_get_a_caution(cpu, series, workers, phrase):
    sweep = Sweep()
    sweep.add(MPI, 1, compute=1)
    assert tables.cautions(sweep.results(), [only_study(sweep)]) == []
    sweep.cpu = cpu
    sweep.add(series, workers, compute=1)
    assert phrase in " ".join(tables.cautions(sweep.results(), [only_study(sweep)]))


def test_a_rank_far_from_its_gpu_gets_a_caution():
    sweep = Sweep()
    sweep.add(CUDA, 1, compute=1)
    assert tables.cautions(sweep.results(), [only_study(sweep)]) == []
    sweep.entries[-1].record["placement"]["far_from_gpu"] = True
    assert "no core near its GPU" in tables.cautions(sweep.results(), [only_study(sweep)])[0]


def test_weak_scaling_counts_the_copies():
    sweep = Sweep(noise=0)
    sweep.add(MPI, 1, WEAK, compute=4)
    sweep.add(MPI, 8, WEAK, compute=5)
    scaling = only_study(sweep)
    assert values(scaling, scaling.speedup)["mpi", 8] == pytest.approx(6.4)
    assert values(scaling, scaling.efficiency)["mpi", 8] == pytest.approx(0.8)


def test_a_size_sweep_compares_at_each_size():
    sweep = Sweep(noise=0)
    for series, side, time in [(MPI, 10, 1), (OMP, 10, 2), (MPI, 20, 9), (OMP, 20, 3), (OMP, 30, 7)]:
        sweep.add(series, 2, SIZE, side, compute=time)
    scaling = only_study(sweep)
    assert values(scaling, scaling.speedup) == {("mpi", 100): 1, ("omp", 100): 0.5, ("mpi", 400): 1, ("omp", 400): 3}


def test_warm_up_and_rejected_runs_are_in_no_number():
    sweep = Sweep(noise=0)
    sweep.reject(sweep.add(MPI, 1, compute=2), "wrong answer")
    sweep.reject(sweep.plan(MPI, 2), "wrong answer")
    (measure,) = only_study(sweep).measures
    assert (measure.times, measure.rejected) == ([2] * 7, 1)


def test_the_verdict_says_who_by_how_much_and_why():
    sweep = Sweep(noise=0)
    sweep.add(MPI, 4, compute=1)
    sweep.add(OMP, 4, compute=1.1, thread_sync=0.4)
    assert said(all_verdicts(sweep)[0]) == [
        "mpi is 1.50× as fast as omp (95% interval 1.50 to 1.50)."
        " 80% of the gap is in communication, mainly thread synchronisation."
    ]


def test_the_same_wait_under_another_name_explains_nothing():
    sweep = Sweep(noise=0)
    sweep.add(MPI, 4, compute=1, halo_wait=0.5)
    sweep.add(OMP, 4, compute=1.2, thread_sync=0.5, iterations=120)
    assert said(all_verdicts(sweep)[0])[0].endswith("All of the gap is in compute (100 iterations against 120).")


def test_an_outside_program_is_ranked_without_an_explanation():
    sweep = Sweep(noise=0)
    sweep.add(MPI, 1, compute=1)
    sweep.add(Series("their code", "mpi", outside=True), 1, compute=2)
    assert said(all_verdicts(sweep)[0]) == ["mpi is 2.00× as fast as “their code” (95% interval 2.00 to 2.00)."]


def test_a_gpu_in_the_lead_does_not_hide_how_the_cpu_models_compare():
    sweep = Sweep(noise=0)
    for series, time in [(MPI, 10), (OMP, 20), (CUDA, 1)]:
        sweep.add(series, 1, compute=time)
    claims = [finding.claim for finding in all_verdicts(sweep)[0].findings]
    assert claims == ["cuda is 10.0× as fast as mpi", "On CPUs: mpi is 2.00× as fast as omp"]


def test_too_few_repeats_give_no_verdict_however_wide_the_gap():
    sweep = Sweep(repeats=3)
    sweep.add(MPI, 1, compute=1)
    sweep.add(OMP, 1, compute=10)
    (verdict,) = all_verdicts(sweep)
    assert not verdict.decided
    assert said(verdict)[0].startswith("Too few repeats for a 95% interval (3 and 3; 6 each are enough), so no verdict")
    assert "fewer than 6 good runs" in tables.cautions(sweep.results(), [only_study(sweep)])[0]


@pytest.mark.parametrize(("noise", "warned"), [(0.01, False), (0.8, True)])
def test_noise_does_not_pass_for_equality(noise, warned):
    sweep = Sweep(noise=noise)
    sweep.add(MPI, 1, compute=1)
    sweep.add(OMP, 1, compute=1)
    (text,) = said(all_verdicts(sweep)[0])
    assert (text.startswith("No measurable difference"), "a large difference could hide" in text) == (True, warned)


def test_a_wide_lead_that_lacks_the_repeats_is_not_called_no_difference():
    sweep = Sweep(repeats=6, noise=0)
    for workers in range(1, 31):
        sweep.add(MPI, workers, compute=1)
        sweep.add(OMP, workers, compute=10 if workers == 30 else 1)
    verdict = all_verdicts(sweep)[-1]
    (text,) = said(verdict)
    assert not verdict.decided
    assert text.startswith("Undecided: mpi looks 10.0× as fast as omp (95% interval 10.0 to 10.0), but among 30")


def against_itself(seed):
    sweep = Sweep(noise=0.1, repeats=10, seed=seed)
    for workers in (1, 2, 4, 8, 16, 32):
        for label in ("mpi", "again"):
            sweep.add(replace(MPI, label=label), workers, compute=1 / workers)
    return all_verdicts(sweep)


def test_a_driver_against_itself_shows_no_difference():
    sweeps = [against_itself(seed) for seed in range(200)]
    assert all(said(v)[0].startswith("No measurable difference") for v in sweeps[0])
    assert sum(any(v.decided for v in found) for found in sweeps) <= 10  # 5%
    # Without the correction, each of these would name a winner too.
    assert sum(any(v.gaps[0].outcome is Outcome.UNCONFIRMED for v in found) for found in sweeps) > 20


@pytest.mark.parametrize(
    ("time", "text"), [(0.99996, "1.00 s"), (0.0123456, "12.3 ms"), (9.996, "10.0 s"), (4321, "4,321 s"), (0, "0")]
)
def test_times_are_spelt_with_three_digits(time, text):
    assert words.seconds(time) == text


def test_file_names_are_plain_and_distinct():
    assert words.file_names(["../A b", "a/b", "a-b-2", "€"]) == ["a-b", "a-b-2", "a-b-2-2", "unnamed"]
