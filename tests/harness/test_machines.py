"""Machines that are not at hand: the CPU and GPU maps of their dry runs, and their files."""

import re
import subprocess
import tomllib

import pytest
from sweeping import heatscale, script, stand_ins

from conftest import BUILD
from heatscale.errors import InputError, note
from heatscale.results import Layout
from heatscale.sweep.command import Request, sweep_command
from heatscale.sweep.machine import load_machine

CLUSTER = 'scheduler = "slurm"\nnodes = 2\n'
BINDER = BUILD / "heatscale-bind"

# Linux numbers the second hardware threads after all the first.
EPYC = "pack:2 numa:4 l3:2(size=33554432) core:8 pu:2(indexes=2*128:1*2)"
GRACE = "pack:2 numa:1 l3:1(size=119537664) l2:72(size=1048576) core:1 pu:1"
THREE_DOMAINS = "pack:2 l3:1 numa:3 core:4 pu:1"


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setenv("HEATSCALE_BUILD", str(BUILD))
    note.cache_clear()


def bind(*options, **more):
    return subprocess.run([BINDER, *map(str, options)], capture_output=True, text=True, **more)


def epyc_with_gpus(path):
    """As on a real board, the GPUs hang on every other domain, and not in the order of their bus ids."""
    xml = bind("--print=xml", f"--topology={EPYC}").stdout
    device = '<object type="PCIDev" pci_busid="0000:{}:00.0" pci_type="{} [{}] [0000:0000] 00"/>'
    gpus = {3: "03", 1: "41", 7: "81", 5: "c1"}
    added = {domain: device.format(bus, "0302", "10de:20b0") for domain, bus in gpus.items()}
    added[0] = device.format("01", "0300", "1a03:2000")  # the console
    for domain, text in added.items():
        xml = re.sub(rf'<object type="NUMANode" os_index="{domain}"', text + r"\g<0>", xml)
    path.write_text(xml)
    return path


def machine_of(folder, text):
    (folder / "machine.toml").write_text(text)
    return load_machine(folder / "machine.toml")


@pytest.fixture
def dry_run(tmp_path, capsys):
    """For each point, in order: its label, its ranks and threads on a node, and its map."""

    def maps(machine, study):
        (tmp_path / "m.toml").write_text(CLUSTER + machine)
        (tmp_path / "s.toml").write_text(f'[runs]\nprobe = false\n[[study]]\nkind = "strong"\n{study}')
        sweep_command(Request(str(tmp_path / "s.toml"), str(tmp_path / "m.toml"), dry_run=True))
        printed = capsys.readouterr()
        maps.notes = printed.err
        point = r"# strong: (.*), \d+ workers?.*\n(?:#   on each node: (.*)\n)?.*--ranks=(\d+) --threads=(\d+)"
        return [(label, f"{r}x{t}", cpus) for label, cpus, r, t in re.findall(point, printed.out)]

    return maps


def cpus(*ranges):
    return "CPUs " + ",".join(str(cpu) for each in ranges for cpu in each)


def test_half_of_a_node_of_128_cores(dry_run):
    study = 'drivers = ["mpi", "omp", "hybrid"]\nsplits = ["l3", "numa", "socket"]\nplacement = ["packed", "spread"]'
    packed, spread = "CPUs 0-63", "CPUs " + ",".join(f"{first}-{first + 3}" for first in range(0, 128, 8))
    assert dry_run(f'topology = "{EPYC}"', study + "\nworkers = 64") == [
        ("mpi, packed", "64x1", packed),
        ("mpi, spread", "64x1", spread),
        ("omp, packed", "1x64", packed),
        ("omp, spread", "1x64", spread),
        ("hybrid, rank/l3, packed", "8x8", packed),
        ("hybrid, rank/numa, packed", "4x16", packed),
        ("hybrid, rank/socket, packed", "1x64", packed),
        ("hybrid, rank/l3, spread", "16x4", spread),
        ("hybrid, rank/numa, spread", "8x8", spread),
        ("hybrid, rank/socket, spread", "2x32", spread),
    ]


def test_hardware_threads_and_workers_per_node_are_axes(dry_run):
    machine, study = f'topology = "{EPYC}"', 'drivers = "hybrid"\nsplits = "numa"\nnodes = 2\n'
    assert dry_run(machine, study + 'smt = [1, "all"]') == [
        ("hybrid, rank/numa, smt=1", "8x16", "CPUs 0-127"),
        ("hybrid, rank/numa, smt=2", "8x32", cpus(*((core, core + 128) for core in range(128)))),
    ]
    assert dry_run(machine, study + 'placement = "spread"\nworkers_per_node = [8, "all"]') == [
        ("hybrid, rank/numa, 8/node", "8x1", cpus(range(0, 128, 16))),
        ("hybrid, rank/numa, full nodes", "8x16", "CPUs 0-127"),
    ]


