"""Each fault gives one message and its exit status, and costs no earlier output."""

import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from field_files import ENDLESS, series_deck, steps_of


def ranks_of(started):
    """The drivers that this launcher has started, at any remove."""
    family, ranks = [started.process.pid], []
    for pid in family:
        for task in Path(f"/proc/{pid}/task").iterdir():
            family += map(int, (task / "children").read_text().split())
        if Path(f"/proc/{pid}/comm").read_text().startswith("heatscale"):
            ranks.append(pid)
    return ranks


def running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--cels 4x4", "unknown option '--cels'; the nearest is --cells"),
        ("--st 3", "'--st' may be short for --steps or --staging-buffer"),
        ("--output -", "--output needs a file"),
        (f"--output {'n' * 198}.h5", "File name too long"),
        ("--steps", "--steps needs a value"),
        ("--out --steps 3", "--out needs a value"),
        ("--probe=yes", "--probe takes no value"),
        ("--steps 0", "--steps must be a whole number"),
        ("--iterations -3", "--iterations must be a whole number"),
        ("--eps nan", "--eps must be a finite number above 0"),
        ("--eps 1", "relative tolerance must be below 1"),
        ("--eps 0,001", "decimal comma"),
        ("--cells 100", "like 4x2"),
        ("--cells 0x10", "like 4x2"),
        ("--cells 1x2x3x4", "like 4x2"),
        ("--cells 4x4x", "like 4x2"),
        ("--mirror 1000000000x1", "along an axis"),
        ("--solver gmres", "must be cg, cg-classic, .* or .*, not .gmres"),
        ("--solver mgcg --preconditioner jac_block", "mgcg .* jac_block"),
        ("--grid 2x2", "grid"),
        ("--plan 101", "101 workers"),
        ("second.in", "one deck"),
        ("--json missing/record.json", "cannot write missing/record.json: No such file"),
        ("--out missing/tea.out", "cannot write missing/tea.out"),
        ("--json .", "Is a directory"),
        ("--json ./tea.out", "both the log and the record"),
        ("--out run.h5", "--out writes text.*--output"),
        ("-o run.hdf5", "--out writes text.*--output"),
        ("--output run.h5 --json run.xdmf", "--json writes text"),
        ("--output record.json", "both the record and the fields"),
    ],
)
def test_bad_options(run, used, options, cause):
    result = run("omp", "problem1", *options.split(), folder=used, exit=2)
    assert re.search(cause, result.message)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read .*bad.in: No such file"),
        (b"state 1 density=1\nend_step=1\nx_cells=2,5", "bad.in:3: .*decimal comma"),
        (b"state 1 density=1\nend_step=1 x_cells=2 y_cells=1", "3 workers"),
    ],
)
def test_many_ranks_refuse_a_deck_once(run, used, tmp_path, content, cause):
    deck = tmp_path / "bad.in"
    if content:
        deck.write_bytes(content)
    assert re.search(cause, run("mpi", deck, workers=3, folder=used, exit=2).message)


def test_files_that_are_no_decks(run, used, tmp_path):
    wide = tmp_path / "wide.in"
    wide.write_text("state 1 density=1\nend_step=1", encoding="utf-16")
    huge = tmp_path / "huge.in"
    huge.write_text("! padding\n" * 500_000)
    for deck, cause in [(wide, "UTF-16"), (huge, "limit of 4 MiB"), (tmp_path, "Is a directory")]:
        assert cause in run("omp", deck, folder=used, exit=2).message


@pytest.mark.parametrize(("driver", "cells"), [("mpi", "1000000x1000000"), ("omp", "2000000000x2000000000x2000000000")])
def test_a_mesh_beyond_memory(run, used, driver, cells):
    deck = "problem1-3d" if cells.count("x") == 2 else "problem1"
    result = run(driver, deck, "--cells", cells, "--solver", "cg", workers=2, folder=used, exit=3)
    assert re.search(r"memory.* [\d.e+]+ GB", result.message)


