"""Several GPUs, or one that stands in for them: threads, NCCL, and what each path launches."""

import ctypes

import pytest

from gpu import needs_gpu
from matrix import METHODS, assert_answers, each, solve_all

pytestmark = needs_gpu

FAST = [{"solver": solver} for solver in ("cg", "cacg", "mgcg")]
NOISY = {"deck": "problem2", "noise": 0.5, "steps": 1}
FAULTS = ["stale:5", "swap:5", "skip:5", "dead:5"]


def has_nccl():
    try:
        ctypes.CDLL("libnccl.so.2")
    except OSError:
        return False
    return True


needs_nccl = pytest.mark.skipif(not has_nccl(), reason="libnccl.so.2 is not on the library path")


@pytest.fixture
def nccl(build, tmp_path):
    """nccl(ranks, jobs). NCCL lets ranks share a GPU only if it takes them for different hosts."""
    (tmp_path / "tests").mkdir()
    wrapper = tmp_path / "tests/matrix-cuda"
    wrapper.write_text('#!/bin/sh\nNCCL_HOSTID=$$ exec "$MATRIX" "$@"\n')
    wrapper.chmod(0o755)
    env = {"MATRIX": build / "tests/matrix-cuda", "NCCL_SOCKET_IFNAME": "lo", "NCCL_NET": "Socket"}
    return lambda ranks, jobs: solve_all(tmp_path, "cuda", ranks, [{**job, "halo": "nccl"} for job in jobs], env=env)


def on_threads(build, threads, jobs, **env):
    return solve_all(build, "cuda-threads", (1, threads), jobs, env=env)


def assert_found(solved):
    for job, result in solved:
        assert "communication is faulty" in result["fault"], job


@pytest.mark.parametrize("threads", [2, 3, 8])
def test_threads_give_the_known_answers(build, expected, threads):
    jobs = each(["point"], METHODS) + each(["exchange", "strip", "box3d"], FAST)
    assert_answers(on_threads(build, threads, jobs), expected)


def test_threads_give_them_without_graphs(build, expected):
    assert_answers(on_threads(build, 4, each(["point"], FAST), CUDA_LAUNCH_BLOCKING=1), expected)


def test_threads_give_the_same_bits_each_time(build):
    jobs = [{**NOISY, **method, "cells": "1000x1000", "iterations": 12} for method in FAST]
    assert on_threads(build, 4, jobs) == on_threads(build, 4, jobs)


def test_faults_among_threads_are_found(build):
    job = {**NOISY, "cells": "60x60", "grid": "1x3", "iterations": 20}
    assert_found(on_threads(build, 3, [{**job, "fault": fault} for fault in [*FAULTS, "omit-on-device:9"]]))


def test_the_record_of_threads(run):
    record = run("cuda-threads", "problem2", "--device", 0, workers=(1, 2)).record
    assert record["status"] == "passed"
    assert (record["model"]["ranks"], record["model"]["threads"]) == (1, 2)
    assert record["placement"]["shared_gpu"]
    assert record["traffic"]["messages"] >= 2 * record["iterations"]
    assert all(record["time"]["phases"][phase]["min"] > 0 for phase in ("compute", "pack", "halo_wait", "reduction"))


def test_threads_write_fields_and_restart_from_them(run):
    unbroken = run("cuda", "problem2").record
    stopped = run("cuda-threads", "problem2", "--steps", 4, "--output", "stopped.h5", workers=(1, 3))
    resumed = run("cuda-threads", "problem2", "--restart", stopped.folder / "stopped.h5", workers=(1, 4)).record
    assert resumed["summary"]["U"] == pytest.approx(unbroken["summary"]["U"], rel=1e-10)


def test_there_is_a_thread_for_each_gpu_by_default(run):
    env = {"OMP_NUM_THREADS": None, "CUDA_VISIBLE_DEVICES": 0}
    assert run("cuda-threads", "problem1", env=env).record["model"]["threads"] == 1


@needs_nccl
@pytest.mark.parametrize("ranks", [2, 3])
def test_nccl_gives_the_known_answers_and_its_faults_are_found(nccl, expected, ranks):
    faulty = [
        {**NOISY, "solver": "cacg", "iterations": 20, "fault": fault} for fault in ("stale:5", "omit-on-device:4")
    ]
    solved = nccl(ranks, each(["point"], FAST) + faulty)
    assert_answers(solved[: len(FAST)], expected)
    assert_found(solved[len(FAST) :])


def per_iteration(solve, solver, few, many):
    """Kernels, launches and waits, from the difference between two runs."""
    (_, first), (_, second) = solve([{**NOISY, "solver": solver, "iterations": count} for count in (few, many)])
    return [(second[key] - first[key]) / (many - few) for key in ("kernels", "launches", "waits")]


def test_launches_and_waits(build):
    """As in docs/gpu.md. Each of four workers has two sides in its rim."""
    assert per_iteration(lambda jobs: solve_all(build, "cuda", 4, jobs), "cg", 6, 12) == [7, 7, 2]
    in_batches = per_iteration(lambda jobs: on_threads(build, 4, jobs), "cg", 48, 96)
    assert in_batches == pytest.approx([5 + 1 / 48, 2 / 48, 1 / 48])
    in_blocks = per_iteration(lambda jobs: on_threads(build, 4, jobs), "cacg", 60, 120)
    assert in_blocks == pytest.approx([5 / 5, 1 / 60, 1 / 60])
    _, launches, waits = per_iteration(lambda jobs: on_threads(build, 4, jobs), "mgcg", 2, 6)
    assert (launches, waits) == (11, 2)
