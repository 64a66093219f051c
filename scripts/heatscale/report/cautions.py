"""What a reader must know before trusting a report's figures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

from heatscale.evidence import LEAST_EXACT_GAP
from heatscale.plural import counted
from heatscale.report import words
from heatscale.report.advice import Advice
from heatscale.report.causes import unlike
from heatscale.report.measures import Folder, Measure, lookup
from heatscale.report.provenance import machine_settings
from heatscale.report.scaling import Scaling
from heatscale.results import Results
from heatscale.statistics import MIN_REPEATS


def _series(measures: Sequence[Measure]) -> str:
    return words.listed(list(dict.fromkeys(words.quoted(measure.point.series.label) for measure in measures)))


def _busy(results: Results) -> Iterator[str]:
    """The load average trails by a minute, so it holds the sweep's own earlier runs, and its launcher."""
    own = max((point.workers / point.layout.nodes for point in results.points), default=0)
    loads = [load for run in results.runs if run.counts and (load := lookup(run.record, "machine.load")) is not None]
    if high := [load for load in loads if load > 1.25 * own + 1]:
        yield (
            f"The machine was busy during {len(high):,} of {counted(len(loads), 'run')}: the load average reached"
            f" {max(high):.1f}, where the sweep itself explains at most {own:.0f}. Other work may have slowed them."
        )


def _shares_a_gpu(measure: Measure) -> bool:
    """Older records do not say so themselves."""
    gpus = [(each["host"], each["gpu"]) for each in lookup(measure.record, "placement.workers") or [] if each["gpu"]]
    return measure.flagged("shared_gpu") or len(set(gpus)) < len(gpus)


def _placement(results: Results, measures: list[Measure]) -> Iterator[str]:
    if sharing := list(filter(_shares_a_gpu, measures)):
        meant = machine_settings(results).get("ranks_per_gpu", 1) > 1
        why = "as the machine file asks" if meant else "although the machine file gives each its own"
        yield f"In {_series(sharing)}, ranks share a GPU, {why}. More workers then do not mean more hardware."
    if far := [measure for measure in measures if measure.flagged("far_from_gpu")]:
        yield f"In {_series(far)}, a rank had no core near its GPU, which slows its launches and staged halos."
    if remote := [measure for measure in measures if measure.flagged("remote_memory")]:
        share = max(measure.value("remote_share") or 0 for measure in remote)
        meant = all(lookup(measure.record, "model.first_touch") == "serial" for measure in remote)
        yield (
            f"Remote memory: in {_series(remote)}, up to {words.percent(share)} of the pages lay outside their"
            f" workers' NUMA domains{', as a serial first touch leaves them' * meant}."
        )


def _slow_host(measures: list[Measure]) -> Iterator[str]:
    """Even among two equal hosts, one is the slower in 90% of 20 runs only once in 2,500 sweeps."""
    spread = [measure for measure in measures if measure.point.layout.nodes > 1]
    hosts = sum((measure.slowest_hosts for measure in spread), Counter[str]())
    for host, count in hosts.most_common(1):
        if hosts.total() >= 20 and count >= 0.9 * hosts.total():
            yield (
                f"The slowest worker was on {host} in {count:,} of {counted(hosts.total(), 'run')} on several nodes."
                " To see whether that host is slow, run: heatscale nodes"
            )


