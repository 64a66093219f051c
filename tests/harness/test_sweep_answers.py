"""A sweep plots no wrong answer, and loses no right one."""

import random
from dataclasses import replace

import pytest
from sweeping import ALONE, ONCE, needs_two_cores, script, stored, sweep, toml

from conftest import BUILD, ROOT
from heatscale.agreement import cross_check
from heatscale.grouping import grouped
from heatscale.results import Layout, Point, Run, Series, Study
from random_decks import random_deck

FAULTS = ROOT / "tests/faults"
ALL_SOLVERS = '["cg", "cg-classic", "pipecg", "chebyshev", "ppcg", "mgcg"]'
PEER = Series("peer", "mpi", outside=True)


def run(answer, bound=None, iterates=None, checksum=None, **of_point):
    point = Point(
        0, Study("s", "strong", "d"), Series("ours", "mpi"), Layout(1, 1, 1), (9, 9, 1), 1, "p", 1e-3, goal="g"
    )
    point = replace(point, **of_point)
    return Run(point, 1, 1.0, answer=answer, bound=bound, checksum=checksum, checksum_bound=bound, iterates=iterates)


def fixed(answer, bound=1e6, iterates="cg", **more):
    return run(answer, bound, iterates, **more)


def judged(*runs):
    """A letter for each run, each of a point of its own: good, rejected or unchecked."""
    numbered = [replace(each, point=replace(each.point, id=number)) for number, each in enumerate(runs)]
    return "".join("r" if each.rejected else "u" if each.unchecked else "g" for each in cross_check(numbered))


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([run(100, 1e-6), run(100 + 1.5e-6, 1e-6)], "gg"),
        ([run(100, 1e-6), run(100 + 2.5e-6, 1e-6)], "rr"),
        ([run(100, 1e-6), run(400, 4e-6, copies=4)], "gg"),
        ([run(100, 1e-6), run(101, 1e-6, problem="another")], "gg"),
        ([run(100, 1e-6, checksum=7), run(100, 1e-6, checksum=7.001)], "rr"),
        # Three loose answers do not outvote a tight one, and no majority excuses a contradiction.
        ([run(88, 20), run(88, 20), run(88, 20), run(100, 1e-6)], "gggg"),
        ([run(100, 1e-6), run(100, 1e-6), run(100, 1e-6), run(101, 1e-6), run(100.5, 0.9)], "rrrrg"),
        ([run(100, 1e-6), run(101, 1e-6, retired=True)], "gr"),
        ([run(100, 50)], "u"),
        ([run(100), run(100)], "gg"),
    ],
)
def test_runs_are_held_to_their_bounds(runs, expected):
    assert judged(*runs) == expected


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([fixed(100), fixed(100.01), fixed(600, copies=6)], "ggg"),
        ([fixed(100), fixed(100), fixed(101)], "rrr"),
        ([fixed(100, checksum=7), fixed(100, checksum=7.1)], "rr"),
        ([fixed(100, 1e-3), fixed(100.001, 1e-3)], "rr"),
        ([fixed(100, tolerance=0.5), fixed(110, tolerance=0.5)], "uu"),
        ([fixed(100), fixed(120, iterates="other blocks")], "uu"),
        ([fixed(100), fixed(120, goal="another")], "uu"),
        ([fixed(100, 5), run(120, 1e-6, goal="converged")], "rr"),
    ],
)
def test_fixed_work_must_agree_up_to_rounding(runs, expected):
    assert judged(*runs) == expected


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([run(100, 1e-9), run(100.0005, series=PEER), run(100.002, series=PEER), run(100.002, series=PEER)], "ggrr"),
        ([run(100, 1e6), run(100.5, series=PEER), run(0, series=PEER)], "ugr"),
        ([run(100, 1e-9), run(None, series=PEER)], "gu"),
        ([run(100, 1e-9), run(50, series=PEER, goal="another")], "gu"),
        ([run(100, series=PEER), run(50, series=PEER)], "rr"),
    ],
)
def test_outside_programs_are_held_to_the_drivers(runs, expected):
    assert judged(*runs) == expected


