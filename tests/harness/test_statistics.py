"""The statistics, on data with known answers: published tables, SciPy and seeded simulation."""

import math
import random
from itertools import combinations, product

import pytest
from scipy.stats import false_discovery_control, mannwhitneyu, wilcoxon

from heatscale import statistics as st
from heatscale.report import laws


@pytest.mark.parametrize(
    ("n", "ranks"),
    [(1, None), (5, None), (6, (1, 6)), (9, (2, 8)), (20, (6, 15)), (100, (40, 61))],
)
def test_the_median_interval_takes_the_tabulated_ranks(n, ranks):
    assert st.median_estimate(range(n, 0, -1)) == st.Estimate((n + 1) / 2, ranks)


def test_the_least_repeats_are_the_least_that_give_an_interval():
    assert st.median_estimate([2.0] * (st.MIN_REPEATS - 1)).relative_width == math.inf
    assert st.median_estimate([1, 2, 2, 2, 2, 4][: st.MIN_REPEATS]).relative_width == 1.5


def test_thousands_of_repeats_do_not_overflow():
    low, high = st.median_estimate(range(1, 5001)).interval
    assert (low, high) == (2431, 2570)  # n/2 -+ 1.96 sqrt(n)/2


@pytest.mark.parametrize("n", [6, 11, 30])
def test_intervals_cover_the_truth_on_skewed_data(n):
    rng = random.Random(n)
    medians = ratios = 0
    for _ in range(1000):
        a, b = ([scale * rng.expovariate(1) for _ in range(n)] for scale in (3, 1))
        low, high = st.median_estimate(b).interval
        medians += low <= math.log(2) <= high
        low, high = st.ratio_estimate(a, b).interval
        ratios += low <= 3 <= high
    assert 935 <= medians <= 995
    assert 935 <= ratios <= 975


@pytest.mark.parametrize(("m", "n"), [(3, 3), (4, 9), (12, 7), (50, 50), (80, 60)])
def test_the_rank_sum_test_agrees_with_scipy(m, n):
    rng = random.Random(m)
    a, b = [rng.gauss(0.5, 1) for _ in range(m)], [rng.gauss(0, 1) for _ in range(n)]
    method = "exact" if m * n <= st.EXACT_PAIRS else "asymptotic"
    assert st.rank_sum_p(a, b) == pytest.approx(mannwhitneyu(a, b, method=method).pvalue)


@pytest.mark.parametrize("n", [5, 8, 30, 100])
def test_the_signed_rank_law_agrees_with_scipy(n):
    rng = random.Random(n)
    differences = [rng.gauss(0.3, 1) for _ in range(n)]
    below = sum(mean <= 0 for mean in st.walsh_averages(differences))
    method = "exact" if n < 70 else "asymptotic"
    expected = wilcoxon(differences, alternative="greater", method=method, correction=True).pvalue
    assert st.signed_rank_law(n).at_most(below) == pytest.approx(expected)


def test_the_law_of_a_sum_over_places_is_that_of_all_signs_counted():
    ranks = [1, 2, 3, 1, 2, 3, 4, 5]
    sums = [sum(signs) for signs in product(*((0, rank) for rank in ranks))]
    for u in (0, 3, 10, 21):
        assert st.signed_rank_law(3, 5).at_most(u) == sum(each <= u for each in sums) / len(sums)


def test_the_paired_interval_takes_the_tabulated_rank():
    logs = [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28]
    means = st.walsh_averages(logs)
    assert st.paired_ratio(logs).interval == (math.exp(means[3]), math.exp(means[-4]))  # Critical T: 3.
    assert st.paired_ratio(logs[:5]).interval is None


def test_hochbergs_rule_steps_up():
    assert st.family_threshold([0.04, 0.04, 0.04]) == 0.04
    assert st.family_threshold([0.016, 0.04, 0.9]) == 0.016
    assert st.family_threshold([0.02, 0.04, 0.9]) == -1


def test_equal_times_are_no_evidence():
    assert st.rank_sum_p([1.0] * 20, [1.0] * 20) == 1


def test_the_ratio_interval_takes_the_tabulated_rank():
    a, b = [11, 13, 17, 19, 23, 29], [2, 3, 5, 7, 8, 9]
    ratios = sorted(x / y for x in a for y in b)
    assert st.ratio_estimate(a, b) == st.Estimate(3, (ratios[5], ratios[-6]))  # Critical U: 5.


@pytest.mark.parametrize(("m", "n"), [(3, 3), (3, 4), (1, 100)])
def test_too_few_runs_give_a_ratio_no_interval(m, n):
    assert st.ratio_estimate([4.0] * m, [2.0] * n) == st.Estimate(2)


def test_discoveries_agree_with_scipy():
    rng = random.Random(1)
    p_values = [rng.random() ** 4 for _ in range(40)]
    threshold = st.discovery_threshold(p_values)
    expected = false_discovery_control(p_values) <= st.ALPHA
    assert [p <= threshold for p in p_values] == list(expected)
    assert 0 < sum(expected) < sum(p <= st.ALPHA for p in p_values)


def test_equal_series_rarely_yield_any_discovery():
    rng = random.Random(2)
    alarms = 0
    for _ in range(400):
        groups = [[[rng.expovariate(1) for _ in range(10)] for _ in range(4)] for _ in range(4)]
        p_values = [st.rank_sum_p(a, b) for group in groups for a, b in combinations(group, 2)]
        alarms += st.discovery_threshold(p_values) >= 0
    assert alarms <= 400 * st.ALPHA  # Uncorrected, about half of these sweeps name a winner.


def test_more_comparisons_need_more_repeats():
    assert [st.repeats_needed(m) for m in (1, 6, 7, 23, 24)] == [4, 5, 6, 6, 7]


def test_karp_flatt_and_the_fit_recover_amdahls_law():
    workers = [1, 2, 4, 8, 64]
    times = [20 * (0.1 + 0.9 / p) for p in workers]
    assert laws.karp_flatt(times[0] / times[3], 8) == pytest.approx(0.1)
    fit = laws.amdahl_fit(workers, times)
    assert (fit.serial, fit.time(1), fit.misfit) == pytest.approx((2, 20, 0), abs=1e-9)


def test_no_fit_to_few_points_or_to_speed_up_above_linear():
    assert laws.amdahl_fit([1, 2, 4], [4, 2.5, 2]) is None
    assert laws.amdahl_fit([1, 2, 4, 8], [8, 3, 1, 0.4]) is None


def test_performance_portability():
    assert laws.performance_portability([1, 0.5]) == pytest.approx(2 / 3)
    assert laws.performance_portability([1, 0]) == 0
