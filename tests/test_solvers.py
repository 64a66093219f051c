"""What is particular to each solver: iteration counts, depths, limits and awkward problems."""

import itertools
import random

import pytest

from matrix import METHODS, assert_answers, solve_all

FAST_METHODS = [method for method in METHODS if method["solver"] != "jacobi"]


def write_deck(folder, *lines):
    path = folder / "deck.in"
    path.write_text("\n".join(["*tea", *lines, "*endtea"]))
    return path


def most_iterations(solved):
    assert all(result["converged"] for _, result in solved)
    return [max(result["iterations"]) for _, result in solved]


def assert_one_answer(solved, rel=1e-9):
    for job, result in solved:
        assert result["converged"], job
        assert result["U"] == pytest.approx(solved[0][1]["U"], rel=rel, abs=0), job
        assert result["energy"] == pytest.approx(solved[0][1]["energy"], rel=rel, abs=0), job


def test_mgcg_takes_the_same_few_iterations_on_any_mesh_and_workers(build):
    meshes = ["250x250", "1000x1000", "1009x997", "513x257", "3001x1", "1x2000", "5x700"]
    jobs = [{"deck": "problem2", "solver": "mgcg", "steps": 2, "cells": cells} for cells in meshes]
    alone = most_iterations(solve_all(build, "omp", 1, jobs))
    assert max(alone) <= 25
    for workers in (2, 7, 24):
        counts = most_iterations(solve_all(build, "omp", workers, jobs))
        assert counts == pytest.approx(alone, abs=2), workers


def test_mgcg_on_oblong_cells_and_in_3d(build):
    jobs = [
        {"deck": deck, "solver": "mgcg", "steps": 2, "cells": cells}
        for deck, cells in [
            ("problem2", "100x2500"),
            ("problem2", "2500x100"),
            ("problem4-3d", "20x30x500"),
            ("problem4-3d", "83x79x89"),
        ]
    ]
    *oblong, cube = most_iterations(solve_all(build, "omp", 2, jobs))
    assert max(oblong) <= 40
    assert cube <= 25


@pytest.mark.parametrize(("driver", "workers"), [("omp", 1), ("omp", 4), ("mpi", 6)])
def test_any_halo_depth_gives_the_same_steps(build, expected, driver, workers):
    """Depth 40 takes several passes an exchange, and reaches past the next tile."""
    depths = (1, 2, 5, 13, 40)
    for settings in ({"solver": "chebyshev"}, {"solver": "ppcg", "inner_steps": 17}):
        jobs = [{"deck": "oblong", "halo_depth": depth, **settings} for depth in depths]
        solved = solve_all(build, driver, workers, jobs)
        assert_answers(solved, expected)
        counts = most_iterations(solved)
        assert counts == pytest.approx([counts[0]] * len(depths), abs=1)
        exchanges = [result["halo_exchanges"] for _, result in solved]
        assert exchanges == sorted(exchanges, reverse=True)
        assert exchanges[0] > 4 * exchanges[-1]


@pytest.mark.parametrize(("cells", "workers"), [("5x4", 7), ("3x3", 9), ("6x1", 6), ("1x1", 1)])
def test_tiles_of_one_cell_or_none(build, cells, workers):
    job = {"deck": "oblong", "cells": cells, "steps": 2}
    alone = solve_all(build, "omp", 1, [job])
    assert_one_answer(alone + solve_all(build, "omp", workers, [job | m for m in METHODS]))


def test_reductions_and_exchanges_an_iteration(build):
    expected = {"cg": (1, 1), "cg-classic": (1, 2), "pipecg": (1, 1), "chebyshev": (1 / 4, 0)}
    expected["cacg"] = (1 / 4, 1 / 4)
    for solver, (exchanges, reductions) in expected.items():
        job = {"deck": "oblong", "solver": solver, "steps": 1, "halo_depth": 4}
        jobs = [job | {"iterations": 20}, job | {"iterations": 60}]
        (_, short), (_, long) = solve_all(build, "omp", 2, jobs)
        assert (short["iterations"], long["iterations"]) == ([20], [60])
        assert long["halo_exchanges"] - short["halo_exchanges"] == 40 * exchanges
        assert long["reductions"] - short["reductions"] == 40 * reductions


@pytest.mark.parametrize("deck", ["point", "uniform"])
def test_fixed_work_far_past_convergence_keeps_the_answer(build, expected, deck):
    jobs = [{"deck": deck, "iterations": 1500, **method} for method in METHODS]
    for job, result in solve_all(build, "omp", 1, jobs):
        assert set(result["iterations"]) == {1500}, job
        assert result["U"] == pytest.approx(expected[deck]["U"], rel=1e-9), job


@pytest.mark.parametrize("criterion", ["relative", "absolute"])
def test_a_tolerance_below_rounding_is_met_at_the_floor(build, expected, criterion):
    jobs = [{"deck": "point", "eps": 1e-200, "criterion": criterion, **m} for m in METHODS]
    assert_answers(solve_all(build, "omp", 2, jobs), expected)