def one_worker(more, deck="problem1"):
    return f'{ONCE}[[study]]\nkind = "strong"\ndrivers = "omp"\nworkers = 1\ndeck = {toml(deck)}\n{more}\n'


@pytest.mark.parametrize("work", ["eps = 1e-5", 'solvers = "ppcg"\niterations = 2'])
def test_a_program_that_finds_zero_is_rejected_however_loose_the_solve(tmp_path, work):
    text = one_worker(f'{work}\ncells = "200x200"\nsteps = 1\nseries = [{{}}, {{ program = "x" }}]')
    text += "[program.x]\npath = 'echo'\narguments = 'took 1 U=0'\ntime = 'took (.)'\nanswer = 'U=(.)'"
    assert "U is 0, against" in sweep(tmp_path, text, ALONE, exit=1)
    assert [each.point.series.label for each in stored(tmp_path).runs if each.counts] == ["omp"]


@pytest.mark.parametrize(("deck", "U"), [("stiff.in", None), ("dense-block.in", 0.0286131478)])
def test_every_solver_is_kept_on_a_hard_deck(tmp_path, deck, U):
    sweep(tmp_path, one_worker(f"solvers = {ALL_SOLVERS}", FAULTS / deck), ALONE)
    runs = stored(tmp_path).runs
    assert [(each.counts, each.unchecked) for each in runs] == [(True, None)] * 6
    assert [each.answer for each in runs] == pytest.approx([U or runs[0].answer] * 6, rel=2e-6)
    assert all(
        each.time + each.setup == pytest.approx(each.record["time"]["solve"]) and each.setup > 0 for each in runs
    )


@needs_two_cores
def test_healthy_fixed_work_is_kept_across_layouts_and_mirrors(tmp_path):
    text = f'{ONCE}[defaults]\ndrivers = "omp"\nworkers = [1, 2]\ncells = "45x45"\n'
    text += "noise = 0.1\nsteps = 2\niterations = 4\n"
    text += 'solvers = ["cg", "jacobi", "mgcg"]\nvariants = { preconditioner = ["none", "jac_block"] }\n'
    sweep(tmp_path, text + '[[study]]\nkind = "strong"\n[[study]]\nkind = "weak"', ALONE)
    runs = stored(tmp_path).runs
    assert [each.counts for each in runs] == [True] * 16
    by_goal = grouped(runs, lambda each: each.point.goal).values()
    across_mirrors = [group for group in by_goal if len({each.point.copies for each in group}) > 1]
    assert [group[0].point.series.label for group in across_mirrors] == ["cg, preconditioner=none"]
    assert not any(each.unchecked for each in runs if each.point.series.label == "cg, preconditioner=none")


@needs_two_cores
@pytest.mark.exhaustive
@pytest.mark.parametrize("first", range(0, 200, 20))
def test_healthy_runs_on_random_decks_never_disagree(tmp_path, first):
    text = f'{ONCE}[defaults]\ndrivers = "omp"\nnoise = 0.1\nenvironment = {{ OMP_WAIT_POLICY = "passive" }}\n'
    for seed in range(first, first + 20):
        draw, deck = random.Random(seed), toml(random_deck(seed, tmp_path)[0])
        solver = draw.choice(["cg", "cg", "pipecg", "jacobi", "chebyshev", "ppcg", "mgcg"])
        fixed = f'solvers = "{solver}"\niterations = {draw.choice([3, 10, 30, 100, 300])}\n'
        fixed += f'variants = {{ preconditioner = "{draw.choice(["none", "none", "jac_diag", "jac_block"])}" }}'
        for name, study in enumerate(
            [
                f'kind = "strong"\nworkers = [1, 2]\n{fixed}',
                f'kind = "weak"\nworkers = 2\n{fixed}',
                'kind = "weak"\nworkers = 2\nsolvers = ["cg", "mgcg"]',
                'kind = "strong"\nworkers = 1\nsolvers = "pipecg"\neps = 1e-6',
            ]
        ):
            text += f'[[study]]\nname = "{seed} {name}"\ndeck = {deck}\n{study}\n'
    sweep(tmp_path, text, ALONE, exit=None)
    runs = stored(tmp_path).runs
    assert [
        (each.point.study.name, each.rejected)
        for each in runs
        if not each.counts and "not converged" not in each.rejected
    ] == []
    assert sum(each.counts for each in runs) > 100


