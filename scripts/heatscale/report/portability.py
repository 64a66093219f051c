"""Each back end's share of its device's bandwidth, and Pennycook's score over the devices."""

from dataclasses import dataclass

from heatscale.grouping import grouped
from heatscale.report import words
from heatscale.report.laws import performance_portability, raised_ceiling
from heatscale.report.measures import Measure, lookup
from heatscale.report.scaling import Scaling
from heatscale.report.tables import Table

ABOVE_PROBE = "of its fastest series, which beat the probe"


@dataclass(frozen=True)
class Score:
    method: str
    back_end: str
    shares: dict[str, float]  # by device; 0 where it has no time
    above_probe: list[str]  # the devices whose shares are of their fastest series, because that beat the probe

    @property
    def on_all(self) -> float:
        return performance_portability(list(self.shares.values()))

    @property
    def where_it_runs(self) -> float:
        return performance_portability([share for share in self.shares.values() if share] or [0])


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


def _twin(measure: Measure, own: list[Measure]) -> Measure | None:
    """The point whose record tells the bytes and the device. An outside program has none, but under fixed work it
    has the same to do as a driver with its solver."""
    if measure.record:
        return measure
    key = (measure.folder, measure.x, measure.method._replace(program=None))
    twins = (m for m in own if (m.folder, m.x, m.method) == key and lookup(m.record, "method.fixed_iterations"))
    return next(twins, None)


def _share(measure: Measure, twin: Measure, own: list[Measure]) -> float | None:
    """A slow back end has a slow probe too, so the ceiling is the best that any reached on that much of the device."""

    def hardware(each: Measure) -> tuple[str, int]:
        return _device(each), each.point.workers if each.on_gpu else each.point.layout.nodes

    ceiling = max(peer.ceilings.get("bandwidth") or 0 for peer in own if hardware(peer) == hardware(twin))
    bandwidth = twin.value("bandwidth_bytes_per_s")
    return bandwidth * twin.time.value / measure.time.value / ceiling if bandwidth and ceiling else None


def scores(scaling: Scaling) -> list[Score]:
    """Empty unless the study compares back ends or machines. Each series counts at its last place."""
    own = [measure for measure in scaling.measures if measure.record and not measure.folder.results.simulated]
    if not _compares_back_ends(own):
        return []
    shares = {
        last: (_device(twin), share)
        for *_, last in scaling.lines.values()
        if not last.folder.results.simulated and (twin := _twin(last, own)) and (share := _share(last, twin, own))
    }
    devices, found = list(dict.fromkeys(device for device, _ in shares.values())), []
    ceilings = {device: raised_ceiling(share for on, share in shares.values() if on == device) for device in devices}
    above_probe = [device for device in devices if ceilings[device] > 1]
    for method, measures in grouped(shares, lambda measure: " + ".join(filter(None, measure.method[:2]))).items():
        rows = grouped(measures, words.variant)
        if len(rows) > 1 and len(devices) > 1:
            rows["the best on each"] = [measure for measure in measures if measure.record]
        for name, members in rows.items():
            reached = [shares[member] for member in members]
            best = {device: max((share for on, share in reached if on == device), default=0.0) for device in devices}
            found.append(Score(method, name, {on: share / ceilings[on] for on, share in best.items()}, above_probe))
    return found


def _share_cells(score: Score) -> dict[str, str]:
    return {
        f"On {device}{f' ({ABOVE_PROBE})' * (device in score.above_probe)}": words.percent(share)
        if share
        else "no time"
        for device, share in score.shares.items()
    }


def portability_table(scaling: Scaling) -> Table:
    rows = [
        {"Method": score.method or words.NONE, "Back end": score.back_end}
        | _share_cells(score)
        | {"Score": words.percent(score.on_all), "Where it runs": words.percent(score.where_it_runs)}
        for score in scores(scaling)
    ]
    table = Table("Share of each device's bandwidth, and their harmonic mean (Pennycook's portability score)", rows)
    return table.without("Where it runs") if all(row["Score"] == row["Where it runs"] for row in rows) else table
