"""What a new user does, in full: these download packages, and take minutes."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from installs import assert_drivers_work, assert_reported, fetch, link_basic_tools, needs_git, shell

pytestmark = needs_git

NOBODY = 65534


@pytest.mark.parametrize("way", ["tarball", "clone"])
def test_an_install_runs_the_quick_sweep_with_its_checkout_deleted(tmp_path, way):
    checkout, prefix, elsewhere = fetch(way, tmp_path), tmp_path / "prefix", tmp_path / "elsewhere"
    shell("make", "install", f"PREFIX={prefix}", "CUDA_ARCH=90", cwd=checkout)
    shutil.rmtree(checkout)
    elsewhere.mkdir()
    assert_drivers_work(prefix, elsewhere)
    shell(prefix / "bin/heatscale", "sweep", "quick", cwd=elsewhere)
    assert_reported(elsewhere)


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_the_demo_without_root_gets_everything_from_conda_forge():
    with tempfile.TemporaryDirectory() as name:  # pytest's own are closed to other users
        home = Path(name)
        checkout = fetch("tarball", home)
        link_basic_tools(home / "tools", "micromamba")
        user = {}
        if os.getuid() == 0:
            shell("chown", "-R", f"{NOBODY}:{NOBODY}", home, cwd=home)
            user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        env = {"PATH": str(home / "tools"), "HOME": name, "TMPDIR": name, "MAMBA_ROOT_PREFIX": str(home / "mamba")}
        printed = shell("make", "demo", cwd=checkout, env=env, **user)
        assert "installing from conda-forge" in printed
        assert assert_reported(checkout).name in printed
