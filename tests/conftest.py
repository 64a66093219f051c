"""Fixtures that launch any driver on any number of workers and read what it wrote.

HEATSCALE_BUILD names the drivers' folder (default: build/) and HEATSCALE_MPIEXEC the launcher
(default: mpirun).
"""

import contextlib
import itertools
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = (ROOT / os.environ.get("HEATSCALE_BUILD", "build")).resolve()
MPIEXEC = shlex.split(os.environ.get("HEATSCALE_MPIEXEC", "mpirun"))
TIME_LIMIT = 180
SIGNAL_TIME_LIMIT = 30  # for a small run to end its step and save it

# Lets Open MPI run as root and on more ranks than cores, without spinning. Others ignore these.
LAUNCH_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_pml": "ob1",
    # Else hwloc loads PoCL into mpirun, and PoCL's LLVM takes SIGUSR1 for itself.
    "HWLOC_COMPONENTS": "-opencl",
}


@dataclass
class Run:
    """A finished run. `record` and `log` are None if it wrote none."""

    returncode: int
    stdout: str
    stderr: str
    record: dict | None
    log: str | None
    folder: Path

    @property
    def messages(self):
        """The driver's own lines on stderr, without the launcher's."""
        return [line for line in self.stderr.splitlines() if line.startswith("heatscale: ")]

    @property
    def message(self):
        """The driver's one line."""
        assert len(self.messages) == 1, self.stderr
        return self.messages[0]

    @property
    def last_step(self):
        """The step after which an interrupted run stopped."""
        return int(re.search(r"after step (\d+) of", self.record["reason"])[1])


@dataclass
class Started:
    """A run under way, in a process group of its own."""

    process: subprocess.Popen
    folder: Path

    def finish(self, exit=0, timeout=TIME_LIMIT):
        """Waits for the run and asserts its exit status, unless `exit` is None."""
        try:
            stdout, stderr = self.process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            pytest.fail(f"no end after {timeout} s: {shlex.join(self.process.args)}")
        status = self.process.returncode
        assert exit in (None, status), f"exit {status}, not {exit}: {shlex.join(self.process.args)}\n{stdout}\n{stderr}"
        record, log = self.folder / "record.json", self.folder / "tea.out"
        return Run(
            status,
            stdout,
            stderr,
            json.loads(record.read_text()) if record.is_file() else None,
            log.read_text(errors="replace") if log.is_file() else None,
            self.folder,
        )

    def wait_for(self, name, text=None):
        """Waits until the run has made a file in its folder, with this text in it."""
        path, deadline = self.folder / name, time.monotonic() + TIME_LIMIT
        while not (path.exists() and (text is None or text in path.read_text())):
            assert self.process.poll() is None, self.process.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return self

    def under_way(self):
        """Waits for the first step. From then on the run catches signals."""
        return self.wait_for("tea.out", "Iteration count")

    def interrupt(self, number=signal.SIGTERM, pid=None):
        """Signals the launcher, or one rank, and expects a prompt end at a checkpoint."""
        os.kill(pid or self.process.pid, number)
        return self.finish(exit=4, timeout=SIGNAL_TIME_LIMIT)

    def kill(self):
        """Asks first, so that a launcher takes its ranks with it."""
        if self.process.poll() is None:
            self.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(3)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs every tool, so there only a missing GPU excuses a skip."""
    report = yield
    excused = item.path.is_relative_to(ROOT / "tests/gpu")
    if report.skipped and os.environ.get("HEATSCALE_CI") == "1" and not excused:
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report


def split_workers(driver, workers):
    """(ranks, threads). The hybrid driver gets as few ranks as leave it several threads."""
    if driver == "omp":
        return 1, workers
    if driver == "hybrid":
        ranks = next((n for n in range(2, workers) if workers % n == 0), 1)
        return ranks, workers // ranks
    return workers, 1


def placed(driver, workers, launcher=None, env=None):
    """The words to put before a program, and its environment, so that it runs on these workers.

    workers: a count, or (ranks, threads).
    launcher: the words before "-n RANKS"; by default one rank runs without a launcher.
    env: more variables; None unsets one.
    """
    ranks, threads = workers if isinstance(workers, tuple) else split_workers(driver, workers)
    if launcher is None and ranks > 1:
        launcher = MPIEXEC
    variables = {**LAUNCH_ENVIRONMENT, **os.environ, "OMP_NUM_THREADS": threads, **(env or {})}
    words = [*launcher, "-n", str(ranks)] if launcher else []
    return words, {name: str(value) for name, value in variables.items() if value is not None}


@pytest.fixture(scope="session", autouse=True)
def _own_session_folder():
    """Open MPI 4 removes a user's session folder when a job ends, even as another job starts in it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMPI_MCA_orte_tmpdir_base", folder)
        yield


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture
def start(build, tmp_path):
    """start(driver, deck, *options, ...) launches a run in a fresh folder and returns a Started.

    deck: a path, the name of a stock deck or a case ("problem1", "oblong"), or None.
    workers, launcher, env: as for `placed`.  drivers: another build's folder.  folder: where to run.
    """
    started, numbers = [], itertools.count(1)

    def launch(driver, deck, *options, workers=1, launcher=None, drivers=build, env=None, folder=None):
        command, variables = placed(driver, workers, launcher, env)
        command += [Path(drivers) / f"heatscale-{driver}", "--json", "record.json"]
        command += [] if deck is None else [find_deck(deck)]
        folder = folder or tmp_path / f"run{next(numbers)}"
        folder.mkdir(exist_ok=True)
        process = subprocess.Popen(
            [str(word) for word in (*command, *options)],
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        )
        started.append(Started(process, folder))
        return started[-1]

    yield launch
    for each in started:
        each.kill()


@pytest.fixture
def run(start):
    """Like `start`, but waits, asserts the status `exit` (None: any) and returns a Run."""

    def launch(*arguments, exit=0, timeout=TIME_LIMIT, **settings):
        return start(*arguments, **settings).finish(exit, timeout)

    return launch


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


@pytest.fixture
def problem1(root):
    return (root / "configs/decks/problem1.in").read_text()


@pytest.fixture
def deck(tmp_path):
    def write(text):
        path = tmp_path / "deck.in"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture(scope="session")
def expected():
    """The independent answers to tests/cases/: expected["oblong"]["U"], and ["energy"]."""
    rows = (line.split() for line in (ROOT / "tests/cases/expected.tsv").read_text().splitlines())
    next(rows)
    return {Path(deck).stem: {"U": float(u), "energy": float(e)} for deck, u, e in rows}


def find_deck(deck):
    if isinstance(deck, str):
        for folder in ("tests/cases", "tests/faults", "configs/decks"):
            if (path := ROOT / folder / f"{deck}.in").is_file():
                return path
    return deck