def test_the_cap_is_not_convergence(build):
    jobs = [{"deck": "oblong", **method, "max_iters": 3, "steps": 1} for method in METHODS]
    for job, result in solve_all(build, "omp", 2, jobs):
        assert (result["converged"], result["iterations"]) == (False, [3]), job


@pytest.mark.parametrize("criterion", ["relative", "absolute"])
def test_mirroring_keeps_the_iterations_and_multiplies_u(build, criterion):
    for deck, mirror, copies in [("oblong", "3x2", 6), ("point", "2x3", 6), ("box3d", "1x2x2", 4)]:
        job = {"deck": deck, "eps": 1e-9, "criterion": criterion, "steps": 2}
        (_, one), (_, many) = solve_all(build, "omp", 3, [job, job | {"mirror": mirror}])
        assert many["iterations"] == pytest.approx(one["iterations"], abs=1)
        assert many["U"] == pytest.approx(copies * one["U"], rel=1e-9)


def test_a_true_residual_that_stalls_just_above_the_floor_has_converged(build, tmp_path):
    """Computing a residual rounds too, and on a few cells that does not average out."""
    deck = write_deck(
        tmp_path,
        "state 1 density=100 energy=0.0001",
        "state 2 density=0.1 energy=25 geometry=cuboid xmin=0 xmax=5 ymin=0 ymax=5 zmin=0 zmax=5",
        "x_cells=2 y_cells=2 z_cells=2 xmax=10 ymax=10 zmax=10 initial_timestep=0.004 end_step=500",
    )
    jobs = [{"deck": deck, "solver": solver, "eps": 1e-30, "max_iters": 500} for solver in ("jacobi", "chebyshev")]
    assert_one_answer(solve_all(build, "omp", 1, [*jobs, {"deck": deck, "eps": 1e-30}]))


@pytest.mark.parametrize(
    ("dense", "light", "energy", "timestep"),
    [(1e4, 1, 1, 10), (1e6, 1e-2, 1, 1e-3), (2, 1, 1, 300), (50, 1, 1e80, 1), (50, 1, 1e-80, 1)],
    ids=["contrast 1e4", "contrast 1e8", "stiff", "huge", "tiny"],
)
def test_hard_materials(build, tmp_path, dense, light, energy, timestep):
    deck = write_deck(
        tmp_path,
        f"state 1 density={dense} energy={energy / dense}",
        f"state 2 density={light} energy={9 * energy} geometry=circle xmin=1 ymin=1 radius=0.7",
        f"state 3 density={light} energy=0 geometry=rectangle xmin=1.9 xmax=2.1 ymin=0 ymax=1.5",
        f"x_cells=45 y_cells=31 xmax=3 ymax=2 initial_timestep={timestep} end_step=2 tl_eps=1e-15",
    )
    assert_one_answer(solve_all(build, "omp", 2, [{"deck": deck, **m} for m in FAST_METHODS]))


def test_the_default_tolerance_holds_with_a_very_long_time_step(build, tmp_path):
    """Energy lies in the slowest mode, whose residual is the last to show."""
    deck = write_deck(
        tmp_path,
        "state 1 density=100 energy=0.0001",
        "state 2 density=0.1 energy=25 geometry=rectangle xmin=0 xmax=5 ymin=0 ymax=2",
        "x_cells=40 y_cells=40 xmax=10 ymax=10 initial_timestep=3e6 end_step=2",
    )
    methods = [method for method in FAST_METHODS if method["solver"] != "chebyshev"]
    for job, result in solve_all(build, "omp", 2, [{"deck": deck, **method} for method in methods]):
        assert result["converged"], job
        assert result["energy"] == pytest.approx(25.9, rel=1e-6), job


def test_a_recurrence_that_left_the_true_residual_starts_again(build, tmp_path):
    """On three stiff cells pipecg's residual collapses at once, far below the true one."""
    deck = write_deck(
        tmp_path,
        "state 1 density=0.690636 energy=0.0001",
        "state 2 density=0.337838 energy=3.51471 geometry=rectangle xmin=5 xmax=10 ymin=0 ymax=10",
        "state 3 density=0.000796634 energy=19.0499 geometry=rectangle xmin=0 xmax=5 ymin=0 ymax=10",
        "x_cells=3 y_cells=1 xmax=10 ymax=10 initial_timestep=340.075 end_step=2 tl_eps=1e-15",
    )
    jobs = [{"deck": deck, "solver": solver, "preconditioner": "jac_diag"} for solver in ("cg", "pipecg")]
    assert_one_answer(solve_all(build, "omp", 1, jobs), rel=1e-7)


@pytest.mark.parametrize("timestep", [0.3, 7, 1e3, 2e4, 5e5, 3e6, 2e7, 9e7])
def test_cg_methods_outlast_their_rounding_errors_on_a_few_cells(build, tmp_path, timestep):
    """Here CG runs out of directions at once, and goes on with what rounding left."""
    deck = write_deck(
        tmp_path,
        "state 1 density=0.83 energy=1.9",
        "state 2 density=1.27 energy=0.014 geometry=rectangle xmin=0 xmax=2 ymin=0 ymax=2",
        f"xmax=10 ymax=10 initial_timestep={timestep} end_step=4 end_time=1e99",
    )
    methods = [method for method in FAST_METHODS if method["solver"] != "chebyshev"]
    for cells in ("1x2", "2x1", "1x3", "2x2", "3x2", "1x10", "4x4"):
        jobs = [{"deck": deck, "cells": cells, "eps": 1e-30, "max_iters": 1000, **method} for method in methods]
        assert_one_answer(solve_all(build, "omp", 1, jobs, timeout=60), rel=1e-9 + 1e-12 * timestep)


