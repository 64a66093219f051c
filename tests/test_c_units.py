"""The unit tests of tests/c/, so that they share the cores with the others. `make test-c` runs them alone."""

import os
import subprocess

import pytest

from conftest import ROOT


@pytest.mark.parametrize("program", sorted(source.stem for source in (ROOT / "tests/c").glob("test_*.c")))
def test_c_unit(build, program):
    """They use no MPI library, so under ASan a leak is theirs and counts."""
    env = os.environ | {"ASAN_OPTIONS": "detect_leaks=1"}
    done = subprocess.run([build / "tests" / program], cwd=ROOT, env=env, check=False)
    assert done.returncode == 0
