"""heatscale-cuda as a user runs it."""

import pytest

from gpu import needs_gpu

pytestmark = needs_gpu


def test_the_record_shows_the_gpu_and_who_shares_it(run):
    record = run("cuda", "problem1", "--device", "0", workers=2).record
    assert record["status"] == "passed"
    assert record["machine"]["gpu"]
    first, second = (worker["gpu"] for worker in record["placement"]["workers"])
    assert first
    assert first == second


@pytest.mark.parametrize("buffers", ["host", "device"])
def test_halos_through_either_buffers(run, expected, buffers):
    if buffers == "device" and run("cuda", "problem1").record["model"]["gpu_buffers"] != "device":
        pytest.skip("this MPI does not say that it takes device buffers")
    for deck, solver in (("exchange", "cg"), ("box3d", "mgcg")):
        record = run("cuda", deck, "--solver", solver, "--gpu-buffers", buffers, workers=3).record
        assert record["model"]["gpu_buffers"] == buffers
        assert record["summary"]["U"] == pytest.approx(expected[deck]["U"], rel=1e-9)


def test_cg_needs_at_most_64_bytes_a_cell(run):
    record = run("cuda", "problem5", "--steps", "1", "--iterations", "10").record
    assert record["memory"]["fields"] <= 64 * 4000**2


def test_a_restart_from_three_cpu_ranks(run):
    unbroken = run("mpi", "problem2").record
    stopped = run("mpi", "problem2", "--steps", "4", "--output", "stopped.h5", workers=3)
    resumed = run("cuda", "problem2", "--restart", stopped.folder / "stopped.h5").record
    assert len(resumed["steps"]) == 6
    assert resumed["summary"]["U"] == pytest.approx(unbroken["summary"]["U"], rel=1e-10)


def test_the_probe_measures_the_gpu(run):
    probe = run("cuda", None, "--probe").record["probe"]
    assert probe["bandwidth"] > 0
    assert probe["launch_latency"] > 0


def test_a_mesh_beyond_the_gpu_is_refused(run):
    (message,) = run("cuda", "problem1", "--cells", "200000x200000", exit=3).messages
    assert "GB of memory on a GPU" in message


@pytest.mark.parametrize("halo", ["rma", "shm"])
def test_a_halo_that_needs_host_fields_is_refused(run, halo):
    (message,) = run("cuda", "problem1", "--halo", halo, exit=2).messages
    assert halo in message


def test_a_hidden_gpu_is_a_machine_fault(run):
    refused = run("cuda", "problem1", env={"CUDA_VISIBLE_DEVICES": ""}, exit=3)
    assert "no usable GPU" in refused.messages[0]
    assert refused.record is None
