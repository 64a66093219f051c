"""Sweeps on this computer: with the real drivers, and with small programs that misbehave."""

import csv
import re
import shutil
import signal
import subprocess

import pytest
from sweeping import (
    ALONE,
    HOSTILE,
    ONCE,
    alive,
    finish,
    heatscale,
    needs_two_cores,
    script,
    start,
    stored,
    sweep,
    sweep_arguments,
    toml,
    wait_for,
)

from conftest import BUILD, ROOT

TINY = '[[study]]\nkind = "strong"\ndeck = "problem1"\n'
TINY_OMP = TINY + 'drivers = "omp"\nworkers = 1\n'


def outside(path, more="", runs=ONCE):
    return f"{runs}\n[program.x]\npath = {toml(path)}\ntime = 'took (\\S+)'\n{more}\n{TINY_OMP}program = 'x'\n"


@needs_two_cores
def test_strong_and_weak_scaling_end_in_a_report(tmp_path):
    runs = ONCE.replace("warmup = false", "warmup = true")
    studies = '[defaults]\ndeck = "problem1"\ndrivers = ["mpi", "omp", "hybrid"]\nworkers = [1, 2]\n'
    studies += f'[[study]]\nkind = "strong"\nname = {toml(HOSTILE)}\n[[study]]\nkind = "weak"\ndeck = "problem1-3d"\n'
    (tmp_path / "s.toml").write_text(runs + studies)
    output = heatscale(tmp_path, "sweep", "s.toml", env={"GOMP_CPU_AFFINITY": "0", "OMP_THREAD_LIMIT": "1"})
    (folder,) = (tmp_path / "heatscale-results").iterdir()
    (tmp_path / "out").symlink_to(folder)

    counted = [run for run in stored(tmp_path).runs if run.counts]
    assert sorted(run.point.id for run in counted) == list(range(12))
    assert sum(run.warmup for run in stored(tmp_path).runs) == 3
    assert {run.record["status"] for run in counted} == {"passed"}
    assert all(run.record["model"]["workers"] == run.point.workers for run in counted)

    assert str(folder / "report.html") in output
    assert len(list(csv.DictReader((folder / "summary.csv").read_text().splitlines()))) == 12
    assert not (folder / "logs").exists()
    assert sorted(path.name for path in (folder / "work").iterdir()) == [".gitignore", "lock"]
    for path in (folder / "sweep.json", folder / "runs/1-nodes.jsonl"):
        assert str(BUILD) not in path.read_text()
        assert str(tmp_path) not in path.read_text()
    assert "Finished" in heatscale(tmp_path, "status", folder)
    assert "already holds" in heatscale(tmp_path, "sweep", "s.toml", "--no-report")


def test_a_wait_policy_that_the_launcher_changes_is_not_mixed_in(tmp_path):
    for repeats, policy in enumerate(["active", "passive"], 1):
        launch = script(tmp_path / "launch", f'OMP_WAIT_POLICY={policy} exec "$@"')
        text, machine = ONCE.replace("= 1", f"= {repeats}") + TINY_OMP, ALONE + f"launcher_command = {toml(launch)}"
        output = sweep(tmp_path, text, machine, exit=repeats - 1)
    assert "wait policy" in output


