"""The recommendation, on sweeps whose truth is known."""

from dataclasses import replace

import pytest
from synthetic import CUDA, MPI, OMP, Sweep, cluster

from heatscale.report import tables
from heatscale.report.contents import Contents
from heatscale.report.measures import Folder
from heatscale.results import Series


def advice(sweep):
    (only,) = Contents([Folder(sweep.results())]).advice
    return only


def findings(sweep, *kinds):
    return [each for topic in advice(sweep).topics for each in topic.findings if each.kind in kinds or not kinds]


def said(sweep, *kinds):
    return list(map(str, findings(sweep, *kinds)))


def uses(sweep):
    return [(set(each.data["series"]), each.data["from"], each.data["to"]) for each in findings(sweep, "use")]


def split(threads):
    return f"hybrid, {threads} threads/rank"


def ideal(seconds):
    return lambda nodes: seconds / nodes


def test_it_says_who_by_how_much_and_why():
    sweep = Sweep(noise=0)
    sweep.add(MPI, 4, compute=1)
    sweep.add(OMP, 4, compute=1.1, thread_sync=0.4)
    assert said(sweep) == [
        "On 4 workers, use mpi. It is 1.50× as fast as omp (95% interval 1.50 to 1.50)."
        " 80% of the gap is in communication, mainly thread synchronisation.",
        "Avoid omp on 4 workers: it takes 1.50× (1.50 to 1.50) the time of mpi.",
    ]


def test_models_are_judged_within_a_method_and_methods_apart():
    sweep = cluster({1: ideal(60), 16: ideal(40)}, Sweep(repeats=8, noise=0), named=True)
    cluster({1: ideal(2), 16: ideal(2)}, sweep, "mgcg", named=True, iterations=10)
    with_cg, with_mgcg, methods, _ = advice(sweep).topics
    assert str(with_cg.findings[0]).startswith(f"On 1 to 64 nodes, use “{split(16)}”. It is 1.50× as fast as mpi")
    assert [each.kind for each in with_mgcg.findings] == ["tie"]
    assert str(methods.findings[0]).startswith("On 1 to 64 nodes, use mgcg. It is 20.0× as fast as cg")


def test_a_tie_does_not_hide_a_loser():
    sweep = cluster({1: ideal(58), 8: ideal(40), 16: ideal(40)})
    assert uses(sweep) == [({split(8), split(16)}, 1, 64)]
    (lead,) = findings(sweep, "use")[0].data["leads"]
    assert (lead["slower"], lead["low"] < 1.45 < lead["high"]) == ("mpi", True)
    assert said(sweep, "avoid")[0].startswith("Avoid mpi on 1 to 64 nodes")


@pytest.mark.parametrize("seed", range(5))
def test_each_crossover_is_named(seed):
    times = {
        1: lambda n: 40 / n * (1 if n <= 2 else 1.6),
        8: lambda n: 40 / n * (1 if 4 <= n <= 32 else 1.3),
        64: lambda n: 40 / n * (1 if n == 64 else 1.3),
    }
    sweep = cluster(times, Sweep(repeats=8, noise=0.05, seed=seed))
    assert uses(sweep) == [({"mpi"}, 1, 2), ({split(8)}, 4, 32), ({split(64)}, 64, 64)]
    assert [each.data["between"] for each in findings(sweep, "crossover")] == [[2, 4], [32, 64]]


def test_a_lead_does_not_reach_to_where_there_is_none():
    sweep = cluster({1: lambda n: 40 / n * (1.3 if n >= 16 else 1), 8: ideal(40)}, Sweep(repeats=8, noise=0.02))
    ((lead,),) = (contest.leads for contest in advice(sweep).contests)
    assert list(lead.times) == [16, 32, 64]
    assert "as fast as mpi on 16 to 64 nodes" in said(sweep, "use")[0]


def test_a_series_that_ends_loses_no_lead():
    sweep = cluster({1: ideal(40)})
    sweep.add(OMP, 128, side=16000, compute=20)
    assert [each.kind for each in findings(sweep, "use", "alone", "crossover")] == ["use", "alone"]


def test_it_says_where_efficiency_falls():
    sweep = cluster({1: lambda n: 40 / n + 0.8}, Sweep(noise=0))
    assert said(sweep) == [
        "cg falls below 70% on 32 nodes and below 50% on 64 nodes. It is 45% (45% to 45%) on 64 nodes."
    ]


