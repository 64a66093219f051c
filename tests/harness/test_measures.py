"""Bases, speed-up, efficiency and the cautions, on sweeps whose truth is known."""

from dataclasses import replace

import pytest
from synthetic import CORES, CUDA, HYBRID, MPI, OMP, SIZE, STRONG, WEAK, Sweep, cluster

from heatscale.report import tables, words
from heatscale.report.contents import Contents
from heatscale.report.measures import Folder
from heatscale.report.portability import scores
from heatscale.report.provenance import facts
from heatscale.report.scaling import scalings
from heatscale.results import VARIABLES, Series

MGCG = Series("mgcg", "mpi", "mgcg")


def only_study(sweep):
    (scaling,) = scalings([Folder(sweep.results())])
    return scaling


def cautions(sweep):
    return " ".join(Contents([Folder(sweep.results())]).cautions)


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
    assert values(scaling, scaling.serial_fraction) == pytest.approx({("mpi", 4): 1 / 3, ("omp", 4): 0})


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
    assert "another stands in" in cautions(sweep)


def test_fixed_work_does_not_pass_for_the_time_to_an_answer():
    sweep = Sweep(fixed_iterations=50)
    sweep.add(MPI, 1, compute=1)
    sweep.add(MGCG, 1, compute=5)
    scaling = only_study(sweep)
    assert words.title(scaling) == "Strong scaling of problem2.in, 1000×1000 cells, fixed at 50 iterations a step"
    assert "not by the time to an answer" in cautions(sweep)


def test_the_title_has_the_shared_solver_and_the_workers_of_every_series():
    sweep = Sweep()
    sweep.add(MPI, 64, SIZE, compute=1)
    sweep.add(CUDA, 1, SIZE, compute=1)
    assert words.title(only_study(sweep)) == "Size sweep of problem2.in with cg, on 64 workers or 1 GPU worker"


@pytest.mark.parametrize(
    ("series", "recorded", "phrase"),
    [
        (MPI, {"machine": {"cpu": "Slide rule"}}, "strong ran on more than one model of CPU"),
        (CUDA, {}, "In cuda, ranks share a GPU, although the machine file gives each its own"),
        (HYBRID, {"placement": {"shared_gpu": True}}, "In hybrid, ranks share a GPU"),
        (CUDA, {"placement": {"far_from_gpu": True}}, "no core near its GPU"),
        (OMP, {"placement": {"remote_memory": True, "remote_share": 0.75}}, "in omp, up to 75% of the pages"),
        (OMP, {"machine": {"load": 7.0}}, "busy during 7 of 14 runs: the load average reached 7.0"),
        (OMP, {"method": {"cg_form": "keep"}}, "mpi and omp: cg's form recompute against keep"),
        (Series("theirs", "mpi", outside=True), {}, "Unchecked: the answers of theirs"),
    ],
)
def test_what_could_mislead_gets_a_caution(series, recorded, phrase):
    sweep = Sweep(recorded={"method": {"cg_form": "recompute"}, "machine": {"load": 2.9}})
    sweep.add(replace(MPI, label="mpi" if series != MPI else "first"), 2, compute=1)
    assert cautions(sweep) == ""
    sweep.add(series, 2, compute=1, recorded=recorded)
    assert phrase in cautions(sweep)


def test_a_choice_that_the_user_varies_gets_no_caution():
    sweep = Sweep()
    for form in ("keep", "recompute"):
        sweep.add(Series(form, "mpi", "cg", (("cg_form", form),)), 2, compute=1, recorded={"method": {"cg_form": form}})
    assert cautions(sweep) == ""


def test_an_unchecked_answer_is_marked():
    sweep = Sweep()
    sweep.add(MPI, 1, compute=1)
    sweep.entries[-1] = replace(sweep.entries[-1], unchecked="nothing bounds it")
    assert cautions(sweep) == "Unchecked: the answers of mpi: nothing bounds it."
    assert tables.points(only_study(sweep)).rows[0]["Answer"] == "unchecked"


def test_a_host_that_is_always_the_slowest_is_named():
    sweep = cluster({1: lambda nodes: 1 / nodes}, recorded={"slowest": {"host": "n07"}, "energy": {"joules": 2500}})
    assert "on n07 in 48 of 48 runs" in cautions(sweep)
    row = tables.circumstances(only_study(sweep)).rows[-1]
    assert (row["Slowest host"], row["Energy"]) == ("n07 (8 of 8)", "2.50 kJ")