def test_other_inherited_variables_are_never_mixed_with_old_runs(tmp_path):
    program, machine = script(tmp_path / "x", "echo took 1"), ALONE + "environment = { UCX_RNDV_THRESH = 1 }"
    first = {"UCX_TLS": "sm", "OMPI_MCA_mca_base_param_files": "/home/ann/mca.conf"}
    sweep(tmp_path, outside(program), machine, env=first)
    assert "/home/ann" not in (tmp_path / "out/sweep.json").read_text()

    more = outside(program, runs=ONCE.replace("= 1", "= 2"))
    for name, value, message in [
        ("UCX_TLS", "tcp", "had UCX_TLS=sm,"),
        ("OMP_WAIT_POLICY", "passive", "had no OMP_WAIT_POLICY,"),
        ("OMPI_MCA_mca_base_param_files", "/home/bob/mca.conf", "had OMPI_MCA_mca_base_param_files=mca.conf"),
    ]:
        assert message in sweep(tmp_path, more, machine, env=first | {name: value}, exit=2)
    assert "had OMPI_MCA_mca_base_param_files" in sweep(tmp_path, more, machine, exit=2)

    harmless = ["UCX_RNDV_THRESH", "OMP_NUM_THREADS", "KMP_AFFINITY", "OMPI_MCA_orte_tmpdir_base", "EDITOR"]
    sweep(tmp_path, more, machine, env=first | dict.fromkeys(harmless, 7))
    assert [run.counts for run in stored(tmp_path).runs] == [True, True]


def test_a_variable_may_put_right_a_sweep_that_has_no_good_run(tmp_path):
    text = outside(script(tmp_path / "x", 'test "$UCX_TLS" = sm && echo took 1'))
    sweep(tmp_path, text, ALONE, env={"UCX_TLS": "rc"}, exit=1)
    sweep(tmp_path, text, ALONE, env={"UCX_TLS": "sm"})
    assert stored(tmp_path).inputs["inherited variables"]["UCX_TLS"] == "sm"


def test_other_inherited_variables_get_another_default_folder(tmp_path):
    (tmp_path / "s.toml").write_text(outside(script(tmp_path / "x", "echo took 1")))
    (tmp_path / "m.toml").write_text(ALONE)
    for transport in ("sm", "tcp", "sm"):
        heatscale(tmp_path, "sweep", "s", "-m", "m", "--no-report", env={"UCX_TLS": transport})
    assert len(list((tmp_path / "heatscale-results").iterdir())) == 2


@pytest.mark.parametrize("start", ["", "setsid env -i"])
def test_what_a_good_run_leaves_behind_is_ended_before_the_next(tmp_path, start):
    """A process without variables looks as any process does while it is in execve."""
    body = f"""cd {tmp_path}; test -f pid && grep -qs '^State:.[RS]' /proc/$(cat pid)/status && exit 1
{start} sleep 300 & echo $! >pid; sleep {0.2 if start else 0}; echo took 1"""
    sweep(tmp_path, outside(script(tmp_path / "x", body), runs=ONCE.replace("= 1", "= 2")), ALONE)
    assert [run.counts for run in stored(tmp_path).runs] == [True, True]


def test_a_solve_that_does_not_converge_is_listed_with_its_log(tmp_path):
    for _ in range(2):
        assert "not converged" in sweep(tmp_path, ONCE + TINY_OMP + "max_iters = 2", ALONE, exit=1)
    assert [run.repeat for run in stored(tmp_path).runs if run.rejected] == [1, 2, 3, 4]
    logs = [path.read_text() for path in (tmp_path / "out/logs").iterdir()]
    assert len(logs) == 4
    assert all("--max-iters 2" in log and str(BUILD) not in log for log in logs)
    assert "1 given up" in heatscale(tmp_path, "status", "out")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("echo took 1 U=157.550841833 done", None),
        ("echo took 1 U=157.6 done", "disagrees with omp"),
        ("echo took 1 U=nan done", "no finite answer"),
        ("echo took 0 U=157.550841833 done", "no time"),
        ("echo took 1 U=157.550841833", "does not match 'done'"),
        ("echo an error; exit 7", "exit status 7: an error"),
        ("kill -SEGV $$", "signal 11"),
    ],
)
def test_an_outside_program_beside_a_driver(tmp_path, body, reason):
    text = outside(script(tmp_path / "x", body), "answer = 'U=(\\S+)'\nrequire = 'done'")
    output = sweep(
        tmp_path, text.replace("program = 'x'", "series = [{}, { program = 'x' }]"), ALONE, exit=int(bool(reason))
    )
    good = {run.point.series.label: run.time for run in stored(tmp_path).runs if run.counts}
    assert good.pop("omp") > 0
    assert good == ({} if reason else {"x": 1.0})
    assert (reason or "") in output


