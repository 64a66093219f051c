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
COMMANDS = "".join(text for language, text in PAGE if language == "sh")

# In place of the reader's minute: wait for the jobs, and fail if they left the sweep unfinished.
SLEEP = 'sleep() { while [ "$(squeue --noheader)" ]; do command sleep 0.3; done; heatscale status study; }'


def shortened(study):
    """One short run of each point."""
    return study.replace('"2x cache"', '"0.001x cache"').replace('"0.2s"', '"0.001s"') + ONCE


@needs_two_cores
@pytest.mark.parametrize(
    "study", [shortened(STUDY), pytest.param(STUDY, marks=pytest.mark.exhaustive)], ids=["short", "whole"]
)
def test_every_command_of_the_tutorial(tmp_path, study):
    (folder := tmp_path / "reader").mkdir()
    (folder / "study.toml").write_text(study)
    script(tmp_path / "bin/heatscale", f'exec "{sys.executable}" -m heatscale "$@"')
    with private_slurm() as slurm:
        site = {
            "PATH": f"{tmp_path}/bin:{slurm.env['PATH']}",
            "HEATSCALE_BUILD": str(BUILD),
            "PYTHONPATH": str(ROOT / "scripts"),
            "SLURM_MPI_TYPE": "pmix",
            "OMPI_MCA_mpi_yield_when_idle": "1",
        }
        command = ["bash", "-euc", f"{SLEEP}\n{COMMANDS}"]
        subprocess.run(command, cwd=folder, env=os.environ | slurm.env | site, check=True, timeout=900)

    measured = results.load(folder / "study")
    assert not measured.rejections
    assert {run.point.series.label for run in measured.runs if run.counts} >= {"mpi", "hybrid, rank/numa"}
    assert (folder / "efficiency.pdf").read_bytes().startswith(b"%PDF")
    with tarfile.open(folder / "study.tar.gz") as archive:
        published = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
    assert {"study/report.html", "study/sweep.json", "study/runs/1-nodes.jsonl"} < published.keys()
    assert [name for name, content in published.items() if re.search(os.fsencode(f"{tmp_path}|{ROOT}"), content)] == []


def without_figures(text):
    return {" ".join(re.sub(r"[\d.,]+", "0", line).split()) for line in text.splitlines() if line != "..."}


def test_the_dry_run_is_quoted_in_the_form_that_it_has(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    printed = heatscale(tmp_path, "sweep", "study.toml", "-m", "slurm", "--dry-run")
    (quoted,) = (text for _, text in PAGE if "node-hours" in text)
    assert without_figures(quoted) < without_figures(printed)