@pytest.mark.parametrize("option", ["--out", "--json"])
def test_a_full_device(run, option):
    result = run("mpi", "problem1", option, "/dev/full", workers=2, exit=3)
    assert "cannot write /dev/full: No space left" in result.message


def test_a_plan_that_cannot_be_printed_fails(run):
    launcher = ["sh", "-c", 'shift 2; exec "$@" >/dev/full', "sh"]
    result = run("omp", "problem1", "--plan", 2, launcher=launcher, exit=3)
    assert "cannot write standard output: No space left" in result.message


def test_no_file_gets_the_text_of_a_closed_stream(run, tmp_path):
    launcher = ["sh", "-c", 'shift 2; exec "$@" >&- 2>&-', "sh"]
    result = run("omp", series_deck(tmp_path, "oblong", 1), launcher=launcher)
    assert result.log.count(" Deck ") == 1
    assert steps_of(result.folder / "tea.h5") == list(range(6))


def run_with_file_limit(build, root, folder, limit, *options):
    result = subprocess.run(
        [build / "heatscale-omp", root / "configs/decks/problem1.in", *options],
        cwd=folder,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert (result.returncode, result.stderr.count("heatscale: cannot write")) == (3, 1)


def test_a_disk_that_is_full_from_the_start(build, root, used):
    run_with_file_limit(build, root, used, 0, "--json", "record.json")


def test_a_disk_that_fills_under_the_record(build, root, used):
    run_with_file_limit(build, root, used, 1000, "--out", "/dev/null", "--json", "record.json")


def test_a_disk_that_fills_under_the_log_ends_the_run(build, root, tmp_path):
    run_with_file_limit(build, root, tmp_path, 5000, "--steps", "100000000")


def test_a_rank_that_dies_ends_the_job(start):
    started = start("mpi", *ENDLESS, workers=3).under_way()
    ranks = ranks_of(started)
    assert len(ranks) == 3
    os.kill(ranks[-1], signal.SIGKILL)
    result = started.finish(exit=None)
    assert result.returncode != 0
    assert result.record is None
    assert "Iteration count" in result.log
    deadline = time.monotonic() + 120
    while any(map(running, ranks)):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_resumable(run, result):
    steps = result.last_step
    assert result.record["status"] == "interrupted"
    assert result.message.endswith("--restart tea.checkpoint.h5")
    options = ["--steps", steps + 1, "--restart", "tea.checkpoint.h5"]
    resumed = run("omp", *ENDLESS, *options, folder=result.folder)
    assert (resumed.record["status"], resumed.record["restart"]["step"]) == ("converged", steps)
    assert resumed.log.startswith(result.log)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_ends_threads_at_a_checkpoint(start, run, number):
    started = start("omp", *ENDLESS, workers=2).under_way()
    assert_resumable(run, started.interrupt(number))


def test_an_unasked_checkpoint_replaces_no_other(start, tmp_path):
    kept = [tmp_path / "tea.checkpoint.h5", tmp_path / "tea.checkpoint.2.xdmf"]
    for path in kept:
        path.write_text("someone else's")
    started = start("omp", *ENDLESS, folder=tmp_path).under_way()
    assert started.interrupt().message.endswith("--restart tea.checkpoint.3.h5")
    assert [path.read_text() for path in kept] == ["someone else's"] * 2
    assert (tmp_path / "tea.checkpoint.3.h5").exists()


def test_a_signal_to_one_rank_stops_them_all(start, run):
    started = start("hybrid", *ENDLESS, workers=(2, 2)).under_way()
    assert_resumable(run, started.interrupt(pid=ranks_of(started)[-1]))


def test_the_launcher_passes_a_warning_on(start, run):
    started = start("mpi", *ENDLESS, workers=2).under_way()
    assert_resumable(run, started.interrupt(signal.SIGUSR1))


def test_the_gpu_driver_never_computes_on_the_host(run, build, used):
    if not (build / "heatscale-cuda").exists():
        pytest.skip("heatscale-cuda was not built, because there is no nvcc")
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    result = run("cuda", "problem1", workers=2, env=hidden, folder=used, exit=3)
    assert "no usable GPU" in result.message
