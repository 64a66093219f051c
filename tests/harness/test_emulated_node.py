"""Sweeps on an emulated node: the CPUs that workers really got, and where their pages really lie."""

import tomllib

import pytest
from emulated_node import Node
from slurm import CONFIG

from conftest import BUILD
from heatscale import results

STUDY = """
[runs]
repeats = 1
max_repeats = 1
warmup = false
probe = false
[defaults]
kind = "strong"
deck = "problem1"
cells = "240x240"
steps = 1
iterations = 2
workers = 4
"""

# Which of the node's cores, counted domain by domain, and which of their hardware threads four workers get.
PLACES = {
    ("packed", 1): [(0, 0), (1, 0), (2, 0), (3, 0)],
    ("spread", 1): [(0, 0), (2, 0), (4, 0), (6, 0)],
    ("packed", 2): [(0, 0), (0, 1), (1, 0), (1, 1)],
    ("spread", 2): [(0, 0), (0, 1), (4, 0), (4, 1)],
}
# How many ranks they then form. A socket has one L3.
RANKS = {
    "rank/numa": {("packed", 1): 2, ("spread", 1): 4, ("packed", 2): 1, ("spread", 2): 2},
    "rank/socket": {("packed", 1): 1, ("spread", 1): 2, ("packed", 2): 1, ("spread", 2): 2},
}
RANKS["rank/l3"] = RANKS["rank/socket"]

EVERY_PLACEMENT = """
[[study]]
placement = ["packed", "spread"]
smt = [1, 2]
series = [{{ drivers = "omp" }}, {{ drivers = ["mpi", "hybrid"], splits = ["numa", "socket"], build = "{build}" }},
          {{ drivers = "hybrid", splits = "l3", build = "{build}" }}]
[[study]]
name = "full"
smt = "all"
workers = "all"
series = [{{ drivers = ["mpi", "hybrid"], splits = "numa", build = "{build}" }}]
"""

FIRST_TOUCH = """
[[study]]
placement = "spread"
drivers = ["omp", "hybrid"]
splits = "socket"
variants = { first_touch = ["owner", "serial"], threading = ["spmd", "loop"], huge_pages = false }
"""

START_SLURM = """
export SLURM_CONF=/mnt/slurm.conf
ip address add 127.0.0.2/8 dev lo
# slurmd will not start without control groups, though it uses none here.
mount -t tmpfs none /sys/fs/cgroup
mkdir /sys/fs/cgroup/systemd
mount -t cgroup -o none,name=systemd none /sys/fs/cgroup/systemd
mkdir -p /dev/shm/slurm/spool
slurmctld
slurmd
for _ in $(seq 100); do [ "$(sinfo --noheader --format=%t)" = idle ] && break; sleep 1; done
"""


def runs_in(folder, count):
    runs = results.load(folder).runs
    assert [run.rejected for run in runs] == [None] * count
    return runs


def of_workers(run, key):
    return [int(worker[key]) for worker in run.record["placement"]["workers"]]


def assert_placed(node, run):
    layout, label = run.point.layout, run.point.series.label
    how = (layout.placement, layout.smt)
    places = PLACES[how] if layout.workers == 4 else [(core, thread) for core in range(8) for thread in (0, 1)]
    cpus = [node.cores[core] + thread for core, thread in places]
    assert of_workers(run, "cpus") == cpus, label
    assert of_workers(run, "numa") == [node.domain_of(cpu) for cpu in cpus], label
    for split, ranks in RANKS.items():
        if split in label:
            assert run.record["model"]["ranks"] == (ranks[how] if layout.workers == 4 else 4), label


def assert_pages(run):
    """With `serial`, a rank's pages lie in the domain of its first thread."""
    domains, threads = of_workers(run, "numa"), run.point.layout.threads
    serial = "first-touch=serial" in run.point.series.label
    expected = [domains[k - k % threads] for k in range(len(domains))] if serial else domains
    placement = run.record["placement"]
    if "threading=loop" in run.point.series.label and not serial:  # Neighbours may have a page in common.
        assert placement["remote_share"] < 0.05
    else:
        assert of_workers(run, "memory_numa") == expected, run.point.series.label
        assert placement["remote_share"] == sum(map(int.__ne__, domains, expected)) / len(domains)
    assert placement["remote_memory"] == serial


def test_threads_and_ranks_get_the_same_cpus_where_domains_interleave(tmp_path):
    series = """[[study]]
series = [{ drivers = "hybrid", splits = "numa" }, { drivers = "omp", variants = { first_touch = "serial" } },
          { drivers = "mpi", placement = "spread", smt = 2 }]"""
    (tmp_path / "sweep.toml").write_text(STUDY + series)
    node = Node(interleaved=True)
    node.run(tmp_path, "heatscale sweep sweep.toml -o out --no-report")
    for run in runs_in(tmp_path / "out", 3):
        assert_placed(node, run)
        assert_pages(run)


@pytest.mark.platform
@pytest.mark.parametrize("interleaved", [False, True])
def test_every_placement_under_every_launcher(tmp_path, interleaved):
    hardware = "CPUs=16 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=1500"
    files = {
        "sweep.toml": STUDY + EVERY_PLACEMENT.format(build=BUILD),
        "mpich.toml": STUDY + EVERY_PLACEMENT.format(build=BUILD / "mpich"),
        "hydra.toml": 'launcher_command = "mpiexec.hydra"',
        "touch.toml": STUDY + FIRST_TOUCH,
        "masked.toml": STUDY + '[[study]]\nworkers = 2\nplacement = "spread"\ndrivers = ["mpi", "omp"]',
        "slurm.conf": CONFIG.format(folder="/dev/shm/slurm", host="localhost", hardware=hardware) + "TmpFS=/dev/shm",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    node = Node(interleaved)
    node.run(
        tmp_path,
        f"""
{START_SLURM}
heatscale init cluster.toml
echo 'walltime = "30m"' >>cluster.toml
SLURM_MPI_TYPE=pmix heatscale sweep sweep.toml -m cluster.toml -o slurm --no-report
while [ -n "$(squeue --noheader)" ]; do sleep 20; done
ip address del 127.0.0.2/8 dev lo  # Slurm needs a second address, and Open MPI takes loopback only if it has none.
heatscale sweep touch.toml -o touch --no-report
taskset -c 2,3,6,7,13 heatscale sweep masked.toml -o masked --no-report
heatscale sweep sweep.toml -o openmpi --no-report
heatscale sweep mpich.toml -m hydra.toml -o hydra --no-report
""",
    )
    for launcher in ("openmpi", "hydra", "slurm"):
        for run in runs_in(tmp_path / launcher, 20):  # With smt = 2, rank/socket repeats rank/numa.
            assert_placed(node, run)
            assert_pages(run)
    for run in runs_in(tmp_path / "touch", 8):
        assert_placed(node, run)
        assert_pages(run)
    assert [of_workers(run, "cpus") for run in runs_in(tmp_path / "masked", 2)] == [[2, 13]] * 2
    draft = (tmp_path / "cluster.toml").read_text()
    assert "# 2 sockets, 4 NUMA domains, 2 L3 caches, 8 cores of 2 hardware threads" in draft
    assert tomllib.loads(draft)["topology"] == "cluster-topology.xml"
