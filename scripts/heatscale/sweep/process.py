"""Running a launch so that none of its processes outlives it, or the harness.

Launchers put ranks in groups and sessions of their own, and a driver answers SIGTERM by finishing its step. So every
process is marked by a variable that it inherits, and whatever bears the mark is ended. A watchdog, which is this
module run as a program, does that when the harness ends, even by SIGKILL.

A process shows no variables while it is in execve, so the mark alone can miss one that a run has only just started.
The harness therefore also adopts the orphans of its runs, and ends its children.
"""

import contextlib
import ctypes
import io
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

MARK = "HEATSCALE_SWEEP"
GRACE = 2.0  # seconds in which a launcher can take its ranks on other nodes with it
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)
PR_SET_CHILD_SUBREAPER = 36
OUTPUT = "output.txt"
OUTPUT_BYTES = 1 << 24

# How the variables begin that would override or contradict a run's binding. Runs do not inherit them.
MEDDLING = (
    *("OMP_NUM_THREADS", "OMP_PLACES", "OMP_PROC_BIND", "OMP_DYNAMIC", "OMP_THREAD_LIMIT"),
    *("GOMP_CPU_AFFINITY", "KMP_AFFINITY", "KMP_HW_SUBSET"),
    *("OMPI_MCA_hwloc_base_binding", "OMPI_MCA_hwloc_base_cpu_", "OMPI_MCA_rmaps_base_mapping"),
    *("PRTE_MCA_hwloc_default_binding", "PRTE_MCA_hwloc_default_cpu_list"),
    *("HYDRA_BINDING", "HYDRA_MAPPING", "I_MPI_PIN", "MV2_CPU_", "MVP_CPU_", "PALS_CPU_BIND", "PALS_DEPTH"),
    *("MV2_ENABLE_AFFINITY", "MVP_ENABLE_AFFINITY"),
    *("SLURM_CPU_BIND", "SLURM_GPU_BIND", "SLURM_HINT", "SLURM_EXACT", "SLURM_THREADS_PER_CORE"),
    *("SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK"),
)


class Stopped(BaseException):
    """The harness got a signal to end."""

    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.number = number


@dataclass(frozen=True)
class Launch:
    """A command, the variables to add for it, and the files that it expects in its own empty folder."""

    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    dropped: tuple[str, ...] = ()  # variables that it must not inherit


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None if the time limit ended it
    wall: float
    folder: Path

    def read(self, name: str = OUTPUT) -> str:
        """The end of a file that the run wrote, or of what it printed."""
        if not (path := self.folder / name).is_file():
            return ""
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - OUTPUT_BYTES))
            return file.read().decode(errors="replace")


class Supervisor:
    """Runs launches, each in a fresh folder, so that no run sees or overwrites the files of another."""

    def __init__(self, scratch: Path, token: str) -> None:
        self.scratch, self.token = scratch, token
        self.spared = set(_children())
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(MEDDLING)}

    @contextlib.contextmanager
    def run(self, launch: Launch, time_limit: float) -> Iterator[Outcome]:
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as name:
            folder = Path(name)
            for file, content in launch.files.items():
                (folder / file).write_bytes(content)
            start = time.monotonic()
            status = self._wait(launch, folder, time_limit)
            yield Outcome(status, time.monotonic() - start, folder)

    def _wait(self, launch: Launch, folder: Path, time_limit: float) -> int | None:
        inherited = {name: value for name, value in self.environment.items() if name not in launch.dropped}
        with (folder / OUTPUT).open("wb") as output:
            process = subprocess.Popen(
                launch.command,
                cwd=folder,
                env=inherited | launch.environment | {MARK: self.token, "PWD": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        late = threading.Event()

        def expire() -> None:
            late.set()
            end_all(self._left)
            process.kill()

        # A wait with a timeout would poll, which disturbs the run and notices its end late.
        timer = threading.Timer(min(time_limit, threading.TIMEOUT_MAX), expire)
        timer.start()
        try:
            process.wait()
        finally:
            timer.cancel()
            timer.join()
            end_all(self._left)
            process.poll()
            for pid in _children().keys() - self.spared:
                os.waitpid(pid, os.WNOHANG)
        return None if late.is_set() else process.returncode

    def _left(self) -> set[int]:
        return marked(self.token) | {pid for pid, lives in _children().items() if lives} - self.spared


@contextlib.contextmanager
def supervise(parent: Path, locks: Sequence[int] = ()) -> Iterator[Supervisor]:
    """The watchdog shares the `locks`, so that no other sweep starts while processes of this one are left."""
    scratch, token = Path(tempfile.mkdtemp(dir=parent, prefix="run-")).absolute(), secrets.token_hex(8)
    command = [sys.executable, "-I", __file__, token, str(scratch)]
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=locks, start_new_session=True), _stop_on_signals():
        yield Supervisor(scratch, token)


@contextlib.contextmanager
def _stop_on_signals() -> Iterator[None]:
    def stop(number: int, _frame: FrameType | None) -> None:
        for each in previous:
            signal.signal(each, signal.SIG_IGN)
        raise Stopped(number)

    previous = {number: signal.getsignal(number) for number in ENDING_SIGNALS}
    if previous[signal.SIGHUP] == signal.SIG_IGN:  # nohup
        del previous[signal.SIGHUP]
    for number in previous:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _of_processes(name: str) -> Iterator[tuple[int, bytes]]:
    """One file of each process of this computer."""
    for entry in os.scandir("/proc"):  # Not pathlib: a large node has thousands, and this follows every run.
        if entry.name.isdecimal():
            with contextlib.suppress(OSError), io.FileIO(f"{entry.path}/{name}") as file:
                yield int(entry.name), file.read()


def marked(token: str) -> set[int]:
    """The live processes that bear the mark."""
    mark = f"{MARK}={token}\0".encode()
    return {pid for pid, variables in _of_processes("environ") if mark in variables}


def _children() -> dict[int, bool]:
    """Those of this process, and whether each still lives."""
    states = ((pid, stat.rpartition(b") ")[2].split(maxsplit=2)) for pid, stat in _of_processes("stat") if stat)
    return {pid: state != b"Z" for pid, (state, parent, _) in states if int(parent) == os.getpid()}


def end_all(find: Callable[[], set[int]]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL) if find() else ():
        deadline, told = time.monotonic() + GRACE, set[int]()
        while (left := find()) and time.monotonic() < deadline:
            for pid in left - told:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
            told.update(left)
            time.sleep(0.02)


def _watch(token: str, scratch: str) -> None:
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    sys.stdin.read()  # The pipe closes when the harness ends, however it ends.
    end_all(lambda: marked(token))
    if any(Path(scratch).iterdir()):  # A run was under way, and one of its processes may have been in execve.
        time.sleep(GRACE / 4)
        end_all(lambda: marked(token))
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    _watch(*sys.argv[1:])
