"""How often the verdict is right, over many sweeps played through the real schedule with made-up times.

The quick trials can only catch a gross error. The exhaustive ones hold the rates that docs/statistics.md states.
"""

import math
import random
from dataclasses import replace
from unittest import mock

import pytest
from scipy.stats import binom
from synthetic import CORES, NODES, STRONG, WEAK

from heatscale.leads import contests, find_leads
from heatscale.report.choice import crossovers, stretches
from heatscale.results import Layout, Point, Repeats, Run, Series
from heatscale.sweep.schedule import Schedule

FIXED, ADAPTIVE = Repeats(8, 8), Repeats(8, 24, budget=math.inf)


def normal(rng, _):
    return rng.gauss(0, 0.05)


def drift(rng, runs):
    """The machine slows by a tenth every hundred runs, and swings by as much within a round."""
    return rng.gauss(0, 0.02) + 0.001 * runs + 0.1 * math.sin(runs / 5)


def outliers(rng, _):
    return rng.gauss(0, 0.05) + (rng.random() < 0.1) * rng.expovariate(1)


def two_modes(rng, _):
    return rng.gauss(0, 0.01) + (rng.random() < 0.4) * 0.3


def all_three(rng, runs):
    return drift(rng, runs) + outliers(rng, runs) + two_modes(rng, runs)


def plan(series, nodes=NODES, studies=(STRONG,), solvers=("cg",)):
    layouts = [Layout(CORES * count, 1, count) for count in nodes]
    every = [Series(f"{solver} {n}", "mpi", solver) for solver in solvers for n in range(series)]
    triples = [(study, one, layout) for study in studies for one in every for layout in layouts]
    return [Point(id, *triple, (9, 9, 1)) for id, triple in enumerate(triples)]


def sweep(points, repeats, noise, seed, factor=lambda point: 1):
    """Its contests, with their leads."""
    rng, runs, number = random.Random(seed), [], 0
    while chosen := Schedule(points, repeats, runs).next_round():
        number += 1
        chosen.sort(key=lambda point: point.id)  # The schedule's own shuffle has no seed.
        for point in rng.sample(chosen, len(chosen)):
            time = factor(point) / point.layout.nodes * math.exp(noise(rng, len(runs)))
            runs.append(Run(point, number, time, round=number))
    return find_leads(contests(points, runs, repeats.least))


def first_is_slower(gap):
    return lambda point: 1 + gap * (point.series.label == "cg 0")


def trials(quick, full):
    return pytest.mark.parametrize("count", [quick, pytest.param(full, marks=pytest.mark.exhaustive)])


def rate(count, happens):
    found = sum(map(happens, range(count))) / count
    print(f"{found:.1%} of {count}")
    return found


@trials(60, 2000)
@pytest.mark.parametrize("series", [2, 4])
def test_a_gap_of_5_percent_over_seven_node_counts_is_found(count, series):
    def found(seed):
        (contest,) = sweep(plan(series), FIXED, normal, seed, first_is_slower(0.05))
        return any(lead.slow is contest.lines[0] for lead in contest.leads)

    assert rate(count, found) >= 0.9


