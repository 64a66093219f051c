"""Each back end's share of its device's bandwidth, and Pennycook's score over the devices."""

from dataclasses import dataclass

from heatscale.grouping import grouped
from heatscale.report import words
from heatscale.report.laws import performance_portability
from heatscale.report.measures import Measure, lookup
from heatscale.report.scaling import Scaling
from heatscale.report.tables import Table


@dataclass(frozen=True)
class Score:
    method: str
    back_end: str
    shares: dict[str, float]  # by device; 0 where it has no time

    @property
    def on_all(self) -> float:
        return performance_portability(list(self.shares.values()))

    @property
    def where_it_runs(self) -> float:
        return performance_portability([share for share in self.shares.values() if share])


def _device(measure: Measure) -> str:
    """A device that is no GPU is the CPU, by whatever name its runtime knows it."""
    name = lookup(measure.record, "machine.gpu") if measure.on_gpu else lookup(measure.record, "machine.cpu")
    return measure.folder.labelled(name or "unnamed")


def _compares_back_ends(measures: list[Measure]) -> bool:
    """Ranks and threads on one CPU run the same kernels, and are one back end."""
    kinds = {
        (lookup(m.record, "machine.kernels"), m.point.series.driver if lookup(m.record, "machine.gpu") else None)
        for m in measures
    }
    return len(kinds) > 1 or len({measure.folder for measure in measures}) > 1


def _shares(measures: list[Measure]) -> dict[Measure, float]:
    """Of one device, at each series' last place. A slow back end has a slow probe too, so the ceiling is the best
    that any probe reached on as many nodes, and for GPUs on as many workers."""
    shares = {}
    for line in grouped(measures, lambda measure: measure.label).values():
        last = max(line, key=lambda measure: measure.x)
        peers = [m for m in measures if m.point.layout.nodes == last.point.layout.nodes]
        peers = [m for m in peers if not last.on_gpu or m.point.workers == last.point.workers]
        ceiling = max(peer.ceilings.get("bandwidth") or 0 for peer in peers)
        if ceiling and (bandwidth := last.value("bandwidth_bytes_per_s")):
            shares[last] = bandwidth / ceiling
    return shares


def scores(scaling: Scaling) -> list[Score]:
    """Empty unless the study compares back ends or machines. Each method ends with the best on each device."""
    own = [measure for measure in scaling.measures if measure.record and not measure.folder.results.simulated]
    if not _compares_back_ends(own):
        return []
    shares = {m: share for on_one in grouped(own, _device).values() for m, share in _shares(on_one).items()}
    devices, found = list(dict.fromkeys(map(_device, shares))), []
    for (solver, preconditioner), measures in grouped(shares, lambda measure: measure.method[:2]).items():
        rows = grouped(measures, words.variant)
        if len(rows) > 1 and len(devices) > 1:
            rows["the best on each"] = measures
        for name, members in rows.items():
            best = {d: max((shares[m] for m in members if _device(m) == d), default=0.0) for d in devices}
            found.append(Score(" + ".join(filter(None, (solver, preconditioner))), name, best))
    return found


def portability_table(scaling: Scaling) -> Table:
    rows = [
        {"Method": score.method or words.NONE, "Back end": score.back_end}
        | {f"On {device}": words.percent(share) if share else "no time" for device, share in score.shares.items()}
        | {"Score": words.percent(score.on_all), "Where it runs": words.percent(score.where_it_runs)}
        for score in scores(scaling)
    ]
    return Table("Share of each device's bandwidth, and their harmonic mean (Pennycook's portability score)", rows)
