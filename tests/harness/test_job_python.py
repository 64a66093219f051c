"""A job's Python."""

import os

from sweeping import ONCE, sweep

from conftest import ROOT


def test_a_job_finds_the_packages_that_its_submitter_found(tmp_path):
    """Spack and a site's modules put matplotlib on PYTHONPATH, and the last job draws the report."""
    text = ONCE + '[[study]]\nkind = "strong"\ndeck = "problem1"\ndrivers = "mpi"'
    path = os.pathsep.join(["site-packages", "", str(ROOT / "scripts")])
    printed = sweep(tmp_path, text, 'scheduler = "pbs"\nnodes = 1\ncores = 1', "--dry-run", env={"PYTHONPATH": path})
    assert f"\nexport PYTHONPATH={ROOT}/scripts:{tmp_path}/site-packages\n" in printed
    assert "1 point, 1 run each" in printed
