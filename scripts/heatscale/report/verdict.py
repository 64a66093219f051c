"""Who is faster at each worker count or size, by how much, and why."""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import combinations

from heatscale.report import words
from heatscale.report.measures import PHASES, Measure, Scaling, grouped
from heatscale.statistics import MIN_REPEATS, Estimate, discovery_threshold, rank_sum_p, ratio_estimate

COMMUNICATION = ("pack", "halo_wait", "reduction", "thread_sync")
NOISY_WIDTH = 0.5  # of a ratio's interval, as a share of the ratio
WIDE_LEAD = 1.1  # An interval wholly above this is not called "no difference", even if it can be chance.
MOST_NAMES = 5  # in one sentence


class Outcome(Enum):
    DIFFERENT = auto()
    SAME = auto()  # The interval holds 1.
    UNCONFIRMED = auto()  # It does not, but chance would do as much among so many comparisons.
    TOO_FEW = auto()


def judge(ratio: Estimate, p_value: float, threshold: float) -> Outcome:
    if ratio.interval is None:
        return Outcome.TOO_FEW
    low, high = ratio.interval
    if low <= 1 <= high:
        return Outcome.SAME
    return Outcome.DIFFERENT if p_value <= threshold else Outcome.UNCONFIRMED


@dataclass(frozen=True)
class Gap:
    """A series against the one with the least median at the same place."""

    measure: Measure
    ratio: Estimate  # its time over the leader's
    outcome: Outcome

    @property
    def wide(self) -> bool:
        return self.ratio.interval is not None and self.ratio.interval[0] > WIDE_LEAD


@dataclass(frozen=True)
class Finding:
    claim: str
    evidence: str

    def __str__(self) -> str:
        return self.claim + self.evidence


@dataclass(frozen=True)
class Verdict:
    leader: Measure
    gaps: list[Gap]  # nearest first
    comparisons: int  # in the whole report
    on_cpus: "Verdict | None"  # if a GPU leads, which would otherwise hide how the CPU models compare

    @property
    def decided(self) -> bool:
        return bool(self.gaps) and all(gap.outcome is Outcome.DIFFERENT for gap in self.gaps)

    @property
    def findings(self) -> list[Finding]:
        """The main one comes first."""
        if not self.gaps:
            return [Finding("", f"Only {words.name(self.leader)} has a time here.")]
        by_outcome = grouped(self.gaps, lambda gap: gap.outcome)
        unproven = [gap for gap in self.gaps if gap.outcome in (Outcome.SAME, Outcome.UNCONFIRMED)]
        level = [gap for gap in unproven if not gap.wide]
        findings = [self._level(level)] if level else []
        findings += (self._undecided(gap) for gap in unproven if gap.wide)
        findings += map(self._too_few, by_outcome.get(Outcome.TOO_FEW, [])[:1])
        findings += map(self._faster, self._notable(by_outcome.get(Outcome.DIFFERENT, [])))
        if self.on_cpus:
            findings += [Finding(f"On CPUs: {found.claim}", found.evidence) for found in self.on_cpus.findings]
        return findings

    def _notable(self, beaten: list[Gap]) -> list[Gap]:
        """The nearest series that lost, the best of each other program or driver, and the slowest."""
        if self.on_cpus:
            return [gap for gap in beaten if gap is beaten[0] or gap.measure is self.on_cpus.leader]
        rivals = grouped(self.gaps, lambda gap: _rival(gap.measure))
        best = [group[0] for rival, group in rivals.items() if rival != _rival(self.leader)]
        return [gap for gap in beaten if gap in (beaten[0], beaten[-1], *best)]

    def _level(self, gaps: list[Gap]) -> Finding:
        names = [words.name(measure) for measure in (self.leader, *(gap.measure for gap in gaps))]
        if len(names) > MOST_NAMES:
            names[MOST_NAMES - 1 :] = [f"{len(names) - MOST_NAMES + 1} others"]
        ratio = gaps[-1].ratio
        evidence = f" between {words.listed(names)} ({'ratio' if len(gaps) == 1 else 'widest ratio'}"
        evidence += f" {words.number(ratio.value)}, 95% interval {words.interval(ratio)})."
        if any(gap.outcome is Outcome.UNCONFIRMED for gap in gaps):
            evidence += f" A lead shows, but among {self.comparisons} comparisons it can be chance."
        if max(gap.ratio.relative_width for gap in gaps) > NOISY_WIDTH:
            evidence += " The runs vary so much that a large difference could hide."
        return Finding("No measurable difference", evidence)

    def _undecided(self, gap: Gap) -> Finding:
        return Finding(
            "Undecided",
            f": {words.name(self.leader)} looks {words.factor(gap.ratio.value)} as fast as {words.name(gap.measure)}"
            f" (95% interval {words.interval(gap.ratio)}), but among {self.comparisons} comparisons that can be chance."
            " More repeats would tell.",
        )

    def _too_few(self, gap: Gap) -> Finding:
        return Finding(
            "Too few repeats for a 95% interval",
            f" ({len(gap.measure.times)} and {len(self.leader.times)}; {MIN_REPEATS} each are enough), so no verdict."
            f" {words.name(gap.measure)} took {words.factor(gap.ratio.value)} the time of {words.name(self.leader)}.",
        )

    def _faster(self, gap: Gap) -> Finding:
        return Finding(
            f"{words.name(self.leader)} is {words.factor(gap.ratio.value)} as fast as {words.name(gap.measure)}",
            f" (95% interval {words.interval(gap.ratio)}).{_explanation(self.leader, gap.measure)}",
        )