def _unlike_points(advice: Advice) -> Iterator[str]:
    scaling, name = advice.scaling, advice.scaling.study.name
    gpus = {(m.point.series.driver, gpu) for m in scaling.measures if (gpu := lookup(m.record, "machine.gpu"))}
    if len(scaling.recorded("machine.cpu")) > 1 or len(gpus) > len(dict(gpus)):  # Back ends name devices their own way.
        yield f"The points of {name} ran on more than one model of CPU or GPU."
    pairs = (pair for column in scaling.columns.values() for pair in combinations(column, 2))
    if differing := [pair for pair in pairs if unlike(*pair)]:
        (a, b), at = differing[0], words.at(scaling, (first.x for first, _ in differing))
        yield (
            f"In {name}, series of one method did not all run the same algorithm {at}, so a gap there need not be the"
            f" model's. For example {_series([a, b])}: {unlike(a, b)}."
        )
    if not all(gap.interleaved for contest in advice.contests for gap in contest.gaps.values()):
        yield f"In {name}, some series did not take turns, so a drift of the machine can pass for a gap between them."
    if scaling.study.base not in (None, scaling.base.point.series.label):
        yield f"The base that the sweep names has no good run in {name}; another stands in."


def _answers(measures: list[Measure]) -> Iterator[str]:
    if any(measure.point.series.outside for measure in measures):
        yield "An outside program reports its own time, which may hold its set-up. Its binding cannot be checked."
    for reason in dict.fromkeys(measure.unchecked for measure in measures if measure.unchecked):
        yield f"Unchecked: the answers of {_series([m for m in measures if m.unchecked == reason])}: {reason}."


def _completeness(results: Results, measures: list[Measure]) -> Iterator[str]:
    ran = {run.point.id for run in results.runs if run.counts or run.rejected}
    due = [point for point in results.points if not point.retired]
    if not measures:
        yield "No run has given a good time, so there is nothing to plot."
    if unrun := sum(point.id not in ran for point in due):
        yield f"The sweep is unfinished: {unrun} of {counted(len(due), 'point')} did not run."
    if bad := results.rejections.total():
        yield f"Left out: {counted(bad, 'rejected run')}. The table of rejected runs gives the reasons."
    if few := sum(measure.time.interval is None and not measure.exact for measure in measures):
        yield (
            f"{few} of {counted(len(measures), 'point')} had fewer than {MIN_REPEATS} good runs,"
            " too few for a 95% interval of the median."
        )


def _of_folder(results: Results, advice: list[Advice]) -> Iterator[str]:
    studies = [each.scaling for each in advice]
    measures = [measure for scaling in studies for measure in scaling.measures]
    if results.simulated:
        yield "SIMULATED: every time here comes from SimGrid on a described cluster, not from a real one."
    if any(scaling.exact for scaling in studies):
        yield (
            "The simulation computes no answer, and gives the same time in every run, so each point ran once and has no"
            f" interval. Gaps under {words.percent(LEAST_EXACT_GAP)} count as ties. The doubt lies in the model, which"
            " has no noise and no congestion beyond each node's link: confirm a narrow lead on a real machine."
        )
    if any(scaling.recorded("build.debug") for scaling in studies):
        yield "A debug build ran: its times say little."
    yield from _busy(results)
    if any(scaling.mixes_cores_and_gpus and scaling.axis == "workers" for scaling in studies):
        yield "A worker of a series on GPUs is a rank with its GPU; any other worker is one core."
    if any(scaling.fixed_iterations and len(scaling.methods) > 1 for scaling in studies):
        yield "With fixed work, methods are ranked by the cost of an iteration, not by the time to an answer."
    yield from _placement(results, measures)
    yield from _slow_host(measures)
    for each in advice:
        yield from _unlike_points(each)
    yield from _answers(measures)
    yield from _completeness(results, measures)


def _across_folders(studies: list[Scaling]) -> Iterator[str]:
    yield "These folders are separate sweeps, not interleaved. Each gets its own recommendation."
    for scaling in studies:
        if not scaling.one_problem:
            yield f"In {scaling.study.name}, the folders differ in mesh or settings: compare rates, not times."


def cautions(folders: Sequence[Folder], studies: list[Scaling], advice: list[Advice]) -> list[str]:
    found = list(_across_folders(studies)) if len(folders) > 1 else []
    for folder in folders:
        own = [each for each in advice if each.scaling.folders == [folder]]
        found += map(folder.labelled, _of_folder(folder.results, own))
    return found