def test_a_sweep_whose_runs_disagree_replaces_its_report(tmp_path):
    program = script(tmp_path / "x", f"echo >>{tmp_path}/launches; echo took 1 U=$(wc -l <{tmp_path}/launches)")
    for repeats in (1, 2):
        text = outside(program, "answer = 'U=(\\S+)'", ONCE.replace("= 1", f"= {repeats}"))
        arguments = [word for word in sweep_arguments(tmp_path, text, ALONE) if word != "--no-report"]
        heatscale(tmp_path, *arguments, exit=repeats - 1)
        assert ("nothing to plot" in (tmp_path / "out/report.html").read_text()) == (repeats == 2)


# The lines that matter, in the layouts of the two TeaLeafs.
FORTRAN = """grep -q '^tl_max_iters=30$' tea.in && tail -n 10 tea.in | grep -q '^x_cells=10$' || exit 1
cat >tea.out <<END
 step:      0   0.1E+03   0.84E+04   0.84E+02   0.349E+01   0.84265000000000001E+02
 Wall clock    1.2500000000000000E-002
 Average time per cell    1.0E-006
 Wall clock   0.25000000000000000
 Average time per cell    1.0E-006
 step:     10   0.1E+03   0.84E+04   0.84E+02   0.349E+01   0.15755084183279294E+03
 Calculation complete
 Wall clock   0.75000000000000000
END"""
CPP = """grep -q '^max_iters=30$' tea.in && head -n 2 tea.in | grep -q '^x_cells=10$' && test -f tea.problems || exit 2
printf ' Wallclock: \\t\\t0.125s\\n Wallclock: \\t\\t0.250s\\n Expected 1.0e+00\\n Actual   1.575508418327929e+02\\n'
exit 1"""


@pytest.mark.parametrize(("preset", "body"), [("tealeaf-ref", FORTRAN), ("tealeaf-cpp", CPP)], ids=["ref", "cpp"])
def test_tealeaf_presets(tmp_path, preset, body):
    text = f"{ONCE}[program.t]\npreset = '{preset}'\n{TINY_OMP}program = 't'\niterations = 30"
    sweep(tmp_path, text, ALONE, "--program", f"t={script(tmp_path / 'tea', body)}")
    (run,) = stored(tmp_path).runs
    assert (run.counts, run.time, run.answer) == (True, 0.25, pytest.approx(157.55084183279294))
    assert "weak study" in sweep(
        tmp_path,
        text.replace("strong", "weak").replace("workers = 1", "workers = 2"),
        ALONE + "cores = 2",
        "--program",
        "t=true",
        exit=2,
    )


def test_a_program_in_an_unknown_users_home_gets_one_message(tmp_path):
    assert "not a program" in sweep(tmp_path, outside("true"), ALONE, "--program", "x=~no-such-user/x", exit=2)


def test_names_stay_text_in_commands(tmp_path):
    program = script(tmp_path / HOSTILE / "x y", f'printf "%s\\n" "$1" "$2" "$V" >>{tmp_path}/seen; echo took 1')
    text = outside(program, f"arguments = {toml([HOSTILE, '{nx}'])}\nenvironment = {{ V = {toml(HOSTILE)} }}")
    text += f"label = {toml(HOSTILE)}\nname = {toml(HOSTILE)}"
    sweep(tmp_path, text)
    printed = sweep(tmp_path, text, None, "--dry-run")
    subprocess.run(["sh"], input=printed, text=True, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "seen").read_text().splitlines() == [HOSTILE, "10", HOSTILE] * 2
    assert not list(tmp_path.rglob("pwned"))


