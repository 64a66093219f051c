"""`heatscale init`: a first machine file, from a compute node of a Slurm partition or from this computer."""

import json
import math
import re
import shlex
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from heatscale.errors import InputError, note, suggestion
from heatscale.sweep import host
from heatscale.sweep.launchers import Launcher
from heatscale.sweep.machine import load_machine
from heatscale.sweep.topology import binder, printed, read_topology

MODEST_NODES = 8  # Shipped sweeps grow to the machine, and a draft must not spend a project's hours.
QUEUE_PATIENCE = 90  # seconds


@dataclass(frozen=True)
class _NodeKind:
    """As sinfo prints it."""

    sockets: str
    cores_per_socket: str
    memory: str
    gres: str
    time_limit: str

    @property
    def gpus(self) -> int:
        return sum(map(int, re.findall(r"\bgpu(?::[^:,(]+)?:(\d+)(?=[,(]|$)", self.gres)))

    @property
    def max_walltime(self) -> str:
        """A line of the draft. Slurm leaves the hours out below one."""
        if ":" not in self.time_limit:
            return "# The partition has no time limit."
        return f'max_walltime = "{"0:" * (self.time_limit.count(":") == 1)}{self.time_limit.zfill(5)}"'


def init(path: Path | None, partition: str | None, local: bool, account: str | None = None) -> int:
    xml_path = path and path.parent / f"{path.stem}-topology.xml"
    for each in (path, xml_path):
        if each and each.exists():
            raise InputError(f"{each} exists; it is left as it is")
    if path and not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")
    from_slurm = partition or (shutil.which("sinfo") and not local)
    draft = _from_slurm(partition, account, xml_path) if from_slurm else _from_this_computer(xml_path)
    if path:
        path.write_text(draft, "utf-8")
        print(f"Wrote {path}. Check it, then give it to `heatscale sweep` with --machine.")
    else:
        print(draft, end="")
    return 0


def _node_lines(xml: str, cores: int, xml_path: Path | None) -> str:
    """A draft that is only printed has no file beside it, so its topology is a synthetic string if one will do."""
    with tempfile.NamedTemporaryFile("w", suffix=".xml") as file:
        file.write(xml)
        file.flush()
        topology = read_topology(file.name)
        if xml_path:
            xml_path.write_text(xml, "utf-8")
        try:
            source = xml_path.name if xml_path else printed("synthetic", file.name).strip()
        except InputError as error:
            return f"cores = {min(cores, topology.cores)}  # {error}: give `heatscale init` a file name"
    fewer = f"\ncores = {cores}  # that a job can have" * (cores < topology.cores)
    return f"# {topology}\ntopology = {_quoted(source)}{fewer}"


def _from_this_computer(xml_path: Path | None) -> str:
    machine = load_machine(None)
    lines = [
        f"name = {_quoted(machine.name)}",
        f"launcher = {_quoted(Launcher(machine).flavour.rstrip('45'))}",
        f"launcher_command = [{_quoted(machine.launcher_command[0])}]",
        _node_lines(printed("xml", None), machine.cores, xml_path),
        f'memory = "{machine.memory / 2**20:.0f} MiB"',
        f"gpus = {machine.gpus}",
    ]
    if math.isfinite(machine.gpu_memory):
        lines.append(f'gpu_memory = "{machine.gpu_memory / 2**20:.0f} MiB"')
    return "\n".join(lines) + "\n"


def _from_slurm(wanted: str | None, account: str | None, xml_path: Path | None) -> str:
    name, kinds = _partition(wanted)
    kind = max(kinds, key=lambda each: len(kinds[each]))
    others = [node for each in kinds if each != kind for node in kinds[each]]
    cores, cpus = _room_for_jobs(kinds[kind][0], kind)

    flags = [f"--partition={name}", "--nodes=1", "--ntasks=1", f"--cpus-per-task={cpus}"]
    flags += ["--exclusive", "--cpu-bind=none", "--time=1"]
    flags += [f"--account={account}"] * bool(account) + [f"--gpus-per-node={kind.gpus}"] * bool(kind.gpus)
    capture = [*flags, *[f"--exclude={','.join(others)}"] * bool(others), binder(), "--print=xml"]
    print(f"# Asking a node of {name} for its topology, in a job of a few seconds.", file=sys.stderr)
    result = host.ask(["srun", "--job-name=heatscale-init", f"--immediate={QUEUE_PATIENCE}", *capture])
    if xml := re.search(r"<\?xml.*</topology>\n", result.stdout, re.DOTALL):  # A site's prolog may print too.
        node = _node_lines(xml[0], cores, xml_path)
    else:
        note(f"the draft has no topology, since srun gave none: {result.stderr.strip()}")
        node = f'cores = {cores}\n# topology = "node.xml"  # from: srun {shlex.join(capture)} >node.xml'

    mixed = '\n# The nodes differ, and this is the commonest kind. Keep to it: directives = ["--constraint=..."]'
    return f"""\
name = {_quoted(name)}
scheduler = "slurm"
partition = {_quoted(name)}
{kind.max_walltime}
{f"account = {_quoted(account)}" if account else '# account = "my-project"'}
# modules = ["gcc", "openmpi"]

launcher = "srun"
launcher_command = ["srun"]  # add "--mpi=pmix" or "--mpi=pmi2" if the site's default does not suit your MPI
{mixed * bool(others)}
nodes = {min(len(kinds[kind]), MODEST_NODES)}  # the most that a sweep may use, of the {len(kinds[kind])} that there are
{node}
memory = "{kind.memory} MiB"
gpus = {kind.gpus}
"""


def _partition(wanted: str | None) -> tuple[str, dict[_NodeKind, list[str]]]:
    """Its name, and the names of its nodes by kind."""
    try:
        listing = host.answer(["sinfo", "--noheader", "--Node", "--format=%P|%N|%X|%Y|%m|%G|%l"])
    except InputError as error:
        raise InputError(f"{error}\nTo describe this computer instead, add --local.") from error
    rows = [line.strip().split("|") for line in listing.splitlines()]
    if not rows:
        raise InputError("sinfo lists no nodes")
    name = wanted or max((row[0] for row in rows), key=lambda name: name.endswith("*")).rstrip("*")
    kinds: dict[_NodeKind, list[str]] = {}
    for partition, node, *kind in rows:
        if partition.rstrip("*") == name:
            kinds.setdefault(_NodeKind(*kind), []).append(node)
    if not kinds:
        raise InputError(f"there is no partition '{name}'; {suggestion(name, {row[0].rstrip('*') for row in rows})}")
    return name, kinds


def _room_for_jobs(node: str, kind: _NodeKind) -> tuple[int, int]:
    """The cores, and Slurm's CPUs, which may be hardware threads. sinfo also counts those kept for the system."""
    cores = int(kind.sockets) * int(kind.cores_per_socket)
    shown = {key: int(n) for key, n in re.findall(r"(\w+)=(\d+)\s", host.answer(["scontrol", "show", "node", node]))}
    total = shown.get("CPUTot", cores)
    cpus = shown.get("CPUEfctv", total - total * shown.get("CoreSpecCount", 0) // cores)  # The first is from 22.05.
    return cores * cpus // total, cpus


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
