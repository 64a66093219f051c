"""What a sweep would run: its points, their checks and their commands."""

import shutil
import subprocess

import pytest
from sweeping import build_with_a_gpu_driver, heatscale, sweep

from conftest import BUILD, ROOT
from heatscale.errors import InputError
from heatscale.sweep.drivers import Driver
from heatscale.sweep.layouts import Extent, Split, layouts, mirror
from heatscale.sweep.machine import load_machine
from heatscale.sweep.plan import make_plan
from heatscale.sweep.spec import load_sweep

DRIVERS = {
    "mpi": Driver("mpi", ranks=True, threads=False),
    "omp": Driver("omp", ranks=False, threads=True),
    "hybrid": Driver("hybrid", ranks=True, threads=True),
    "cuda": Driver("cuda", ranks=True, threads=False, on_gpu=True),
}
CLUSTER = 'scheduler = "slurm"\nnodes = 4\ncores = 12\nmemory = "1 GiB"\n'


@pytest.fixture(autouse=True)
def drivers(monkeypatch):
    monkeypatch.setenv("HEATSCALE_BUILD", str(BUILD))


def machine_of(tmp_path, text):
    (tmp_path / "machine.toml").write_text(text)
    return load_machine(tmp_path / "machine.toml")


def points_of(tmp_path, study):
    (tmp_path / "sweep.toml").write_text("[[study]]\n" + study)
    return make_plan(load_sweep(tmp_path / "sweep.toml"), machine_of(tmp_path, CLUSTER)).manifest.points


@pytest.mark.parametrize(
    ("driver", "split", "expected"),
    [
        ("mpi", Split(), "1 x 1, 2 x 1, 4 x 1, 8 x 1, 12 x 1, 24 x 1 on 2 nodes"),
        ("omp", Split(), "1 x 1, 1 x 2, 1 x 4, 1 x 8, 1 x 12"),
        ("hybrid", Split(), "1 x 1, 1 x 2, 2 x 2, 2 x 4, 3 x 4, 6 x 4 on 2 nodes"),
        ("hybrid", Split(ranks=2), "2 x 1, 2 x 2, 2 x 4, 2 x 6, 4 x 6 on 2 nodes"),
        ("hybrid", Split(threads=3), "4 x 3, 8 x 3 on 2 nodes"),
        ("hybrid", Split(2, 4), "2 x 4"),
        ("cuda", Split(), "1 x 1, 2 x 1, 3 x 1, 6 x 1 on 2 nodes"),
    ],
)
def test_layouts_fit_the_machine(tmp_path, driver, split, expected):
    found = layouts(DRIVERS[driver], split, Extent("doubling", [2]), machine_of(tmp_path, CLUSTER + "gpus = 3"))
    assert ", ".join(map(str, found)) == expected


def test_mirrors_are_near_to_square():
    assert [mirror(n, 2) for n in (1, 2, 7, 12, 256)] == [[1, 1], [1, 2], [1, 7], [3, 4], [16, 16]]
    assert [mirror(n, 3) for n in (2, 12, 256)] == [[1, 1, 2], [2, 2, 3], [4, 8, 8]]


def test_every_split(tmp_path):
    points = points_of(tmp_path, 'kind = "strong"\ndrivers = "hybrid"\nsplits = "every"\nworkers = 12')
    assert [(p.layout.ranks, p.layout.threads) for p in points] == [(12, 1), (6, 2), (4, 3), (3, 4), (2, 6), (1, 12)]
    assert len({point.series.label for point in points}) == 6


def test_variants_go_to_the_drivers_that_have_them(tmp_path):
    variants = 'variants = [{}, { halo = ["shm", "rma"] }, { threading = "loop", huge_pages = false }]'
    points = points_of(tmp_path, f'kind = "strong"\ndrivers = ["mpi", "omp"]\nworkers = 2\n{variants}')
    assert [point.series.label for point in points] == [
        "mpi",
        "mpi, halo=shm",
        "mpi, halo=rma",
        "mpi, huge-pages=off",
        "omp",
        "omp, threading=loop, huge-pages=off",
    ]
    assert points[-1].arguments == "--threading loop --huge-pages off"


