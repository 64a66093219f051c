"""The machine file: where a sweep runs. What it leaves out is taken from this computer."""

import math
import os
import re
from dataclasses import dataclass, fields
from pathlib import Path

from heatscale.errors import about
from heatscale.results import Layout
from heatscale.sweep import calibration, host
from heatscale.sweep.calibration import Calibration
from heatscale.sweep.settings import (
    Table,
    choice,
    count,
    duration,
    path_from,
    positive,
    prose,
    rate,
    read_text,
    several,
    size,
    text,
    whole,
)
from heatscale.sweep.topology import NodeMap, Topology, only_cores, read_topology

# Each with its usual command.
LAUNCHERS = {
    "openmpi": "mpirun",
    "hydra": "mpiexec",
    "intel": "mpiexec",
    "pals": "mpiexec",
    "srun": "srun",
    "simgrid": "env",
    "none": "env",
}
MOST_CORES = 4096  # of a node; the drivers' sets of CPUs hold as many
NODE_BANDWIDTH, BANDWIDTH_A_CORE = 50e9, 3e9  # Unless its file says, a node's memory gives the greater.
VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
JOB_KEYS = ("partition", "account", "walltime", "max_walltime", "jobs", "modules", "setup", "directives", "template")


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
    local_rank: str | None  # the variable in which the launcher numbers a node's ranks, if it is not a known one
    hosts: list[str]
    nodes: int
    topology: Topology
    cores: int  # this and the next two are per node
    memory: float
    gpus: int
    gpu_memory: float
    bandwidth: float | None  # of a node's memory, if the file says; it serves estimates and simulations
    gpu_bandwidth: float | None  # likewise, of one GPU
    ranks_per_gpu: int
    environment: dict[str, str]
    network: Network | None  # this and the next two are of a simulated machine
    calibration: Calibration | None
    effective_cache: float  # as a multiple of the L2 and L3 caches
    scheduler: str | None
    partition: str | None
    account: str | None
    walltime: float | None  # None: each job's follows from the estimate of its runs
    max_walltime: float | None  # the most that such an estimate may ask for
    jobs: str
    modules: list[str]
    setup: list[str]
    directives: list[str]
    template: Path | None

    @property
    def simulated(self) -> bool:
        return self.launcher == "simgrid"

    @property
    def node_bandwidth(self) -> float:
        return self.bandwidth or max(NODE_BANDWIDTH, BANDWIDTH_A_CORE * self.cores)

    @property
    def needs_job(self) -> bool:
        """Whether runs must go through the scheduler, since this process is in no allocation."""
        return self.scheduler is not None and host.allocated_nodes() is None

    def gpus_for(self, layout: Layout) -> int:
        """The GPUs in use on each node. Workers take them in turn."""
        return min(self.gpus, layout.workers // layout.nodes)

    def map(self, layout: Layout, on_gpu: bool = False) -> NodeMap:
        """Where the workers go, which is the same on each node."""
        return self.topology.map(layout, self.gpus * on_gpu)

    def cache_bytes(self, layout: Layout) -> float:
        """Of the L2 and L3 caches above the workers, on all nodes."""
        return self.map(layout).cache * layout.nodes


def load_machine(path: Path | None) -> Machine:
    """The machine in this file, or without one, this computer."""
    keys = [*(field.name for field in fields(Machine)), *calibration.KEYS]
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
    folder = path.parent if path else Path()
    topology = _topology(table, folder, elsewhere)
    return Machine(
        name=table.get("name", text, path.stem if path else host.processor()),
        launcher=launcher,
        launcher_command=table.get("launcher_command", several(text), [LAUNCHERS[launcher or "openmpi"]]),
        local_rank=table.get("local_rank", _variable_name, None),
        hosts=hosts,
        nodes=table.need("nodes", count) if elsewhere and not hosts else _nodes_at_hand(table, hosts),
        topology=topology,
        cores=topology.cores,
        memory=table.get("memory", size, math.inf if elsewhere else host.memory()),
        gpus=table.get("gpus", whole, topology.gpus if elsewhere else len(gpus)) * (launcher != "simgrid"),
        gpu_memory=table.get("gpu_memory", size, min(gpus, default=math.inf)),
        bandwidth=table.get("bandwidth", rate, None),
        gpu_bandwidth=table.get("gpu_bandwidth", rate, None),
        ranks_per_gpu=table.get("ranks_per_gpu", count, 1),
        environment=read_environment(table),
        network=_network(table) if launcher == "simgrid" else None,
        calibration=calibration.read_calibration(table, folder) if launcher == "simgrid" else None,
        effective_cache=table.get("effective_cache", positive, 1.0),
        scheduler=scheduler,
        partition=table.get("partition", text, None),
        account=table.get("account", text, None),
        walltime=table.get("walltime", duration, None),
        max_walltime=table.get("max_walltime", duration, None),
        jobs=table.get("jobs", choice("one", "per-node-count"), "per-node-count"),
        modules=table.get("modules", several(text, may_be_empty=True), []),
        setup=table.get("setup", several(prose, may_be_empty=True), []),
        directives=table.get("directives", several(text, may_be_empty=True), []),
        template=path_from(path.parent, template) if path and template else None,
    )


def _topology(table: Table, folder: Path, elsewhere: bool) -> Topology:
    cores, source = table.get("cores", count, None), table.get("topology", text, None)
    if cores and cores > MOST_CORES:
        raise table.error(f"'cores' are those of one node, and {cores} are more than the limit of {MOST_CORES}")
    if source:
        described = _described_topology(table, source, folder, cores)
        # A file that describes this very computer leaves it to the CPU mask how much of it to use.
        whole_computer = described.cores * described.smt == os.cpu_count()
        return read_topology(None, cores) if whole_computer and not elsewhere and host.given_mask() else described
    if elsewhere:
        if not cores:
            raise table.error("'cores' is missing; give that, or better a 'topology'")
        return only_cores(cores)
    here = read_topology(None, cores or host.cpu_quota())
    return only_cores(cores) if cores and cores > here.cores and not host.given_mask() else here


def _described_topology(table: Table, source: str, folder: Path, cores: int | None) -> Topology:
    if "/" in source or source.lower().endswith(".xml") or path_from(folder, source).is_file():
        source = str(path_from(folder, source).absolute())
        if not Path(source).is_file():
            raise table.error(f"'topology' names {source}, which is not a file")
    elif math.prod(map(int, re.findall(r"\d+", re.sub(r"\(.*?\)|\[.*?\]|\w+:", " ", source)))) > MOST_CORES:
        raise table.error(f"'topology' has more than the limit of {MOST_CORES} hardware threads")
    with about(f"{table.where}, 'topology'"):
        described = read_topology(source, cores)
    if cores and cores > described.cores:
        raise table.error(f"'cores' is {cores}, but the topology has {described}")
    return described


def _check_keys_fit(table: Table, scheduler: str | None, launcher: str | None) -> None:
    """A key that would have no effect is a mistake."""
    for key in JOB_KEYS:
        if key in table and not scheduler:
            raise table.error(f'\'{key}\' goes into job scripts, so it needs scheduler = "slurm" or "pbs"')
    for key in ("network", "effective_cache", *calibration.KEYS):
        if key in table and launcher != "simgrid":
            raise table.error(f"'{key}' describes a simulated cluster, so it needs launcher = \"simgrid\"")
    if "launcher_command" in table and launcher == "simgrid":
        raise table.error("a simulated cluster runs in one process, with no launcher: remove 'launcher_command'")
    if "hosts" in table and (scheduler or launcher in ("srun", "simgrid", "none")):
        raise table.error("'hosts' is for an MPI library's own launcher, without a scheduler")
    if scheduler and launcher in ("simgrid", "none"):
        raise table.error(f"launcher '{launcher}' runs on this computer, so it takes no scheduler")


def _nodes_at_hand(table: Table, hosts: list[str]) -> int:
    return table.get("nodes", count, len(hosts) or host.allocated_nodes() or 1)


def _variable_name(value: object) -> str:
    if not VARIABLE.fullmatch(name := text(value).removeprefix("$")):
        raise ValueError(f"must be the name of a variable, not {value!r}")
    return name


def read_environment(parent: Table) -> dict[str, str]:
    table = parent.table("environment", None)
    for name in table.values:
        if not VARIABLE.fullmatch(name):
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
