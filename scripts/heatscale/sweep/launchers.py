"""The command of a run. A launcher only starts so many unbound ranks on each node, and heatscale-bind places them."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from heatscale.errors import InputError, note, suggestion
from heatscale.results import Layout
from heatscale.sweep import host
from heatscale.sweep.machine import LAUNCHERS, Machine
from heatscale.sweep.process import MEDDLING, Launch
from heatscale.sweep.topology import binder, binder_options


@dataclass(frozen=True)
class Dialect:
    """How to ask one launcher for unbound ranks. The words may hold the {names} that `Launcher._fill` lists."""

    flags: str = ""
    local_rank: str | None = None  # the variable in which it numbers the ranks of a node
    hosts: str = ""  # flags that name the nodes, where no scheduler does
    version: str | None = None  # what its --version prints
    environment: dict[str, str] = field(default_factory=dict)


DIALECTS = {
    "openmpi": Dialect(
        "-n {ranks} --map-by ppr:{ranks_per_node}:node --rank-by slot --bind-to none",
        "OMPI_COMM_WORLD_LOCAL_RANK",
        "--host {host_slots}",
        "Open MPI|OpenRTE",
    ),
    # Intel's is a Hydra too, but it ignores -bind-to.
    "hydra": Dialect(
        "-n {ranks} -ppn {ranks_per_node} -bind-to none",
        "MPI_LOCALRANKID",
        "-hosts {hosts}",
        "HYDRA",
        {"I_MPI_PIN": "off"},
    ),
    "intel": Dialect(
        "-n {ranks} -ppn {ranks_per_node}",
        "MPI_LOCALRANKID",
        "-hosts {hosts}",
        r"Intel\(R\) MPI",
        {"I_MPI_PIN": "off", "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT": "off"},
    ),
    "pals": Dialect(
        "-n {ranks} --ppn {ranks_per_node} --cpu-bind none",
        "PALS_LOCAL_RANKID",
        "--hosts {hosts}",
        r"^\w+ version \d",
    ),
    # Without --cpus-per-task a step gets all the job's CPUs. Without --overlap it would wait for ever for those of an
    # `srun --pty bash` that it is started in.
    "srun": Dialect(
        "--nodes={nodes} --ntasks={ranks} --ntasks-per-node={ranks_per_node} --distribution=block --cpu-bind=none "
        "--overlap --kill-on-bad-exit=1 --export=ALL",
        "SLURM_LOCALID",
        version="^slurm",
    ),
    "template": Dialect(),
    "none": Dialect(),
}

BINDING_FLAG = re.compile(
    r"--?(bind-to|map-by|rank-by|rankfile|cpu[-_](bind|set|list)|gpu-bind|cpus-per-\w+|depth|hint|distribution"
    r"|threads-per-core|gpus-per-task|exact)(=|$)"
)
PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
REMEDY = "a sweep binds its workers itself, as a study's placement, smt, splits and workers_per_node say"


class Launcher:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.flavour = _flavour(machine)
        if not machine.simulated:
            self._check_command()
            note_dropped(os.environ)

    def wrap(self, program: Launch, layout: Layout, on_gpu: bool = False) -> Launch:
        machine = self.machine
        environment = machine.environment | program.environment
        if machine.simulated:
            return Launch(program.command, environment, program.files)
        if self.flavour == "none" and layout.ranks > 1:
            raise InputError(f'launcher "none" starts one rank, not {layout.ranks}')

        dialect = DIALECTS[self.flavour.rstrip("45")]
        for name, value in environment.items():
            if name.startswith(MEDDLING) and value != dialect.environment.get(name):
                raise InputError(f"{name} cannot be set in [environment]: {REMEDY}")
        environment = dialect.environment | environment
        flags = [*dialect.hosts.split() * bool(machine.hosts), *dialect.flags.split()]
        command = [self._fill(word, layout) for word in (*machine.launcher_command, *flags)]
        if self.flavour.startswith("openmpi"):
            environment = _without_opencl(environment)
            command += _open_mpi_flags(layout, environment)
        if self.flavour == "srun" and on_gpu:
            command.append("--gpu-bind=none")
        return Launch([*command, *self._binding(dialect, layout, on_gpu), *program.command], environment, program.files)

    def _binding(self, dialect: Dialect, layout: Layout, on_gpu: bool) -> list[str]:
        machine = self.machine
        options = [*binder_options(layout, machine.gpus * on_gpu), *machine.topology.run_options()]
        if variable := machine.local_rank or dialect.local_rank:
            options.append(f"--rank-from={variable}")
        if mask := not (machine.hosts or machine.needs_job) and host.given_mask():
            options.append(f"--within={mask}")
        return [binder(), *options, "--"]

    def _fill(self, word: str, layout: Layout) -> str:
        hosts, cores = self.machine.hosts[: layout.nodes], self.machine.cores
        values = {
            "ranks": layout.ranks,
            "nodes": layout.nodes,
            "ranks_per_node": layout.ranks // layout.nodes,
            "threads": layout.threads,
            "cores": cores,
            "gpus": self.machine.gpus,
            "hosts": ",".join(hosts),
            "host_slots": ",".join(f"{name}:{cores * layout.smt}" for name in hosts),
        }
        for name in PLACEHOLDER.findall(word):
            if name not in values:
                raise InputError(f"launcher_command has no {{{name}}} to fill in; {suggestion(name, values)}")
        return PLACEHOLDER.sub(lambda match: str(values[match[1]]), word)

    def _check_command(self) -> None:
        """A template has to switch its launcher's binding off, so its flags are its own affair."""
        for word in self.machine.launcher_command[1:]:
            flag = BINDING_FLAG.match(word) or (self.flavour == "srun" and re.fullmatch(r"-[cm]\S*", word))
            variable = word.startswith(MEDDLING) or f"OMPI_MCA_{word}".startswith(MEDDLING)
            if (flag or variable) and self.flavour != "template":
                raise InputError(f"launcher_command cannot have {word}: {REMEDY}")


