"""What series have of their own, and what they must share to be compared."""

import os

import pytest
from sweeping import ALONE, ONCE, build_with_a_gpu_driver, heatscale, script, stored, sweep

from conftest import BUILD
from heatscale.results import Layout, Point, Series, Study
from heatscale.sweep.choices import Choices

STUDY = '[[study]]\nkind = "strong"\ndeck = "problem1"\ndrivers = "omp"\nworkers = 1\n'
GPU_NODE = 'scheduler = "slurm"\nnodes = 1\ncores = 2\ngpus = 1'


def test_two_libraries_run_interleaved_in_one_study(tmp_path):
    """A stand-in for Lmod puts a launcher on PATH, sets one variable and removes another."""
    seen = tmp_path / "seen"
    script(tmp_path / "other/start", 'STARTED_BY=$1; shift; export STARTED_BY; exec "$@"')
    script(tmp_path / "bin/x", f'echo "$ALL $OWN $LIBRARY $OLD $STARTED_BY" >>{seen}; echo took 1')
    changes = f"export PATH={tmp_path}/other:$PATH LIBRARY=two; unset OLD"
    lmod = script(tmp_path / "lmod", f"""test "$*" = 'bash load mpi/2' && echo '{changes}'""")
    env = {"LMOD_CMD": lmod, "OLD": "old", "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    text = f"""{ONCE.replace("= 1", "= 2")}[program.x]\npath = "x"\ntime = 'took (.)'
{STUDY}program = "x"\nenvironment = {{ ALL = "all", OWN = "usual" }}\n[[study.series]]\n[[study.series]]
label = "two"\nmodules = "mpi/2"\nlauncher = "none"\nlauncher_command = ["start", "me"]
environment = {{ OWN = "own" }}"""
    sweep(tmp_path, text, ALONE, env=env)

    expected = {"x": "all usual  old ", "two": "all own two  me"}
    runs = stored(tmp_path).runs
    assert seen.read_text().splitlines() == [expected[run.point.series.label] for run in runs]
    assert sorted((run.round, run.point.id) for run in runs) == [(1, 0), (1, 1), (2, 0), (2, 1)]
    two = stored(tmp_path).points[1]
    assert (two.modules, two.launcher, two.environment["LIBRARY"]) == (["mpi/2"], "none", "two")
    assert two.command.startswith("start me heatscale-bind ")
    assert str(tmp_path) not in (tmp_path / "out/sweep.json").read_text()
    assert "cannot load the modules mpi/3" in sweep(tmp_path, text.replace("mpi/2", "mpi/3"), ALONE, env=env, exit=2)


def test_a_wrappers_files_are_kept_with_each_run(tmp_path):
    script(tmp_path / "tools/profile", 'echo "$1" >counters.txt; shift; echo profiled; exec "$@"')
    text = ONCE.replace("= 1", "= 2") + STUDY + 'series = [{}, { label = "w", wrapper = ["tools/profile", "cycles"] }]'
    sweep(tmp_path, text, ALONE)
    found = stored(tmp_path)
    kept = {tmp_path / "out" / run.files for run in found.runs if run.files}
    assert [bool(run.files) for run in found.runs] == [run.point.id == 1 for run in found.runs]
    assert [(folder / "counters.txt").read_text() for folder in kept] == ["cycles\n"] * 2
    assert all("profiled" in (folder / "output.txt").read_text() for folder in kept)
    assert any(name.startswith("libc.") for names in found.inputs["libraries"].values() for name in names)
    assert "wrapper nothing is not on PATH" in sweep(tmp_path, text.replace("tools/profile", "nothing"), ALONE, exit=2)


def build_that_chooses(tmp_path, *options):
    """Its own choices come first on the command line, where those of the sweep override them."""
    script(tmp_path / "other/heatscale-omp", f'exec {BUILD}/heatscale-omp {" ".join(options)} "$@"')
    return 'series = [{ label = "first" }, { label = "second", build = "other" }]\n'


def methods(folder, *keys):
    return {run.point.series.label: [run.record["method"][key] for key in keys] for run in stored(folder).runs}


def test_rivals_follow_the_first_series_choices(tmp_path):
    series = build_that_chooses(tmp_path, "--cg-form recompute --halo-depth 3 --inner-steps 2")
    sweep(tmp_path, ONCE + STUDY + series + 'solvers = ["cg", "ppcg"]', ALONE)
    found = methods(tmp_path, "cg_form", "halo_depth", "inner_steps")
    assert found["first, cg"] == found["second, cg"]
    assert found["first, ppcg"] == found["second, ppcg"]
    assert found["first, cg"][0] == "keep"
    assert found["first, ppcg"][1] != 3


def test_a_choice_may_be_left_to_each_series_on_purpose(tmp_path):
    series = build_that_chooses(tmp_path, "--cg-form recompute")
    sweep(tmp_path, ONCE + STUDY + series + 'variants = { cg_form = "auto" }', ALONE)
    assert methods(tmp_path, "cg_form") == {"first, cg-form=auto": ["keep"], "second, cg-form=auto": ["recompute"]}


def test_a_run_that_chose_otherwise_is_rejected():
    def point(number, workers=1, options=()):
        series = Series(f"s{number}", "mpi", "cg", options)
        return Point(number, Study("s", "strong", "d"), series, Layout(workers, 1, 1), (9, 9, 1))

    def record(form):
        return {"method": {"cg_form": form, "halo_depth": None, "inner_steps": None}}

    first, rival, larger, chosen = point(0), point(1), point(2, 2), point(3, 1, (("cg-form", "recompute"),))
    choices = Choices([first, rival, larger, chosen], [])
    assert list(map(choices.must_wait, [first, rival, larger, chosen])) == [False, True, False, False]
    assert choices.fault(first, record("keep")) is None
    faults = [choices.fault(each, record("recompute")) for each in (rival, larger, chosen)]
    assert faults == ["its cg-form was recompute, where its rivals had keep", None, None]


def dry_run(tmp_path, text, *more):
    build = tmp_path / "build" if (tmp_path / "build").exists() else build_with_a_gpu_driver(tmp_path)
    return sweep(tmp_path, text, GPU_NODE, "--dry-run", *more, env={"HEATSCALE_BUILD": build})


def test_a_study_does_without_a_form_that_one_series_lacks(tmp_path):
    text = ONCE + '[[study]]\nkind = "strong"\ndeck = "problem1"\ndrivers = ["mpi", "cuda"]\n'
    commands = [line for line in dry_run(tmp_path, text).splitlines() if "--json" in line]
    assert ["--cg-form recompute" in line for line in commands] == [True] * 3
    assert "--cg-form" not in dry_run(tmp_path, text.replace('"cuda"', '"omp"'))


def test_rivals_in_different_jobs_get_one_form_beforehand(tmp_path):
    text = (
        ONCE + '[[study]]\nkind = "strong"\ndeck = "problem1"\ndrivers = "mpi"\nworkers = 2\nworkers_per_node = [1, 2]'
    )
    output = sweep(tmp_path, text, GPU_NODE.replace("nodes = 1", "nodes = 2"), "--dry-run")
    assert ["--cg-form recompute" in line for line in output.splitlines() if "--json" in line] == [True] * 2


def test_variants_go_to_the_solvers_that_have_them(tmp_path):
    text = ONCE + STUDY + 'solvers = ["cg", "mgcg"]\nvariants = { cg_form = ["keep", "recompute"] }'
    titles = [line for line in dry_run(tmp_path, text).splitlines() if line.startswith("# strong: ")]
    assert [title.split(": ")[1].rsplit(", ", 2)[0] for title in titles] == [
        "cg, cg-form=keep",
        "cg, cg-form=recompute",
        "mgcg",
    ]


@pytest.mark.parametrize(
    ("programs", "joined"),
    [pytest.param([], [], marks=pytest.mark.exhaustive), (["raja-gpu", "sycl-cpu"], ["sycl-cpu", "raja-gpu"])],
)
def test_tealeafs_models_may_join_the_portability_sweep(tmp_path, programs, joined):
    (tmp_path / "node.toml").write_text(GPU_NODE)
    arguments = ["sweep", "portability", "-m", "node", "--dry-run", *(f"--program={name}=true" for name in programs)]
    output = heatscale(tmp_path, *arguments, env={"HEATSCALE_BUILD": build_with_a_gpu_driver(tmp_path)})
    titles = [line.split(": ")[1] for line in output.splitlines() if line.startswith("# beside TeaLeaf: ")]
    assert [title.split(", ")[0] for title in titles] == ["mpi", "mpi", "cuda", "cuda-threads", *joined] * bool(joined)
    assert [title.split(", ")[-2] for title in titles[4:]] == ["2 workers", "1 worker"] * bool(joined)
    assert "# cg 2D: cuda, 1 worker" in output


@pytest.mark.parametrize(("status", "found"), [(0, True), (3, False)])
def test_a_device_driver_joins_where_it_finds_a_device(tmp_path, status, found):
    build = build_with_a_gpu_driver(tmp_path)
    body = (build / "heatscale-cuda").read_text().replace('"device": true', '"device": true, "cpu_device": true')
    body = body.replace("--describe)", f"--probe) exit {status};;\n--describe)")
    script(build / "heatscale-novel", body.replace("/';;", '/; s/"cpu_device": *false/"x": 0/\';;'))
    text = ONCE + STUDY + 'series = [{}, { drivers = "devices" }]'
    output = sweep(tmp_path, text, ALONE, "--dry-run", env={"HEATSCALE_BUILD": build})
    assert ("# strong: novel, 1 worker" in output) == found
    assert "heatscale-cuda" not in output
    assert "needs a GPU" in sweep(
        tmp_path, text.replace("devices", "cuda"), ALONE, env={"HEATSCALE_BUILD": build}, exit=2
    )
