"""What --output and visit_frequency write, as h5py and VTK read it."""

import json

import h5py
import numpy as np
import pytest

from field_files import FIELDS, assert_close, read, series_deck, steps_of

TEAMS = [
    ("mpi", 3, "3x1"),
    ("mpi", 4, "2x2"),
    ("omp", 5, "1x5"),
    ("omp", 6, "3x2"),
    ("hybrid", (2, 3), "2x3"),
    ("hybrid", (3, 2), "2x3"),
]


def test_fields_are_shaped_y_by_x_and_hold_the_answer(run, expected):
    result = run("omp", "oblong", "--output", "out.h5")
    with h5py.File(result.folder / "out.h5") as file:
        assert dict(file.attrs) == {"heatscale_format": 1, "step": 5, "time": pytest.approx(0.05)}
        u, density, energy = (file[name][...] for name in FIELDS)
        x, y = file["mesh/x"][...], file["mesh/y"][...]
        assert json.loads(file["settings"][()])["method"]["solver"] == "cg"
        assert list(file["problem/cells"]) == [127, 53]
    assert u.shape == (53, 127)
    np.testing.assert_allclose(x, np.linspace(-3, 4, 128), atol=1e-14)
    np.testing.assert_allclose(y, np.linspace(-1, 2, 54), atol=1e-14)
    np.testing.assert_allclose(density * energy, u, rtol=1e-15)
    assert u.sum() * (7 / 127) * (3 / 53) == pytest.approx(expected["oblong"]["energy"], rel=1e-9)
    assert (u * density).sum() * (7 / 127) * (3 / 53) == pytest.approx(expected["oblong"]["U"], rel=1e-9)
    for (px, py), state in {(-1.4, 1.5): 0.2, (2.5, 1.05): 0.5, (2.5, 1.5): 8.0, (-1.4, -0.5): 8.0}.items():
        assert density[np.searchsorted(y, py) - 1, np.searchsorted(x, px) - 1] == state
    assert result.record["output"]["bytes"] == 3 * u.nbytes
    assert result.record["output"]["bandwidth"] > 0
    assert sorted(path.name for path in result.folder.glob("out*")) == ["out.h5", "out.xdmf"]


@pytest.mark.parametrize(
    ("deck", "driver", "workers", "grid"),
    [("oblong", *team) for team in TEAMS]
    + [("box3d", "mpi", 4, "2x1x2"), ("box3d", "omp", 6, "1x3x2"), ("box3d", "hybrid", (2, 4), "2x2x2")],
)
def test_every_split_writes_the_same_file(run, deck, driver, workers, grid):
    options = ("--steps", 1, "--iterations", 5, "--output", "out.h5")
    alone = read(run("omp", deck, *options).folder / "out.h5")
    split = read(run(driver, deck, *options, "--grid", grid, workers=workers).folder / "out.h5")
    assert alone["u"].shape == {"oblong": (53, 127), "box3d": (18, 29, 37)}[deck]
    assert_close(split, alone)


@pytest.mark.parametrize(
    ("deck", "cells", "grid"),
    [("oblong", "2047x513", "2x1"), ("oblong", "1100003x2", "2x1"), ("box3d", "131x127x65", "1x2x1")],
    ids=["one rank has more pieces", "rows longer than a piece", "3D"],
)
def test_meshes_of_several_pieces(run, root, tmp_path, deck, cells, grid):
    text = (root / "tests/cases" / f"{deck}.in").read_text()
    deck = tmp_path / "deck.in"  # a million cells along x need a shorter step
    deck.write_text(text.replace("*endtea", "initial_timestep=0.001\n*endtea"))
    options = ("--cells", cells, "--iterations", 2)
    first = run("mpi", deck, *options, "--steps", 1, "--grid", grid, "--output", "out.h5", workers=2)
    again = run(
        "omp", deck, *options, "--steps", 1, "--restart", first.folder / "out.h5", "--output", "out.h5", workers=3
    )
    alone = run("omp", deck, *options, "--steps", 1, "--output", "out.h5")
    assert_close(read(first.folder / "out.h5"), read(alone.folder / "out.h5"), 1e-6)
    assert_close(read(again.folder / "out.h5"), read(first.folder / "out.h5"), 0)


def test_a_mirrored_mesh_is_written_whole(run):
    with h5py.File(run("omp", "oblong", "--mirror", "2x1", "--output", "out.h5").folder / "out.h5") as file:
        assert file["mesh/x"][-1] == pytest.approx(11)
        np.testing.assert_allclose(file["u"][...], file["u"][...][:, ::-1], atol=1e-11)


def test_a_series_has_the_first_the_last_and_every_nth_step(run, tmp_path):
    result = run("mpi", series_deck(tmp_path, "oblong", 2), workers=2)
    path = result.folder / "tea.h5"
    assert steps_of(path) == [0, 2, 4, 5]
    assert_close(read(path, 2), read(run("omp", "oblong", "--steps", 2, "--output", "out.h5").folder / "out.h5"))
    assert_close(read(path), read(path, 5), 0)
    assert result.record["output"]["bytes"] == (2 * 4 + 1) * 127 * 53 * 8