GPU_PROGRAM = '''program = "x"\n[program.x]\npath = "true"\ntime = '(.)'\ndevice = "gpu"'''


def near(*shares):
    return "; ".join(f"GPU {gpu} with CPUs {a}-{a + n - 1},{a + 128}-{a + 127 + n}" for gpu, a, n in shares)


def test_each_of_4_gpus_gets_a_rank_on_its_own_domain(dry_run, tmp_path):
    machine = f'topology = "{epyc_with_gpus(tmp_path / "node.xml").name}"\n'
    every = near((0, 48, 16), (1, 16, 16), (2, 112, 16), (3, 80, 16))
    assert dry_run(machine, f'workers = [2, 8]\nplacement = ["packed", "spread"]\n{GPU_PROGRAM}') == [
        ("x, packed", "2x1", near((0, 48, 16), (1, 16, 16))),
        ("x, packed", "4x1", every),
        ("x, spread", "2x1", near((0, 48, 16), (2, 112, 16))),
        ("x, spread", "4x1", every),
    ]
    halves = near(*((gpu, first + half, 8) for half in (0, 8) for gpu, first in enumerate([48, 16, 112, 80])))
    assert dry_run(machine + "ranks_per_gpu = 2", f"workers = 8\n{GPU_PROGRAM}") == [("x", "8x1", halves)]


def test_gpus_that_the_topology_lacks_are_taken_to_lie_evenly(dry_run):
    quarters = near(*((gpu, 32 * gpu, 32) for gpu in range(4)))
    assert dry_run(f'topology = "{EPYC}"\ngpus = 4', f"workers = 4\n{GPU_PROGRAM}") == [("x", "4x1", quarters)]


def test_an_arm_node_of_two_sockets_of_72_cores(dry_run):
    study = 'drivers = "hybrid"\nsplits = ["socket", "numa", "l3"]\nplacement = "spread"\nworkers = [2, 64, 144]'
    assert dry_run(f'topology = "{GRACE}"', study) == [
        ("hybrid, rank/socket", "2x1", "CPUs 0,72"),
        ("hybrid, rank/socket", "2x32", "CPUs 0-31,72-103"),
        ("hybrid, rank/socket", "2x72", "CPUs 0-143"),
    ]
    assert "goes without rank/numa, which on this machine is rank/socket" in dry_run.notes
    with pytest.raises(InputError, match="smt is 2, but the machine's cores have 1 hardware thread"):
        dry_run(f'topology = "{GRACE}"', "smt = 2")


def test_a_node_of_three_domains_a_socket(dry_run):
    """A count that would give domains unequal shares has no rank for each."""
    study = 'drivers = ["mpi", "hybrid"]\nsplits = "numa"\nplacement = "spread"\nworkers = [4, 8, 12]'
    assert dry_run(f'topology = "{THREE_DOMAINS}"', study) == [
        ("mpi", "4x1", "CPUs 0,4,12,16"),
        ("mpi", "8x1", "CPUs 0-1,4,8,12-13,16,20"),
        ("mpi", "12x1", "CPUs 0-1,4-5,8-9,12-13,16-17,20-21"),
        ("hybrid, rank/numa", "4x1", "CPUs 0,4,12,16"),
        ("hybrid, rank/numa", "6x2", "CPUs 0-1,4-5,8-9,12-13,16-17,20-21"),
    ]


def test_cores_that_the_system_keeps_do_not_shift_the_spread(dry_run, tmp_path):
    (tmp_path / "node.xml").write_text(bind("--print=xml", f"--topology={THREE_DOMAINS}", "--within=0-9,12-21").stdout)
    study = 'drivers = ["mpi", "hybrid"]\nsplits = "numa"\nplacement = "spread"\nworkers = '
    assert dry_run('topology = "node.xml"', study + "6")[0] == ("mpi", "6x1", cpus(range(0, 24, 4)))
    assert dry_run('topology = "node.xml"', study + '"all"') == [("mpi", "20x1", "CPUs 0-9,12-21")]
    assert "workers_per_node = 12" in dry_run.notes


def test_a_file_with_only_cores_still_works(dry_run):
    study = 'drivers = ["mpi", "hybrid"]\nsplits = ["numa", "2x*"]\nworkers = 6'
    assert dry_run("cores = 6", study) == [("mpi", "6x1", ""), ("hybrid, 2 ranks/node", "2x3", "")]
    assert "goes without rank/numa: the machine file has no topology" in dry_run.notes