def _rival(measure: Measure) -> str:
    return measure.label if measure.point.series.outside else measure.point.series.driver


def _explanation(fast: Measure, slow: Measure) -> str:
    """The phase in which the slower series loses most.

    Ranks and threads wait for the same neighbours in phases of different names, so the phases of
    communication are weighed as one before the worst of them is named.
    """
    if not (fast.phases and slow.phases):
        return ""
    excess = {phase: spent - fast.phases[phase] for phase, spent in slow.phases.items()}
    causes = {PHASES[phase]: spent for phase, spent in excess.items() if phase not in COMMUNICATION}
    worst = max(COMMUNICATION, key=excess.__getitem__)
    causes[f"communication, mainly {PHASES[worst]}"] = sum(excess[phase] for phase in COMMUNICATION)
    cause = max(causes, key=causes.__getitem__)
    share = causes[cause] / (slow.time.value - fast.time.value)
    if share < 1 / 3:
        return " No one phase explains the gap."
    text = f" {'All' if share > 0.995 else words.percent(share)} of the gap is in {cause}"
    few, many = fast.value("iterations"), slow.value("iterations")
    if few and many and abs(many / few - 1) > 0.05:
        text += f" ({few:,.0f} iterations against {many:,.0f})"
    return text + "."


def verdicts(studies: list[Scaling]) -> dict[Scaling, list[Verdict]]:
    """The leader is picked after the times are seen, so every pair at every place counts as a comparison."""
    columns = [column for scaling in studies for column in scaling.columns.values()]
    p_values = [rank_sum_p(a.times, b.times) for column in columns for a, b in combinations(column, 2)]
    threshold = discovery_threshold(p_values)

    def verdict(column: list[Measure]) -> Verdict:
        leader, *others = sorted(column, key=lambda measure: measure.time.value)
        ratios = {other: ratio_estimate(other.times, leader.times) for other in others}
        gaps = [
            Gap(m, ratio, judge(ratio, rank_sum_p(m.times, leader.times), threshold)) for m, ratio in ratios.items()
        ]
        cpus = [measure for measure in others if not measure.on_gpu]
        return Verdict(leader, gaps, len(p_values), verdict(cpus) if leader.on_gpu and len(cpus) > 1 else None)

    return {scaling: [verdict(column) for column in scaling.columns.values()] for scaling in studies}
