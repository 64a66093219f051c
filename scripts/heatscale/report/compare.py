"""`heatscale compare`: regressions on one machine, performance portability across two."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

from heatscale.errors import InputError
from heatscale.plural import counted
from heatscale.report import tables, words
from heatscale.report.laws import performance_portability
from heatscale.report.measures import Measure, grouped, lookup, measure_all
from heatscale.report.terminal import Terminal
from heatscale.report.verdict import Outcome, judge
from heatscale.results import Point, Results, load
from heatscale.statistics import (
    MIN_REPEATS,
    Estimate,
    discovery_threshold,
    median_estimate,
    rank_sum_p,
    ratio_estimate,
    repeats_needed,
)

# Runs that differ in any of these were not asked for the same thing.
WORK = (
    "problem.steps",
    "problem.timestep",
    "problem.exchange_fraction",
    "method.criterion",
    "method.eps",
    "method.fixed_iterations",
)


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
    before, after = load(old), load(new)
    if before.simulated != after.simulated:
        raise InputError(f"{old if before.simulated else new} is simulated and the other is not: they do not compare")
    terminal = Terminal()
    for role, folder, results in (("Old", old, before), ("New", new, after)):
        terminal.line(f"{role}: {folder}, on {_machine(results)}")
    for deck in _edited_decks(before, after):
        terminal.line(f"The text of {deck} differs between the folders: the problem may not be the same.", "yellow")
    if _same_machine(before, after):
        return _find_regressions(terminal, before, after, threshold)
    terminal.table(_portability(before, after))
    terminal.line()
    terminal.line("The machines differ, so nothing counts as a regression.")
    return 0


def _edited_decks(before: Results, after: Results) -> list[str]:
    """The manifest lists each deck as its name and its digest."""
    old, new = (grouped(r.inputs.get("decks", []), lambda deck: deck.rpartition(" ")[0]) for r in (before, after))
    return [name for name in old if name in new and old[name] != new[name]]


def _machine(results: Results) -> str:
    if results.simulated:
        return f"{results.machine} (SIMULATED)"
    facts = tables.facts(results)
    hardware = [facts[part] for part in ("CPU", "GPU") if part in facts and facts[part] not in results.machine]
    return f"{results.machine} ({', '.join(hardware)})" if hardware else results.machine


def _same_machine(before: Results, after: Results) -> bool:
    """The same name, and the same hardware as far as both folders tell of it."""
    old, new = tables.facts(before), tables.facts(after)
    parts = set() if before.simulated else {"CPU", "GPU"} & old.keys() & new.keys()
    return before.machine == after.machine and all(old[part] == new[part] for part in parts)


def _identity(point: Point) -> Hashable:
    study, series = point.study, point.series
    return study.name, Path(study.deck).name, series.label, series.driver, series.solver, point.layout, point.cells


def _work(measure: Measure) -> Hashable:
    return tuple(lookup(measure.record, path) for path in WORK)


def _changes(old: list[Measure], new: list[Measure]) -> list[Change]:
    earlier = {(_identity(measure.point), _work(measure)): measure for measure in old}
    pairs = [(earlier[key], m) for m in new if (key := (_identity(m.point), _work(m))) in earlier]
    p_values = [rank_sum_p(a.times, b.times) for a, b in pairs]
    threshold = discovery_threshold(p_values)
    ratios = [ratio_estimate(b.times, a.times) for a, b in pairs]
    return [Change(*pair, r, judge(r, p, threshold)) for pair, r, p in zip(pairs, ratios, p_values, strict=True)]


def _find_regressions(terminal: Terminal, before: Results, after: Results, threshold: float) -> int:
    old, new = measure_all(before), measure_all(after)
    changes = _changes(old, new)
    lost = {_identity(measure.point) for measure in old} - {_identity(measure.point) for measure in new}
    broken = {point: reason for point, reason in after.rejections if _identity(point) in lost}
    if not changes and not broken:
        raise InputError(
            "the folders share no point with the same study, deck, series, solver, workers, mesh and settings"
        )
    title = "Simulated solve times" if after.simulated else "Solve times"
    terminal.table(tables.Table(title, [_change_row(change, threshold) for change in changes]))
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


def _best_by_series(measures: list[Measure]) -> dict[str, Measure]:
    by_series = grouped(measures, lambda measure: measure.label)
    return {label: max(line, key=_rate) for label, line in by_series.items()}


def _rate(measure: Measure) -> float:
    return measure.cells / measure.time.value


def _task(measure: Measure) -> Hashable:
    """What is solved, whatever the worker count. Each mesh of a size study is a task of its own."""
    point = measure.point
    return point.study.name, Path(point.study.deck).name, measure.cells // point.copies


def _portability(before: Results, after: Results) -> tables.Table:
    old, new = (grouped(measure_all(results), _task) for results in (before, after))
    rows = [row for task in old if task in new for row in _portability_rows(old[task], new[task])]
    if not rows:
        raise InputError("the folders share no study with the same name, deck, mesh and settings")
    title = "Performance portability (Pennycook): efficiency on old, on new → their harmonic mean"
    return tables.Table(title + (", simulated" if after.simulated else ""), rows)


def _portability_rows(old: list[Measure], new: list[Measure]) -> list[dict[str, str]]:
    """Each series at its best worker count on each machine."""
    if len({_work(measure) for measure in old + new if measure.record}) > 1:
        return []
    machines = [_best_by_series(old), _best_by_series(new)]
    records = [max(map(_rate, best.values())) for best in machines]
    point = old[0].point
    rows = []
    for label in dict.fromkeys(label for best in machines for label in best):
        measures = [best.get(label) for best in machines]
        application = [_rate(m) / record if m else 0 for m, record in zip(measures, records, strict=True)]
        architectural = [m.bandwidth_share if m else 0 for m in measures]
        rows.append(
            {
                "Study": point.study.name + (f", {words.place(point)}" if point.study.kind == "size" else ""),
                "Series": label,
                "Best times": ", ".join(words.seconds(m.time.value) if m else "no result" for m in measures),
                "Of the fastest series": _harmonic(application),
                "Of the probe's bandwidth": _harmonic([share for share in architectural if share is not None]),
            }
        )
    return rows


def _harmonic(efficiencies: list[float]) -> str:
    if len(efficiencies) < 2:
        return words.NONE
    return f"{', '.join(map(words.percent, efficiencies))} → {words.percent(performance_portability(efficiencies))}"