def _open_mpi_flags(layout: Layout, environment: dict[str, str]) -> list[str]:
    """With more ranks than slots, Open MPI would refuse to start, or make the ranks yield as they wait."""
    flags = ["--allow-run-as-root"] * (os.geteuid() == 0) + ["--use-hwthread-cpus"] * (layout.smt > 1)
    return flags + [word for name in environment for word in ("-x", name)]


def _without_opencl(environment: dict[str, str]) -> dict[str, str]:
    """Once hwloc has loaded PoCL into mpirun, that library takes signals that were meant for the ranks."""
    return {"HWLOC_COMPONENTS": os.environ.get("HWLOC_COMPONENTS", "-opencl")} | environment


def note_dropped(inherited: Iterable[str]) -> None:
    """Modules and login scripts set these too, so they are no reason to refuse. Slurm sets its own in every job."""
    ours = ("SLURM_",) * (host.allocated_nodes() is not None)
    if names := sorted(name for name in inherited if name.startswith(MEDDLING) and not name.startswith(ours)):
        note(f"runs do not inherit {', '.join(names)}: {REMEDY}")


def _flavour(machine: Machine) -> str:
    """A key of DIALECTS or "simgrid". Open MPI's has its major version too."""
    program = machine.launcher_command[0]
    if re.search(r"\{ranks(_per_node)?\}", " ".join(machine.launcher_command)) and not machine.simulated:
        return "template"
    if machine.launcher not in (None, "openmpi"):
        return str(machine.launcher)
    if Path(program).name == "srun" and not machine.launcher:
        return "srun"
    version = host.ask([program, "--version"]).stdout
    for name, dialect in DIALECTS.items():
        if dialect.version and machine.launcher in (None, name) and re.search(dialect.version, version):
            major = re.search(r"\) (\d+)\.", version)
            return name if name != "openmpi" else "openmpi5" if major and int(major[1]) >= 5 else "openmpi4"
    raise InputError(
        f"'{program} --version' does not name {'Open MPI' if machine.launcher else 'a known launcher'}; set a machine "
        f"file's launcher to one of {', '.join(LAUNCHERS)}, or make launcher_command a template with {{ranks}}"
    )
