"""What the tests of sweeps share: the heatscale command, run as a user would, in a folder of the test's."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from conftest import BUILD, ROOT
from heatscale import results

PATIENCE = 240

HOSTILE = "=a b 'c' \"d\" $(touch pwned) `touch pwned` <script>;&%j"

ALONE = 'launcher = "none"\n'
ONCE = "[runs]\nrepeats = 1\nmax_repeats = 1\nwarmup = false\nprobe = false\n"

needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="binding two workers takes two cores")


def toml(value):
    return json.dumps(value if isinstance(value, list) else str(value))


def start(folder, *arguments, env=None):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM_", "PBS_"))}
    ours = {
        "HEATSCALE_BUILD": str(BUILD),
        "PYTHONPATH": str(ROOT / "scripts"),
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_pml": "ob1",
    }
    return subprocess.Popen(
        [sys.executable, "-m", "heatscale", *map(str, arguments)],
        cwd=folder,
        env=inherited | ours | {name: str(value) for name, value in (env or {}).items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, exit=0):
    """What it printed, once it has ended with this status."""
    try:
        output, _ = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    assert exit in (None, process.returncode), f"exit {process.returncode}, not {exit}:\n{output}"
    assert "Traceback" not in output
    return output


def heatscale(folder, *arguments, exit=0, env=None):
    return finish(start(folder, *arguments, env=env), exit)


def sweep_arguments(folder, sweep, machine=None):
    """Writes the files. The results go to folder/out."""
    (folder / "sweep.toml").write_text(sweep)
    if machine:
        (folder / "machine.toml").write_text(machine)
    return ["sweep", "sweep.toml", "-o", "out", "--no-report", *(["-m", "machine.toml"] if machine else [])]


def sweep(folder, text, machine=None, *more, exit=0, env=None):
    return heatscale(folder, *sweep_arguments(folder, text, machine), *more, exit=exit, env=env)


def stored(folder):
    return results.load(folder / "out")


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def build_with_a_gpu_driver(folder):
    """A build folder in which CPU drivers also play the simulator's, and those for GPUs, which cannot keep A p."""
    (build := folder / "build").mkdir()
    for name in ("mpi", "omp", "hybrid", "bind"):
        (build / f"heatscale-{name}").symlink_to(BUILD / f"heatscale-{name}")
    (build / "heatscale-smpi").symlink_to(BUILD / "heatscale-mpi")
    for name, plays in {"cuda": "mpi", "cuda-threads": "omp"}.items():
        body = f"""case "$*" in
--describe) {BUILD}/heatscale-{plays} --describe | sed 's/"device": *false/"device": true/';;
*"--cg-form keep"*) exit 2;;
*) exec {BUILD}/heatscale-{plays} "$@";;
esac"""
        script(build / f"heatscale-{name}", body)
    return build


def stand_ins(tmp_path, **bodies):
    for name, body in bodies.items():
        script(tmp_path / "bin" / name, body)
    return {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
