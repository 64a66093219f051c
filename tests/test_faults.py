"""Each fault gives one message and its exit status, and costs no earlier output."""

import json
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from field_files import series_deck, steps_of

ENDLESS = ("problem1", "--cells", "100x100", "--steps", "100000000")


@pytest.fixture
def used(tmp_path):
    """A folder that holds an earlier run's files, and holds just those afterwards."""
    folder = tmp_path / "used"
    folder.mkdir()
    earlier = {"tea.out": "earlier log", "record.json": '"earlier record"'}
    for name, text in earlier.items():
        (folder / name).write_text(text)
    yield folder
    assert {path.name: path.read_text() for path in folder.iterdir()} == earlier


def only_message(result):
    assert len(result.messages) == 1, result.stderr
    return result.messages[0]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def under_way(started):
    log = started.folder / "tea.out"
    wait_for(lambda: log.exists() and "Iteration count" in log.read_text())
    return started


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
        ("--solver gmres", "cg, cg-classic, pipecg, jacobi, chebyshev, ppcg or mgcg"),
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
    assert re.search(cause, only_message(result))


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
    assert re.search(cause, only_message(run("mpi", deck, workers=3, folder=used, exit=2)))


def test_files_that_are_no_decks(run, used, tmp_path):
    wide = tmp_path / "wide.in"
    wide.write_text("state 1 density=1\nend_step=1", encoding="utf-16")
    huge = tmp_path / "huge.in"
    huge.write_text("! padding\n" * 500_000)
    for deck, cause in [(wide, "UTF-16"), (huge, "limit of 4 MiB"), (tmp_path, "Is a directory")]:
        assert cause in only_message(run("omp", deck, folder=used, exit=2))


@pytest.mark.parametrize("option", ["--out", "--json", "--output"])
def test_no_output_replaces_the_deck(run, tmp_path, option):
    deck = tmp_path / "mine.in"
    deck.write_text("state 1 density=1\nend_step=1")
    (tmp_path / "link").symlink_to(deck)
    assert "and the deck" in only_message(run("omp", deck, option, tmp_path / "link", exit=2))
    assert deck.read_text() == "state 1 density=1\nend_step=1"


@pytest.mark.parametrize(
    ("option", "name", "text"),
    [
        ("--json", "other.in", "state 1 density=1\nend_step=1"),
        ("--out", "other.in", "! TeaLeaf:\nstate 1 density=1\nend_step=1"),
        ("--out", "job.sh", "heatscale-omp tea.in\n"),
        ("--out", "run.json", '{\n "schema": 1\n}'),
        ("--json", "fields", "\0"),
    ],
)
def test_no_output_replaces_a_file_of_another_kind(run, used, tmp_path, option, name, text):
    path, link = tmp_path / name, tmp_path / {"--json": "link.json", "--out": "link.log"}[option]
    path.write_text(text)
    link.symlink_to(path)
    for given in (path, link):
        result = run("omp", "problem1", option, given, folder=used, exit=2)
        assert f"cannot write {given}: it exists and is not a" in only_message(result)
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("log", "record", "earlier"),
    [("log.txt", "result", ("", "")), ("log.txt", "result", ("TeaLeaf:\n", "")), ("a.log", "a.json", ("any", "any"))],
)
def test_a_run_replaces_earlier_logs_and_records(run, tmp_path, log, record, earlier):
    for name, text in zip((log, record), earlier, strict=True):
        (tmp_path / name).write_text(text)
    for steps in (1, 2):
        run("omp", "problem1", "--steps", steps, "--out", log, "--json", record, folder=tmp_path)
        assert (tmp_path / log).read_text().count("Iteration count") == steps
        assert len(json.loads((tmp_path / record).read_text())["steps"]) == steps


def test_output_keeps_a_link_and_its_permissions(run, tmp_path):
    target, link = tmp_path / "target.json", tmp_path / "link.json"
    target.touch(0o600)
    link.symlink_to(target)
    run("omp", "problem1", "--json", link)
    assert link.is_symlink()
    assert json.loads(target.read_text())["status"] == "passed"
    assert target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("driver", "cells"), [("mpi", "1000000x1000000"), ("omp", "2000000000x2000000000x2000000000")])
def test_a_mesh_beyond_memory(run, used, driver, cells):
    deck = "problem1-3d" if cells.count("x") == 2 else "problem1"
    result = run(driver, deck, "--cells", cells, "--solver", "cg", workers=2, folder=used, exit=3)
    assert re.search(r"memory.* [\d.e+]+ GB", only_message(result))


@pytest.mark.parametrize("option", ["--out", "--json"])
def test_a_full_device(run, option):
    result = run("mpi", "problem1", option, "/dev/full", workers=2, exit=3)
    assert "cannot write /dev/full: No space left" in only_message(result)


def test_a_plan_that_cannot_be_printed_fails(run):
    launcher = ["sh", "-c", 'shift 2; exec "$@" >/dev/full', "sh"]
    result = run("omp", "problem1", "--plan", 2, launcher=launcher, exit=3)
    assert "cannot write standard output: No space left" in only_message(result)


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
    started = under_way(start("mpi", *ENDLESS, workers=3))
    ranks = ranks_of(started)
    assert len(ranks) == 3
    os.kill(ranks[-1], signal.SIGKILL)
    result = started.finish(exit=None)
    assert result.returncode != 0
    assert result.record is None
    assert "Iteration count" in result.log
    wait_for(lambda: not any(map(running, ranks)))


def assert_resumable(run, result):
    steps = len(result.record["steps"])
    assert result.record["status"] == "interrupted"
    assert f"after step {steps} of" in only_message(result)
    assert only_message(result).endswith("--restart tea.checkpoint.h5")
    options = ["--steps", steps + 1, "--restart", "tea.checkpoint.h5"]
    resumed = run("omp", *ENDLESS, *options, folder=result.folder)
    assert (resumed.record["status"], resumed.record["restart"]["step"]) == ("converged", steps)
    assert resumed.log.startswith(result.log)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_ends_threads_at_a_checkpoint(start, run, number):
    started = under_way(start("omp", *ENDLESS, workers=2))
    started.process.send_signal(number)
    assert_resumable(run, started.finish(exit=4))


def test_an_unasked_checkpoint_replaces_no_other(start, tmp_path):
    (tmp_path / "tea.checkpoint.h5").write_text("another run's")
    started = under_way(start("omp", *ENDLESS, folder=tmp_path))
    started.process.terminate()
    assert only_message(started.finish(exit=4)).endswith("--restart tea.checkpoint.2.h5")
    assert (tmp_path / "tea.checkpoint.h5").read_text() == "another run's"
    assert (tmp_path / "tea.checkpoint.2.h5").exists()


def test_a_signal_to_one_rank_stops_them_all(start, run):
    started = under_way(start("hybrid", *ENDLESS, workers=(2, 2)))
    os.kill(ranks_of(started)[-1], signal.SIGTERM)
    assert_resumable(run, started.finish(exit=4))


def test_the_launcher_passes_a_warning_on(start, run):
    started = under_way(start("mpi", *ENDLESS, workers=2))
    started.process.send_signal(signal.SIGUSR1)
    assert_resumable(run, started.finish(exit=4))


def test_the_gpu_driver_never_computes_on_the_host(run, build, used):
    if not (build / "heatscale-cuda").exists():
        pytest.skip("heatscale-cuda was not built, because there is no nvcc")
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    result = run("cuda", "problem1", workers=2, env=hidden, folder=used, exit=3)
    assert "no usable GPU" in only_message(result)
