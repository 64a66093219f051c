"""`heatscale nodes`: the same short solve and probe on every node at once, to find the slow ones.

The nodes do not talk to each other. In one solve across them, all would wait for the slowest and look alike.
"""

import shlex
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median, median_low

from heatscale.columns import columns
from heatscale.errors import InputError
from heatscale.plural import counted
from heatscale.sweep import host
from heatscale.sweep.command import check_can_launch
from heatscale.sweep.drivers import described_drivers
from heatscale.sweep.judge import read_record
from heatscale.sweep.launchers import Launcher
from heatscale.sweep.machine import Machine, load_machine
from heatscale.sweep.plan import make_plan
from heatscale.sweep.process import OUTPUT, Launch, Outcome, supervise
from heatscale.sweep.settings import Table, build_folder, find
from heatscale.sweep.spec import SWEEP_KEYS, read_sweep
from heatscale.sweep.tasks import DECK, RECORD

STUDY = {"kind": "size", "cells": "4x cache", "noise": 0.1, "steps": 1, "iterations": 30, "least_time": "0.3s"}
TIME_LIMIT = 600.0

# Each node is on its own, so the launcher's variables go. A node that fails must not make the launcher end the others.
ON_A_NODE = r"""
for name in $(env | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p'); do
    case $name in PATH | LD_* | OMP_* | GOMP_* | KMP_* | HWLOC_* | HEATSCALE_*) ;; *) unset "$name" ;; esac
done
cd "$(mktemp -d node.XXXXXX)" && uname -n >host && mkdir solve probe && cp ../{deck} solve || exit
(cd solve && {solve} >{output} 2>&1; echo $? >status)
(cd probe && {probe} >{output} 2>&1; echo $? >status)
"""


@dataclass
class Host:
    """What each round measured on it."""

    seconds: list[float] = field(default_factory=list)
    bandwidths: list[float] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def nodes(machine_name: str | None, rounds: int, threshold: float) -> int:
    """1 if a host is slow or failed."""
    if not 0 < threshold < 10:
        raise InputError("--threshold must be above 0 and below 1000 percent")
    machine = load_machine(find(machine_name, "machine", ".toml", Path()) if machine_name else None)
    if machine.simulated or machine.needs_job:
        raise InputError("nodes times real nodes: run it inside an allocation, or with a machine file's 'hosts'")
    count = host.allocated_nodes() or machine.nodes
    launch, mesh = _launch(machine, count)
    print(f"{counted(count, 'node')} of {machine.name}, {counted(rounds, 'round')}: {mesh} cells on all cores of each")
    hosts: dict[str, Host] = defaultdict(Host)
    # Here and not in /tmp, which the other nodes do not see.
    with tempfile.TemporaryDirectory(dir=".", prefix="heatscale-nodes-") as work, supervise(Path(work)) as supervisor:
        for _ in range(rounds):
            with supervisor.run(launch, TIME_LIMIT) as outcome:
                if len(names := _collect(outcome, hosts)) != count:
                    said = outcome.read().strip()[-2000:]
                    raise InputError(f"{len(names)} of {count} hosts answered: {', '.join(sorted(names))}\n{said}")
    return print_hosts(hosts, threshold)


def _launch(machine: Machine, count: int) -> tuple[Launch, str]:
    driver = next((each for each in described_drivers(build_folder()) if each.threads and not each.ranks), None)
    if not driver:
        raise InputError(f"{build_folder()} has no driver of threads alone; build it with `make`")
    table = Table({"study": STUDY | {"drivers": driver.name}}, "nodes", SWEEP_KEYS)
    plan = make_plan(read_sweep(table, Path("nodes"), ""), machine)
    check_can_launch(plan, plan.tasks)
    (task,) = plan.tasks
    probe = [str(task.executable), "--probe", "--json", RECORD]
    script = ON_A_NODE.format(deck=DECK, output=OUTPUT, solve=shlex.join(task.bare.command), probe=shlex.join(probe))
    each = Launch(["sh", "solve.sh"], files=task.bare.files | {"solve.sh": script.encode(errors="surrogateescape")})
    return Launcher(machine).wrap(each, replace(task.point.layout, ranks=count, nodes=count)), task.point.size


def _collect(outcome: Outcome, hosts: dict[str, Host]) -> set[str]:
    """Add one round's figures, and return the names of the hosts that took part."""
    names = set()
    for path in outcome.folder.glob("node.*/host"):
        names.add(name := path.read_text().strip())
        for part in ("solve", "probe"):
            status = replace(outcome, folder=path.parent / part).read("status").strip()
            record, fault = read_record(Outcome(int(status) if status else None, 0.0, path.parent / part))
            if fault or not record:
                hosts[name].faults.append(f"its {part} failed: {fault}")
            elif part == "solve":
                hosts[name].seconds.append(record["steady"]["time"])
            else:
                hosts[name].bandwidths.append(record["probe"]["bandwidth"])
    return names


def slowness(costs: dict[str, list[float]]) -> dict[str, tuple[float, float]]:
    """By what share each host's median cost, and its least, exceed the middle host's."""
    figures = {name: (median(values), min(values)) for name, values in costs.items() if values}
    middle = [median_low(column) for column in zip(*figures.values(), strict=True)]
    return {name: (usual / middle[0] - 1, least / middle[1] - 1) for name, (usual, least) in figures.items()}


def print_hosts(hosts: dict[str, Host], threshold: float) -> int:
    """A host is slow if its best round lags too, by half as much: a passing disturbance leaves that one alone."""
    lags = {
        "solve": slowness({name: each.seconds for name, each in hosts.items()}),
        "memory": slowness({name: [1 / rate for rate in each.bandwidths] for name, each in hosts.items()}),
    }
    rows, findings = [], []
    for name, each in sorted(hosts.items()):
        behind = {part: of_hosts[name] for part, of_hosts in lags.items() if name in of_hosts}
        solve = [f"{median(each.seconds):.3f}", f"{behind['solve'][0]:+.0%}"] if each.seconds else ["-", "-"]
        memory = (
            [f"{median(each.bandwidths) / 1e9:.1f}", f"{behind['memory'][0]:+.0%}"] if each.bandwidths else ["-", "-"]
        )
        rows.append([name, *solve, *memory])
        slow = [
            f"its {part} is {usual:.0%} slower than the middle host's"
            for part, (usual, best) in behind.items()
            if usual > threshold and best > threshold / 2
        ]
        if reasons := [*dict.fromkeys(each.faults), *slow]:
            findings.append(f"{name}: {'; '.join(reasons)}")
    print(*columns(["host", "solve s", "slower", "memory GB/s", "slower"], rows, text=1), sep="\n")
    alike = f"No host is more than {threshold:.0%} slower than the middle one."
    print(*findings or [alike if len(hosts) > 1 else "One host has no other to be compared with."], sep="\n")
    return int(bool(findings))