@trials(40, 1000)
def test_drift_cancels(count):
    """Each round is up to twice as slow as the others, which hides the gap from a test that ignores rounds."""

    def by_round(rng, runs):
        return rng.gauss(0, 0.05) + 0.1 * (runs // 14)

    assert rate(count, lambda seed: bool(sweep(plan(2), FIXED, by_round, seed, first_is_slower(0.05))[0].leads)) >= 0.9


@trials(30, 1000)
def test_a_crossover_is_found_where_it_is(count):
    def factor(point):
        return 1.15 if (point.series.label == "cg 0") == (point.layout.nodes >= 8) else 1

    def found(seed):
        (contest,) = sweep(plan(2), FIXED, normal, seed, factor)
        changes = crossovers(contest, stretches(contest))
        return [(each.old, each.last <= 4, each.first >= 8) for each in changes] == [(contest.lines[0], True, True)]

    assert rate(count, found) >= 0.9


@trials(60, 2000)
@pytest.mark.parametrize("noise", [normal, drift, outliers, two_modes])
def test_equal_series_rarely_have_a_winner(count, noise):
    assert rate(count, lambda seed: bool(sweep(plan(2), FIXED, noise, seed)[0].leads)) <= allowed(count)


@trials(60, 2000)
@pytest.mark.parametrize("noise", [normal, drift, all_three])
def test_nor_when_the_sweep_stops_at_its_first_verdict(count, noise):
    """The worst case for a test that is repeated: no interval is too wide, and no tie is ever close enough."""

    def has_winner(seed):
        return bool(sweep(plan(2, [1]), replace(ADAPTIVE, precision=0), noise, seed)[0].leads)

    with mock.patch.object(Schedule, "_tight", return_value=True):
        assert rate(count, has_winner) <= allowed(count)


@pytest.mark.exhaustive
@pytest.mark.parametrize("noise", [normal, drift, outliers, two_modes, all_three])
def test_nor_with_the_sweeps_own_stopping_rule(noise):
    assert rate(600, lambda seed: bool(sweep(plan(2), ADAPTIVE, noise, seed)[0].leads)) <= 0.05


@trials(10, 600)
def test_true_gaps_elsewhere_do_not_set_equal_series_apart(count):
    points = plan(4, studies=(STRONG, WEAK), solvers=("cg", "mgcg"))

    def false_claim(seed):
        leads = [lead for each in sweep(points, FIXED, all_three, seed, first_is_slower(0.5)) for lead in each.leads]
        assert leads
        return any(lead.slow.series.label != "cg 0" for lead in leads)

    assert rate(count, false_claim) <= allowed(count)


@trials(10, 500)
def test_further_repeats_settle_a_gap_of_10_percent_at_one_place(count):
    """As in the quick sweep on two cores: three series at two places in two studies, of which one point is slower."""
    points = [replace(p, layout=Layout(p.layout.nodes, 1, 1)) for p in plan(3, (1, 2), (STRONG, WEAK))]

    def found(seed):
        slowed = sweep(points, Repeats(6, 24, budget=math.inf), quiet, seed, lambda point: 1.1 if point.id == 1 else 1)
        return bool(slowed[0].beaten[2][slowed[0].lines[0]])

    def quiet(rng, _):
        return rng.gauss(0, 0.03)

    assert rate(count, found) >= 0.9


@pytest.mark.parametrize(("gap", "goes_on"), [(0, False), (1, True)])
def test_tight_times_go_on_only_while_a_gap_is_unproven(gap, goes_on):
    """Six rounds cannot prove even a clear gap among so many pairs. They can show that there is none."""
    (contest,) = sweep(plan(7, [1]), Repeats(6, 24), lambda rng, _: rng.gauss(0, 0.002), 1, first_is_slower(gap))
    (rounds,) = {len(line.runs[CORES]) for line in contest.lines}
    assert (6 < rounds < 24, bool(contest.leads)) == (goes_on, goes_on)


def test_a_job_that_is_done_is_done_whatever_the_other_node_counts_find():
    points, repeats, rng, runs = plan(3, (1, 2, 4)), Repeats(6, 24, 0.1, math.inf), random.Random(1), []
    for nodes in (1, 2, 4):
        own = [point for point in points if point.layout.nodes == nodes]
        while chosen := Schedule(own, repeats, runs, planned=points).next_round():
            for point in sorted(chosen, key=lambda point: point.id):
                number = 1 + sum(run.point is point for run in runs)
                runs.append(Run(point, number, first_is_slower(0.2)(point) * rng.gauss(1, 0.01), round=number))
    assert len(runs) > 6 * len(points)
    assert Schedule(points, repeats, runs).due() == []


def allowed(count):
    """5%; in a quick trial, what a true rate of 5% stays within 99 times in 100."""
    return 0.05 if count > 100 else binom.ppf(0.99, count, 0.05) / count
