"""Options, the record, and what a driver says of itself and its workers."""

import contextlib
import json
import os
import pty
import re
import subprocess

import pytest

from conftest import MPIEXEC

PROBLEM_1 = 157.55084183279294
DRIVERS = ["omp", "mpi", "hybrid"]


def alone(build, driver, *arguments, cwd):
    return subprocess.run(
        [build / f"heatscale-{driver}", *arguments],
        cwd=cwd,
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=60,
        check=True,
    )


def keys_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_in, value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


@pytest.mark.parametrize(("driver", "ranks", "threads"), [("omp", 1, 2), ("mpi", 2, 1), ("hybrid", 2, 2)])
def test_the_record_describes_the_run(run, problem1, driver, ranks, threads):
    record = run(driver, "problem1", workers=(ranks, threads)).record
    assert (record["schema"], record["status"], record["driver"]) == (1, "passed", driver)
    assert 0 < record["summary"].pop("checksum") < record["summary"]["energy"]
    assert record["summary"] == pytest.approx(
        {"volume": 100, "mass": 8401.6, "energy": 3.49, "U": PROBLEM_1}, rel=1e-12
    )
    assert record["check"]["tolerance"] == 1e-9
    assert record["problem"]["deck_text"] == problem1
    assert record["iterations"] == sum(step["iterations"] for step in record["steps"])
    assert len(record["steps"]) == 10
    assert (record["model"]["ranks"], record["model"]["threads"]) == (ranks, threads)
    assert len(record["placement"]["workers"]) == record["model"]["workers"] == ranks * threads
    assert (record["build"]["mpi"] is None) == (driver == "omp")
    assert 0 < record["time"]["solve"] < record["time"]["total"]
    assert record["traffic"]["bandwidth"] > 0


def test_the_manual_names_every_key_and_option(run, root, build, tmp_path):
    def missing(words, page):
        text = (root / "docs" / page).read_text()
        return [word for word in words if not re.search(rf"[`.]{re.escape(word)}(?![\w-])", text)]

    options = re.findall(r"--[a-z-]+", alone(build, "omp", "--help", cwd=tmp_path).stdout)
    deck_keys = re.findall(r'^    \{"([^"]+)"', (root / "io/deck/keys.c").read_text(), re.MULTILINE)
    assert min(len(options), len(deck_keys)) > 30
    assert missing(options, "running.md") == []
    assert missing(deck_keys, "decks.md") == []
    assert missing(keys_in(run("omp", "problem1").record), "record.md") == []


def test_options_beat_the_deck(run):
    options = (
        "--cells 30x20 --steps 2 --mirror 1x3 --solver ppcg --preconditioner jac_diag --eps 1d-8"
        " --criterion absolute --max-iters 500 --inner-steps 5 --halo-depth 2 --grid 2x1"
        " --first-touch serial --huge-pages off --isa baseline"
    )
    record = run("omp", "problem1", *options.split(), workers=2).record
    assert record["status"] == "converged"
    assert (record["problem"]["cells"], record["problem"]["steps"]) == ([30, 60, 1], 2)
    assert record["method"] == {
        "solver": "ppcg",
        "preconditioner": "jac_diag",
        "criterion": "absolute",
        "eps": 1e-8,
        "max_iters": 500,
        "fixed_iterations": None,
        "inner_steps": 5,
        "halo_depth": 2,
        "accuracy": None,
        "cg_form": None,
        "keeps_product": False,
    }
    model = record["model"]
    assert (model["grid"], model["first_touch"], model["huge_pages"]) == ([2, 1, 1], "serial", False)
    assert record["machine"]["isa"] == "baseline"


def test_only_a_blocked_solver_saves_traffic(run):
    plain, blocked = (
        run("omp", "oblong", "--solver", solver, "--halo-depth", 4).record["traffic"] for solver in ("cg", "chebyshev")
    )
    assert plain["unblocked_bytes"] == plain["modelled_bytes"] > 0
    assert blocked["unblocked_bytes"] > blocked["modelled_bytes"] > 0


@pytest.mark.parametrize(("flag", "cells"), [("-x", [7, 29, 18]), ("-y", [37, 7, 18])])
def test_one_axis_of_a_3d_deck_can_be_changed(run, flag, cells):
    assert run("omp", "box3d", flag, 7).record["problem"]["cells"] == cells


