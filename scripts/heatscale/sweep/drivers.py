"""The drivers of a build folder, as they describe themselves."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from heatscale.errors import InputError, suggestion
from heatscale.sweep.machine import Machine

PREFIX = "heatscale-"
SIMULATOR, SIMULATED = "smpi", "mpi"  # Only SimGrid can start the first, so the second speaks for it.

Variables = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Driver:
    name: str
    ranks: bool  # whether it can have several
    threads: bool
    on_gpu: bool = False  # on the machine at hand; a worker is then a GPU
    path: Path = Path()
    runs_on: tuple[str, ...] = ("cpu",)  # what it is made for comes first
    finds: str | None = "cpu"  # the kind of device that it would use on this computer
    # The options that make a difference to it, with their choices; and those that do to each solver.
    variants: Mapping[str, list[str] | None] = field(default_factory=dict)
    solvers: Mapping[str, list[str]] = field(default_factory=dict)
    all_variants: tuple[str, ...] = ()  # those of other drivers too


def named_driver(build: Path, name: str, machine: Machine, variables: Variables = ()) -> Driver:
    if machine.simulated and name != SIMULATED:
        raise InputError(f"a simulated cluster runs the {SIMULATED} driver only, not {name}")
    driver = _described(executable(build, name), variables)
    if "cpu" not in driver.runs_on and not machine.gpus:
        raise InputError(f"the {name} driver needs a GPU, and {machine.name} has none")
    return replace(driver, on_gpu="gpu" in driver.runs_on and machine.gpus > 0)


def available_drivers(build: Path, machine: Machine, variables: Variables = ()) -> list[Driver]:
    """Those for which the machine has what they are made for: ranks first, then threads, both, and GPUs."""
    names = [SIMULATED] if machine.simulated else _built(build) or [SIMULATED]
    described = [_described(executable(build, name), variables) for name in names]
    found = [named_driver(build, each.name, machine, variables) for each in described if _has_device(each, machine)]
    return sorted(found, key=lambda each: (each.on_gpu, each.threads, each.ranks, each.name))


def _has_device(driver: Driver, machine: Machine) -> bool:
    return driver.runs_on[0] == "cpu" or machine.gpus > 0


def executable(build: Path, name: str) -> Path:
    if not os.access(path := build / f"{PREFIX}{name}", os.X_OK):
        others = f" Or {suggestion(name, built)}" if name != SIMULATOR and (built := _built(build)) else ""
        raise InputError(f"{path} is missing; build it with `make{' simgrid' * (name == SIMULATOR)}`.{others}")
    return path


def _built(build: Path) -> list[str]:
    paths = (path for path in build.glob(f"{PREFIX}*") if path.is_file() and os.access(path, os.X_OK))
    return sorted({path.name.removeprefix(PREFIX) for path in paths} - {SIMULATOR})


@cache
def _described(path: Path, variables: Variables) -> Driver:
    name = path.name.removeprefix(PREFIX)
    ranked, threaded, gpu = name != "omp", name in ("omp", "hybrid"), name not in ("mpi", "omp", "hybrid")
    groups = {
        "halo sharing": ranked,
        "threading first-touch": threaded,
        "huge-pages isa kernels": not gpu,
        "gpu-buffers": gpu,
        "preconditioner inner-steps halo-depth grid cg-form": True,
    }
    variants = dict.fromkeys(" ".join(names for names, has in groups.items() if has).split())
    runs_on = ("gpu",) if gpu else ("cpu",)
    return Driver(name, ranked, threaded, False, path, runs_on, "cpu", variants, {}, tuple(" ".join(groups).split()))
