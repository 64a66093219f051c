"""The programming models: every variant moves the right cells and gives the right answers.

Each variant and solver meets one of the shorter cases per worker count, and these take turns.
`make test-exhaustive` tries every case with each.
"""

import itertools
import os
import shutil
import subprocess

import pytest

from conftest import MPIEXEC, ROOT, TIME_LIMIT, placed
from matrix import CASES_2D, PRECONDITIONERS, assert_answers, solve_all

HALOS = ["p2p", "neighbor", "rma", "shm"]
THREADINGS = ["spmd", "loop"]
SOLVERS = ["cg", "cg-classic", "pipecg", "cacg", "chebyshev", "ppcg", "jacobi", "mgcg"]
CASES = [*CASES_2D, "box3d"]
SHORT_CASES = ["oblong", "point", "box3d", "strip", "uniform"]
TWO_HOSTS = [str(ROOT / "tests/two_hosts")]

# For workers that share this machine's cores and cannot know it.
SLEEPY = {"OMP_WAIT_POLICY": "passive"}


def flavour(build, name):
    if not (build / name / "tests").is_dir():
        pytest.skip(f"needs `make {name}`")
    return build / name


@pytest.fixture(params=["default", "mpich"])
def mpi(request, build):
    """A build and its launcher."""
    if request.param == "default":
        return build, MPIEXEC
    return flavour(build, "mpich"), ["mpiexec.mpich"]


@pytest.fixture(params=[False, pytest.param(True, marks=pytest.mark.exhaustive)], ids=["some", "all"])
def every_case(request):
    return request.param


@pytest.fixture(scope="module")
def _two_hosts():
    if not shutil.which("ip") or not shutil.which("ompi_info"):
        pytest.skip("needs iproute2 and Open MPI")
    trial = ["unshare", "--map-root-user", "--net", "ip", "link", "add", "type", "veth"]
    if subprocess.run(trial, capture_output=True, check=False).returncode != 0:
        pytest.skip("may not make network namespaces here")


