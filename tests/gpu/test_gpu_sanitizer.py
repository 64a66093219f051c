"""Every solver under compute-sanitizer."""

import shutil
import subprocess

import pytest

from conftest import LAUNCH_ENVIRONMENT, find_deck
from gpu import needs_gpu
from matrix import METHODS

SANITIZER = shutil.which("compute-sanitizer")

pytestmark = [needs_gpu, pytest.mark.skipif(not SANITIZER, reason="compute-sanitizer is not on PATH")]


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck", "synccheck"])
def test_the_solvers_are_clean(build, tmp_path, monkeypatch, tool):
    for name, value in LAUNCH_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    # The meshes are odd, and span more than one team along every axis.
    jobs = [
        f"{find_deck(deck)}\tcells={cells} steps=1 iterations=3 " + " ".join(f"{k}={v}" for k, v in method.items())
        for deck, cells in (("exchange", "131x23"), ("box3d", "35x33x5"))
        for method in METHODS
    ]
    listing = tmp_path / "jobs"
    listing.write_text("\n".join(jobs))
    command = [SANITIZER, "--tool", tool, "--error-exitcode", "9", build / "tests/matrix-cuda", listing]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count('"U"') == len(jobs)
