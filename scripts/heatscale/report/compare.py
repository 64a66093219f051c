"""`heatscale compare`: regressions on the same hardware; figures of merit and portability across other hardware."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from heatscale.errors import InputError
from heatscale.grouping import grouped
from heatscale.plural import counted
from heatscale.report import tables, words
from heatscale.report.causes import unlike
from heatscale.report.machines import merit_table, portability_table
from heatscale.report.measures import Folder, Measure, load_folders, measure_all
from heatscale.report.provenance import facts, machine_settings
from heatscale.report.terminal import Terminal
from heatscale.results import Point, Results
from heatscale.statistics import (
    MIN_REPEATS,
    Estimate,
    discovery_threshold,
    median_estimate,
    rank_sum_p,
    ratio_estimate,
    repeats_needed,
)


class Outcome(Enum):
    DIFFERENT = auto()
    SAME = auto()  # The interval holds 1.
    UNCONFIRMED = auto()  # It does not, but chance would do as much among so many comparisons.
    TOO_FEW = auto()


def _judge(ratio: Estimate, p_value: float, threshold: float) -> Outcome:
    if ratio.interval is None:
        return Outcome.TOO_FEW
    low, high = ratio.interval
    if low <= 1 <= high:
        return Outcome.SAME
    return Outcome.DIFFERENT if p_value <= threshold else Outcome.UNCONFIRMED


@dataclass(frozen=True)
class Change:
    old: Measure
    new: Measure
    ratio: Estimate  # new time over old
    outcome: Outcome

    def regressed(self, threshold: float) -> bool:
        return self.outcome is Outcome.DIFFERENT and self.ratio.value > 1 + threshold

    def verdict(self, threshold: float) -> str:
        if self.regressed(threshold):
            return "REGRESSION"
        direction = "slower" if self.ratio.value > 1 else "faster"
        return {
            Outcome.DIFFERENT: direction,
            Outcome.SAME: "no measurable difference",
            Outcome.UNCONFIRMED: f"perhaps {direction}",
            Outcome.TOO_FEW: "too few repeats",
        }[self.outcome]


def compare(old: Path, new: Path, threshold: float = 0.05) -> int:
    """Print the comparison. Returns 1 if a point is significantly slower, by more than `threshold`, or now fails."""
    if not 0 <= threshold < float("inf"):
        raise InputError("the threshold must be a percentage of 0 or more")
    folders = [Folder(folder.results) for folder in load_folders([old, new])]
    before, after = (folder.results for folder in folders)
    if before.simulated != after.simulated:
        raise InputError(f"{old if before.simulated else new} is simulated and the other is not: they do not compare")
    terminal = Terminal()
    for role, folder, results in (("Old", old, before), ("New", new, after)):
        terminal.line(f"{role}: {folder}, on {_machine(results)}")
    for deck in _edited_decks(before, after):
        terminal.line(f"The text of {deck} differs between the folders: the problem may not be the same.", "yellow")
    terminal.table(_differences(before, after))
    then, now = (measure_all([folder]) for folder in folders)
    if _same_hardware(before, after):
        return _find_regressions(terminal, then, now, after, threshold)
    across = [merit_table(then, now), portability_table(then, now)]
    if not any(table.rows for table in across):
        raise InputError("the folders share no study with the same name and deck, and no method in one")
    for table in across:
        terminal.table(table)
    terminal.line()
    terminal.line("The hardware differs, so nothing counts as a regression.")
    return 0


def _edited_decks(before: Results, after: Results) -> list[str]:
    """The manifest lists each deck as its name and its digest."""
    old, new = (grouped(r.inputs.get("decks", []), lambda deck: deck.rpartition(" ")[0]) for r in (before, after))
    return [name for name in old if name in new and old[name] != new[name]]


def _machine(results: Results) -> str:
    if results.simulated:
        return f"{results.machine} (SIMULATED)"
    known = facts(results)
    hardware = [known[part] for part in ("CPU", "Device") if part in known and known[part] not in results.machine]
    return f"{results.machine} ({', '.join(hardware)})" if hardware else results.machine


def _same_hardware(before: Results, after: Results) -> bool:
    """As the records tell, whatever the machine files call it. The names decide only where no record tells."""
    if before.simulated:
        old, new = ([machine_settings(each).get(key) for key in ("network", "cores")] for each in (before, after))
        return old == new and (any(old) or before.machine == after.machine)
    then, now = facts(before), facts(after)
    parts = {"CPU", "Device"} & then.keys() & now.keys()
    shared = (set(then[part].split("; ")) & set(now[part].split("; ")) for part in parts)  # One may use more devices.
    return all(shared) if parts else before.machine == after.machine


def _differences(before: Results, after: Results) -> tables.Table:
    old, new = ({"Machine's name": each.machine} | facts(each) for each in (before, after))
    if "Libraries" in old and "Libraries" in new:  # Only those that differ, of dozens.
        same = set(old["Libraries"].split()) & set(new["Libraries"].split())
        for each in (old, new):
            each["Libraries"] = " ".join(name for name in each["Libraries"].split() if name not in same)
    rows = [
        {"What": name, "Before": old.get(name) or "none stated", "After": new.get(name) or "none stated"}
        for name in old | new
        if name != "Run on" and old.get(name) != new.get(name)
    ]
    return tables.Table("What changed", rows)


def _identity(point: Point) -> Hashable:
    study, series = point.study, point.series
    return study.name, Path(study.deck).name, series.label, series.driver, series.solver, point.layout, point.cells


def _changes(old: list[Measure], new: list[Measure]) -> list[Change]:
    earlier = {(_identity(measure.point), measure.work): measure for measure in old}
    pairs = [(earlier[key], m) for m in new if (key := (_identity(m.point), m.work)) in earlier]
    p_values = [0.0 if a.exact and b.exact else rank_sum_p(a.times, b.times) for a, b in pairs]
    threshold = discovery_threshold(p_values)
    ratios = [
        Estimate.exactly(b.time.value / a.time.value) if a.exact and b.exact else ratio_estimate(b.times, a.times)
        for a, b in pairs
    ]
    return [Change(*pair, r, _judge(r, p, threshold)) for pair, r, p in zip(pairs, ratios, p_values, strict=True)]


def _find_regressions(
    terminal: Terminal, old: list[Measure], new: list[Measure], after: Results, threshold: float
) -> int:
    changes = _changes(old, new)
    lost = {_identity(measure.point) for measure in old} - {_identity(measure.point) for measure in new}
    broken = {point: reason for point, reason in after.rejections if _identity(point) in lost}
    if not changes and not broken:
        raise InputError(
            "the folders share no point with the same study, deck, series, solver, workers, mesh and settings"
        )
    title = "Simulated solve times" if after.simulated else "Solve times"
    terminal.table(tables.Table(title, [_change_row(change, threshold) for change in changes]))
    terminal.table(merit_table(old, new))
    rows = [tables.point_cells(point) | {"Reason": reason} for point, reason in broken.items()]
    terminal.table(tables.Table("REGRESSION: these points ran well before, and now every run is rejected", rows))
    terminal.line()
    for note in _notes(changes, len(old) + len(new) - 2 * len(changes) - len(broken), threshold):
        terminal.line(note)
    regressions = len(broken) + sum(change.regressed(threshold) for change in changes)
    if changes and _slower_throughout(terminal, changes, threshold):
        regressions = max(regressions, 1)
    if not regressions and all(change.outcome is Outcome.TOO_FEW for change in changes):
        raise InputError(f"too few repeats to judge any point; {MIN_REPEATS} in each folder are enough")
    count = counted(regressions, "regression") if regressions else "No significant regression"
    terminal.line(f"{count} at a threshold of {100 * threshold:g}%.", "bold red" if regressions else "bold")
    return 1 if regressions else 0


def _slower_throughout(terminal: Terminal, changes: list[Change], threshold: float) -> bool:
    """The sign test over all points, which finds a general slowdown that is too noisy to show in any one."""
    overall = median_estimate([change.ratio.value for change in changes])
    slower = overall.interval is not None and overall.interval[0] > 1 and overall.value > 1 + threshold
    verdict = ": REGRESSION across the board" if slower else ""
    terminal.line(f"The median of new / old over {counted(len(changes), 'point')} is {words.ratio(overall)}{verdict}.")
    return slower


def _change_row(change: Change, threshold: float) -> dict[str, str]:
    return tables.point_cells(change.new.point) | {
        "Old": words.seconds(change.old.time.value),
        "New": words.seconds(change.new.time.value),
        "New / old (95%)": words.ratio(change.ratio),
        "Verdict": change.verdict(threshold),
        "Chose": unlike(change.old, change.new) or words.NONE,
    }


def _notes(changes: list[Change], unmatched: int, threshold: float) -> list[str]:
    notes = []
    if unmatched:
        notes.append(f"Left out: {counted(unmatched, 'point')} with no like in the other folder.")
    undecided = (Outcome.UNCONFIRMED, Outcome.TOO_FEW)
    if suspects := sum(change.outcome in undecided and change.ratio.value > 1 + threshold for change in changes):
        notes.append(
            f"Undecided: {counted(suspects, 'point')} looked slower. More repeats would tell: a lone regression"
            f" among {len(changes)} points cannot show with fewer than {repeats_needed(len(changes))} in each folder."
        )
    return notes
