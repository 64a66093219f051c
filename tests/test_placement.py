"""The evidence in a record: placement, phases, traffic, memory and the probe."""

import os
import re
from pathlib import Path

import pytest

from conftest import MPIEXEC

CPUS = sorted(os.sched_getaffinity(0))
SHORT = ["oblong", "--iterations", 20, "--steps", 2]
UNSET = dict.fromkeys(["OMP_PROC_BIND", "OMP_PLACES", "OMP_WAIT_POLICY"])


def core_of(cpu):
    return Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()


CORES = len({core_of(cpu) for cpu in CPUS})
several_cores = pytest.mark.skipif(CORES < 2, reason="needs two cores")


def cpus(record):
    return [worker["cpus"] for worker in record["placement"]["workers"]]


def flags(record):
    return {flag for flag in ("shared_cores", "unbound") if record["placement"][flag]}


@several_cores
@pytest.mark.parametrize("threading", ["spmd", "loop"])
def test_threads_started_by_hand_get_a_core_each(run, threading):
    record = run("omp", *SHORT, "--threading", threading, workers=2, env=UNSET).record
    assert len(set(cpus(record))) == 2
    assert flags(record) == set()


def test_without_a_thread_count_every_core_gets_one(run):
    record = run("omp", "oblong", "--steps", 1, env={**UNSET, "OMP_NUM_THREADS": None}).record
    assert record["model"]["threads"] == CORES
    assert flags(record) == set()


def test_an_absurd_thread_count_gets_a_message(run):
    done = run("omp", *SHORT, workers=10**6, exit=3)
    assert "at most 4096" in done.messages[0]


@several_cores
def test_unbound_hybrid_ranks_share_out_the_cores(run):
    env = {**UNSET, "OMP_NUM_THREADS": None}
    record = run("hybrid", *SHORT, workers=(2, 1), env=env).record
    assert record["model"]["threads"] == CORES // 2
    assert flags(record) == set()


@several_cores
def test_the_users_refusal_to_bind_is_kept_and_flagged(run):
    done = run("omp", *SHORT, workers=2, env={**UNSET, "OMP_PROC_BIND": "false"})
    assert flags(done.record) == {"unbound"}
    assert "bound" in done.log


@pytest.mark.parametrize("threading", ["spmd", "loop"])
def test_threads_on_one_core_are_flagged_and_sleep(run, threading):
    env = {**UNSET, "OMP_PLACES": f"{{{CPUS[0]}}}", "OMP_PROC_BIND": "true"}
    done = run("omp", "oblong", "--threading", threading, workers=2, env=env)
    assert cpus(done.record) == [str(CPUS[0])] * 2
    assert flags(done.record) == {"shared_cores"}
    assert done.record["machine"]["wait_policy"].startswith("passive")
    assert "share" in done.log


@pytest.mark.parametrize(
    ("driver", "workers", "options"),
    [
        ("mpi", (2, 1), []),
        ("omp", (1, 2), []),
        ("omp", (1, 2), ["--threading", "loop"]),
        ("hybrid", (2, 2), ["--threading", "loop"]),
    ],
)
def test_the_phases_make_up_the_solve_time(run, driver, workers, options):
    record = run(driver, "exchange", *options, workers=workers).record
    phases, efficiency = record["time"]["phases"], record["efficiency"]
    solving = [spread for name, spread in phases.items() if name != "io"]
    assert all(0 <= spread["min"] <= spread["max"] for spread in solving)
    assert sum(spread["min"] for spread in solving) <= record["time"]["solve"] * (1 + 1e-9)
    assert sum(spread["max"] for spread in solving) >= record["time"]["solve"] * (1 - 1e-9)
    assert phases["exchange"]["min"] > 0
    assert (phases["pack"]["max"] > 0) == (workers[0] > 1 or not options)
    assert (phases["thread_sync"]["max"] > 0) == bool(options)
    assert 0 < efficiency["parallel"] <= 1
    assert efficiency["parallel"] == pytest.approx(efficiency["load_balance"] * efficiency["communication"])


def test_messages_and_bytes_are_those_of_the_one_cut(run):
    record = run("mpi", *SHORT, "--grid", "2x1", workers=2).record
    assert record["traffic"]["messages"] == 2 * record["counts"]["halo_exchanges"]
    assert record["traffic"]["bytes_sent"] == record["traffic"]["messages"] * 53 * 8


