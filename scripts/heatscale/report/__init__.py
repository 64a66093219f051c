"""`heatscale report`: from a result folder to a verdict, figures and tables."""

from pathlib import Path

from heatscale.errors import InputError
from heatscale.report import exports, tables, words
from heatscale.report.chart import Subject
from heatscale.report.figures import draw_all, remove_stale
from heatscale.report.looks import assign_looks
from heatscale.report.measures import Scaling, scalings
from heatscale.report.page import Section, write_page
from heatscale.report.terminal import Terminal
from heatscale.report.verdict import verdicts
from heatscale.results import Results, load


def write_report(folder: Path) -> Path:
    """Write report.html, summary.csv, figures/ and extrap/ into a result folder, and print the gist."""
    results = load(folder)
    studies = scalings(results)
    cautions = tables.cautions(results, studies)
    page = folder / "report.html"
    try:
        exports.write_summary(folder / "summary.csv", results, studies)
        exports.write_extrap(folder / "extrap", results, studies)
        sections = _sections(results, studies, folder / "figures")
        write_page(page, results, sections, cautions)
    except OSError as error:
        raise InputError(f"cannot write {error.filename or folder}: {error.strerror}") from error
    _print(results, sections, cautions, page)
    return page


def _sections(results: Results, studies: list[Scaling], figure_folder: Path) -> list[Section]:
    # Names and looks come from the plan, so that they stay the same while a sweep fills in.
    names = dict(zip(results.studies, words.file_names(study.name for study in results.studies), strict=True))
    series_looks = assign_looks(point.series for point in results.points)
    subjects = {names[s.study]: Subject(s, series_looks, results.machine, results.simulated) for s in studies}
    figures = draw_all(subjects, figure_folder)
    remove_stale(names.values(), figures, figure_folder)
    sections = []
    for scaling, found in verdicts(studies).items():
        name = names[scaling.study]
        shown = [tables.points(scaling, found, results.simulated), tables.exchange(scaling, results.simulated)]
        sections.append(Section(name, scaling, found, figures[name], shown))
    return sections


def _print(results: Results, sections: list[Section], cautions: list[str], page: Path) -> None:
    terminal = Terminal()
    for section in sections:
        simulated = ", SIMULATED" if results.simulated else ""
        terminal.heading(f"{words.title(section.scaling)}{simulated}")
        for table in section.tables:
            terminal.table(table.without("Ranks × threads", "Nodes", "Iterations", "Against the fastest"))
        terminal.verdicts(section.verdicts)
    terminal.table(tables.rejected(results))
    terminal.line()
    for caution in cautions:
        terminal.line(caution, "yellow")
    terminal.line(f"Report: {page.absolute()}")
