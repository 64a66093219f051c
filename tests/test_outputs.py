"""An output never takes the place of a file of the user's, or of one that another run is writing."""

import json

import h5py
import pytest

from field_files import ENDLESS, series_deck, steps_of


@pytest.mark.parametrize("option", ["--out", "--json", "--output"])
def test_no_output_replaces_the_deck(run, tmp_path, option):
    deck = tmp_path / "mine.in"
    deck.write_text("state 1 density=1\nend_step=1")
    (tmp_path / "link").symlink_to(deck)
    assert "and the deck" in run("omp", deck, option, tmp_path / "link", exit=2).message
    assert deck.read_text() == "state 1 density=1\nend_step=1"


@pytest.mark.parametrize(
    ("option", "name", "text"),
    [
        ("--json", "other.in", "state 1 density=1\nend_step=1"),
        ("--out", "other.in", "! TeaLeaf:\nstate 1 density=1\nend_step=1"),
        ("--out", "job.sh", "heatscale-omp tea.in\n"),
        ("--out", "run.json", '{\n "schema": 1\n}'),
        ("--json", "fields", "\0"),
    ],
)
def test_no_output_replaces_a_file_of_another_kind(run, used, tmp_path, option, name, text):
    path, link = tmp_path / name, tmp_path / {"--json": "link.json", "--out": "link.log"}[option]
    path.write_text(text)
    link.symlink_to(path)
    for given in (path, link):
        result = run("omp", "problem1", option, given, folder=used, exit=2)
        assert f"cannot write {given}: it exists and is not a" in result.message
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("log", "record", "earlier"),
    [
        ("log.txt", "result", ("", "")),
        ("log.txt", "result", ("TeaLeaf:\n", "")),
        ("log.txt", "result", ("Solution Parameters:\n\tdt_init = 0.004\n", "")),
        ("log.txt", "result", ("# Opening tea.out as log file.\n", "")),
        ("log.txt", "result", ("\n   Tea Version    1.403\n", "")),
        ("a.log", "a.json", ("any", "any")),
    ],
)
def test_a_run_replaces_earlier_logs_and_records(run, tmp_path, log, record, earlier):
    for name, text in zip((log, record), earlier, strict=True):
        (tmp_path / name).write_text(text)
    for steps in (1, 2):
        run("omp", "problem1", "--steps", steps, "--out", log, "--json", record, folder=tmp_path)
        assert (tmp_path / log).read_text().count("Iteration count") == steps
        assert len(json.loads((tmp_path / record).read_text())["steps"]) == steps


def test_output_keeps_a_link_and_its_permissions(run, tmp_path):
    target, link = tmp_path / "target.json", tmp_path / "link.json"
    target.touch(0o600)
    link.symlink_to(target)
    run("omp", "problem1", "--json", link)
    assert link.is_symlink()
    assert json.loads(target.read_text())["status"] == "passed"
    assert target.stat().st_mode & 0o777 == 0o600


def test_the_users_own_xdmf_is_kept(run, tmp_path):
    mine = '<?xml version="1.0"?>\n<Xdmf Version="2.0">\n<Domain>\n<Grid Name="mine"/>'
    (tmp_path / "notes.xdmf").write_text(mine)
    refused = run("omp", "plain", "--output", "notes.h5", folder=tmp_path, exit=2)
    assert "cannot write notes.xdmf: it exists" in refused.message
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"notes.xdmf": mine}


@pytest.mark.parametrize("name", ["tea.h5", "tea.checkpoint.h5"])
def test_a_name_that_the_user_did_not_give_replaces_none_of_their_data(run, tmp_path, name):
    with h5py.File(tmp_path / name, "w") as file:
        file["measured"] = 1.5
    refused = run("omp", series_deck(tmp_path, "oblong", 1), folder=tmp_path, exit=2)
    assert f"cannot write {name}: it exists, and heatscale did not write it" in refused.message
    with h5py.File(tmp_path / name) as file:
        assert list(file) == ["measured"]


def test_a_second_run_gets_none_of_a_live_runs_files(start, run, tmp_path):
    deck = series_deck(tmp_path, "oblong", 1000000)
    first = start("omp", deck, "--steps", 100000000, folder=tmp_path).under_way()
    (tmp_path / "link.log").symlink_to("tea.out")
    own = ("--out", "own.out", "--json", "own.json", "--output", "own.h5")
    for driver, options, taken in [
        ("omp", (), "tea.out"),
        ("mpi", (*own, "--out", "link.log"), "link.log"),
        ("omp", (*own, "--json", "record.json"), "record.json"),
        ("omp", ("--out", "tea.log", "--json", "own.json"), "tea.h5"),
        ("omp", (*own, "--output", "tea.checkpoint.h5"), "tea.checkpoint.h5"),
    ]:
        message = run(driver, deck, *options, workers=2, folder=tmp_path, exit=2).message
        assert f"cannot write {taken}: another run (process {first.process.pid} on " in message
    run("omp", deck, *own, "--steps", 1, folder=tmp_path)

    stopped = first.interrupt()
    assert steps_of(tmp_path / "tea.checkpoint.h5") == [stopped.last_step]
    assert stopped.log.count(" Deck ") == 1 and "Status   interrupted" in stopped.log
    assert not list(tmp_path.glob(".*"))


def test_a_killed_run_keeps_no_claim(start, run, tmp_path):
    killed = start("omp", *ENDLESS, folder=tmp_path).under_way()
    killed.process.kill()
    killed.finish(exit=None)
    assert run("omp", "problem1", folder=tmp_path).record["status"] == "passed"
    assert not list(tmp_path.glob(".*"))
