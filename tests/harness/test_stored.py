"""What earlier releases wrote, kept in tests/stored/RELEASE, still opens whole."""

import csv
import shutil

import pytest
from sweeping import heatscale

from conftest import ROOT

pytestmark = pytest.mark.parametrize("release", sorted((ROOT / "tests/stored").iterdir()), ids=lambda path: path.name)


def summary(folder):
    with (folder / "summary.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_result_folder_gives_the_summary_that_it_gave(release, tmp_path):
    folder = shutil.copytree(release / "sweep", tmp_path / "sweep", ignore=shutil.ignore_patterns("summary.csv"))
    heatscale(tmp_path, "report", folder)
    for then, now in zip(summary(release / "sweep"), summary(folder), strict=True):
        assert then.items() <= now.items()


def test_a_checkpoint_resumes_to_the_answer(release, run, expected, tmp_path):
    record = run("omp", "point", "--restart", shutil.copy(release / "point.h5", tmp_path)).record
    assert record["restart"]["step"] == 1
    assert record["summary"]["U"] == pytest.approx(expected["point"]["U"], rel=1e-9)