def test_it_puts_speed_up_above_linear_down_to_the_cache_only_where_the_mesh_comes_to_fit():
    def advice(side):
        sweep = Sweep(noise=0)
        for workers, efficiency in {1: 1, 16: 2, 32: 3, 64: 1.5}.items():
            sweep.add(MPI, workers, side=side, compute=1 / workers / efficiency)
        return said(sweep)[0]

    assert advice(1000).endswith("first fits the cache on 16 workers, which is why it peaks at 300% on 32 workers.")
    assert "cache" not in advice(100) + advice(10000)


def test_the_same_wait_under_another_name_explains_nothing():
    sweep = Sweep(noise=0)
    sweep.add(MPI, 4, compute=1, halo_wait=0.5)
    sweep.add(OMP, 4, compute=1.2, thread_sync=0.5, iterations=120)
    assert said(sweep)[0].endswith("All of the gap is in compute (100 iterations against 120).")


def test_an_outside_program_is_ranked_without_an_explanation():
    sweep = Sweep(noise=0)
    sweep.add(MPI, 1, compute=1)
    sweep.add(Series("their code", "mpi", outside=True), 1, compute=2)
    assert said(sweep) == [
        "On 1 worker, use mpi. It is 2.00× as fast as “their code” (unchecked) (95% interval 2.00 to 2.00)."
    ]


def test_a_gpu_in_the_lead_does_not_hide_how_the_cpu_models_compare():
    sweep = Sweep(noise=0)
    for series, time in [(MPI, 10), (OMP, 20), (CUDA, 1)]:
        sweep.add(series, 1, compute=time)
    on_cpus, between = said(sweep, "use")
    assert "use mpi. It is 2.00× as fast as omp" in on_cpus
    assert "use cuda. It is 10.0× as fast as cg on CPUs" in between


def test_series_that_ran_other_algorithms_are_not_compared_in_silence():
    sweep = Sweep(noise=0)
    sweep.add(MPI, 2, compute=1, recorded={"method": {"cg_form": "keep"}})
    sweep.add(OMP, 2, compute=2, recorded={"method": {"cg_form": "recompute"}})
    assert "did not run the same algorithm on 2 workers (cg's form keep against recompute)" in said(sweep)[0]


def test_a_series_that_was_added_later_is_not_said_to_have_taken_turns():
    sweep = Sweep()
    sweep.add(MPI, 2, compute=1)
    sweep.first_round = 8
    sweep.add(OMP, 2, compute=2)
    assert "did not take turns" in said(sweep)[0]


def test_a_folder_without_rounds_is_paired_by_repeat():
    sweep = Sweep()
    sweep.add(MPI, 2, compute=1)
    sweep.add(OMP, 2, compute=2)
    sweep.entries = [replace(run, round=0) for run in sweep.entries]
    assert findings(sweep, "use")[0].data["leads"][0]["interleaved"]


def test_too_few_repeats_give_no_verdict_however_wide_the_gap():
    sweep = Sweep(repeats=3)
    sweep.add(MPI, 1, compute=1)
    sweep.add(OMP, 1, compute=10)
    assert [each.kind for each in findings(sweep)] == ["too_few"]


@pytest.mark.parametrize(("noise", "warned"), [(0.01, False), (0.8, True)])
def test_noise_does_not_pass_for_equality(noise, warned):
    sweep = Sweep(noise=noise)
    sweep.add(MPI, 1, compute=1)
    sweep.add(OMP, 1, compute=1)
    (text,) = said(sweep)
    assert (text.startswith("No measurable difference"), "a large gap could hide" in text) == (True, warned)


def test_a_wide_gap_that_lacks_the_repeats_is_not_called_no_difference():
    sweep = Sweep(repeats=6, noise=0)
    for workers in range(1, 31):
        sweep.add(MPI, workers, compute=1 / workers)
        sweep.add(OMP, workers, compute=(10 if workers == 30 else 1) / workers)
    (text,) = said(sweep, "use", "tie", "undecided")
    assert text.startswith("Undecided: on 30 workers, mpi looks 10.0× as fast as omp (95% interval 10.0 to 10.0)")


def test_each_point_has_its_standing():
    sweep = Sweep(noise=0)
    for label, time in [("slow", 2), ("fast", 1), ("level", 1)]:
        sweep.add(replace(MPI, label=label), 2, compute=time)
    (table,) = tables.standings(advice(sweep))
    found = [(row["Series"], row["Verdict"]) for row in table.rows]
    assert found == [("fast", "least median"), ("level", "not shown slower"), ("slow", "slower")]
