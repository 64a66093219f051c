"""`heatscale report`: from result folders to a recommendation, figures and tables."""

from collections.abc import Sequence
from pathlib import Path

from heatscale.errors import InputError
from heatscale.report import exports
from heatscale.report.contents import Contents
from heatscale.report.drawing import draw_all, remove_stale
from heatscale.report.measures import load_folders
from heatscale.report.page import linked_files, write_page
from heatscale.report.terminal import Terminal
from heatscale.results import MANIFEST

PAGE, SUMMARY, RUNS, FINDINGS = "report.html", "summary.csv", "runs.csv", "findings.json"
MOST_ROWS = 40  # of a table in the terminal


def write_report(*paths: Path, output: Path | None = None) -> Path:
    """Write the report's files, by default into the one result folder, and print the gist."""
    output = _destination(paths, output)
    contents = Contents(load_folders(paths))
    try:
        output.mkdir(parents=True, exist_ok=True)
        earlier = linked_files(output / PAGE)
        exports.write_findings(output / FINDINGS, contents)
        exports.write_summary(output / SUMMARY, contents.studies)
        exports.write_runs(output / RUNS, contents.folders)
        extrap = exports.write_extrap(output / "extrap", contents.folders, contents.studies)
        figures = draw_all({section.name: section.scaling for section in contents.sections}, output / "figures")
        remove_stale(contents.names.values(), figures, output / "figures")
        write_page(output / PAGE, contents, figures, extrap)
        for path in earlier - linked_files(output / PAGE):  # The earlier report may have been of other studies.
            path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {error.filename or output}: {error.strerror}") from error
    _print(contents, output / PAGE)
    return output / PAGE


def _destination(paths: Sequence[Path], output: Path | None) -> Path:
    """Never where it would replace another sweep's report, or files that are no report's."""
    if len(paths) == 1 and (output is None or output.resolve() == paths[0].resolve()):
        return paths[0]
    if output is None:
        raise InputError("a report on several folders needs a folder of its own; name one with -o")
    if (output / MANIFEST).exists():
        raise InputError(f"{output} is a result folder, with a report of its own; name another with -o")
    taken = [name for name in (PAGE, SUMMARY, RUNS, FINDINGS, "figures", "extrap") if (output / name).exists()]
    if taken and not exports.is_findings(output / FINDINGS):
        raise InputError(f"{output / taken[0]} is not from an earlier report; name another folder with -o")
    return output


def _print(contents: Contents, page: Path) -> None:
    """The recommendation comes last, where the eye falls in a terminal."""
    terminal = Terminal()
    for section in contents.sections:
        if short := [table for table in section.points if len(table.rows) <= MOST_ROWS]:
            terminal.heading(section.title)
        for table in short:
            terminal.table(table)
    terminal.table(contents.rejected)
    for section in contents.sections:
        if section.headline or any(advice.topics for advice in section.advice):
            terminal.heading(f"Recommendation. {section.title}")
        for advice in section.advice:
            terminal.advice(advice)
        for table in section.headline:
            terminal.table(table)
    terminal.line()
    for caution in contents.cautions:
        terminal.line(caution, "yellow")
    terminal.line(f"Report: {page.absolute()}")
