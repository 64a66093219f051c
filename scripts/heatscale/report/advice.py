"""The recommendation on each study: a topic for each method, one between the methods, and one on efficiency."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from heatscale.grouping import grouped
from heatscale.leads import Contest, contests, find_leads
from heatscale.report import words
from heatscale.report.finding import Finding, numbers
from heatscale.report.measures import Folder, Measure
from heatscale.report.scaling import Scaling, scalings
from heatscale.report.verdict import Verdict

EFFICIENCIES = (0.7, 0.5)
ABOVE_LINEAR = 1.2


@dataclass(frozen=True)
class Topic:
    heading: str
    method: str | None  # whose series it compares
    findings: list[Finding]


@dataclass(frozen=True)
class Advice:
    """On one study of one folder."""

    scaling: Scaling
    contests: list[Contest]
    topics: list[Topic]

    def heading(self, topic: Topic) -> str:
        (folder,) = self.scaling.folders
        return f"{topic.heading}, in {folder.label}" if folder.label else topic.heading


def _above_linear(scaling: Scaling, efficiencies: dict[int, tuple[Measure, float]]) -> str:
    """A sentence on an efficiency far above 100%, if the cache explains it."""
    (base, _), (peak, highest) = efficiencies[min(efficiencies)], max(efficiencies.values(), key=lambda each: each[1])
    if highest < ABOVE_LINEAR or not base.cache_load or base.in_cache or not peak.in_cache:
        return ""
    fits = min(x for x, (measure, _) in efficiencies.items() if measure.in_cache)
    return (
        f" The working set first fits the cache {words.at(scaling, [fits])}, which is why it peaks at"
        f" {words.percent(highest)}" + f" {words.at(scaling, [peak.x])}" * (peak.x != fits) + "."
    )


def _efficiency(scaling: Scaling, measures: list[Measure]) -> Finding | None:
    """Of a method's fastest series at each place."""
    fastest = {x: min(column, key=lambda m: m.time.value) for x, column in grouped(measures, lambda m: m.x).items()}
    best = {x: estimate for x in sorted(fastest) if (estimate := scaling.efficiency(fastest[x]))}
    if len(best) < 2:
        return None
    name, last = words.method(measures[0].method, scaling), max(best)
    below = {limit: next((x for x in best if best[x].value < limit), None) for limit in EFFICIENCIES}
    falls = [f"below {words.percent(limit)} {words.at(scaling, [x])}" for limit, x in below.items() if x]
    if len(falls) > 1 and len(set(below.values())) == 1:
        falls = falls[-1:]
    course = f"falls {' and '.join(falls)}" if falls else f"stays above {words.percent(EFFICIENCIES[0])}"
    interval = f" ({' to '.join(map(words.percent, ends))})" if (ends := best[last].interval) else ""
    evidence = f" {course}. It is {words.percent(best[last].value)}{interval} {words.at(scaling, [last])}."
    evidence += _above_linear(scaling, {x: (fastest[x], best[x].value) for x in best})
    data = {"of": name, "base": scaling.method_base(measures[0]).x, "at": last} | numbers(best[last], "efficiency")
    return Finding("efficiency", name, evidence, data | {f"below_{100 * limit:.0f}": x for limit, x in below.items()})


def _topics(scaling: Scaling, held: list[Contest]) -> Iterator[Topic]:
    for contest in held:
        findings = list(Verdict(scaling, contest).findings())
        if contest.method:
            name = words.method(contest.method, scaling)
            yield Topic(f"With {name}", name, findings)
        else:
            yield Topic("Between methods" + ", by the time of an iteration" * scaling.exact, None, findings)
    if falls := [finding for group in scaling.methods.values() if (finding := _efficiency(scaling, group))]:
        yield Topic("Efficiency", None, falls)


def advise(folders: Sequence[Folder], studies: list[Scaling]) -> list[Advice]:
    """Folders were not run in turns, so each is judged by itself. All share one error rate."""
    held = {f: contests(f.results.points, f.results.runs, f.results.repeats.least) for f in folders}
    find_leads([contest for each in held.values() for contest in each])
    found = []
    for folder in folders:
        for scaling in studies if len(folders) == 1 else scalings([folder]):
            own = [contest for contest in held[folder] if contest.study == scaling.study]
            found.append(Advice(scaling, own, list(_topics(scaling, own))))
    return found
