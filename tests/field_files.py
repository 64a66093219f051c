"""Reading and comparing the HDF5 files that runs write."""

from pathlib import Path

import h5py
import numpy as np

ENDLESS = ("problem1", "--cells", "100x100", "--steps", "100000000")  # a deck and its options
FIELDS = ("u", "density", "energy")


def series_deck(folder, case, frequency):
    """A copy of a test case that writes every `frequency` steps."""
    text = (Path(__file__).parent / "cases" / f"{case}.in").read_text()
    path = folder / f"{case}-series.in"
    path.write_text(text.replace("*endtea", f"visit_frequency={frequency}\n*endtea"))
    return path


def steps_of(path):
    with h5py.File(path, locking=False) as file:
        return [int(group.attrs["step"]) for group in file["steps"].values()]


def read(path, step=None):
    """The fields of one step, by default the latest."""
    with h5py.File(path) as file:
        group = file if step is None else file[f"steps/{step:06d}"]
        return {name: group[name][...] for name in FIELDS}


def assert_close(fields, reference, tolerance=1e-10):
    """Each cell agrees to `tolerance` times the field's greatest value."""
    for name, values in reference.items():
        assert np.isfinite(values).all()
        np.testing.assert_allclose(fields[name], values, rtol=0, atol=tolerance * values.max(), strict=True)