@pytest.mark.parametrize(
    ("topology", "layout", "mebibytes"),
    [
        (f'topology = "{EPYC}"', Layout(16, 1, 2), 2 * 32),
        (f'topology = "{EPYC}"', Layout(2, 8, 2, "spread"), 2 * 8 * 32),
        (f'topology = "{GRACE}"', Layout(1, 3, 1), 114 + 3),
        ('topology = "pack:2 l3:2 core:8 pu:2"', Layout(1, 9, 1), 16 * 4),
        ("cores = 16", Layout(3, 1, 1), 3 * 4),
    ],
)
def test_the_cache_above_the_workers(tmp_path, topology, layout, mebibytes):
    assert machine_of(tmp_path, CLUSTER + topology).cache_bytes(layout) == mebibytes * 2**20


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('topology = "sockets:two"', "cannot read sockets:two as a synthetic topology"),
        ('topology = "gone.xml"', "gone.xml, which is not a file"),
        ('topology = "machine.toml"', "as an XML topology"),
        ('topology = "pack:9999 core:9999 pu:2"', "limit of 4096"),
        ('topology = "pack:2 core:4 pu:2"\ncores = 16', "'cores' is 16, but the topology has 2 sockets.*8 cores of 2"),
        ("", "'cores' is missing"),
        ('cores = 1\nlocal_rank = "a b"', "name of a variable"),
    ],
)
def test_a_bad_topology_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        machine_of(tmp_path, CLUSTER + text)


def test_a_rank_sees_the_gpus_in_use_by_the_names_that_it_was_given():
    env = {"LD_LIBRARY_PATH": BUILD / "tests/mocks", "MOCK_GPUS": "0:0,0:1,0:2,0:3", "SLURM_LOCALID": "1"}
    show = ["--ranks=2", "--placement=spread", "--gpus=4", "--", "printenv", "CUDA_VISIBLE_DEVICES", "HEATSCALE_GPU"]
    if bind("--ranks=2", "--print=map").returncode:
        pytest.skip("needs two cores")
    assert bind(*show, env=env).stdout.split() == ["0,2", "1"]
    assert bind(*show, env=env | {"CUDA_VISIBLE_DEVICES": "7,GPU-b,GPU-c,4"}).stdout.split() == ["7,GPU-c", "1"]
    assert "need 2 GPUs, and each sees only 1" in bind(*show, env=env | {"MOCK_GPUS": "0:0"}).stderr


def test_init_reads_a_compute_node_of_the_commonest_kind(tmp_path):
    nodes = ["cpu*|c1|2|64|250000|(null)|30:00", "gpu|odd|1|8|9000|gpu:1|4:00:00"]
    nodes += [f"gpu|g{n}|2|64|500000|gpu:a100:4(S:0-1),shard:8|1-00:00:00" for n in range(30)]
    env = stand_ins(
        tmp_path,
        sinfo="cat <<END\n" + "\n".join(nodes) + "\nEND",
        scontrol="echo NodeName=$3 CPUAlloc=0 CPUEfctv=248 CPUTot=256 CPULoad=0.01",
        srun=f'echo "$@" >{tmp_path}/asked; echo Welcome; cat {epyc_with_gpus(tmp_path / "real.xml")}',
    )
    heatscale(tmp_path, "init", "site.toml", "--partition", "gpu", "--account", "p1", env=env)
    gpu = load_machine(tmp_path / "site.toml")
    assert (gpu.nodes, gpu.cores, gpu.gpus, gpu.memory, gpu.max_walltime) == (8, 124, 4, 500000 * 2**20, 86400)
    assert (gpu.topology.domains, gpu.topology.gpus, gpu.account) == ({"socket": 2, "numa": 8, "l3": 16}, 4, "p1")
    asked = (tmp_path / "asked").read_text().split()
    assert {"--partition=gpu", "--account=p1", "--exclude=odd", "--cpus-per-task=248"} <= set(asked)
    assert "exists" in heatscale(tmp_path, "init", "site.toml", env=env, exit=2)
    assert "did you mean 'gpu'?" in heatscale(tmp_path, "init", "--partition", "gpus", env=env, exit=2)

    printed = machine_of(tmp_path, heatscale(tmp_path, "init", env=env))
    assert (printed.partition, printed.topology.domains["l3"], printed.max_walltime) == ("cpu", 16, 1800)

    script(tmp_path / "bin/srun", "echo Requested nodes are busy >&2; exit 1")
    assert "nodes are busy" in heatscale(tmp_path, "init", "busy.toml", env=env)
    draft = tomllib.loads((tmp_path / "busy.toml").read_text())
    assert (draft["cores"], "topology" in draft) == (124, False)
