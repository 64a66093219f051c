"""The machine file: where a sweep runs. What it leaves out is taken from this computer."""

import math
import re
from dataclasses import dataclass, fields
from pathlib import Path

from heatscale.results import Layout
from heatscale.sweep import host
from heatscale.sweep.settings import (
    Table,
    choice,
    count,
    duration,
    path_from,
    prose,
    rate,
    read_text,
    several,
    size,
    text,
    whole,
)

LAUNCHERS = {"openmpi": "mpirun", "hydra": "mpiexec", "srun": "srun", "simgrid": "smpirun", "none": "taskset"}
JOB_KEYS = ("partition", "account", "walltime", "jobs", "modules", "setup", "directives", "template")


@dataclass(frozen=True)
class Network:
    """Of a simulated cluster: each node's link to the switch, and the path between two ranks of a node."""

    bandwidth: float
    latency: float
    local_bandwidth: float
    local_latency: float


@dataclass(frozen=True)
class Machine:
    name: str
    launcher: str | None  # None: whichever `launcher_command` turns out to be
    launcher_command: list[str]
    hosts: list[str]
    nodes: int
    cores: int  # this and the next two are per node
    memory: float
    gpus: int
    gpu_memory: float
    bandwidth: float | None  # of a node's memory, if the file says; it serves the estimates only
    gpu_bandwidth: float | None  # likewise, of one GPU
    ranks_per_gpu: int
    environment: dict[str, str]
    network: Network | None
    scheduler: str | None
    partition: str | None
    account: str | None
    walltime: float | None  # None: each job's follows from the estimate of its runs
    jobs: str
    modules: list[str]
    setup: list[str]
    directives: list[str]
    template: Path | None

    @property
    def simulated(self) -> bool:
        return self.launcher == "simgrid"

    @property
    def needs_job(self) -> bool:
        """Whether runs must go through the scheduler, since this process is in no allocation."""
        return self.scheduler is not None and host.allocated_nodes() is None

    def gpus_for(self, layout: Layout) -> int:
        """The GPUs in use on each node. Ranks take them in turn."""
        return min(self.gpus, layout.ranks // layout.nodes)


def load_machine(path: Path | None) -> Machine:
    """The machine in this file, or without one, this computer."""
    keys = [field.name for field in fields(Machine)]
    table = Table.parse(read_text(path), path, keys) if path else Table({}, "this computer", keys)
    if path and not table.values:
        raise table.error("it holds no settings")
    scheduler = table.get("scheduler", choice("slurm", "pbs"), None)
    launcher = table.get("launcher", choice(*LAUNCHERS), None)
    if scheduler == "slurm" and not launcher and "launcher_command" not in table:
        launcher = "srun"
    hosts: list[str] = table.get("hosts", several(text), [])
    _check_keys_fit(table, scheduler, launcher)

    elsewhere = bool(scheduler or hosts or launcher == "simgrid")
    gpus = [] if elsewhere else host.gpu_memories()
    template = table.get("template", text, None)
    return Machine(
        name=table.get("name", text, path.stem if path else host.processor()),
        launcher=launcher,
        launcher_command=table.get("launcher_command", several(text), [LAUNCHERS[launcher or "openmpi"]]),
        hosts=hosts,
        nodes=table.need("nodes", count) if elsewhere and not hosts else _nodes_at_hand(table, hosts),
        cores=table.need("cores", count) if elsewhere or "cores" in table else len(host.cores()),
        memory=table.get("memory", size, math.inf if elsewhere else host.memory()),
        gpus=table.get("gpus", whole, len(gpus)),
        gpu_memory=table.get("gpu_memory", size, min(gpus, default=math.inf)),
        bandwidth=table.get("bandwidth", rate, None),
        gpu_bandwidth=table.get("gpu_bandwidth", rate, None),
        ranks_per_gpu=table.get("ranks_per_gpu", count, 1),
        environment=read_environment(table),
        network=_network(table) if launcher == "simgrid" else None,
        scheduler=scheduler,
        partition=table.get("partition", text, None),
        account=table.get("account", text, None),
        walltime=table.get("walltime", duration, None),
        jobs=table.get("jobs", choice("one", "per-node-count"), "per-node-count"),
        modules=table.get("modules", several(text, may_be_empty=True), []),
        setup=table.get("setup", several(prose, may_be_empty=True), []),
        directives=table.get("directives", several(text, may_be_empty=True), []),
        template=path_from(path.parent, template) if path and template else None,
    )


def _check_keys_fit(table: Table, scheduler: str | None, launcher: str | None) -> None:
    """A key that would have no effect is a mistake."""
    for key in JOB_KEYS:
        if key in table and not scheduler:
            raise table.error(f'\'{key}\' goes into job scripts, so it needs scheduler = "slurm" or "pbs"')
    if "network" in table and launcher != "simgrid":
        raise table.error('[network] describes a simulated cluster, so it needs launcher = "simgrid"')
    if "hosts" in table and (scheduler or launcher in ("srun", "simgrid", "none")):
        raise table.error("'hosts' is for Open MPI or Hydra without a scheduler")
    if scheduler and launcher in ("simgrid", "none"):
        raise table.error(f"launcher '{launcher}' runs on this computer, so it takes no scheduler")


def _nodes_at_hand(table: Table, hosts: list[str]) -> int:
    return table.get("nodes", count, len(hosts) or host.allocated_nodes() or 1)


def read_environment(parent: Table) -> dict[str, str]:
    table = parent.table("environment", None)
    for name in table.values:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise table.error(f"{name!r} cannot be the name of a variable")
    return {name: table.need(name, lambda v: prose(str(v) if type(v) is int else v)) for name in table.values}


def _network(parent: Table) -> Network:
    table = parent.table("network", [field.name for field in fields(Network)])
    return Network(
        bandwidth=table.need("bandwidth", rate),
        latency=table.need("latency", duration),
        local_bandwidth=table.need("local_bandwidth", rate),
        local_latency=table.need("local_latency", duration),
    )