def test_the_facts_give_the_launcher_environment_and_libraries():
    inputs = {VARIABLES: {"UCX_TLS": "rc sm"}, "libraries": {"heatscale-mpi 0a": ["libmpi.so.40.30.4"]}}
    sweep = Sweep(inputs=inputs | {"machine settings": {"launcher": "srun", "environment": {"A": "1"}}})
    wanted = {"Launcher": "srun", "Environment": "UCX_TLS='rc sm' A=1", "Libraries": "libmpi.so.40.30.4"}
    assert facts(sweep.results()) == wanted


def test_set_up_is_apart_from_the_time_and_its_phases():
    sweep = Sweep(noise=0, setup=3)
    sweep.add(MPI, 2, compute=1, halo_wait=1)
    (measure,) = only_study(sweep).measures
    assert (measure.time.value, measure.phases["compute"], measure.value("setup_s")) == (2, 1, 3)
    assert (measure.value("parallel_efficiency"), measure.value("bandwidth_bytes_per_s")) == (0.5, 2.4e9)


def test_the_figure_of_merit_and_the_expected_time():
    sweep = Sweep(noise=0)
    sweep.probe(sweep.add(MPI, 8, nodes=4, compute=2), 4.8e9, reduction_latency=1e-3, launch_latency=1)
    (measure,) = only_study(sweep).measures
    assert (measure.rate.value, measure.node_rate.value) == (5e7, 1.25e7)
    assert measure.expected.total == pytest.approx(1 + 100 * 1e-3)


@pytest.mark.parametrize(
    ("layouts", "axis", "places"),
    [
        ([(MPI, CORES, 1, 1), (MPI, 2 * CORES, 2, 1), (HYBRID, 64, 1, 1), (HYBRID, 128, 2, 1)], "nodes", [1, 2]),
        ([(MPI, 1, 1, 1), (MPI, 2 * CORES, 2, 1)], "workers", [1, 256]),
        ([(OMP, 1, 1, 1), (MPI, CORES, 1, 1), (MPI, 2 * CORES, 2, 1)], "workers", [1, 128, 256]),
        ([(MPI, 2, 1, 1), (MPI, 4, 1, 1), (HYBRID, 4, 1, 2), (HYBRID, 8, 1, 2)], "cores", [2, 4]),
    ],
)
def test_series_on_the_same_hardware_share_a_place(layouts, axis, places):
    sweep = Sweep()
    for series, workers, nodes, smt in layouts:
        sweep.add(series, workers, nodes=nodes, smt=smt, compute=1)
    assert (only_study(sweep).axis, list(only_study(sweep).columns)) == (axis, places)


def back_ends(times, ceiling):
    """Each moves 4.8 GB. The slower a back end, the slower its own probe."""
    sweep = Sweep(noise=0)
    for driver, time in times.items():
        sweep.probe(sweep.add(Series(driver, driver, "cg", on_gpu=True), 1, compute=time), ceiling / time)
    return sweep.results()


def test_back_ends_are_held_to_the_best_probe_of_their_device():
    first, second = back_ends({"cuda": 1, "opencl": 2}, 6e9), back_ends({"opencl": 1}, 24e9)
    (alone,) = scalings([Folder(first)])
    assert {score.back_end: score.on_all for score in scores(alone)} == pytest.approx({"cuda": 0.8, "opencl": 0.4})
    (both,) = scalings([Folder(first, "A"), Folder(second, "B")])
    found = {score.back_end: score.on_all for score in scores(both)}
    assert found == pytest.approx({"cuda": 0, "opencl": 2 / (1 / 0.4 + 1 / 0.2), "the best on each": 0.32})
    assert scores(both)[0].where_it_runs == pytest.approx(0.8)


def test_an_outside_program_gets_a_share_for_the_same_fixed_work():
    sweep = Sweep(noise=0, fixed_iterations=100)
    for driver in ("cuda", "opencl"):
        sweep.probe(sweep.add(replace(CUDA, label=driver, driver=driver), 1, compute=1), 6e9)
    sweep.add(Series("kokkos", "mpi", "cg", outside=True, on_gpu=True), 1, compute=4)
    assert scores(only_study(sweep))[-1].shares == {"Loom": pytest.approx(0.2)}


def test_ranks_and_threads_are_not_two_back_ends():
    sweep = Sweep()
    for series in (MPI, OMP):
        sweep.probe(sweep.add(series, 2, compute=1), 1e10)
    assert scores(only_study(sweep)) == []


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


@pytest.mark.parametrize(
    ("time", "text"), [(0.99996, "1.00 s"), (0.0123456, "12.3 ms"), (9.996, "10.0 s"), (4321, "4,321 s"), (0, "0")]
)
def test_times_are_spelt_with_three_digits(time, text):
    assert words.seconds(time) == text


def test_file_names_are_plain_and_distinct():
    assert words.file_names(["../A b", "a/b", "a-b-2", "€"]) == ["a-b", "a-b-2", "a-b-2-2", "unnamed"]
