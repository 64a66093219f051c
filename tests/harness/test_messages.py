"""What a newcomer is told after a likely slip."""

from dataclasses import replace

import pytest
from sweeping import sweep
from synthetic import HYBRID, MPI, Sweep

from heatscale.cli import main
from heatscale.errors import InputError
from heatscale.sweep.spec import load_sweep

STUDY = '[[study]]\nkind = "strong"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STUDY + "Repeats = 3", "study 1: 'repeats' belongs in [runs]"),
        (STUDY + 'first-touch = "serial"', "belongs in a study's variants, as in variants = { first_touch = [...] }"),
        (STUDY + 'description = "x"', "'description' belongs at the top of the file"),
        ("[RUNS]\nsteps = 1\n" + STUDY, "[runs]: 'steps' belongs in a [[study]] or in [defaults]"),
        ('scheduler = "slurm"\n' + STUDY, "'scheduler' belongs in a machine file, which is given with -m"),
        (STUDY + "stepz = 1", "unknown key 'stepz'; did you mean 'steps'?"),
    ],
)
def test_a_key_in_the_wrong_table_is_told_where_it_goes(tmp_path, text, message):
    (tmp_path / "sweep.toml").write_text(text)
    with pytest.raises(InputError) as refusal:
        load_sweep(tmp_path / "sweep.toml")
    assert str(refusal.value).endswith(message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-m", "site.toml"], "there is no file 'site.toml', and no shipped machine of that name; choose from pbs"),
        ([], "heatscale-openmp is missing; build it with `make`, or else did you mean 'omp'?"),
    ],
)
def test_sweep_says_what_is_missing(tmp_path, options, message):
    assert message in sweep(tmp_path, STUDY + 'drivers = "openmp"', None, "--dry-run", *options, exit=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "figure.pdf", "--series", "x"], "there is no series 'x'; choose from hybrid, rank/numa; mpi"),
        (["-o", "paper/figure.pdf"], "there is no folder paper"),
    ],
)
def test_plot_says_what_is_missing(tmp_path, monkeypatch, capsys, options, message):
    made_up = Sweep(repeats=1)
    for series in (MPI, replace(HYBRID, label="hybrid, rank/numa")):
        made_up.add(series, 2, compute=1)
    monkeypatch.chdir(made_up.write(tmp_path))
    assert main(["plot", ".", *options]) == 2
    assert capsys.readouterr().err == f"heatscale: {message}\n"
