"""Two machines side by side: each method's figure of merit, and each series' performance portability."""

from collections.abc import Hashable
from pathlib import Path

from heatscale.grouping import grouped
from heatscale.report import tables, words
from heatscale.report.laws import performance_portability, raised_ceiling
from heatscale.report.measures import Measure, study_key


def _simulated(measures: list[Measure]) -> str:
    return ", simulated" * any(measure.folder.results.simulated for measure in measures)


def _merit_rows(old: list[Measure], new: list[Measure]) -> list[dict[str, str]]:
    """Of one method: its best series on each node count that both ran, or failing that its best of all."""
    machines = [grouped(each, lambda measure: measure.point.layout.nodes) for each in (old, new)]
    pairs = [(machines[0][nodes], machines[1][nodes]) for nodes in sorted(machines[0].keys() & machines[1].keys())]
    rows = []
    for pair in pairs or [(old, new)]:
        then, now = (max(each, key=lambda measure: measure.rate.value if measure.rate else 0) for each in pair)
        nodes = [measure.point.layout.nodes for measure in (then, now)]
        per_node = ", ".join(tables.spelt(measure.node_rate, words.large) for measure in (then, now))
        rows.append(
            {
                "Study": now.point.study.name,
                "Method": " + ".join(filter(None, now.method[:2])),
                "Nodes": ", ".join(map(str, dict.fromkeys(nodes))),
                "Series": "; ".join(dict.fromkeys(map(words.variant, (then, now)))),
                "Old": tables.spelt(then.rate, words.large),
                "New": tables.spelt(now.rate, words.large),
                "Per node": per_node if max(nodes) > 1 else words.NONE,
                "New / old (95%)": words.ratio(tables.rate_ratio(now, then)),
            }
        )
    return rows


def merit_table(before: list[Measure], after: list[Measure]) -> tables.Table:
    """A rate compares where the meshes differ, as they do in sweeps that size themselves to the machine."""
    old, new = (
        grouped((m for m in each if m.rate), lambda m: (study_key(m.point), m.method[:2])) for each in (before, after)
    )
    rows = [row for key in old if key in new for row in _merit_rows(old[key], new[key])]
    return tables.Table(f"Cell updates a second, each method at its best{_simulated(after)}", rows)


def _bandwidth_share(measure: Measure) -> float | None:
    bandwidth, ceiling = measure.value("bandwidth_bytes_per_s"), measure.ceilings.get("bandwidth")
    return bandwidth / ceiling if bandwidth and ceiling else None


def _bandwidth_shares(best: dict[str, Measure]) -> dict[str, float | None]:
    """Of one machine's series. None where there is no probe or no record."""
    shares = {label: _bandwidth_share(measure) for label, measure in best.items()}
    ceiling = raised_ceiling(filter(None, shares.values()))
    return {label: share and share / ceiling for label, share in shares.items()}


def _best_by_series(measures: list[Measure]) -> dict[str, Measure]:
    by_series = grouped(measures, lambda measure: measure.label)
    return {label: max(line, key=_rate) for label, line in by_series.items()}


def _rate(measure: Measure) -> float:
    return measure.cells / measure.time.value


def _task(measure: Measure) -> Hashable:
    """What is solved, whatever the worker count. Each mesh of a size study is a task of its own."""
    point = measure.point
    return point.study.name, Path(point.study.deck).name, measure.cells // point.copies


def portability_table(before: list[Measure], after: list[Measure]) -> tables.Table:
    old, new = grouped(before, _task), grouped(after, _task)
    rows = [row for task in old if task in new for row in _portability_rows(old[task], new[task])]
    title = "Performance portability (Pennycook): efficiency on old, on new → their harmonic mean"
    return tables.Table(title + _simulated(after), rows)


def _portability_rows(old: list[Measure], new: list[Measure]) -> list[dict[str, str]]:
    """Each series at its best worker count on each machine."""
    if len({measure.work for measure in old + new if measure.record}) > 1:
        return []
    machines = [_best_by_series(old), _best_by_series(new)]
    records = [max(map(_rate, best.values())) for best in machines]
    shares, point = list(map(_bandwidth_shares, machines)), old[0].point
    rows = []
    for label in dict.fromkeys(label for best in machines for label in best):
        measures = [best.get(label) for best in machines]
        application = [_rate(m) / record if m else 0 for m, record in zip(measures, records, strict=True)]
        architectural = [of_machine.get(label, 0) for of_machine in shares]
        rows.append(
            {
                "Study": point.study.name + (f", {words.planned_place(point)}" if point.study.kind == "size" else ""),
                "Series": label,
                "Best times": ", ".join(words.seconds(m.time.value) if m else "no result" for m in measures),
                "Of the fastest series": _harmonic(application),
                "Of the best bandwidth": _harmonic([share for share in architectural if share is not None]),
            }
        )
    return rows


def _harmonic(efficiencies: list[float]) -> str:
    if len(efficiencies) < 2:
        return words.NONE
    return f"{', '.join(map(words.percent, efficiencies))} → {words.percent(performance_portability(efficiencies))}"
