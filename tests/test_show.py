"""heatscale show, on files that the drivers wrote."""

import h5py
import numpy as np
import pytest
from PIL import Image

from field_files import read, series_deck
from heatscale import show
from heatscale.cli import main


@pytest.fixture
def series(run, tmp_path):
    return lambda case: run("omp", series_deck(tmp_path, case, 2)).folder / "tea.h5"


def drawn(path, field="u", slices=None):
    with h5py.File(path) as file:
        scene = show.make_scene(file, field, slices)
        return next(show.draw(scene, [file], show.colour_scale(scene, [file], None)))


def test_a_picture_has_x_across_and_y_up(series):
    path = series("oblong")
    (image,) = drawn(path, "density").axes[0].images
    np.testing.assert_array_equal(image.get_array(), read(path)["density"])
    assert image.origin == "lower"
    assert image.get_extent() == pytest.approx([-3, 4, -1, 2])
    assert main(["show", str(path)]) == 0
    assert Image.open(path.with_suffix(".png")).width > 600


def test_slices_cut_where_they_are_asked_to(series):
    path = series("box3d")
    u = read(path)["u"]
    panels = drawn(path, slices=["z=0.5", "Y = 3", "x"]).axes[:3]
    for axes, plane, labels in zip(panels, (u[4], u[:, 28], u[:, :, 18]), ("xy", "xz", "yz"), strict=True):
        np.testing.assert_array_equal(axes.images[0].get_array(), plane)
        assert axes.get_xlabel() + axes.get_ylabel() == labels


def test_a_fine_mesh_is_averaged_in_bands(series, monkeypatch):
    monkeypatch.setattr(show, "MOST_PIXELS", 20)
    monkeypatch.setattr(show, "BAND_CELLS", 1000)
    path = series("oblong")
    u = read(path)["u"]
    blocks = [[u[y : y + 3, x : x + 7].mean() for x in range(0, 127, 7)] for y in range(0, 53, 3)]
    np.testing.assert_allclose(drawn(path).axes[0].images[0].get_array(), blocks, rtol=1e-13)


def test_an_animation_has_a_frame_for_each_step(series):
    path = series("oblong")
    assert main(["show", str(path), "--animate"]) == 0
    assert Image.open(path.with_suffix(".gif")).n_frames == 4


@pytest.mark.parametrize(
    ("case", "options", "cause"),
    [
        ("oblong", ["--step", "3"], "no step 3; it holds 0, 2, 4, 5"),
        ("oblong", ["--slice", "z"], "is for a 3D mesh"),
        ("oblong", ["-o", "picture.h5"], "must end in .png"),
        ("oblong", ["-o", "missing/picture.png"], "cannot write missing/picture.png"),
        ("box3d", ["--slice", "z=7"], "z runs from 0 to 2"),
        ("box3d", ["--slice", "z=0,5"], "not a number"),
        ("box3d", ["--slice", "xy"], "takes x, y or z"),
    ],
)
def test_a_bad_request_gets_one_message(series, capsys, case, options, cause):
    assert main(["show", str(series(case)), *options]) == 2
    assert cause in capsys.readouterr().err


def test_a_bad_file_gets_one_message(series, capsys, tmp_path):
    (tmp_path / "cut.h5").write_bytes(series("oblong").read_bytes()[:5000])
    (tmp_path / "text.h5").write_text("text")
    h5py.File(tmp_path / "foreign.h5", "w").close()
    causes = {"cut": "truncated", "text": "not an HDF5 file", "foreign": "did not write", "absent": "no such file"}
    for name, cause in causes.items():
        assert main(["show", str(tmp_path / f"{name}.h5")]) == 2
        (message,) = capsys.readouterr().err.splitlines()
        assert f"{name}.h5" in message and cause in message