def test_a_mirrored_run_checks_against_the_published_value(run):
    record = run("omp", "problem1-3d", "--mirror", "3x1x2").record
    assert record["status"] == "passed"
    assert record["check"]["expected_U"] == 6 * 1099.6237305862667


def test_the_default_tolerance_passes(run, deck, problem1):
    path = deck(problem1.replace("tl_eps=1.0e-15", ""))
    record = run("omp", path, "--cells", "64x64", "--steps", "1").record
    assert (record["status"], record["method"]["eps"]) == ("passed", 1e-10)


def test_a_solve_too_loose_for_the_answer_fails(run):
    result = run("omp", "problem2", "--eps", "0.5", exit=1)
    assert (result.record["status"], result.record["check"]["tolerance"]) == ("failed", 1e-5)
    assert "This test is considered NOT PASSED" in result.stdout
    assert result.record["traffic"]["bandwidth"] is None
    assert "GB/s" not in result.stdout


def test_the_cap_ends_a_run_without_a_known_answer(run):
    result = run("omp", "cap", exit=1)
    assert (result.record["status"], len(result.record["steps"])) == ("not_converged", 1)
    assert re.search("step 1 did not converge in 15 iterations.*--iterations", result.message)


def test_past_the_cap_a_known_answer_decides(run, root):
    table = ("-p", root / "tests/faults/plain.problems")
    passed = run("mpi", "cap", *table, "--output", "out.h5", workers=2)
    assert (passed.record["status"], passed.record["steps_capped"]) == ("passed", 2)
    assert "2 steps ended at the cap" in passed.log and "Outcome: PASSED" in passed.stdout
    unchecked = run("omp", "plain", "--steps", 3, "--restart", passed.folder / "out.h5", exit=1)
    assert "a step before the restart ended at its cap" in unchecked.message

    wrong = run("mpi", "problem1", "--max-iters", "2", workers=2, exit=1)
    assert (wrong.record["status"], len(wrong.record["steps"])) == ("not_converged", 10)
    assert wrong.message == f"heatscale: {wrong.record['reason']}"
    assert re.search("step 1 did not converge in 2 iterations.*U is off by", wrong.log)


def test_a_long_run_has_a_bounded_record_and_log(run):
    result = run("omp", "problem1", "--steps", 123456, "--cells", "2x2", "--iterations", 1)
    record = result.record
    assert [step["step"] for step in record["steps"]] == [*range(1, 1000), 123456]
    assert (record["steps_omitted"], record["iterations"]) == (122456, 123456)
    logged = [*range(1, 10001), *range(11000, 100001, 1000), 110000, 120000, 123456]
    for text in (result.log, result.stderr):
        assert [int(step) for step in re.findall(r"^ Step +(\d+)", text, re.MULTILINE)] == logged
    summaries = [int(step) for step in re.findall(r"^ step: *(\d+)", result.log, re.MULTILINE)]
    assert summaries == [*range(0, 100001, 10), 110000, 120000, 123456]


def test_fixed_work_ignores_the_cap_and_claims_nothing(run):
    result = run("omp", "problem1", "--iterations", "30", "--max-iters", "2")
    assert (result.record["status"], result.record["iterations"]) == ("fixed_work", 300)
    assert "PASSED" not in result.log + result.stdout


def test_a_run_without_a_published_value_never_says_passed(run, deck, problem1):
    result = run("omp", deck(problem1.replace("energy=25.0", "energy=26.0")))
    assert result.record["status"] == "converged"
    assert "PASSED" not in result.log + result.stdout


def test_energies_that_cancel_still_check_out(run, deck):
    text = (
        "state 1 density=1 energy=-1\n"
        "state 2 density=1 energy=1 geometry=rectangle xmin=0 xmax=50 ymin=0 ymax=100\n"
        "initial_timestep=100 end_step=3"
    )
    record = run("omp", deck(text), "--eps", 1e-10).record
    assert record["status"] == "converged"
    assert record["summary"]["energy"] == pytest.approx(0, abs=1e-6)


def test_workers_that_share_a_core_are_flagged(run):
    options = ["--cells", "4096x2", "--steps", "1", "--iterations", "1"]
    result = run("omp", "problem1", *options, workers=os.cpu_count() + 1)
    assert result.record["placement"]["shared_cores"]
    assert "workers share cores" in result.log


