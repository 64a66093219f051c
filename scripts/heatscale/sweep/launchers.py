"""The command that puts worker k of each node on that node's core k, under each launcher.

The threaded drivers go through the launcher too. OpenMP numbers cores as the kernel does and launchers as hwloc does,
so only the launcher's mask makes threads and ranks use the same cores.
"""

import os

from heatscale.errors import InputError
from heatscale.results import Layout
from heatscale.sweep import host
from heatscale.sweep.machine import LAUNCHERS, Machine
from heatscale.sweep.process import Launch

SIMGRID_SETTINGS = (
    "smpi/host-speed:1Gf",
    # Take the links as described. By default they are rescaled to behave like TCP on gigabit Ethernet.
    "network/model:CM02",
    "network/crosstraffic:0",
    # By default collectives go rank by rank, and a test of a request costs 100 us.
    "smpi/coll-selector:mpich",
    "smpi/allreduce:rdb",
    "smpi/test:0",
    "smpi/iprobe:0",
    "smpi/wtime:0",
)


def thread_binding(threads: int) -> dict[str, str]:
    return {"OMP_NUM_THREADS": str(threads), "OMP_PLACES": "cores", "OMP_PROC_BIND": "close", "OMP_DYNAMIC": "false"}


class Launcher:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.flavour = _flavour(machine)

    def wrap(self, program: Launch, layout: Layout) -> Launch:
        environment = self.machine.environment | program.environment | thread_binding(layout.threads)
        files: dict[str, str] = {}
        match self.flavour:
            case "openmpi4" | "openmpi5":
                flags, files = self._open_mpi(layout)
                flags += [word for name in environment for word in ("-x", name)]
            case "hydra":
                flags = self._hydra(layout)
            case "srun":
                flags = _srun(layout)
            case "simgrid":
                flags, files = self._simgrid(layout)
                environment = self.machine.environment | program.environment
            case _:
                flags = _taskset(layout)
        command = [*self.machine.launcher_command, *flags, *program.command]
        return Launch(command, environment, program.files | {name: body.encode() for name, body in files.items()})

    def _open_mpi(self, layout: Layout) -> tuple[list[str], dict[str, str]]:
        machine, per_node, threads = self.machine, layout.ranks // layout.nodes, layout.threads
        flags = ["--allow-run-as-root"] * (os.geteuid() == 0) + ["-n", str(layout.ranks)]
        if machine.hosts:
            flags += ["--host", ",".join(f"{name}:{machine.cores}" for name in machine.hosts[: layout.nodes])]
        if self.flavour == "openmpi4" or threads == 1:
            return [
                *flags,
                "--map-by",
                f"ppr:{per_node}:node:PE={threads}",
                "--rank-by",
                "slot",
                "--bind-to",
                "core",
            ], {}
        # With PE=, version 5 skips cores or gives up where a rank would span sockets. It takes that from a rankfile.
        alone = not (machine.hosts or machine.scheduler or host.allocated_nodes() or machine.nodes > 1)
        lines = []
        for rank in range(layout.ranks):
            node, first = "localhost" if alone else f"+n{rank // per_node}", rank % per_node * threads
            lines.append(f"rank {rank}={node} slot={first}-{first + threads - 1}\n")
        return [*flags, "--map-by", "rankfile:file=ranks"], {"ranks": "".join(lines)}

    def _hydra(self, layout: Layout) -> list[str]:
        hosts = ["-hosts", ",".join(self.machine.hosts[: layout.nodes])] if self.machine.hosts else []
        counts = ["-n", str(layout.ranks), "-ppn", str(layout.ranks // layout.nodes)]
        return [*hosts, *counts, "-map-by", f"core:{layout.threads}", "-bind-to", f"core:{layout.threads}"]

    def _simgrid(self, layout: Layout) -> tuple[list[str], dict[str, str]]:
        """Each simulated core computes as fast as this computer's, so both get the same nominal speed."""
        network = self.machine.network
        assert network
        platform = f"""<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="cluster" prefix="node" suffix="" radical="0-{layout.nodes - 1}" core="{self.machine.cores}" speed="1Gf"
           bw="{network.bandwidth:.0f}Bps" lat="{network.latency / 2:.12f}s"
           loopback_bw="{network.local_bandwidth:.0f}Bps" loopback_lat="{network.local_latency:.12f}s"/>
</platform>
"""
        hosts = "".join(f"node{node}\n" * (layout.ranks // layout.nodes) for node in range(layout.nodes))
        flags = ["-np", str(layout.ranks), "-platform", "platform.xml", "-hostfile", "hosts", "-quiet"]
        flags += [f"--cfg={setting}" for setting in SIMGRID_SETTINGS] + ["--log=root.thres:warning"]
        return flags, {"platform.xml": platform, "hosts": hosts}


def _srun(layout: Layout) -> list[str]:
    """From Slurm 22.05 on, srun does not inherit --cpus-per-task from the job."""
    return [
        f"--nodes={layout.nodes}",
        f"--ntasks={layout.ranks}",
        f"--ntasks-per-node={layout.ranks // layout.nodes}",
        f"--cpus-per-task={layout.threads}",
        "--threads-per-core=1",
        "--distribution=block:block",
        "--cpu-bind=cores",
        "--kill-on-bad-exit=1",
        "--export=ALL",
    ]


def _taskset(layout: Layout) -> list[str]:
    if layout.ranks > 1:
        raise InputError(f'launcher "none" starts one rank, not {layout.ranks}')
    return ["-c", ",".join(map(str, host.cores()[: layout.threads]))]


def _flavour(machine: Machine) -> str:
    if machine.launcher not in (None, "openmpi"):
        return str(machine.launcher)
    program = machine.launcher_command[0]
    version = host.ask([program, "--version"]).stdout
    if "HYDRA" in version and not machine.launcher:
        return "hydra"
    if version.startswith("slurm") and not machine.launcher:
        return "srun"
    if "Open MPI" in version or "OpenRTE" in version:
        major = version.partition(") ")[2].partition(".")[0]
        return "openmpi5" if major.isdecimal() and int(major) >= 5 else "openmpi4"
    raise InputError(
        f"'{program} --version' does not name Open MPI; set a machine file's launcher to one of {', '.join(LAUNCHERS)}"
    )