def check_cells(build, driver, workers, *words, launcher=None, env=None, nodes=1):
    """Runs tests/c/comm_checks.c."""
    command, variables = placed(driver, workers, launcher, env)
    done = subprocess.run(
        [*command, build / "tests" / f"comm_checks-{driver}", *words],
        env=variables,
        capture_output=True,
        text=True,
        timeout=TIME_LIMIT,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert f"ok on {nodes} nodes" in done.stdout


def jobs(halos=("p2p",), threadings=("spmd",), turn=0, every_case=False):
    """Each variant with each solver, and the long-range exchange with each way of sharing."""
    listed = []
    for n, (halo, threading) in enumerate(itertools.product(halos, threadings), turn):
        for m, solver in enumerate(SOLVERS):
            job = {"solver": solver, "halo": halo, "threading": threading, "max_iters": 10**6}
            if solver not in ("jacobi", "mgcg"):
                job["preconditioner"] = PRECONDITIONERS[(n + m) % 3]
            job["first_touch"] = ["owner", "serial"][(n + m) % 2]
            if every_case:
                listed += [{"deck": deck, **job} for deck in CASES]
                listed.append({"deck": "exchange", "sharing": "window", **job})
            else:
                listed.append({"deck": SHORT_CASES[(n + m) % len(SHORT_CASES)], **job})
        for sharing in ("replicate", "window"):
            listed.append({**job, "deck": "exchange", "sharing": sharing})
    return listed


@pytest.mark.parametrize("threads", [2, 11])
def test_threads_move_the_right_cells(build, threads):
    check_cells(build, "omp", (1, threads), "p2p")


@pytest.mark.parametrize(("driver", "workers"), [("mpi", (6, 1)), ("hybrid", (3, 2))])
def test_ranks_move_the_right_cells(mpi, driver, workers):
    check_cells(mpi[0], driver, workers, launcher=mpi[1])


def test_a_machine_with_room_moves_the_right_cells(build):
    """Crowded ranks avoid blocking calls. Told of 16 cores, they take the path of a real run."""
    env = {"HWLOC_SYNTHETIC": "package:2 core:8 pu:1", **SLEEPY}
    check_cells(build, "hybrid", (3, 2), env=env)


@pytest.mark.parametrize("ranks", [1, 4])
def test_an_asynchronous_device_is_waited_for(build, ranks):
    check_cells(build, "mpi", (ranks, 1), "device", "p2p", "neighbor")


@pytest.mark.parametrize("ranks", [1, 2, 3, 6])
def test_answers_of_ranks(mpi, ranks, every_case, expected):
    listed = jobs(HALOS, turn=ranks, every_case=every_case)
    assert_answers(solve_all(mpi[0], "mpi", ranks, listed, mpi[1], timeout=3600, polite=ranks > 2), expected)


@pytest.mark.parametrize("threads", [1, 2, 3, 6])
def test_answers_of_threads(build, threads, every_case, expected):
    listed = jobs(threadings=THREADINGS, turn=threads, every_case=every_case)
    assert_answers(solve_all(build, "omp", threads, listed), expected)


def test_answers_of_hybrids(mpi, every_case, expected):
    listed = jobs(HALOS, THREADINGS, every_case=every_case)
    assert_answers(solve_all(mpi[0], "hybrid", (2, 3), listed, mpi[1], timeout=3600), expected)


def test_ranks_and_threads_cut_the_mesh_alike(run):
    shapes = [("mpi", (6, 1)), ("omp", (1, 6)), ("hybrid", (2, 3))]
    ranks, threads, hybrid = (
        run(driver, "circles", "--iterations", 5, "--steps", 1, "--cells", "200x100", workers=workers).record
        for driver, workers in shapes
    )
    assert ranks["model"]["grid"] == threads["model"]["grid"] == hybrid["model"]["grid"]
    assert ranks["traffic"]["bytes_sent"] == hybrid["traffic"]["bytes_sent"] > 0
    assert ranks["traffic"]["bytes_sent"] == threads["traffic"]["bytes_sent"]
    assert ranks["traffic"]["messages"] == threads["traffic"]["messages"]
    assert hybrid["traffic"]["messages"] < ranks["traffic"]["messages"]


@pytest.mark.usefixtures("_two_hosts")
class TestTwoHosts:
    BETWEEN = ("p2p", "neighbor", "shm")

    @pytest.mark.parametrize(("driver", "workers", "mapping"), [("mpi", (5, 1), "node"), ("hybrid", (4, 2), "slot")])
    def test_uneven_nodes_move_the_right_cells(self, build, driver, workers, mapping):
        launcher = [*TWO_HOSTS, "--map-by", mapping]
        check_cells(build, driver, workers, *self.BETWEEN, launcher=launcher, env=SLEEPY, nodes=2)

    @pytest.mark.parametrize(("driver", "workers"), [("mpi", (4, 1)), ("hybrid", (2, 2))])
    def test_answers(self, build, driver, workers, expected):
        launcher = [*TWO_HOSTS, "--map-by", f"ppr:{workers[0] // 2}:node"]
        solved = solve_all(build, driver, workers, jobs(self.BETWEEN), launcher, SLEEPY)
        assert_answers(solved, expected)

    def test_one_sided_halos_without_a_way_there_get_a_message(self, run):
        launcher = [*TWO_HOSTS, "--mca", "osc", "sm"]
        done = run("mpi", "oblong", "--halo", "rma", workers=4, launcher=launcher, exit=3)
        assert "cannot make a one-sided window" in done.messages[0]

    def test_the_record_tells_the_hosts_apart(self, run):
        options = ["--halo", "shm", "--sharing", "window", "--solver", "mgcg"]
        record = run("mpi", "exchange", *options, workers=4, launcher=TWO_HOSTS, env=SLEEPY).record
        assert record["model"]["nodes"] == 2
        assert [seat["host"] for seat in record["placement"]["workers"]] == [*["alpha"] * 3, "beta"]
        assert record["memory"]["exchange_per_node"] == 8 * 127 * 53


class TestRaces:
    # Archer tells ThreadSanitizer of OpenMP's own synchronisation.
    TSAN = (("TSAN_OPTIONS", "halt_on_error=1 ignore_noninstrumented_modules=1"),)

    @pytest.mark.parametrize(("driver", "workers"), [("omp", (1, 9)), ("hybrid", (2, 2))])
    def test_none_in_communication(self, build, driver, workers):
        words = ["p2p"] if driver == "omp" else ["p2p", "rma", "shm"]
        check_cells(flavour(build, "tsan"), driver, workers, *words, env=dict(self.TSAN))

    def test_none_in_solvers(self, build):
        listed = [{**job, "iterations": 3, "steps": 2} for job in jobs(threadings=THREADINGS)]
        listed = [{**job, "deck": deck} for job in listed for deck in ("exchange", "box3d")]
        solve_all(flavour(build, "tsan"), "omp", 3, listed, env=dict(self.TSAN))

    @pytest.mark.parametrize("threading", THREADINGS)
    def test_200_oversubscribed_runs_give_one_answer(self, build, threading):
        job = {"deck": "exchange", "solver": "mgcg", "threading": threading, "steps": 2}
        threads = 2 * len(os.sched_getaffinity(0)) + 1
        results = [result for _, result in solve_all(build, "omp", min(threads, 129), [job] * 200)]
        assert results[0]["converged"]
        assert results == [results[0]] * 200


@pytest.mark.parametrize(("driver", "workers"), [("mpi", (3, 1)), ("omp", (1, 2)), ("hybrid", (2, 2))])
def test_a_known_imbalance_shows_in_the_figures(build, driver, workers):
    check_cells(build, driver, workers, "imbalance")
