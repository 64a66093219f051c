"""The report's numbers for other programs: summary.csv, and JSON Lines for Extra-P."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path

from heatscale.report import words
from heatscale.report.measures import PHASES, QUANTITIES, Measure, Scaling
from heatscale.results import Results
from heatscale.statistics import Estimate

Cell = str | float | None


def _with_interval(name: str, estimate: Estimate | None) -> dict[str, Cell]:
    low, high = estimate.interval if estimate and estimate.interval else (None, None)
    return {name: estimate.value if estimate else None, f"{name}_low": low, f"{name}_high": high}


def _row(results: Results, scaling: Scaling, measure: Measure) -> dict[str, Cell]:
    point, series = measure.point, measure.point.series
    base = scaling.speedup_base(measure)
    return {
        "study": point.study.name,
        "kind": point.study.kind,
        "machine": results.machine,
        "source": "simulated" if results.simulated else "measured",
        "series": series.label,
        "driver": "outside" if series.outside else series.driver,
        "solver": series.solver,
        "options": " ".join(f"{name}={value}" for name, value in series.options),
        "workers": point.workers,
        **vars(point.layout),
        **dict(zip(("nx", "ny", "nz"), point.cells, strict=True)),
        "runs": len(measure.times),
        "rejected": measure.rejected,
        **_with_interval("time_s", measure.time),
        "base": base.label if base else None,
        "base_time_s": base.time.value if base else None,
        **_with_interval("speedup", scaling.speedup(measure)),
        **_with_interval("efficiency", scaling.efficiency(measure)),
        **_with_interval("karp_flatt", scaling.serial_fraction(measure)),
        **{quantity: measure.value(quantity) for quantity in QUANTITIES},
        "probe_bytes_per_s": measure.ceilings.get("bandwidth"),
    }


def _spelt(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if isinstance(cell, str):
        text = words.printable(cell)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else f"{cell:.6g}"
    return cell


def write_summary(path: Path, results: Results, studies: list[Scaling]) -> None:
    rows = [_row(results, scaling, measure) for scaling in studies for measure in scaling.measures]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows(rows[:1])  # The keys of a row are the header.
        writer.writerows(map(_spelt, row.values()) for row in rows)


def _extrap_lines(line: list[Measure], metric: str) -> Iterator[str]:
    phases = [phase for phase in PHASES if all(m.phases for m in line) and any(m.phases[phase] for m in line)]
    for measure in line:
        params = {"n" if measure.point.study.kind == "size" else "p": measure.x}
        samples = {"solve": measure.times} | {phase: measure.samples[f"{phase}_s"] for phase in phases}
        for callpath, values in samples.items():
            rounded = [float(f"{value:.6g}") for value in values]
            yield json.dumps({"params": params, "callpath": callpath, "metric": metric, "value": rounded}) + "\n"


def write_extrap(folder: Path, results: Results, studies: list[Scaling]) -> None:
    """A file for each series, because Extra-P refuses a file whose call paths differ in their points."""
    folder.mkdir(exist_ok=True)
    planned = list(dict.fromkeys((point.study, point.series) for point in results.points))
    measured = {(scaling.study, series): line for scaling in studies for series, line in scaling.lines.items()}
    metric = "simulated time" if results.simulated else "time"
    for key, name in zip(planned, words.file_names(f"{study.name} {one.label}" for study, one in planned), strict=True):
        path = folder / f"{name}.jsonl"
        if key in measured:
            path.write_text("".join(_extrap_lines(measured[key], metric)))
        else:  # Later runs can outvote those that an earlier report took.
            path.unlink(missing_ok=True)
