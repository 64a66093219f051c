"""The Spack package, the ReFrame test and the citation file. test_install.py builds with the package's arguments."""

import importlib.util
import json
import os
import re
import subprocess
import sys
import tomllib

import pytest

import heatscale
from conftest import LAUNCH_ENVIRONMENT, TIME_LIMIT
from spack_stand_in import load_recipe

SITE = """
site_configuration = {"systems": [{"name": "here", "hostnames": [".*"], "partitions": [{
    "name": "node", "scheduler": "local", "launcher": "mpirun", "environs": ["builtin"],
    "processor": {"num_cpus": 2, "num_cpus_per_core": 1, "num_cpus_per_socket": 2, "num_sockets": 1},
}]}]}
"""


def test_the_citation_is_of_this_version(root):
    assert f"\nversion: {heatscale.__version__}\n" in (root / "CITATION.cff").read_text()


def test_the_spack_package_depends_on_what_the_harness_imports(root):
    package = load_recipe(root, "/opt/heatscale")
    named = {call.args[0] for call in package.directives.depends_on.call_args_list}
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    assert {name for name in named if name.startswith("py-")} == {f"py-{name}" for name in project["dependencies"]}
    assert f"python@{project['requires-python'].removeprefix('>=')}:" in named
    assert package.git == root.as_uri()


def test_the_spack_packages_variants_are_targets_and_settings_of_the_makefile(root):
    targets = load_recipe(root, "/opt/heatscale", "+cuda", "+simgrid", cuda_arch=("80", "90")).build_targets
    assert {"simgrid", "NVCC=/opt/cuda/bin/nvcc", "CUDA_ARCH=80 90"} < set(targets)
    makefiles = "".join(path.read_text() for path in [root / "Makefile", *root.glob("mk/*.mk")])
    for name, is_setting, _ in (word.partition("=") for word in targets):
        assert re.search(rf"\$\({name}[):]" if is_setting else rf"^{name}:", makefiles, re.MULTILINE), name


@pytest.fixture
def reframe(root, build, tmp_path):
    """Runs the check, and returns ReFrame's report on each test case."""
    if not importlib.util.find_spec("reframe") or len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs ReFrame and two cores")
    (tmp_path / "site.py").write_text(SITE)

    def run(*options):
        command = [
            sys.executable,
            "-P",
            "-c",
            "from reframe.frontend.cli import main; main()",
            "-C",
            "site.py",
            "--run",
        ]
        command += ["-c", root / "integrations/reframe", "--report-file=report.json", "--exec-policy=serial", *options]
        variables = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "PATH": f"{build}:{os.environ['PATH']}"}
        subprocess.run(command, cwd=tmp_path, env=os.environ | LAUNCH_ENVIRONMENT | variables, timeout=TIME_LIMIT)
        return json.loads((tmp_path / "report.json").read_text())["runs"][0]["testcases"]

    return run


def test_reframe_runs_both_layouts_and_reads_their_figures(reframe):
    cases = reframe("-S", "deck=problem1")
    layouts = {(case["driver"], case["num_tasks"], case["num_cpus_per_task"], case["result"]) for case in cases}
    assert layouts == {("mpi", 2, 1, "pass"), ("hybrid", 1, 2, "pass")}
    for case in cases:
        figures = {name.rpartition(":")[2]: value for name, (value, *_) in case["perfvalues"].items()}
        assert figures.keys() == {"solve_time", "cell_updates", "bandwidth"}
        assert min(figures.values()) > 0


def test_reframe_fails_a_run_that_matches_no_published_answer(reframe):
    (case,) = reframe("-S", "deck=../../tests/cases/oblong", "-n", "%driver=hybrid")
    assert (case["result"], case["fail_reason"]) == ("fail", "sanity error: its status is converged, not passed")
