"""All that can change a time, beside the points. Runs may share a folder only if they agree on it."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from heatscale.results import VARIABLES
from heatscale.sweep import host
from heatscale.sweep.machine import Machine
from heatscale.sweep.privacy import without_paths
from heatscale.sweep.process import MEDDLING
from heatscale.sweep.runtime import Runtime
from heatscale.sweep.spec import Sweep

# How the variables begin that tune MPI, its transports, OpenMP, the C library and CUDA.
TUNING = (
    *("OMPI_MCA_", "PRTE_MCA_", "PMIX_MCA_", "MPICH_", "MPIR_CVAR_", "MV2_", "MVP_", "I_MPI_", "SLURM_MPI_TYPE"),
    *("UCX_", "UCC_", "HCOLL_", "FI_", "PSM2_", "PSM3_"),
    *("OMP_", "GOMP_", "KMP_"),
    *("MALLOC_", "GLIBC_TUNABLES", "LD_PRELOAD"),
    *("CUDA_LAUNCH_BLOCKING", "CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_MODULE_LOADING"),
)
NEW_IN_EACH_JOB = re.compile("tmp_?dir|host_?file", re.IGNORECASE)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def describe_inputs(
    sweep: Sweep, machine: Machine, digests: dict[Path, str], runtimes: Iterable[tuple[Path, Runtime]]
) -> dict[str, Any]:
    timed = {"launcher", "launcher_command", "cores", "gpus", "ranks_per_gpu", "environment", "network"}
    timed |= {"hosts", "partition", "directives", "modules", "setup"}
    timed |= {"bandwidth", "calibration", "effective_cache"} if machine.simulated else set()
    used = sorted({each.program for study in sweep.studies for each in study.series if each.program})
    settings = {key: value for key, value in asdict(machine).items() if key in timed}
    inputs: dict[str, Any] = {
        "binaries": sorted(f"{path.name} {value}" for path, value in digests.items()),
        "decks": sorted({f"{study.deck.name} {digest(study.deck)}" for study in sweep.studies}),
        "programs": {name: _published(asdict(replace(sweep.programs[name], path=None))) for name in used},
        "machine settings": _published(settings | {"topology": str(machine.topology)}),
    }
    if not machine.needs_job:  # A job has other variables than the login node, from its modules and its scheduler.
        inputs[VARIABLES] = _inherited_tuning(machine)
        inputs["libraries"] = dict(sorted(_libraries(path, digests[path], own, machine) for path, own in runtimes))
    return inputs


def _libraries(path: Path, digest: str, runtime: Runtime, machine: Machine) -> tuple[str, list[str]]:
    """The shared libraries that a binary gets, by the names of their files, which give their versions."""
    listing = host.ask(["ldd", str(path)], environment=runtime.whole_environment(machine)).stdout
    names = sorted({Path(found).resolve().name for found in re.findall(r"=> (/.*) \(0x", listing)})
    settings = [*runtime.modules, *(f"{name}={value}" for name, value in runtime.environment if name[:3] == "LD_")]
    return without_paths(" ".join([path.name, digest, *settings])), names


def _inherited_tuning(machine: Machine) -> dict[str, str]:
    """The variables of this process that tune a run, unless the launch replaces or drops them."""
    return {
        name: value if without_paths(value) == value else f"{without_paths(value)} ({_text_digest(value)})"
        for name, value in sorted(os.environ.items())
        if name.startswith(TUNING)
        and not (name in machine.environment or name.startswith(MEDDLING) or NEW_IN_EACH_JOB.search(name))
    }


def _published(settings: dict[str, Any]) -> dict[str, Any]:
    """Without their paths, but with a digest that notices a change in those too."""
    text = json.dumps(settings)
    return {**json.loads(without_paths(text)), "digest": _text_digest(text)}


def _text_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
