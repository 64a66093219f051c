"""`heatscale plot` and `--version`, through the command line."""

from xml.etree import ElementTree

import pytest
from PIL import Image
from synthetic import WEAK, Sweep, cluster

from heatscale.cli import main

HYBRID = "hybrid, 8 threads/rank"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Amdahl's law from 128 workers up, with a tenth of the first time serial."""
    sweep = cluster({1: lambda n: 1 + 9 / n, 8: lambda n: 2 + 18 / n}, Sweep(noise=0, repeats=1))
    return cluster({1: lambda _: 1}, sweep, study=WEAK).write(tmp_path_factory.mktemp("sweep"))


@pytest.fixture
def texts(folder, tmp_path):
    def plot(*options):
        assert main(["plot", str(folder), "--study", "strong", "-o", str(tmp_path / "a.svg"), *options]) == 0
        return [text for text in ElementTree.parse(tmp_path / "a.svg").getroot().itertext() if text.strip()]

    return plot


def test_series_labels_base_and_title_are_the_users(texts):
    found = texts("-y", "speedup", "--series", HYBRID, "--label", "MPI+X", "--base", HYBRID)
    assert {"MPI+X", "Speed-up", "Nodes", "64"} <= set(found) and "mpi" not in found
    assert f"Base: “{HYBRID}” on 1 node (20.0 s)" in " ".join(found)
    assert "Mine" in texts("--title", "Mine")
    assert not any("problem2" in text for text in texts("--no-title"))


def test_the_legend_and_the_karp_flatt_panel_give_one_serial_fraction(texts):
    assert {"mpi (serial 10%)", f"{HYBRID} (serial 10%)"} <= set(texts("-y", "amdahl"))
    panel = texts("-y", "karp-flatt")
    assert float(panel[panel.index("Karp-Flatt serial fraction (%)") - 1]) == 10  # The highest tick.


def test_size_and_style_are_the_users(folder, tmp_path):
    (tmp_path / "mine.mplstyle").write_text("savefig.dpi: 100\nfigure.facecolor: yellow\n")
    options = ["--size", "4x3", "--style", str(tmp_path / "mine.mplstyle"), "-o", str(tmp_path / "a.png")]
    assert main(["plot", str(folder), "--study", "weak", *options]) == 0
    with Image.open(tmp_path / "a.png") as image:
        assert (image.size, image.getpixel((0, 0))[:3]) == ((400, 300), (255, 255, 0))


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ([], "name a study with --study: strong, weak"),
        (["--study", "strng"], "did you mean 'strong'?"),
        (["--study", "weak", "--series", "omp"], "there is no series 'omp'"),
        (["--study", "weak", "--base", "omp"], "there is no series 'omp'"),
        (["--study", "weak", "--method", "mgcg"], "there is no method 'mgcg'"),
        (["--study", "strong", "--label", "one"], "one --label for each series"),
        (["--study", "weak", "-y", "energy"], "nothing to draw"),
        (["--study", "weak", "-y", "convergence"], "nothing to draw"),
        (["--study", "weak", "--size", "nanx3"], "the size is"),
        (["--study", "weak", "--style", "absent"], "no style file"),
        (["-y", "tim"], "did you mean 'time'?"),
        (["-o", "sweep.json"], "must end in .pdf, .svg or .png"),
    ],
)
def test_bad_input_gets_one_message_and_no_file(folder, tmp_path, capsys, options, phrase):
    assert main(["plot", str(folder), "-o", str(tmp_path / "a.pdf"), *options]) == 2
    assert phrase in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_version_is_the_drivers(capsys, run):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"heatscale {run('omp', 'point').record['build']['version']}\n"
