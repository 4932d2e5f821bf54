"""Kendall's tau and Harrell's C, against SciPy and against every pair in turn."""

import pickle

import numpy as np
import pytest
import scipy.stats

import fastmetrics
from fastmetrics._aggregations import pairs, waves
from fastmetrics._backends.cpu.pairs import merging

from .compare import reference

BOTH = [fastmetrics.kendall_corrcoef, fastmetrics.concordance_index]


def close(expected):
    return pytest.approx(expected, rel=1e-12, abs=1e-15, nan_ok=True)


def study(rows, levels=12, seed=0):
    """Times and predictions that tie heavily, with a third of the rows censored, and whole weights."""
    rng = np.random.default_rng(seed)
    times = rng.integers(-levels, levels, rows).astype(float)
    return (
        times,
        times // 2 + rng.integers(levels, size=rows),
        rng.random(rows) < 0.67,
        rng.integers(4, size=rows) * 1.0,
    )


@pytest.fixture
def short_blocks(monkeypatch):
    """A few hundred rows then take every level of the threaded merge."""
    monkeypatch.setattr(merging, "BLOCK_ROWS", 16)


@pytest.mark.parametrize(("rows", "levels"), [(5, 12), (17, 3), (64, 1000), (333, 12)])
def test_against_scipy_and_the_definition(fm, short_blocks, rows, levels):
    times, predicted, event, weights = study(rows, levels)
    repeated = [each.repeat(weights.astype(int)) for each in (times, predicted)]
    assert fm.kendall_corrcoef(times, predicted) == close(scipy.stats.kendalltau(times, predicted).statistic)
    tau = fm.kendall_corrcoef(times, predicted, sample_weight=weights)
    assert tau == close(scipy.stats.kendalltau(*repeated).statistic)
    for options in ({}, {"event": event}, {"event": event, "sample_weight": weights}):
        expected = reference("concordance_index")(times, predicted, **options)
        assert fm.concordance_index(times, predicted, **options) == close(expected)


def test_a_row_that_is_censored_at_an_event_outlasts_it(fm):
    assert fm.concordance_index([1, 1, 1], [0.0, 1.0, 0.0], event=[1, 0, 0]) == 0.75
    with pytest.warns(fastmetrics.UndefinedMetricWarning, match="outlasts"):
        assert np.isnan(fm.concordance_index([1, 2, 2], [0.0, 1.0, 2.0], event=[0, 1, 1]))


def test_values_keep_their_order_to_the_last_bit(fm):
    values = np.array([-1e300, -5e-324, 0.0, 5e-324, 1.0, 1 + 2**-52, 1 + 2**-51, 1e300])
    order = np.random.default_rng(0).permutation(8)
    assert fm.kendall_corrcoef(values[order], order) == 1
    assert fm.kendall_corrcoef(np.float32([-0.0, 0.0, 1e-45, -1e-45]), np.int8([0, 0, 1, -1])) == 1


def test_more_than_2_to_the_32_pairs():
    times, predicted, event, _ = study(200_000)
    assert fastmetrics.kendall_corrcoef(times, predicted) == close(scipy.stats.kendalltau(times, predicted).statistic)
    distinct, counts = np.unique([times, predicted, event], axis=1, return_counts=True)
    expected = reference("concordance_index")(*distinct[:2], event=distinct[2], sample_weight=counts)
    assert fastmetrics.concordance_index(times, predicted, event=event) == close(expected)
    assert fastmetrics.kendall_corrcoef(np.arange(200_000), -np.arange(200_000)) == -1


def test_events_in_a_stream_by_group(device, short_blocks):
    times, predicted, event, weights = study(150)
    times[::7], groups = -99, np.arange(150) % 4 // 2 + (np.arange(150) > 140) * 2
    evaluator = fastmetrics.RegressionEvaluator(BOTH, ignore_index=-99)
    for rows in np.array_split(np.arange(150), 3):
        *arrays, keys, own = (device.put(each[rows]) for each in (times, predicted, weights, groups, event))
        evaluator.update(*arrays, groups=keys, columns={"event": own})
        evaluator = pickle.loads(pickle.dumps(evaluator))

    def expected(rows):
        rows = rows & (times != -99)
        index = reference("concordance_index")
        return index(times[rows], predicted[rows], event=event[rows], sample_weight=weights[rows])

    assert evaluator.compute()["concordance_index"] == close(expected(True))
    table = evaluator.compute_by()
    assert table["concordance_index"].tolist() == close([expected(groups == key) for key in range(4)])


def test_events_on_dask(monkeypatch):
    da = pytest.importorskip("dask.array")
    monkeypatch.setattr(waves, "RANGE_ROWS", 40)
    times, predicted, event, groups = study(150)
    *spread, own, keys = (da.from_array(each, chunks=40) for each in (times, predicted, event, groups))
    evaluator = fastmetrics.RegressionEvaluator(BOTH)
    expected = evaluator.evaluate_by(times, predicted, groups=groups, columns={"event": event})
    assert fastmetrics.concordance_index(*spread, event=own) == fastmetrics.concordance_index(
        times, predicted, event=event
    )
    monkeypatch.setattr(pairs, "MAX_GATHERED_ROWS", 100)
    table = evaluator.evaluate_by(*spread, groups=keys, columns={"event": own})
    assert {name: own.tolist() for name, own in table.items()} == {name: own.tolist() for name, own in expected.items()}
    with pytest.raises(ValueError, match="at most 100 rows"):
        fastmetrics.kendall_corrcoef(*spread)


def test_bad_events_are_refused_and_lose_no_state(fm):
    with pytest.raises(ValueError, match=r"event must hold 1 where.*2 at position 1"):
        fm.concordance_index([1, 2], [1, 2], event=[1, 2])
    with pytest.raises(ValueError, match="event has 1"):
        fm.concordance_index([1, 2], [1, 2], event=[1])
    evaluator = fastmetrics.RegressionEvaluator(BOTH)
    evaluator.update([1, 2], [1, 2], columns={"event": [1, 0]})
    with pytest.raises(ValueError, match="event must hold"):
        evaluator.update([3, 4], [0, 0], columns={"event": [1, np.nan]})
    with pytest.raises(ValueError, match="every batch"):
        evaluator.update([3, 4], [0, 0])
    with pytest.raises(ValueError, match="the name must be 'event'"):
        evaluator.evaluate([3, 4], [0, 0], columns={"observed": [1, 0]})
    assert list(evaluator.compute().values()) == [1, 1]