@pytest.mark.parametrize("deck", ["problem1-3d", "problem1"])
def test_weak_scaling_in_three_dimensions(tmp_path, deck):
    study = f'kind = "weak"\ndeck = "{deck}"\ncells = "10x20x30"\ndrivers = "mpi"\nworkers = [1, 12]'
    one, twelve = points_of(tmp_path, study)
    assert (one.cells, twelve.cells, twelve.copies) == ((10, 20, 30), (20, 40, 90), 12)
    assert one.problem == twelve.problem


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ("workers = 60", "60 workers need a core each.*room for 48"),
        ("workers = 25", "evenly over 3 nodes"),
        ('drivers = "opm"', "did you mean 'omp'?"),
        ("variants = { halo_dept = 2 }", "did you mean 'halo_depth'?"),
        ('drivers = "omp"\nnodes = 2', "omp fits none"),
        ('cells = "20000x20000"', "GiB where a node has 1 GiB"),
        ('cells = "2x2"', "mpi, as 8 x 1 at 2x2"),
        ('variants = { grid = "3x1" }\nworkers = 2', "grid"),
        ('solvers = "mgc"', "mgcg"),
        ('base = "hybird"\nworkers = 1', "did you mean 'hybrid'?"),
        ("series = [{}, {}]", "two series are called 'mpi'"),
        ('build = "nowhere"', "heatscale-mpi is missing"),
    ],
)
def test_a_bad_point_is_refused(tmp_path, study, message):
    with pytest.raises(InputError, match=message):
        points_of(tmp_path, f'kind = "strong"\n{study}')


OUTSIDE = """workers = [2]
program = "{}"
[program.plain]
path = "true"
time = '(.)'
[program.cpp]
path = "true"
preset = "tealeaf-cpp"
"""


def test_an_outside_program_gets_no_variant_of_the_drivers(tmp_path):
    points = points_of(tmp_path, 'kind = "strong"\nvariants = { halo = ["shm", "rma"] }\n' + OUTSIDE.format("plain"))
    assert [point.series.label for point in points] == ["plain"]


@pytest.mark.parametrize(
    ("program", "study", "message"),
    [
        ("plain", 'kind = "size"\ncells = ["10x10", "20x20"]', "no {nx}"),
        ("plain", 'kind = "strong"\nsolvers = ["cg", "ppcg"]', "no {solver}"),
        ("cpp", 'kind = "strong"\nvariants = { preconditioner = "jac_diag" }', "no {preconditioner}"),
        ("cpp", 'kind = "strong"\nsolvers = "mgcg"', "it has no mgcg"),
    ],
)
def test_an_outside_program_is_not_labelled_with_what_cannot_reach_it(tmp_path, program, study, message):
    with pytest.raises(InputError, match=message):
        points_of(tmp_path, f"{study}\niterations = 5\n{OUTSIDE.format(program)}")


def test_nothing_is_launched_or_written_before_all_is_checked(tmp_path):
    text = '[[study]]\nkind = "size"\nworkers = 1\ncells = ["10x10", "900000x900000"]'
    assert "900000x900000" in sweep(tmp_path, text, exit=2)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "configs/sweeps").glob("*.toml")))
def test_shipped_sweeps_pass_their_checks_from_any_folder(tmp_path, name):
    stand_in = build_with_a_gpu_driver(tmp_path)
    (tmp_path / "small.toml").write_text('scheduler = "slurm"\nnodes = 2\ncores = 4\ngpus = 2')
    options = {"simulated": [], "tealeaf": ["-m", "small", "--program", "ref=true", "--program", "cpp=true"]}
    arguments = ["sweep", name, "--dry-run", *options.get(name, ["-m", "small"])]
    assert "tea.in" in heatscale(tmp_path, *arguments, env={"HEATSCALE_BUILD": stand_in})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["build", "small.toml"]


@pytest.mark.parametrize("name", ["slurm", "pbs"])
def test_shipped_machines_give_job_scripts(tmp_path, name):
    (tmp_path / "s.toml").write_text('[[study]]\nkind = "strong"\ndrivers = "mpi"\nnodes = [1, 2]')
    scripts = heatscale(tmp_path, "sweep", "s", "-m", name, "--dry-run").split("# ---- job script\n")[1:]
    assert len(scripts) == 2
    assert {"slurm": "#SBATCH --nodes=2\n", "pbs": "#PBS -l select=2:ncpus=64:mpiprocs=64:mem=262144mb\n"}[
        name
    ] in scripts[-1]
    assert "module load gcc" in scripts[-1]
    subprocess.run([shutil.which("bash"), "-n"], input=scripts[-1], text=True, check=True)
