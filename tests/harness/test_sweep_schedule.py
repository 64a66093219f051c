"""The order and number of runs."""

from dataclasses import replace

from heatscale.results import Layout, Point, Repeats, Run, Series, Study
from heatscale.sweep.schedule import Schedule

STUDY = Study("strong", "strong", "deck.in")


def point(number, workers=1, **more):
    return replace(Point(number, STUDY, Series(f"s{number}", "mpi"), Layout(workers, 1, 1), (9, 9, 1)), **more)


def play(points, repeats, time_of, runs=()):
    """The rounds of a sweep in which a point's n-th run takes time_of(point, n), or fails if that is None."""
    runs, rounds, forgiven = list(runs), [], len(runs)
    while chosen := Schedule(points, repeats, runs, forgiven).next_round():
        rounds.append([each.id for each in chosen])
        for each in chosen:
            n = 1 + sum(run.point == each for run in runs)
            time = time_of(each, n)
            runs.append(Run(each, n, time, None if time else "failed", wall=1.0))
    return rounds


def counts(rounds, points):
    return [sum(each.id in ids for ids in rounds) for each in points]


def test_each_round_holds_every_point_in_a_new_order():
    rounds = play([point(n) for n in range(10)], Repeats(6, 30), lambda *_: 1.0)
    assert [sorted(ids) for ids in rounds] == [list(range(10))] * 6
    assert len({tuple(ids) for ids in rounds}) > 3


def test_a_noisy_point_and_its_rivals_go_on():
    points = [point(0), point(1), point(2, workers=2)]
    rounds = play(points, Repeats(6, 20), lambda each, n: 1.0 + n % 2 * (each.id == 0))
    assert counts(rounds, points) == [20, 20, 6]


def test_repeats_end_when_the_interval_is_tight():
    """Nine is the least count at which the interval leaves out the slowest run."""
    assert len(play([point(0)], Repeats(6, 30), lambda _, n: 2.0 if n == 1 else 1.0)) == 9


def test_the_budget_limits_only_the_further_repeats():
    assert len(play([point(0)], Repeats(6, 30, budget=10), lambda _, n: float(n))) == 10
    assert len(play([point(0)], Repeats(6, 30, budget=1), lambda _, n: float(n))) == 6


def test_a_broken_round_is_finished_first():
    points = [point(0), point(1)]
    assert play(points, Repeats(2, 2), lambda *_: 1.0, [Run(points[0], 1, 1.0), Run(points[1], 0, 1.0)])[0] == [1]


def test_two_failures_in_a_row_end_a_point_until_the_next_start():
    points = [point(0), point(1)]
    rounds = play(points, Repeats(3, 3), lambda each, n: 1.0 if each.id and n % 2 else None)
    assert counts(rounds, points) == [2, 5]
    assert play(points[:1], Repeats(1, 1), lambda *_: 1.0, [Run(points[0], n, None, "failed") for n in (1, 2)]) == [[0]]
