"""What can be found out about the computer that the harness runs on, and the allocation that it runs in."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

from heatscale.errors import InputError

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def ask(
    command: Sequence[str], cwd: Path | None = None, environment: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a command that only gives information."""
    try:
        return subprocess.run(
            command,
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=120,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"cannot run {command[0]}: {error}") from error


def answer(command: Sequence[str], cwd: Path | None = None) -> str:
    """What a command that must succeed prints."""
    result = ask(command, cwd)
    if result.returncode:
        raise InputError(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout


def cpu_quota() -> int | None:
    """The CPUs' worth of time that a container gives, if it sets a limit."""
    quota, period = CPU_QUOTA.read_text().split() if CPU_QUOTA.exists() else ("max", "1")
    return None if quota == "max" else max(1, int(quota) // int(period))


def given_mask() -> str | None:
    """The CPUs to which this process was confined, as by taskset.

    A scheduler's own masks do not count. They differ from node to node, and its launchers know them.
    """
    mask, whole = sorted(os.sched_getaffinity(0)), os.cpu_count() or 0
    if allocated_nodes():
        whole = 0 if "SLURM_STEP_ID" in os.environ else int(os.environ.get("SLURM_CPUS_ON_NODE", "0"))
    return cpu_list(mask) if len(mask) < whole else None


def cpu_list(cpus: Sequence[int]) -> str:
    """In the given order, with runs written as in "0-3,8"."""
    runs = ([cpu for _, cpu in run] for _, run in groupby(enumerate(cpus), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def memory() -> float:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def gpu_memories() -> list[float]:
    """The bytes of each GPU in sight; infinite where the GPU does not say."""
    if not shutil.which("nvidia-smi"):
        return []
    result = ask(["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"])
    lines = [] if result.returncode else result.stdout.splitlines()
    sizes = [int(line) * 2.0**20 if line.strip().isdecimal() else float("inf") for line in lines]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return sizes if visible is None else sizes[: len([name for name in visible.split(",") if name not in ("", "-1")])]


def processor() -> str:
    model = re.search(r"^model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return model[1] if model else platform.machine()


def allocated_nodes() -> int | None:
    """The size of the Slurm or PBS allocation that this process is in, if it is in one."""
    if "SLURM_JOB_ID" in os.environ:
        return int(os.environ.get("SLURM_JOB_NUM_NODES", "1"))
    if "PBS_NODEFILE" in os.environ:
        return len(set(Path(os.environ["PBS_NODEFILE"]).read_text().split()))
    return None