def test_a_long_series_is_described_in_full(run, tmp_path):
    folder = run("omp", series_deck(tmp_path, "oblong", 1), "--cells", "5x3", "--steps", 200).folder
    assert steps_of(folder / "tea.h5") == list(range(201))
    assert (folder / "tea.xdmf").read_text().count("<Time ") == 201
    assert (folder / "tea.h5").stat().st_size < 201 * 4096


@pytest.mark.parametrize(("deck", "bounds"), [("oblong", (-3, 4, -1, 2, 0, 0)), ("box3d", (0, 4, 0, 3, 0, 2))])
def test_vtk_reads_the_series_after_a_move(run, tmp_path, deck, bounds):
    xdmf = pytest.importorskip("vtkmodules.vtkIOXdmf2")
    from vtkmodules.util.numpy_support import vtk_to_numpy

    moved = run("omp", series_deck(tmp_path, deck, 3), "--steps", 4, "--output", "R&D 1.h5").folder.rename(
        tmp_path / "moved"
    )
    reader = xdmf.vtkXdmfReader(file_name=str(moved / "R&D 1.xdmf"))
    reader.UpdateInformation()
    times = reader.GetOutputInformation(0).Get(reader.GetExecutive().TIME_STEPS())
    assert np.array(times) / times[-1] == pytest.approx([0, 3 / 4, 1])
    for step, time in zip([0, 3, 4], times, strict=True):
        reader.UpdateTimeStep(time)
        grid = reader.GetOutputDataObject(0)
        assert grid.GetBounds() == pytest.approx(bounds)
        for name, values in read(moved / "R&D 1.h5", step).items():
            assert grid.GetNumberOfCells() == values.size
            np.testing.assert_array_equal(vtk_to_numpy(grid.GetCellData().GetArray(name)), values.ravel())


def test_serial_and_parallel_hdf5_write_the_same_data(run, build, tmp_path):
    if not (build / "parallel-hdf5").is_dir():
        pytest.skip("needs `make parallel-hdf5`, and for that libhdf5-openmpi-dev")
    assert b"libhdf5_openmpi" in (build / "parallel-hdf5/heatscale-mpi").read_bytes()
    deck = series_deck(tmp_path, "box3d", 2)
    for driver in ("mpi", "omp"):
        serial, parallel = (
            run(driver, deck, workers=2, drivers=drivers).folder / "tea.h5"
            for drivers in (build, build / "parallel-hdf5")
        )
        assert steps_of(parallel) == [0, 2, 4]
        for step in (0, 2, 4):
            assert_close(read(parallel, step), read(serial, step), 0)


@pytest.mark.parametrize(
    ("path", "cause"),
    [("missing/out.h5", "No such file"), ("folder", "not an HDF5 file"), ("notes.txt", "not an HDF5 file")],
)
def test_a_bad_path_is_refused_before_the_solve(run, tmp_path, path, cause):
    (tmp_path / "folder").mkdir()
    (tmp_path / "notes.txt").write_text("precious")
    result = run("mpi", "oblong", "--output", path, workers=2, folder=tmp_path, exit=2)
    (message,) = result.messages
    assert path in message and cause in message
    assert result.log is None
    assert (tmp_path / "notes.txt").read_text() == "precious"


@pytest.mark.parametrize("library", ["default", "mpich"])
def test_mpi_writes_into_any_folder(run, build, tmp_path, library):
    mpich = {"drivers": build / "mpich", "launcher": ["mpiexec.mpich"]}
    if library == "mpich" and not mpich["drivers"].is_dir():
        pytest.skip("needs `make mpich`")
    path = tmp_path / ("long" * 60) / "12:30/out.h5"
    path.parent.mkdir(parents=True)
    result = run("mpi", "oblong", "--output", path, workers=2, **(mpich if library == "mpich" else {}))
    assert result.record["status"] == "converged"
    assert_close(read(path), read(run("omp", "oblong", "--output", "out.h5").folder / "out.h5"))
    if library == "mpich":
        (message,) = run("mpi", "oblong", "--output", "12:30.h5", workers=2, exit=3, **mpich).messages
        assert "takes no colon" in message


def test_replacing_a_file_keeps_its_link_and_its_permissions(run, tmp_path):
    target = run("omp", "oblong", "--steps", 1, "--output", "out.h5").folder / "out.h5"
    target.chmod(0o600)
    (tmp_path / "link.h5").symlink_to(target)
    run("omp", "oblong", "--steps", 2, "--output", "link.h5", folder=tmp_path)
    assert (tmp_path / "link.h5").is_symlink()
    assert steps_of(target) == [2]
    assert target.stat().st_mode & 0o777 == 0o600
