"""The report's numbers for other programs: findings.json, summary.csv, runs.csv, and JSON Lines for Extra-P."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from heatscale.report import words
from heatscale.report.advice import Advice
from heatscale.report.contents import Contents
from heatscale.report.measures import CHOICES, PHASES, QUANTITIES, Folder, Measure, lookup, quantities
from heatscale.report.portability import scores
from heatscale.report.scaling import Scaling
from heatscale.results import Point, Record
from heatscale.statistics import Estimate

Cell = str | float | None
FINDINGS_FORMAT = {"heatscale_findings": 1}


def _advice_data(advice: Advice) -> dict[str, Any]:
    (folder,) = advice.scaling.folders
    return {
        "folder": folder.label or None,
        "machine": folder.results.machine,
        "simulated": folder.results.simulated,
        "study": advice.scaling.study.name,
        "kind": advice.scaling.study.kind,
        "axis": advice.scaling.axis,
        "findings": [
            {"kind": finding.kind, "method": topic.method, "text": str(finding)} | finding.data
            for topic in advice.topics
            for finding in topic.findings
        ],
    }


def write_findings(path: Path, contents: Contents) -> None:
    portability = [
        {"study": scaling.study.name} | vars(score) | {"score": score.on_all, "where_it_runs": score.where_it_runs}
        for scaling in contents.studies
        for score in scores(scaling)
    ]
    found = {"cautions": contents.cautions, "studies": list(map(_advice_data, contents.advice))}
    text = json.dumps(FINDINGS_FORMAT | found | {"portability": portability})
    rounded = json.loads(text, parse_float=lambda digits: float(f"{float(digits):.6g}"))
    path.write_text(json.dumps(rounded, indent=1) + "\n")


def is_findings(path: Path) -> bool:
    return path.is_file() and next(iter(FINDINGS_FORMAT)).encode() in path.read_bytes()[:100]


def _with_interval(name: str, estimate: Estimate | None) -> dict[str, Cell]:
    low, high = estimate.interval if estimate and estimate.interval else (None, None)
    return {name: estimate.value if estimate else None, f"{name}_low": low, f"{name}_high": high}


def _what_ran(folder: Folder, point: Point) -> dict[str, Cell]:
    series = point.series
    return {
        "study": point.study.name,
        "kind": point.study.kind,
        "machine": folder.results.machine,
        **({"folder": folder.label} if folder.label else {}),
        "source": "simulated" if folder.results.simulated else "measured",
        "series": series.label,
        "driver": "outside" if series.outside else series.driver,
        "solver": series.solver,
        "options": " ".join(f"{name}={value}" for name, value in series.options),
        "workers": point.workers,
        **vars(point.layout),
        **dict(zip(("nx", "ny", "nz"), point.cells, strict=True)),
    }


def _choices(record: Record | None) -> dict[str, Cell]:
    return {"steps": lookup(record, "problem.steps")} | {key: lookup(record, f"method.{key}") for key in CHOICES}


def _row(scaling: Scaling, measure: Measure) -> dict[str, Cell]:
    base = scaling.speedup_base(measure)
    return {
        **_what_ran(measure.folder, measure.point),
        "runs": len(measure.times),
        "rejected": measure.rejected,
        **_with_interval("time_s", measure.time),
        "base": base.label if base else None,
        "base_time_s": base.time.value if base else None,
        **_with_interval("speedup", scaling.speedup(measure)),
        **_with_interval("efficiency", scaling.efficiency(measure)),
        **_with_interval("karp_flatt", scaling.serial_fraction(measure, scaling.method_base(measure))),
        **{quantity: measure.value(quantity) for quantity in QUANTITIES},
        "probe_bytes_per_s": measure.ceilings.get("bandwidth"),
        **_with_interval("serial_fraction", scaling.serial_fraction(measure)),
        "setup_s": measure.value("setup_s"),
        **_with_interval("updates_per_s", measure.rate),
        **_with_interval("updates_per_s_per_node", measure.node_rate),
        "expected_s": measure.expected.total if measure.expected else None,
        **_choices(measure.record),
        "slowest_host": max(measure.slowest_hosts, key=measure.slowest_hosts.__getitem__, default=None),
        "unchecked": measure.unchecked,
    }


def _spelt(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if isinstance(cell, str):
        text = words.printable(cell)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else f"{cell:.6g}"
    return cell


def _write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[Cell]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(chain([header] if header else [], rows))


def write_summary(path: Path, studies: list[Scaling]) -> None:
    rows = [_row(scaling, measure) for scaling in studies for measure in scaling.measures]
    _write_csv(path, rows[0] if rows else [], (map(_spelt, row.values()) for row in rows))


def write_runs(path: Path, folders: Sequence[Folder]) -> None:
    """Warm-up and rejected runs too. Numbers keep all their digits."""
    header: list[str] = []
    rows = []
    for folder in folders:
        points = {point.id: _what_ran(folder, point) for point in folder.results.points}
        spelt = {id: list(map(_spelt, point.values())) for id, point in points.items()}
        for run in folder.results.runs:
            own = {
                "repeat": run.repeat,
                "round": run.round or None,
                "started": lookup(run.record, "started"),
                "good": run.counts,
                "rejected": _spelt(run.rejected),
                "unchecked": _spelt(run.unchecked),
                "time_s": run.time,
                "wall_s": run.wall,
                "U": run.answer,
                **quantities(run),
                **_choices(run.record),
                "slowest_host": _spelt(lookup(run.record, "slowest.host")),
            }
            header = header or [*points[run.point.id], *own]
            rows.append([*spelt[run.point.id], *own.values()])
    _write_csv(path, header, rows)


def _extrap_lines(line: list[Measure], metric: str) -> Iterator[str]:
    phases = [phase for phase in PHASES if all(m.phases for m in line) and any(m.phases[phase] for m in line)]
    for measure in line:
        params = {"n": measure.cells} if measure.axis == "cells" else {"p": measure.point.workers}
        samples = {"solve": measure.times} | {phase: measure.samples[f"{phase}_s"] for phase in phases}
        for callpath, values in samples.items():
            rounded = [float(f"{value:.6g}") for value in values]
            yield json.dumps({"params": params, "callpath": callpath, "metric": metric, "value": rounded}) + "\n"


def write_extrap(into: Path, folders: Sequence[Folder], studies: list[Scaling]) -> list[Path]:
    """A file for each series, because Extra-P refuses a file whose call paths differ in their points."""
    into.mkdir(exist_ok=True)
    written = []
    planned = dict.fromkeys((f, p.study.name, f.labelled(p.series.label)) for f in folders for p in f.results.points)
    measured = {(scaling.study.name, label): line for scaling in studies for label, line in scaling.lines.items()}
    names = words.file_names(f"{study} {label}" for _, study, label in planned)
    for (folder, study, label), name in zip(planned, names, strict=True):
        path, metric = into / f"{name}.jsonl", "simulated time" if folder.results.simulated else "time"
        if (study, label) in measured:
            path.write_text("".join(_extrap_lines(measured[study, label], metric)))
            written.append(path)
        else:  # Later runs can reject those that an earlier report took.
            path.unlink(missing_ok=True)
    return written
