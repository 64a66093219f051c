"""The report's closing tables, where series have MPI libraries of their own."""

from dataclasses import replace

from synthetic import MPI, Sweep

from heatscale.report import provenance
from heatscale.report.measures import Folder, measure_all


def folder_with(*libraries):
    sweep = Sweep(repeats=1)
    for number, library in enumerate(libraries):
        sweep.add(replace(MPI, label=f"series {number}"), 2, compute=1, recorded={"build": {"mpi": library}})
    return Folder(sweep.results())


def test_each_series_library_is_named_only_where_they_differ():
    alike, unlike = (provenance.launches(measure_all([folder_with("A", other)])) for other in "AB")
    assert "MPI library" not in alike.columns
    assert [(row["Series"], row["MPI library"]) for row in unlike.rows] == [("series 0", "A"), ("series 1", "B")]