def test_a_window_saves_the_memory_of_the_copies(run):
    options = ["exchange", "--cells", "2000x2000", "--iterations", 1, "--steps", 1, "--sharing"]
    copies, window = (run("mpi", *options, sharing, workers=3).record["memory"] for sharing in ("replicate", "window"))
    field = 8 * 2000**2
    assert (copies["exchange_per_node"], window["exchange_per_node"]) == (3 * field, field)
    saved = copies["peak_per_node"] - window["peak_per_node"]
    assert 1.5 * field < saved < 3 * field


def test_huge_pages_can_be_turned_off(run):
    options = ["oblong", "--cells", "2000x2000", "--iterations", 1, "--steps", 1]
    pages = run("omp", *options, "--huge-pages", "off").record["machine"]["page_sizes"]
    assert pages["base"] == os.sysconf("SC_PAGESIZE")
    assert pages["huge_bytes"] < 8 * 2000**2


def test_the_probe_measures_every_ceiling(run):
    probe = run("hybrid", None, "--probe", "--threading", "loop", workers=(2, 2)).record["probe"]
    assert all(value > 0 for value in probe.values()), probe


@pytest.mark.parametrize("threading", ["spmd", "loop"])
def test_the_slowest_worker_and_each_workers_pages_are_named(run, threading):
    record = run("hybrid", *SHORT, "--threading", threading, workers=(2, 2)).record
    slowest, workers = record["slowest"], record["placement"]["workers"]
    assert slowest["compute"] == record["steady"]["phases"]["compute"]["max"]
    assert all(slowest[key] == workers[slowest["worker"]][key] for key in ("rank", "thread", "host"))
    assert all(worker["memory_numa"] for worker in workers)


# On CPUs, PoCL plays as many devices as this lists.
def devices(count):
    return {"POCL_DEVICES": " ".join(["pthread"] * count)}


@pytest.fixture
def mocks(build):
    if not (build / "heatscale-opencl").exists():
        pytest.skip("needs heatscale-opencl and PoCL")
    return {"LD_LIBRARY_PATH": build / "tests/mocks"}


@pytest.mark.parametrize(("count", "joules"), [(1, 30), (2, 60)])
def test_the_energy_of_each_gpu_counts_once(run, mocks, count, joules):
    energy = run("opencl", *SHORT, workers=2, env=mocks | devices(count)).record["energy"]
    assert energy["source"].endswith("nvml")
    assert energy["joules"] == joules or (energy["source"] == "rapl+nvml" and energy["joules"] > joules)


def test_ranks_that_see_the_same_gpus_take_them_in_turn(run, mocks):
    """As under srun --gpu-bind=closest, where ranks alternate between two sockets of two GPUs each."""
    show = 'MOCK_GPUS=$((OMPI_COMM_WORLD_RANK % 2)):0,$((OMPI_COMM_WORLD_RANK % 2)):1 exec "$@"'
    launcher = [*MPIEXEC, "-n", "3", "sh", "-c", f"shift 2; {show}", "sh"]
    record = run("opencl", *SHORT, workers=3, launcher=launcher, env=mocks | devices(2)).record
    assert [worker["gpu"][-1] for worker in record["placement"]["workers"]] == ["0", "0", "1"]


def test_a_profiler_sees_the_phases_as_ranges(run, build):
    profiler = build / "tests/mocks/libprofiler.so.1"
    if b"InitializeInjectionNvtx2" not in profiler.read_bytes():
        pytest.skip("needs NVTX's header, which comes with CUDA")
    options = ["--steps", 1, "--iterations", 3, "--threading", "loop", "--output", "u.h5"]
    done = run("omp", "exchange", *options, workers=2, env={"NVTX_INJECTION64_PATH": profiler})
    ranges = re.findall(r"^range (\w+)$", done.stdout, re.MULTILINE)
    assert set(ranges[1::2]) == {"end"}
    assert len(ranges) % 2 == 0
    assert set(ranges[::2]) == {name for name, spread in done.record["time"]["phases"].items() if spread["max"] > 0}
