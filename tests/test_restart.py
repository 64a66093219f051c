"""Checkpoints: resuming from them, refusing bad ones, and keeping them through kills and full disks."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import time

import h5py
import numpy as np
import pytest

from field_files import assert_close, read, series_deck, steps_of

ENDLESS = ("--steps", 1000000, "--iterations", 2)


@pytest.mark.parametrize(
    ("deck", "first", "second"),
    [
        ("oblong", ("mpi", 3), ("omp", 2)),
        ("exchange", ("mpi", 3), ("omp", 2)),
        ("box3d", ("omp", 3), ("hybrid", (2, 2))),
    ],
)
def test_a_restart_on_other_workers_ends_as_an_unbroken_run(run, expected, deck, first, second):
    unbroken = run("omp", deck, "--output", "out.h5")
    stopped = run(first[0], deck, "--steps", 2, "--checkpoint-every", 1, workers=first[1])
    resumed = run(
        second[0], deck, "--restart", stopped.folder / "tea.checkpoint.h5", "--output", "out.h5", workers=second[1]
    )
    assert resumed.record["restart"]["step"] == 2
    assert resumed.record["summary"]["U"] == pytest.approx(expected[deck]["U"], rel=1e-10)
    assert_close(read(resumed.folder / "out.h5"), read(unbroken.folder / "out.h5"))


@pytest.mark.parametrize(
    ("driver", "workers", "warning"),
    [("omp", 2, signal.SIGTERM), ("omp", 1, signal.SIGUSR1), ("mpi", 2, signal.SIGUSR1)],
)
def test_a_warning_ends_the_step_with_a_checkpoint(start, run, tmp_path, driver, workers, warning):
    deck = series_deck(tmp_path, "oblong", 1000000)
    started = start(driver, deck, *ENDLESS, workers=workers)
    stopped = started.wait_for("tea.h5").interrupt(warning)
    assert stopped.record["status"] == "interrupted"
    assert "tea.checkpoint.h5" in stopped.record["reason"]
    (step,) = steps_of(stopped.folder / "tea.checkpoint.h5")
    assert step == stopped.last_step
    unbroken = run(driver, deck, "--steps", step, "--iterations", 2, workers=workers)
    assert_close(read(stopped.folder / "tea.checkpoint.h5"), read(unbroken.folder / "tea.h5"), 0)


def test_a_restart_carries_its_series_on(run, tmp_path):
    deck = series_deck(tmp_path, "oblong", 1)
    run("omp", deck, "--steps", 3, "--checkpoint-every", 2, folder=tmp_path)
    assert steps_of(tmp_path / "tea.checkpoint.h5") == [2]
    run("mpi", deck, "--restart", "tea.checkpoint.h5", workers=2, folder=tmp_path)
    assert steps_of(tmp_path / "tea.h5") == [0, 1, 2, 3, 4, 5]
    assert (tmp_path / "tea.xdmf").read_text().count("<Time ") == 6
    unbroken = run("omp", deck).folder / "tea.h5"
    for step in range(6):
        assert_close(read(tmp_path / "tea.h5", step), read(unbroken, step))

    run("omp", "oblong", "--steps", 7, "--restart", "tea.h5", "--output", "tea.h5", folder=tmp_path)
    assert steps_of(tmp_path / "tea.h5") == [0, 1, 2, 3, 4, 5, 7]


@pytest.mark.parametrize(
    ("tolerances", "loosest"),
    [
        ([("relative", 0.5), ("relative", 1e-15), ("relative", 1e-12)], ("relative", 0.5)),
        ([("relative", 1e-15), ("relative", 1e-3)], ("relative", 1e-3)),
        ([("absolute", 1e-2), ("relative", 1e-14)], ("absolute", 1e-2)),
        ([("absolute", 1e-9), ("relative", 1e-4)], ("relative", 1e-4)),
    ],
)
def test_the_record_of_a_restart_has_the_loosest_tolerance(run, tmp_path, tolerances, loosest):
    for step, (criterion, eps) in enumerate(tolerances, 1):
        options = ["--steps", step, "--criterion", criterion, "--eps", eps, "--output", "out.h5"]
        result = run("omp", "oblong", *options, *["--restart", "out.h5"] * (step > 1), folder=tmp_path)
    assert (result.record["method"]["criterion"], result.record["method"]["eps"]) == loosest


def test_a_loose_start_voids_the_default_accuracy_in_older_files_too(run, deck, tmp_path):
    plain = deck("state 1 density=1\nstate 2 density=2 energy=9 geometry=point xmin=0 ymin=0\nend_step=2")
    run("omp", plain, "--steps", 1, "--eps", 0.5, "--output", "out.h5", folder=tmp_path)
    with h5py.File(tmp_path / "out.h5", "r+") as file:
        progress = json.loads(file.pop("progress")[()])
        old = {key: progress[key] for key in ("iterations", "initial_energy", "error_bound", "residual", "fixed_work")}
        file["progress"] = np.bytes_(json.dumps(old))
    result = run("omp", plain, "--restart", tmp_path / "out.h5")
    assert (result.record["method"]["eps"], result.record["method"]["accuracy"]) == (0.5, None)
    assert "after step 1, solved to relative tolerance 0.5" in result.log


def test_a_checkpoint_that_was_compressed_since_still_serves(run, expected):
    path = run("omp", "oblong", "--steps", 2, "--output", "out.h5").folder / "out.h5"
    with h5py.File(path, "r+") as file:
        file.create_dataset("u", data=file.pop("u")[...], compression="gzip", chunks=(10, 10))
    result = run("omp", "oblong", "--restart", path, workers=2)
    assert result.record["summary"]["U"] == pytest.approx(expected["oblong"]["U"], rel=1e-10)


# ---- Files that are refused


def edit(change):
    def spoil(path):
        with h5py.File(path, "r+") as file:
            change(file)

    return spoil


def replace(name, data):
    return edit(lambda file: (file.pop(name), file.create_dataset(name, data=data)))


SPOILED = {
    "missing": (lambda path: path.unlink(), "No such file"),
    "empty": (lambda path: path.write_bytes(b""), "is empty"),
    "text": (lambda path: path.write_text("*tea\n"), "not an HDF5 file"),
    "cut in half": (lambda path: path.write_bytes(path.read_bytes()[:80000]), "truncated"),
    "cut by a byte": (lambda path: path.write_bytes(path.read_bytes()[:-1]), "truncated"),
    "foreign": (lambda path: h5py.File(path, "w").close(), "heatscale did not write it"),
    "newer": (edit(lambda file: file.attrs.modify("heatscale_format", 2)), "format version 2"),
    "two steps": (edit(lambda file: file.attrs.create("step", [1, 2])), "damaged"),
    "no u": (edit(lambda file: file.pop("u")), "damaged"),
    "transposed": (replace("u", np.ones((127, 53))), "does not fit"),
    "not finite": (replace("u", np.full((53, 127), np.nan)), "not finite"),
    "unfilled": (edit(lambda file: file["u"].write_direct(np.zeros((9, 127)), None, np.s_[44:])), "checksum"),
    "no progress": (replace("progress", 1.0), "damaged"),
}


@pytest.mark.parametrize(
    ("kind", "driver"), [(kind, "omp") for kind in SPOILED] + [("not finite", "mpi"), ("unfilled", "hybrid")]
)
def test_a_spoiled_file_is_refused_by_name(run, kind, driver):
    spoil, cause = SPOILED[kind]
    folder = run("omp", "oblong", "--steps", 1, "--output", "saved.h5").folder
    spoil(folder / "saved.h5")
    (message,) = run(driver, "oblong", "--restart", "saved.h5", workers=2, folder=folder, exit=2).messages
    assert "saved.h5" in message and cause in message


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("x_cells=127", "x_cells=128", "cells is 127 x 53 there and 128 x 53 here"),
        ("xmax=4.0", "xmax=4.5", "upper_corner is 4 x 2 there and 4.5 x 2 here"),
        ("timestep=0.01", "timestep=0.02", "timestep is 0.01 there and 0.02 here"),
        ("density=0.5", "density=0.6", "state 3 differs"),
        ("state 3", "! state 3", "state 3 differs"),
        ("tl_use_cg", "noise=0.25", "noise is 0 there and 0.25 here"),
        ("tl_use_cg", "exchange_fraction=0.1", "exchange_fraction is 0 there and 0.1 here"),
    ],
)
def test_another_problem_is_refused_by_name(run, root, old, new, cause):
    folder = run("omp", "oblong", "--steps", 1, "--output", "saved.h5").folder
    (folder / "other.in").write_text((root / "tests/cases/oblong.in").read_text().replace(old, new))
    result = run("omp", folder / "other.in", "--restart", "saved.h5", folder=folder, exit=2)
    assert result.messages == [f"heatscale: saved.h5 is of another problem: {cause}"]


def test_noise_is_part_of_the_problem_and_older_files_have_none(run, root):
    noisy = run("omp", "oblong", "--steps", 1, "--noise", 0.5, "--output", "out.h5").folder / "out.h5"
    assert run("omp", "oblong", "--noise", 0.5, "--restart", noisy).record["status"] == "converged"
    assert "noise is 0.5 there and 0 here" in run("omp", "oblong", "--restart", noisy, exit=2).message
    old = root / "tests/stored/0.1.0/point.h5"
    assert "noise is 0 there and 0.5 here" in run("omp", "point", "--noise", 0.5, "--restart", old, exit=2).message


# ---- Kills and full disks


def test_the_last_checkpoint_survives_sigkill_at_20_random_moments(start, run):
    moments = random.Random(1)
    for _ in range(20):
        started = start("omp", "oblong", *ENDLESS, "--checkpoint-every", 1, "--output", "out.h5")
        path = started.wait_for("out.h5").folder / "out.h5"
        time.sleep(moments.uniform(0, 0.05))
        started.process.kill()
        started.process.communicate()
        (step,) = steps_of(path)
        options = ("--steps", step + 1, "--iterations", 2, "--output", "out.h5")
        run("omp", "oblong", *options, "--restart", "out.h5", folder=started.folder)
        assert_close(read(path), read(run("omp", "oblong", *options).folder / "out.h5"), 1e-14)
        assert not list(started.folder.glob("*.partial-*"))


@pytest.fixture
def strace():
    """The environment in which to run one thread under strace."""
    if not shutil.which("strace") or subprocess.run(["strace", "true"], capture_output=True).returncode:
        pytest.skip("needs a working strace")
    return {**os.environ, "OMP_NUM_THREADS": "1", "ASAN_OPTIONS": "detect_leaks=0"}


def test_each_draft_has_a_name_of_its_own(strace, build, root, tmp_path):
    command = [build / "heatscale-omp", root / "configs/decks/problem1.in", "--checkpoint-every", "1"]
    subprocess.run(["strace", "-o", "calls", "-e", "/rename", *command], cwd=tmp_path, env=strace, check=True)
    drafts = re.findall(r"\.partial-\d+", (tmp_path / "calls").read_text())
    assert len(set(drafts)) == len(drafts) == 10


def test_a_series_survives_a_kill_at_each_of_its_writes(strace, run, build, tmp_path):
    options = (series_deck(tmp_path, "oblong", 1), "--cells", "9x5")
    unbroken = run("omp", *options, "--steps", 10).folder / "tea.h5"
    begun = run("omp", *options, "--steps", 7).folder / "tea.h5"
    path, latest = tmp_path / "tea.h5", set()
    command = [build / "heatscale-omp", *options, "--steps", "9", "--restart", path.name]
    for call in ("pwrite64", "ftruncate"):
        for number in range(1, 1000):
            shutil.copy(begun, path)
            kill = ["strace", "-e", call, "-e", f"inject={call}:signal=KILL:when={number}"]
            if not subprocess.run([*kill, *command], cwd=tmp_path, env=strace, capture_output=True).returncode:
                break
            steps = steps_of(path)
            latest.add(steps[-1])
            assert_close(read(path), read(unbroken, steps[-1]))
            run("omp", *options, "--steps", 10, "--restart", path.name, folder=tmp_path)
            assert steps_of(path) == list(range(11))
            for step in range(6, 11):
                assert_close(read(path, step), read(unbroken, step))
    assert latest >= {7, 8, 9}


@pytest.fixture
def small_disk(tmp_path):
    """small_disk(KiB) is a launcher under which disk/ holds so much. Its files end up in kept/."""
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mkdir -p disk && mount -t tmpfs -o size={}k none disk"
    if not shutil.which("unshare") or subprocess.run([*unshare, mount.format(4)], cwd=tmp_path).returncode:
        pytest.skip("needs unshare, and leave to mount in a namespace")
    return lambda size: [*unshare, mount.format(size) + ' && "$@"; s=$?; cp -r disk kept; exit $s', "sh", "mpirun"]


@pytest.mark.parametrize(("driver", "workers"), [("omp", 2), ("mpi", 3)])
def test_a_full_disk_keeps_the_series_so_far(run, small_disk, tmp_path, driver, workers):
    deck = series_deck(tmp_path, "oblong", 1)
    result = run(driver, deck, "--output", "disk/out.h5", workers=workers, launcher=small_disk(500), exit=3)
    assert result.messages == ["heatscale: cannot write disk/out.h5: No space left on device"]
    kept, unbroken = result.folder / "kept/out.h5", run("omp", deck).folder / "tea.h5"
    assert steps_of(kept) == [0, 1, 2]
    for step in steps_of(kept):
        assert_close(read(kept, step), read(unbroken, step))


def test_a_full_disk_keeps_the_last_checkpoint(run, small_disk, expected):
    options = ("--output", "disk/out.h5", "--checkpoint-every", 1)
    result = run("mpi", "oblong", *options, workers=2, launcher=small_disk(300), exit=3)
    assert result.messages == ["heatscale: cannot write disk/out.h5: No space left on device"]
    assert sorted(path.name for path in (result.folder / "kept").iterdir()) == ["out.h5", "out.xdmf"]
    resumed = run("omp", "oblong", "--restart", result.folder / "kept/out.h5")
    assert resumed.record["restart"]["step"] == 1
    assert resumed.record["summary"]["U"] == pytest.approx(expected["oblong"]["U"], rel=1e-10)