def test_a_terminal_shows_progress(build, root, tmp_path):
    screen, terminal = pty.openpty()
    command = [build / "heatscale-omp", root / "configs/decks/problem1.in"]
    subprocess.run(command, cwd=tmp_path, stdout=terminal, stderr=terminal, timeout=60, check=True)
    os.close(terminal)
    shown = ""
    with contextlib.suppress(OSError):  # how a terminal signals its end
        while chunk := os.read(screen, 4096):
            shown += chunk.decode()
    os.close(screen)
    assert "\r step 1 of 10, " in shown
    assert "Iteration count" not in shown


def test_the_record_can_be_standard_output(run):
    assert json.loads(run("omp", "problem1", "--json", "-").stdout)["status"] == "passed"


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_plan_runs_and_writes_nothing(build, root, tmp_path, driver):
    deck = root / "configs/decks/problem6.in"
    result = alone(build, driver, deck, "--mirror", "8x4", "--plan", "512", cwd=tmp_path)
    plan = json.loads(result.stdout)
    assert (plan["problem"]["cells"], plan["grid"]) == ([64000, 32000, 1], [16, 32, 1])
    assert 40 < plan["memory"] / (64000 * 32000) <= 64
    assert list(tmp_path.iterdir()) == []


def test_a_probe_needs_no_deck(run):
    result = run("omp", None, "--probe")
    assert (result.record["status"], result.log) == ("probed", None)
    assert result.record["probe"]["bandwidth"] > 0
    assert "Memory bandwidth" in result.stdout


def test_help_and_version_are_printed_once(run):
    assert run("mpi", None, "-help", workers=2).stdout.count("Usage: heatscale-mpi") == 1
    assert re.match(r"heatscale-omp \d+\.\d+\.\d+ ", run("omp", None, "--version").stdout)


def test_help_describe_and_the_parser_agree(run, build, tmp_path):
    described = {driver: json.loads(alone(build, driver, "--describe", cwd=tmp_path).stdout) for driver in DRIVERS}
    traits = {name: (each["mpi"], each["threaded"], each["device"]) for name, each in described.items()}
    assert traits == {"omp": (False, True, False), "mpi": (True, False, False), "hybrid": (True, True, False)}
    used = {
        name: [key for key in ("halo", "threading", "gpu-buffers") if each["options"][key]["used"]]
        for name, each in described.items()
    }
    assert used == {"omp": ["threading"], "mpi": ["halo"], "hybrid": ["halo", "threading"]}

    options = described["omp"]["options"]
    assert options["solver"]["choices"] == described["omp"]["solvers"] == options["grid"]["solvers"]
    assert (options["inner-steps"]["solvers"], options["halo"]["default"]) == (["ppcg"], "p2p")
    assert options["halo"]["variant"] and not options["eps"]["variant"]
    listed = re.findall(r"^  (?:-\w, )?--([a-z-]+)", alone(build, "omp", "--help", cwd=tmp_path).stdout, re.MULTILINE)
    assert listed == list(options)
    every_choice = [f"--{name}={choice}" for name, each in options.items() for choice in each["choices"] or []]
    run("omp", None, *every_choice, "--version")


def test_no_noise_can_be_asked_for(run, deck, problem1):
    noisy = deck(problem1.replace("*endtea", "noise=0.5\n*endtea"))
    assert run("omp", noisy).record["status"] == "converged"
    assert run("omp", noisy, "--noise", 0).record["status"] == "passed"


def test_copies_that_are_not_one_job_are_refused(run, used):
    assert "use heatscale-hybrid" in run("omp", "plain", workers=(2, 1), folder=used, exit=2).message
    srun = {"SLURM_STEP_NUM_TASKS": 4, "SLURM_PROCID": 0}
    assert "launched as 4 copies" in run("omp", "plain", env=srun, folder=used, exit=2).message
    run("omp", "plain", env={**srun, "SLURM_PTY_PORT": 1})
    cray = {"PALS_LOCAL_SIZE": 2, "PALS_RANKID": 0}
    assert "MPI sees each alone" in run("mpi", "plain", env=cray, folder=used, exit=2).message


def test_ranks_with_unequal_threads_say_so(run, root, build):
    deck = root / "tests/faults/plain.in"
    first = ["-n", 1, "env", "OMP_NUM_THREADS=2", build / "heatscale-hybrid", deck, "--json", "record.json"]
    result = run("hybrid", deck, launcher=[*MPIEXEC, *first, ":"])
    assert (result.record["model"]["ranks"], result.record["model"]["threads"]) == (2, 1)
    for text in (result.log, result.stdout):
        assert "ranks were given 1 to 2 threads, and each runs 1" in text
