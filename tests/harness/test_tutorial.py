"""docs/tutorial.md, followed as a reader would: its file and its commands are taken from the page."""

import os
import re
import subprocess
import sys
import tarfile

import pytest
from slurm import private_slurm
from sweeping import ONCE, heatscale, needs_two_cores, script

from conftest import BUILD, ROOT
from heatscale import results
from pages import blocks

PAGE = blocks(ROOT / "docs/tutorial.md")
(STUDY,) = (text for language, text in PAGE if language == "toml")
*ON_A_CLUSTER, SIMULATED = (text for language, text in PAGE if language == "sh")

# In place of the reader's minute: wait for the jobs, and fail if they left the sweep unfinished.
SLEEP = 'sleep() { while [ "$(squeue --noheader)" ]; do command sleep 0.3; done; heatscale status study; }'


def shortened(study):
    """One short run of each series."""
    for slow, quick in {'"4000x4000"': '"64x64"', '"doubling"': "1", '"0.2s"': '"0.0001s"'}.items():
        assert slow in study
        study = study.replace(slow, quick)
    return study + ONCE


@pytest.fixture(params=["short", pytest.param("whole", marks=pytest.mark.exhaustive)])
def folder(request, tmp_path):
    """The reader's, with the sweep file saved in it."""
    (folder := tmp_path / "reader").mkdir()
    (folder / "study.toml").write_text(STUDY if request.param == "whole" else shortened(STUDY))
    return folder


def follow(commands, folder, site):
    command = script(folder.parent / "bin/heatscale", f'exec "{sys.executable}" -m heatscale "$@"')
    variables = os.environ | site | {"HEATSCALE_BUILD": str(BUILD), "PYTHONPATH": str(ROOT / "scripts")}
    variables["PATH"] = f"{command.parent}:{variables['PATH']}"
    subprocess.run(["bash", "-euc", "\n".join(commands)], cwd=folder, env=variables, check=True, timeout=900)


@needs_two_cores
def test_every_command_on_a_cluster(folder, tmp_path):
    with private_slurm() as slurm:
        site = slurm.env | {"SLURM_MPI_TYPE": "pmix", "OMPI_MCA_mpi_yield_when_idle": "1"}
        follow([SLEEP, *ON_A_CLUSTER], folder, site)

    measured = results.load(folder / "study")
    assert not measured.rejections
    assert {run.point.series.label for run in measured.runs if run.counts} >= {"mpi", "hybrid, rank/numa"}
    assert (folder / "efficiency.pdf").read_bytes().startswith(b"%PDF")
    with tarfile.open(folder / "study.tar.gz") as archive:
        published = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
    assert {"study/report.html", "study/sweep.json", "study/runs/1-nodes.jsonl"} < published.keys()
    assert [name for name, content in published.items() if re.search(os.fsencode(f"{tmp_path}|{ROOT}"), content)] == []


@pytest.mark.skipif(not (BUILD / "heatscale-smpi").exists(), reason="needs `make simgrid`")
def test_every_command_without_a_cluster(folder):
    follow([SIMULATED], folder, {})
    simulated = results.load(folder / "simulated")
    labels = {run.point.series.label for run in simulated.runs if run.counts}
    assert simulated.simulated and labels == {"mpi", "hybrid, rank/numa", "hybrid, rank/socket"}
    assert (folder / "simulated.png").read_bytes().startswith(b"\x89PNG")


def without_figures(text):
    return {" ".join(re.sub(r"[\d.,]+", "0", line).split()) for line in text.splitlines() if line != "..."}


def test_the_dry_run_is_quoted_in_the_form_that_it_has(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    printed = heatscale(tmp_path, "sweep", "study.toml", "-m", "slurm", "--dry-run")
    (quoted,) = (text for _, text in PAGE if "node-hours" in text)
    assert without_figures(quoted) < without_figures(printed)
