"""Shares of a device's bandwidth, where data that stay in cache move faster than the probe's."""

import pytest
from synthetic import MPI, OMP, Sweep

from heatscale.cli import main
from heatscale.report.measures import Folder
from heatscale.report.portability import portability_table, scores
from heatscale.report.scaling import scalings
from heatscale.results import Series

CUDA, OPENCL = (Series(driver, driver, "cg", on_gpu=True) for driver in ("cuda", "opencl"))


def machine(times, probe, **about):
    """Each series moves 4.8 GB."""
    sweep = Sweep(noise=0, **about)
    for series, time in times.items():
        sweep.probe(sweep.add(series, 1, compute=time), probe)
    return sweep


def test_a_series_that_beats_the_probe_sets_the_ceiling_of_its_own_device():
    cached, streamed = (machine({CUDA: time, OPENCL: 4 * time}, 6e9).results() for time in (0.25, 1))
    (scaling,) = scalings([Folder(cached, "A"), Folder(streamed, "B")])
    cuda, opencl, _ = scores(scaling)
    assert cuda.shares == pytest.approx({"A: Loom": 1, "B: Loom": 0.8})
    assert opencl.shares == pytest.approx({"A: Loom": 0.25, "B: Loom": 0.2})
    heads = [head for head in portability_table(scaling).rows[0] if head.startswith("On ")]
    assert heads == ["On A: Loom (of its fastest series, which beat the probe)", "On B: Loom"]


def test_compare_gives_no_share_above_the_whole(tmp_path, capsys):
    old = machine({MPI: 0.25, OMP: 0.5}, 6e9).write(tmp_path / "old")
    new = machine({MPI: 1, OMP: 2}, 6e9, cpu="Slide rule").write(tmp_path / "new")
    assert main(["compare", str(old), str(new)]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "100%, 80% → 89%" in printed
    assert "50%, 40% → 44%" in printed
