"""`heatscale init`: a first machine file, from Slurm's view of a partition or from this computer."""

import json
import math
import re
import shutil
from collections import Counter
from pathlib import Path

from heatscale.errors import InputError, suggestion
from heatscale.sweep import host
from heatscale.sweep.launchers import Launcher
from heatscale.sweep.machine import load_machine

MODEST_NODES = 8  # Shipped sweeps grow to the machine, and a draft must not spend a project's hours.


def init(path: Path | None, partition: str | None, local: bool) -> int:
    if path and path.exists():
        raise InputError(f"{path} exists; it is left as it is")
    from_slurm = partition or (shutil.which("sinfo") and not local)
    draft = _from_slurm(partition) if from_slurm else _from_this_computer()
    if path:
        path.write_text(draft, "utf-8")
        print(f"Wrote {path}. Check it, then give it to `heatscale sweep` with --machine.")
    else:
        print(draft, end="")
    return 0


def _from_this_computer() -> str:
    machine = load_machine(None)
    lines = [
        f"name = {_quoted(machine.name)}",
        f"launcher = {_quoted(Launcher(machine).flavour.rstrip('45'))}",
        f"launcher_command = [{_quoted(machine.launcher_command[0])}]",
        f"cores = {machine.cores}",
        f'memory = "{machine.memory / 2**20:.0f} MiB"',
        f"gpus = {machine.gpus}",
    ]
    if math.isfinite(machine.gpu_memory):
        lines.append(f'gpu_memory = "{machine.gpu_memory / 2**20:.0f} MiB"')
    return "\n".join(lines) + "\n"


def _from_slurm(wanted: str | None) -> str:
    try:
        listing = host.answer(["sinfo", "--noheader", "--Node", "--format=%P|%X|%Y|%m|%G|%l"])
    except InputError as error:
        raise InputError(f"{error}\nTo describe this computer instead, add --local.") from error
    rows = [tuple(line.strip().split("|")) for line in listing.splitlines()]
    if not rows:
        raise InputError("sinfo lists no nodes")
    name = wanted or max((row[0] for row in rows), key=lambda name: name.endswith("*")).rstrip("*")
    kinds = Counter(row[1:] for row in rows if row[0].rstrip("*") == name)
    if not kinds:
        raise InputError(f"there is no partition '{name}'; {suggestion(name, {row[0].rstrip('*') for row in rows})}")
    (sockets, cores, memory, gres, limit), nodes = kinds.most_common(1)[0]
    gpus = sum(map(int, re.findall(r"\bgpu(?::[^:,(]+)?:(\d+)(?=[,(]|$)", gres)))
    short = re.fullmatch(r"(\d+):(\d\d)", limit)  # Slurm leaves the hours out below one.
    mixed = '\n# The nodes differ, and this is the commonest kind. Keep to it: directives = ["--constraint=..."]'
    return f"""\
name = {_quoted(name)}
scheduler = "slurm"
partition = {_quoted(name)}
# account = "my-project"
# modules = ["gcc", "openmpi"]
walltime = "{f"{short[1]}m{short[2]}s" if short else "1h"}"  # of each job; the partition's limit is {limit}
jobs = "per-node-count"  # or "one", for the whole sweep in one allocation

launcher = "srun"
launcher_command = ["srun"]  # add "--mpi=pmix" or "--mpi=pmi2" if the site's default does not suit your MPI
{mixed * (len(kinds) > 1)}
nodes = {min(nodes, MODEST_NODES)}  # the most that a sweep may use, of the {nodes} that there are
cores = {int(sockets) * int(cores)}
memory = "{memory} MiB"
gpus = {gpus}
"""


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
