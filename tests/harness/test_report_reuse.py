"""A report written over an earlier one."""

from synthetic import MPI, Sweep

from heatscale.cli import main
from heatscale.results import Study


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*.*")}


def test_it_leaves_nothing_of_another_sweeps_report_and_all_of_the_users_files(tmp_path):
    for name in ("first", "second"):
        sweep = Sweep(repeats=1, recorded={"traffic": {"bandwidth": None}})
        sweep.add(MPI, 1, Study(name, "strong", "problem2.in"), compute=1)
        sweep.write(tmp_path / name)
    shared = tmp_path / "shared"
    assert main(["report", str(tmp_path / "first"), "-o", str(shared)]) == 0
    before = files_under(shared)
    assert {"figures/first-scaling.pdf", "extrap/first-mpi.jsonl"} < before

    mine = {"figures/paper-scaling.pdf", "extrap/mine.jsonl"}
    for name in mine:
        (shared / name).touch()
    assert main(["report", str(tmp_path / "second"), "-o", str(shared)]) == 0
    assert files_under(shared) == {name.replace("first", "second") for name in before} | mine