@pytest.mark.parametrize(("threading", "workers"), [("spmd", 1), ("spmd", 2), ("loop", 3)])
def test_tiles_that_are_out_of_cache_and_cut_into_blocks(build, threading, workers):
    for deck, cells in [("oblong", "1100x9"), ("box3d", "7x131x5")]:
        job = {"deck": deck, "cells": cells, "steps": 1, "iterations": 6, "threading": threading}
        whole = solve_all(build, "omp", workers, [job | method | {"cache": 1 << 24} for method in METHODS])
        blocked = solve_all(build, "omp", workers, [job | method | {"cache": 4096} for method in METHODS])
        for (method, one), (_, other) in zip(whole, blocked, strict=True):
            assert other["U"] == pytest.approx(one["U"], rel=1e-6, abs=0), method


def test_a_3d_deck_that_is_uniform_in_z_gives_the_2d_answer(build, expected, root, tmp_path):
    text = (root / "tests/cases/oblong.in").read_text()
    text = text.replace("geometry=rectangle", "geometry=cuboid zmin=0 zmax=1")
    deck = tmp_path / "deep.in"
    deck.write_text(text.replace("*endtea", "z_cells=5 zmin=0 zmax=1\n*endtea"))
    solved = solve_all(build, "omp", 2, [{"deck": deck, **method} for method in FAST_METHODS])
    assert_answers(solved, {deck: expected["oblong"]})


def test_every_model_on_the_same_cores_runs_the_same_form_of_cg(build):
    """A p is kept within half of a thread's cache, however the threads form workers."""
    for threads, share, form in [(4, 0.45, "keep"), (4, 0.55, "recompute"), (6, 0.45, "keep")]:
        cache = round(40 * 120 * 100 / threads / share)
        job = {"deck": "oblong", "cells": "120x100", "iterations": 2, "steps": 1, "cache": cache}
        solved = solve_all(build, "omp", threads, [job, job | {"threading": "loop"}])
        solved += solve_all(build, "hybrid", (2, threads // 2), [job, job | {"threading": "loop"}])
        assert [result["cg_form"] for _, result in solved] == [form] * 4


@pytest.mark.parametrize("form", ["keep", "recompute"])
def test_the_record_gives_the_form_the_set_up_and_the_history(run, form):
    record = run("omp", "problem2", "--cg-form", form, "--history", "on", "--steps", 2, workers=2).record
    assert (record["method"]["cg_form"], record["method"]["keeps_product"]) == (form, form == "keep")
    time, steady, step = record["time"], record["steady"], record["steps"][0]
    assert 0 < time["setup"] < time["solve"] == pytest.approx(time["setup"] + steady["time"])
    assert sum(phase["mean"] for phase in steady["phases"].values()) <= steady["time"] * (1 + 1e-9)
    assert [iteration for iteration, _ in record["history"]] == list(range(step["iterations"] + 1))
    assert [record["history"][end][1] for end in (0, -1)] == pytest.approx([step["initial_residual"], step["residual"]])


def test_a_long_history_is_thinned_evenly(run):
    history = run("omp", "problem1", "--iterations", 9000, "--steps", 1, "--history", "on").record["history"]
    iterations = [iteration for iteration, _ in history]
    assert (iterations[0], iterations[-1]) == (0, 9000)
    assert 500 < len(history) <= 1024
    assert max(b - a for a, b in itertools.pairwise(iterations)) <= 18


@pytest.mark.parametrize(("discs", "timestep"), [(200, 0.01), (200, 1), (20, 0.1), (5, 0.01)])
def test_cacg_takes_the_iterations_of_cg_among_discs(build, tmp_path, discs, timestep):
    uniform = random.Random(discs).uniform
    states = [
        f"state {n + 2} density=0.1 energy={uniform(0.1, 25)} geometry=circle"
        f" xmin={uniform(0, 10)} ymin={uniform(0, 10)} radius={uniform(0.15, 0.45)}"
        for n in range(discs)
    ]
    mesh = f"x_cells=120 y_cells=120 xmax=10 ymax=10 initial_timestep={timestep} end_step=1 tl_eps=1e-15"
    deck = write_deck(tmp_path, "state 1 density=1000 energy=0.0001", *states, mesh)
    for preconditioner in ("none", "jac_diag"):
        job = {"deck": deck, "preconditioner": preconditioner}
        solved = solve_all(build, "omp", 1, [job, *(job | {"solver": "cacg", "halo_depth": s} for s in (3, 8))])
        assert_one_answer(solved)
        counts = most_iterations(solved)
        assert counts == pytest.approx([counts[0]] * 3, rel=0.1)
