"""The report's closing tables, where series have MPI libraries of their own."""

from dataclasses import replace

from synthetic import MPI, Sweep

from heatscale.report import provenance, tables
from heatscale.report.measures import Folder, measure_all
from heatscale.results import Probe


def folder_with(*libraries):
    sweep = Sweep(repeats=1)
    for number, library in enumerate(libraries):
        sweep.add(replace(MPI, label=f"series {number}"), 2, compute=1, recorded={"build": {"mpi": library}})
    return Folder(sweep.results())


def test_each_series_library_is_named_only_where_they_differ():
    alike, unlike = (provenance.launches(measure_all([folder_with("A", other)])) for other in "AB")
    assert "MPI library" not in alike.columns
    assert [(row["Series"], row["MPI library"]) for row in unlike.rows] == [("series 0", "A"), ("series 1", "B")]


def test_probes_name_their_series_only_where_series_have_their_own():
    def table(*runtimes):
        folder = folder_with(*runtimes)
        points = [replace(point, runtime=name) for point, name in zip(folder.results.points, runtimes, strict=True)]
        probes = [
            Probe("mpi", points[0].layout, {"probe": {"bandwidth": 1e9}}, runtime=name) for name in sorted({*runtimes})
        ]
        return tables.ceilings(Folder(replace(folder.results, points=points, probes=probes)))

    assert [row["Series"] for row in table("A", "B", "A").rows] == ["series 0; series 2", "series 1"]
    assert "Series" not in table("A", "A").columns