@needs_two_cores
@pytest.mark.parametrize("key", [pytest.param("U", marks=pytest.mark.exhaustive), "checksum"])
def test_fixed_work_that_differs_between_mirrors_gives_no_point(tmp_path, key):
    """The wrapper stands for a fault that a run's own checks miss."""
    spoil = f"""awk '/"{key}":/ {{ sub(/[0-9][0-9.e+-]*/, $2 * 1.02) }} 1' record.json >new && mv new record.json"""
    wrapper = script(tmp_path / "spoil", f'"$@" && case "$*" in *mirror*) {spoil}; esac')
    text = one_worker(f'cells = "200x200"\nnoise = 0.1\nsteps = 1\niterations = 20\nwrapper = {toml(wrapper)}')
    text = text.replace("strong", "weak").replace("workers = 1", "workers = [1, 2]")
    assert f"{key} is" in sweep(tmp_path, text, ALONE, exit=1)
    assert not any(each.counts for each in stored(tmp_path).runs)


@needs_two_cores
@pytest.mark.parametrize(
    ("fault", "work", "driver"),
    [
        ("dead:4", 'kind = "strong"\nsolvers = "mgcg"\niterations = 8', "omp"),
        ("stale:12", 'kind = "weak"\niterations = 30', "omp"),
        *(
            pytest.param(fault, f'kind = "{kind}"\n{work}', driver, marks=pytest.mark.exhaustive)
            for fault in ("dead:2", "stale:12", "skip:12", "omit:3", "omit-once:9")
            for kind, work, driver in [("strong", "iterations = 30", "mpi"), ("weak", "", "mpi"), ("weak", "", "omp")]
        ),
    ],
)
def test_a_planted_fault_gives_no_point(tmp_path, fault, work, driver):
    if not (faulty := BUILD / "tests/faulty").is_dir():
        pytest.skip("needs the test programs of `make test`")
    text = f'{ONCE}[[study]]\n{work}\ncells = "60x60"\nnoise = 0.1\nsteps = 2\nworkers = 2\nseries = [\n'
    text += f'{{ drivers = "omp" }},\n{{ drivers = "{driver}", label = "faulty", build = {toml(faulty)}, '
    text += f'environment = {{ HEATSCALE_FAULT = "{fault}" }} }}]'
    assert "failed" in sweep(tmp_path, text, ALONE if driver == "omp" else None, exit=1)
    assert [each.point.series.label for each in stored(tmp_path).runs if each.counts] == ["omp"]


@pytest.mark.parametrize("shell", ['exec "$@"', '"$@"; exit $?'])
def test_a_run_past_its_cpu_limit_names_the_signal(tmp_path, shell):
    body = 'echo " Conduction error 0.99E-15"; kill -XCPU $$'
    program, wrapper = script(tmp_path / "x", body), script(tmp_path / "limit", f"ulimit -c 0; {shell}")
    text = (
        one_worker(f'program = "x"\nwrapper = {toml(wrapper)}') + f"[program.x]\npath = {toml(program)}\ntime = '(.)'"
    )
    output = sweep(tmp_path, text, ALONE, exit=1)
    assert "(CPU time limit exceeded)" in output
    assert "Conduction" not in output


def test_a_run_that_finds_the_published_answer_with_capped_steps_is_rejected(tmp_path):
    assert "10 steps stopped at max_iters" in sweep(tmp_path, one_worker("max_iters = 9"), ALONE, exit=1)
    assert {each.record["status"] for each in stored(tmp_path).runs} == {"passed"}


def test_a_build_that_bounds_no_error_is_refused(tmp_path):
    script(tmp_path / "old/heatscale-omp", """echo "heatscale: unknown option '$1'" >&2; exit 2""")
    assert "older than 0.3.0" in sweep(tmp_path, one_worker('build = "old"'), ALONE, exit=2)
