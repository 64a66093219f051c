"""The drivers of a build folder, as they describe themselves."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from heatscale.errors import InputError, suggestion
from heatscale.results import Record
from heatscale.sweep import host
from heatscale.sweep.machine import Machine

PREFIX = "heatscale-"
SIMULATOR = "smpi"  # It plays any driver without a device, and that one speaks for it.
NOT_ASKED = (SIMULATOR, "bind")
NO_DEVICE = 3  # an exit status

Environment = Mapping[str, str]


@dataclass(frozen=True)
class Option:
    """One that makes a series a variant."""

    used: bool  # whether it makes a difference to this driver
    solvers: list[str]  # those to which it does
    choices: list[str]  # none for a number
    default: str | None


@dataclass(frozen=True)
class Driver:
    name: str
    ranks: bool  # whether it can have several
    threads: bool
    on_gpu: bool = False  # on the machine at hand; a worker is then a GPU
    device: bool = False  # whether it computes on a device,
    cpu_device: bool = False  # and whether that may be a CPU
    path: Path = Path()
    solvers: tuple[str, ...] = ()
    variants: Mapping[str, Option] = field(default_factory=dict)  # those of other drivers too

    def has(self, option: str, solver: str | None) -> bool:
        """Whether the option makes a difference, for all that is known of the solver."""
        found = self.variants[option]
        return found.used and (solver in found.solvers or solver not in self.solvers)

    def is_tuned(self, options: Iterable[tuple[str, str]]) -> bool:
        return not self.cpu_device and ("kernels", "reference") not in options


def named_driver(build: Path, name: str, machine: Machine, environment: Environment = os.environ) -> Driver:
    driver = _described(executable(build, name), frozenset(environment.items()))
    if driver.device and machine.simulated:
        raise InputError(f"a simulated cluster has only CPUs, so it cannot run the {name} driver")
    if driver.device and not (driver.cpu_device or machine.gpus):
        raise InputError(f"the {name} driver needs a GPU, and {machine.name} has none")
    return replace(driver, on_gpu=driver.device and machine.gpus > 0)


def described_drivers(build: Path, environment: Environment = os.environ) -> list[Driver]:
    """Ranks first, then threads, then both, and then devices."""
    paths = (executable(build, name) for name in _built(build) or ["mpi"])
    found = (_described(path, frozenset(environment.items())) for path in paths)
    return sorted(found, key=lambda each: (each.device, each.threads, each.ranks, each.name))


def available_drivers(
    build: Path, machine: Machine, environment: Environment = os.environ, cpu_devices: bool = False
) -> list[Driver]:
    """Those that can run on the machine. Unless `cpu_devices` are wanted, a device must be a GPU."""

    def can_run(driver: Driver) -> bool:
        if machine.simulated or not driver.device:
            return not driver.device
        if machine.scheduler or machine.hosts:  # This computer cannot speak for the nodes.
            return machine.gpus > 0
        has_kind = machine.gpus > 0 or (cpu_devices and driver.cpu_device)
        return has_kind and _finds_device(driver.path, frozenset(environment.items()))

    found = filter(can_run, described_drivers(build, environment))
    return [named_driver(build, driver.name, machine, environment) for driver in found]


def executable(build: Path, name: str) -> Path:
    if not os.access(path := build / f"{PREFIX}{name}", os.X_OK):
        meant = name.replace("openmp", "omp")  # By its spelling it is nearer to opencl.
        others = f", or else {suggestion(meant, built)}" if name != SIMULATOR and (built := _built(build)) else ""
        raise InputError(f"{path} is missing; build it with `make{' simgrid' * (name == SIMULATOR)}`{others}")
    return path


def ask(path: Path, environment: Environment, *arguments: str) -> Record:
    """The JSON that a driver prints."""
    result = host.ask([str(path), *arguments], environment=environment)
    if result.returncode:
        lines = result.stderr.strip().splitlines() or [f"{path.name} ended with status {result.returncode}"]
        raise InputError(lines[-1].removeprefix("heatscale: "))
    try:
        return dict(json.loads(result.stdout))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} does not answer as a driver does: {result.stdout[:100]!r}") from error


def _built(build: Path) -> list[str]:
    paths = (path for path in build.glob(f"{PREFIX}*") if path.is_file() and os.access(path, os.X_OK))
    return sorted({path.name.removeprefix(PREFIX) for path in paths}.difference(NOT_ASKED))


@cache
def _described(path: Path, environment: frozenset[tuple[str, str]]) -> Driver:
    try:
        said = ask(path, dict(environment), "--describe")
    except InputError as error:
        if "--describe" not in str(error):
            raise
        raise InputError(
            f"{path} is older than 0.3.0: it bounds no error and times its set-up with the solve. "
            "Build it anew, or run it as an outside program"
        ) from error
    variants = {
        name: Option(option["used"], option["solvers"], option["choices"] or [], option["default"])
        for name, option in said["options"].items()
        if option["variant"]
    }
    return Driver(
        name=path.name.removeprefix(PREFIX),
        ranks=said["mpi"],
        threads=said["threaded"],
        device=said["device"],
        cpu_device=said.get("cpu_device", False),
        path=path,
        solvers=tuple(said["solvers"]),
        variants=variants,
    )


@cache
def _finds_device(path: Path, environment: frozenset[tuple[str, str]]) -> bool:
    """Any other failure is for the runs to show."""
    return host.ask([str(path), "--probe"], environment=dict(environment)).returncode != NO_DEVICE
