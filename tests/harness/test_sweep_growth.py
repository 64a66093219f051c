"""Result folders that take in more of a sweep."""

import pytest
from sweeping import ALONE, ONCE, heatscale, script, stored, sweep, toml

from conftest import BUILD

SIZES = '[[study]]\nkind = "size"\ndeck = "problem1"\ndrivers = "omp"\nworkers = 1\n'


def runs(folder):
    return sorted(
        (run.round, run.point.study.name, run.point.series.label, run.point.size) for run in stored(folder).runs
    )


def test_new_points_series_and_studies_run_and_finished_runs_stay(tmp_path):
    sweep(tmp_path, ONCE + SIZES + 'cells = ["20x20", "30x30"]', ALONE)
    before = (tmp_path / "out/runs/1-nodes.jsonl").read_text()
    more = ONCE + SIZES + 'name = "new"\ncells = "9x9"\n'
    more += SIZES + 'cells = ["10x10", "20x20"]\nsolvers = ["mgcg", "cg"]\n'
    sweep(tmp_path, more, ALONE)
    assert (tmp_path / "out/runs/1-nodes.jsonl").read_text().startswith(before)
    assert runs(tmp_path) == [
        (1, "size", "cg", "20x20"),
        (1, "size", "cg", "30x30"),
        (2, "new", "omp", "9x9"),
        (2, "size", "cg", "10x10"),
        (2, "size", "mgcg", "10x10"),
        (2, "size", "mgcg", "20x20"),
    ]
    assert all(run.record["problem"]["cells"] == list(run.point.cells) for run in stored(tmp_path).runs)
    assert [point.size for point in stored(tmp_path).points if point.retired] == ["30x30"]

    sweep(tmp_path, more.replace("repeats = 1", "repeats = 2"), ALONE)
    assert [size for round, *_, size in runs(tmp_path) if round == 3] == ["9x9", "10x10", "20x20", "10x10", "20x20"]
    assert "0 to go, 1 retired\n" in heatscale(tmp_path, "status", "out")


def test_a_change_under_an_old_name_is_refused_and_a_new_name_takes_it(tmp_path):
    text = ONCE + SIZES + 'cells = "10x10"\n'
    sweep(tmp_path, text, ALONE)
    manifest = (tmp_path / "out/sweep.json").read_text()
    changed = text + "environment = { A = 1 }\n"
    assert "other settings for series 'omp' of study 'size'" in sweep(tmp_path, changed, ALONE, exit=2)
    assert "other work for study 'size'" in sweep(tmp_path, text.replace("10x10", "9x9") + "eps = 1e-3", ALONE, exit=2)
    assert (tmp_path / "out/sweep.json").read_text() == manifest
    sweep(tmp_path, changed + 'label = "with A"', ALONE)
    assert [label for _, _, label, _ in runs(tmp_path)] == ["omp", "with A"]


@pytest.mark.exhaustive
def test_a_second_build_may_join_but_not_replace_the_first(tmp_path):
    script(tmp_path / "other/heatscale-omp", f'exec {BUILD}/heatscale-omp "$@"')
    text, other = ONCE + SIZES + 'cells = "10x10"\n', '{ label = "other", build = "other" }'
    sweep(tmp_path, text, ALONE)
    assert "other binaries" in sweep(tmp_path, f"{text}series = [{other}]", ALONE, exit=2)
    sweep(tmp_path, f"{text}series = [{{}}, {other}]", ALONE)
    assert [label for _, _, label, _ in runs(tmp_path)] == ["omp", "other"]


def test_the_default_folder_grows_with_additions_only(tmp_path):
    (tmp_path / "m.toml").write_text(ALONE)
    for cells, folders in [(["9x9"], 1), (["9x9", "10x10"], 1), (["10x10"], 2)]:
        (tmp_path / "s.toml").write_text(f"{ONCE}{SIZES}cells = {toml(cells)}")
        heatscale(tmp_path, "sweep", "s", "-m", "m", "--no-report")
        assert len(list((tmp_path / "heatscale-results").iterdir())) == folders
