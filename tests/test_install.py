"""Installs that outlive their checkout. These are built unoptimised and borrow this Python's
packages, to be quick; tests/fresh does it all as a user would."""

import contextlib
import re
import shutil
import sys

import pytest

from installs import assert_drivers_work, fetch, link_basic_tools, needs_git, shell
from pages import broken_links
from spack_stand_in import load_recipe

pytestmark = needs_git

QUICKLY = ("NVCC=", "OFFLOAD_FLAGS=", "ISAS=baseline", "CFLAGS=-O0", "SIMD_FLAGS=-O0")

SMALL_SWEEP = """
[runs]
repeats = 1
max_repeats = 1

[[study]]
kind = "strong"
deck = "problem1"
workers = [1]
"""


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.mark.parametrize(("way", "staged"), [("tarball", True), ("clone", False)])
def test_an_install_works_without_its_checkout(root, tmp_path, way, staged):
    """The clone is built and installed with the Spack package's arguments."""
    checkout, prefix, elsewhere = fetch(way, tmp_path), tmp_path / "my apps", tmp_path / "elsewhere"
    commit = shell("git", "rev-parse", "--short", "HEAD", cwd=root).strip()
    if (root / "config.mk").exists():
        shutil.copy(root / "config.mk", checkout)
    local = [*QUICKLY, *[f"CONDA_ENV={root / '.conda'}"] * (root / ".conda").exists()]
    settings = [f"PREFIX={prefix}", f"PYTHON={sys.executable}", *local]
    stage = tmp_path / "stage"
    if staged:
        shell("make", "-j2", "install-files", *settings, f"DESTDIR={stage}", cwd=checkout)
        assert not prefix.exists()
        (stage / prefix.relative_to("/")).rename(prefix)
        assert not files_under(stage)
    else:
        mpicc = re.search(r"^MPICC +(.*)", shell("make", "info", *local, cwd=checkout), re.MULTILINE)[1]
        package = load_recipe(checkout, prefix, mpicc=mpicc)
        for targets in (package.build_targets, package.install_targets):
            shell("make", "-j2", *targets, *local, cwd=checkout)
        with contextlib.chdir(tmp_path):
            package.test_published_answer()
    checkout = checkout.rename(tmp_path / "gone")

    assert (prefix / "share/heatscale/docs/tutorial.md").is_file()
    assert broken_links(prefix / "share/heatscale") == []
    elsewhere.mkdir()
    assert_drivers_work(prefix, elsewhere)
    assert commit in shell(prefix / "bin/heatscale-omp", "--version", cwd=elsewhere)
    assert str(prefix / "bin/heatscale-mpi") in shell(
        prefix / "bin/heatscale", "sweep", "quick", "--dry-run", cwd=elsewhere
    )
    (elsewhere / "small.toml").write_text(SMALL_SWEEP)
    shell(prefix / "bin/heatscale", "sweep", "small.toml", "-o", "small", cwd=elsewhere)
    assert (elsewhere / "small/report.html").is_file()

    (prefix / "share/heatscale/configs/decks/mine.in").touch()
    shell("make", "uninstall", f"PREFIX={prefix}", cwd=checkout)
    assert files_under(prefix) == {"share/heatscale/configs/decks/mine.in"}


def test_setup_names_what_it_cannot_install(tmp_path):
    """It is run with no installer on PATH, so it changes nothing."""
    checkout, tools = fetch("clone", tmp_path), tmp_path / "tools"
    link_basic_tools(tools)
    printed = shell("sh", "-c", "! make demo", cwd=checkout, env={"PATH": str(tools)})
    for need in ("a C11 compiler", "MPI 3", "HDF5", "hwloc", "Jansson", "Python 3.11", "libjansson-dev", "modules"):
        assert need in printed
    assert "cmocka" not in printed


def test_clean_and_uninstall_remove_only_what_is_ours(tmp_path):
    checkout, theirs = fetch("clone", tmp_path), tmp_path / "theirs"
    (theirs / "python").mkdir(parents=True)
    (theirs / "python/precious").touch()
    shell("make", "clean", cwd=checkout, env={"BUILD": str(theirs)})
    shell("sh", "-c", '! make clean BUILD="$0" && ! make clean BUILD=.', theirs, cwd=checkout)
    shell("make", "uninstall", f"PREFIX={tmp_path}", f"LIBDIR={theirs}", cwd=checkout)
    assert files_under(theirs) == {"python/precious"}
    assert (checkout / "Makefile").exists()
