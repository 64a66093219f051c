"""Sweep and machine files, as people type them."""

import pytest

from heatscale.errors import InputError
from heatscale.sweep import settings
from heatscale.sweep.machine import load_machine
from heatscale.sweep.privacy import without_paths
from heatscale.sweep.spec import load_sweep

CLEAN = """\
[runs]
time_limit = "90s"
[[study]]
kind = "strong"
cells = "300x200"
drivers = ["mpi"]
max_iters = 1000
workers = [2]
"""


def read(tmp_path, content, load=load_sweep):
    path = tmp_path / "file.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load(path)


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(" = ", "\t=\t"),
        CLEAN.upper(),
        CLEAN.replace("_", "-"),
        CLEAN.replace("[[study]]", "[study]"),
        CLEAN.replace("300x200", "300 × 200"),
        CLEAN.replace('["mpi"]', '" MPI "').replace("[2]", "2"),
        CLEAN.replace("1000", "1e3").replace("[2]", '"2"'),
        CLEAN.replace('"90s"', '"1 min 30 s"'),
        CLEAN.replace('"90s"', '"00:01:30"'),
        CLEAN.replace('"90s"', "00:01:30"),
    ],
)
def test_forms_of_the_same_file(tmp_path, typed):
    sweep = read(tmp_path, typed)
    (study,) = sweep.studies
    assert (sweep.time_limit, study.kind, study.cells) == (90, "strong", ["300x200"])
    assert (study.series[0].drivers, study.work, study.extent.workers) == (["mpi"], {"max-iters": "1000"}, [2])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("drivers", "driver", "study 1: unknown key 'driver'; did you mean 'drivers'?"),
        ("max_iters = 1000", "eps = 1,5e-10", "line 7.*decimal point"),
        ("max_iters = 1000", "eps = 1d-15", "1e-15"),
        ("max_iters = 1000", "eps = nan", "above 0"),
        ("max_iters = 1000", 'eps = "1e-8"', "without quotes"),
        ("[2]", '"dubling"', "did you mean 'doubling'?"),
        ('"strong"', "strong", "line 4.*quotes"),
        ('"strong"', "“strong”", "straight quotes"),
        ('"90s"', "90", "have a unit"),
        ('"90s"', '"10:00"', "have a unit"),
        ('"90s"', '"1,5h"', "have a unit"),
        ("[2]", "[0]", "at least 1"),
        ("[2]", "[]", "is empty"),
        ("[2]", "[true]", "whole number"),
        ("[2]", "[1.5]", "whole number"),
        ('"300x200"', "300", "1000x500"),
        ('kind = "strong"', "", "'kind' is missing"),
        ('kind = "strong"', 'kind = "strong"\nKind = "weak"', "given twice"),
        ('kind = "strong"', 'kind = "strong"\nname = "a\\nb"', "one line"),
        ('kind = "strong"', 'kind = "strong"\ndeck = "problm2"', "did you mean 'problem2'?"),
        ('kind = "strong"', 'kind = "strong"\nvariants = { halo = "--json=x" }', "one word"),
        ('kind = "strong"', 'kind = "strong"\n[[study]]\nkind = "strong"', "two studies are called 'strong'"),
        ('"strong"\ncells = "300x200"', '"size"\ncells = ["20x20", "40x10"]', "same number of cells"),
        ("[runs]", "[runs]\nprecision = 5", "written 0.05"),
        ("[runs]", "[runs]\nmax_repeats = 2", "less than"),
        ("[runs]", "[program.x]\ntime = 'seconds'\n[runs]", "one .group"),
        (CLEAN, "", "no ..study"),
        pytest.param(CLEAN, "#" * (2 << 20), "limit of 1 MiB", id="huge"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, CLEAN.replace(old, new))


def test_a_rule_may_stand_in_a_list(tmp_path):
    (study,) = read(tmp_path, CLEAN.replace("[2]", '["All"]') + 'splits = ["every"]').studies
    assert (study.extent.workers, study.series[0].splits) == ("all", None)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match="save it as UTF-8"):
        read(tmp_path, CLEAN.encode("utf-16"))


def test_a_study_for_each_deck_and_size_with_defaults(tmp_path):
    (tmp_path / "my deck.in").write_text("")
    text = '[defaults]\nsteps = 3\n[[study]]\nkind = "weak"\ndeck = ["my deck.in", "problem1"]\ncells = ["8x8", "9x9"]'
    studies = read(tmp_path, text).studies
    assert [study.name for study in studies] == [
        f"weak, {deck}, {cells}" for deck in ("my deck", "problem1") for cells in ("8x8", "9x9")
    ]
    assert studies[0].deck == tmp_path / "my deck.in"
    assert studies[0].work == {"steps": "3"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('scheduler = "slurm"\nnodes = 2', "'cores' is missing"),
        ('modules = ["gcc"]', "needs scheduler"),
        ('launcher = "open-mpi"', "did you mean 'openmpi'?"),
        ("# lost in a copy", "no settings"),
        ("memory = 256", "have a unit"),
        ('[environment]\n"A B" = "1"', "name of a variable"),
        ('[network]\nlatency = "1us"', "simgrid"),
        ('scheduler = "slurm"\nnodes = 2\ncores = 2\naccount = "a\\nrm x"', "one line"),
    ],
)
def test_mistakes_in_a_machine_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, load_machine)


def test_a_path_may_start_from_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    home.mkdir()
    (home / "a.in").touch()
    (study,) = read(tmp_path, CLEAN + 'deck = "~/a.in"\nbuild = "~/old"').studies
    machine = read(tmp_path, 'scheduler = "pbs"\nnodes = 1\ncores = 1\ntemplate = "~/job.j2"', load_machine)
    assert (study.deck, study.series[0].build, machine.template) == (home / "a.in", home / "old", home / "job.j2")


def test_units():
    assert settings.duration("1-02:00:30") == 93630
    assert settings.duration("1.5 us") == pytest.approx(1.5e-6)
    assert (settings.size("2 GiB"), settings.size("2gb")) == (2**31, 2e9)
    assert settings.rate("100 Gb/s") == settings.rate("12.5 GB/s") == 12.5e9


@pytest.mark.parametrize(
    ("text", "published"),
    [
        ('path = "/home/ann lee/tea/tea_leaf"', 'path = "tea_leaf"'),
        ("-I/opt/a/include -O2", "-Iinclude -O2"),
        ("cannot run /home/ann/bin/x: see /var/log/y", "cannot run x: see y"),
        ("/home/ann/a and /home/ann/b", "a and b"),
        ("LIBS=/home/ann/lib:/opt/x/lib64", "LIBS=lib:lib64"),
        ("~/decks/a.in", "a.in"),
        ("https://example.org/a/b, 100 Gb/s, gcc/12/x, 1/2", "https://example.org/a/b, 100 Gb/s, gcc/12/x, 1/2"),
    ],
)
def test_paths_are_not_published(text, published):
    assert without_paths(text) == published
