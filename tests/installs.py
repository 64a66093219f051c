"""Copies of the last commit, got as users get them, and installs made from those."""

import os
import shutil
import subprocess
import tarfile

import pytest

from conftest import LAUNCH_ENVIRONMENT, ROOT

needs_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")


def shell(*command, cwd, env=None, **how):
    """Runs a command as from a new shell, and returns all that it printed."""
    inherited = ("MAKE", "MFLAGS", "HEATSCALE_", "PYTHON", "BUILD", "WERROR")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env={**variables, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        **how,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def fetch(way, folder):
    """A checkout in `folder`, from a "clone" or a "tarball"."""
    shell("git", "clone", "-q", ROOT.as_uri(), "clone", cwd=folder)
    if way == "clone":
        return folder / "clone"
    shell("make", "dist", cwd=folder / "clone")
    (tarball,) = (folder / "clone/build").glob("heatscale-*.tar.gz")
    with tarfile.open(tarball) as archive:
        (top,) = {name.split("/")[0] for name in archive.getnames()}
    shell("tar", "xf", tarball, cwd=folder)
    shutil.rmtree(folder / "clone")
    return folder / top


def assert_drivers_work(prefix, folder):
    deck = prefix / "share/heatscale/configs/decks/problem1.in"
    for driver in ("mpi", "omp", "hybrid"):
        printed = shell(
            prefix / f"bin/heatscale-{driver}", deck, "--output", "out.h5", cwd=folder, env=LAUNCH_ENVIRONMENT
        )
        assert "PASSED" in printed and "NOT PASSED" not in printed
    shell(prefix / "bin/heatscale", "show", "out.h5", cwd=folder)
    assert (folder / "out.png").is_file()


def assert_reported(folder):
    (report,) = folder.glob("heatscale-results/*/report.html")
    for study in ("strong", "weak"):
        assert list(report.parent.glob(f"figures/*{study}*.png"))
    return report


def link_basic_tools(folder, *more):
    """Makes a folder for PATH that has no compiler, MPI, Python or package manager."""
    folder.mkdir()
    basics = "sh bash make env cat chmod cmp cp cut dirname basename find grep head id mkdir mv nproc realpath rm sed"
    for name in [*basics.split(), "uname", "xargs", "echo", "git", *more]:
        (folder / name).symlink_to(shutil.which(name))