def stubborn(tmp_path):
    """Its third run ignores SIGTERM, and so does a child in a session of its own. Both write down their ids."""
    body = f"""cd {tmp_path}; echo >>launches
if [ "$(wc -l <launches)" = 3 ]; then trap '' TERM; setsid sleep 300 & echo $$ $! >new; mv new pids; sleep 300; fi
echo took 1"""
    return script(tmp_path / "x", body)


def none_left(tmp_path):
    return not any(map(alive, (tmp_path / "pids").read_text().split()))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["SIGINT", "SIGKILL"])
def test_a_stopped_sweep_leaves_no_process_and_resumes(tmp_path, number):
    arguments = sweep_arguments(tmp_path, outside(stubborn(tmp_path), runs=ONCE.replace("= 1", "= 4")), ALONE)
    process = start(tmp_path, *arguments)
    wait_for((tmp_path / "pids").exists, "the third run")
    if number == signal.SIGINT:
        assert "Under way" in heatscale(tmp_path, "status", "out", exit=1)
        assert "another sweep is writing" in heatscale(tmp_path, *arguments, exit=2)
    process.send_signal(number)
    finish(process, exit=130 if number == signal.SIGINT else -number)
    wait_for(lambda: none_left(tmp_path), "the run's processes to end")
    assert "2 good runs, 2 to go" in heatscale(tmp_path, "status", "out", exit=1)

    with (tmp_path / "out/runs/1-nodes.jsonl").open("a") as runs:
        runs.write('{"point":0,"rep')
    heatscale(tmp_path, *arguments)
    assert [(run.repeat, run.counts) for run in stored(tmp_path).runs] == [(n, True) for n in (1, 2, 3, 4)]
    assert len((tmp_path / "launches").read_text()) == 5


def test_the_time_limit_ends_a_run(tmp_path):
    text = outside(script(tmp_path / "x", "exec sleep 300"), runs=ONCE + 'time_limit = "0.2s"')
    assert "past the time limit" in sweep(tmp_path, text, ALONE, exit=1)


def test_changed_inputs_are_never_mixed_with_old_runs(tmp_path):
    program, deck = script(tmp_path / "x", "echo took 1"), tmp_path / "problem1.in"
    shutil.copy(ROOT / "configs/decks/problem1.in", deck)
    text = outside(program)
    sweep(tmp_path, text, ALONE)
    sweep(tmp_path, "# More of the same.\n" + text.replace("repeats = 1", "repeats = 2"), ALONE)
    assert "other work for study" in sweep(tmp_path, text + "steps = 2", ALONE, exit=2)
    assert "other machine settings" in sweep(tmp_path, text, ALONE + "environment = { A = 1 }", exit=2)
    script(program, "echo took 2")
    assert "other binaries" in sweep(tmp_path, text, ALONE, exit=2)
    deck.write_text(deck.read_text().replace("energy=25.0", "energy=26.0"))
    script(program, "echo took 1")
    assert "other deck" in sweep(tmp_path, text, ALONE, exit=2)
    assert [run.time for run in stored(tmp_path).runs] == [1, 1]


def test_a_binary_that_changes_during_the_sweep_stops_it(tmp_path):
    text = outside(script(tmp_path / "x", 'echo took 1; echo "#" >>"$0"'))
    assert "changed during the sweep" in sweep(tmp_path, text, ALONE, exit=2)
    assert stored(tmp_path).runs == []


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/summary.csv").write_text("mine")
    assert "not a result folder" in sweep(tmp_path, ONCE + TINY_OMP, ALONE, exit=2)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["summary.csv"]


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "sweep.json").write_text('{"format": 2}')
    assert "format 2" in heatscale(tmp_path, "status", ".", exit=2)


def test_init_describes_this_computer(tmp_path):
    heatscale(tmp_path, "init", "here.toml", "--local")
    assert "exists" in heatscale(tmp_path, "init", "here.toml", "--local", exit=2)
    drafted, found = (heatscale(tmp_path, "sweep", "quick", "--dry-run", *more) for more in (["-m", "here"], []))
    assert re.sub(r" --expect=\S+", "", drafted) == found
