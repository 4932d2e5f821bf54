"""DeLong's interval and test, against all the pairs, midranks and simulation."""

import dataclasses
import pickle
from math import inf, isnan

import numpy as np
import pytest
from scipy.stats import norm

import fastmetrics

from . import naive


def check(fm, y, first, second, components):
    own, other = components(y, first), components(y, second)
    area, error = naive.delong(*own)
    interval, margin = fm.roc_auc_interval(y, first, confidence_level=0.9), norm.ppf(0.95) * error
    assert dataclasses.astuple(interval) == pytest.approx((area, area - margin, area + margin, error), rel=1e-12, abs=0)
    assert interval.estimate == fastmetrics.roc_auc_score(y, first)

    difference, error = naive.delong(own[0] - other[0], own[1] - other[1])
    result, margin = fm.roc_auc_test(y, first, second), norm.ppf(0.975) * error
    expected = difference, difference - margin, difference + margin, error
    assert dataclasses.astuple(result.difference) == pytest.approx(expected, rel=1e-12, abs=0)
    assert result.statistic == pytest.approx(difference / error, rel=1e-12)
    assert result.pvalue == pytest.approx(2 * norm.sf(abs(result.statistic)), rel=1e-12, abs=1e-300)


@pytest.mark.parametrize("shape", naive.SHAPES)
def test_against_all_the_pairs(fm, shape):
    y, first, second = naive.problem(1500)
    check(fm, y, naive.SHAPES[shape](first), second, naive.components_by_pairs)


@pytest.mark.large
@pytest.mark.parametrize("shape", naive.SHAPES)
def test_many_rows_against_midranks(fm, shape):
    y, first, second = naive.problem(300_000)
    with fastmetrics.config_context(num_threads=3):
        check(fm, y, naive.SHAPES[shape](first), second.astype("f4"), naive.components_by_midranks)


@pytest.mark.large
def test_strided_rows_and_threads_change_nothing(fm):
    y, first, second = naive.problem(600_000)
    with fastmetrics.config_context(num_threads=1):
        expected = fm.roc_auc_test(y[::2].copy(), first[::2].copy(), second[::2].copy())
    with fastmetrics.config_context(num_threads=4):
        assert fm.roc_auc_test(y[::2], first[::2], second[::2]) == expected


def test_intervals_cover_as_often_as_they_say():
    rng, trials, y = np.random.default_rng(0), 2000, np.arange(400) % 4 // 3
    area, weaker_area = norm.cdf(1 / np.sqrt(2)), norm.cdf(1 / np.sqrt(4))
    hits = np.zeros(2)
    for _ in range(trials):
        first = rng.normal(size=len(y)) + y
        interval = fastmetrics.roc_auc_interval(y, first)
        gap = fastmetrics.roc_auc_test(y, first, first + rng.normal(size=len(y))).difference
        hits += interval.low <= area <= interval.high, gap.low <= area - weaker_area <= gap.high
    assert hits / trials == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / trials))


def test_the_same_ranking_has_a_p_value_of_one(fm):
    y, scores, _ = naive.problem(100)
    result = fm.roc_auc_test(y, scores, 2 * scores)
    assert (result.difference, result.statistic, result.pvalue) == (fastmetrics.Interval(0, 0, 0, 0), 0, 1)


def test_a_difference_without_variance(fm):
    result = fm.roc_auc_test([0, 0, 1, 1], [4.0, 3.0, 2.0, 1.0], [1.0, 2.0, 3.0, 4.0])
    assert (result.difference.estimate, result.statistic, result.pvalue) == (-1, -inf, 0)


def test_the_interval_is_clipped(fm):
    y, scores = [0, 0, 0, 1, 1, 1], np.array([0.1, 0.2, 0.6, 0.5, 0.7, 0.9])
    assert fm.roc_auc_interval(y, scores).high == 1 and fm.roc_auc_interval(y, -scores).low == 0


@pytest.mark.parametrize(
    ("scores", "area"),
    [([0.0, -0.0], 0.5), ([0, 1e-12], 1), (np.array([0, 1e-45], "f4"), 1), ([2**53, 2**53 + 1], 1), ([20.0, 30.0], 1)],
)
def test_ties_and_near_ties(fm, scores, area):
    y, scores = [0, 1, 0, 1], np.tile(scores, 2)
    assert fm.roc_auc_interval(y, scores) == fastmetrics.Interval(area, area, area, 0)
    assert fm.group_roc_auc_score(y, scores, [0, 0, 1, 1]) == area


@pytest.mark.parametrize(("y", "area"), [([1, 1, 1], np.nan), ([0, 0, 1], 1.0)])
def test_too_few_rows_of_a_class(fm, y, area):
    with pytest.warns(fastmetrics.UndefinedMetricWarning, match="two rows of each class"):
        interval, result = fm.roc_auc_interval(y, [0.1, 0.2, 0.3]), fm.roc_auc_test(y, [0.1, 0.2, 0.3], [0.3, 0.2, 0.1])
    np.testing.assert_equal(dataclasses.astuple(interval), (area, np.nan, np.nan, np.nan))
    assert isnan(result.pvalue)


def test_results_are_frozen_and_pickle():
    result = fastmetrics.roc_auc_test(*naive.problem(50))
    assert pickle.loads(pickle.dumps(result)) == result
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.difference.low = 0
