"""The ways in which a user's formula depends on the dtypes of its arrays."""

import gzip
import pickle
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._metrics.entry import published

from .examples import huber

MASK, OTHER = np.array([[1, 1, 0, 0, 1], [1, 0, 1, 0, 1]], bool)


def iou(y, p):
    return (y * p).sum() / (y + p).sum()


def in_every_mode(function, build, device, true, predicted):
    """The values of a stream of small batches, and of one that has lost a row to `nan_policy` if it can."""
    arrays, metrics = (device.put(true), device.put(predicted)), {"own": fm.metric(function)}
    evaluator = build(metrics)
    for _ in range(20):
        evaluator.update(*arrays)
    values = [pickle.loads(pickle.dumps(evaluator)).compute()["own"], evaluator.evaluate(*arrays)["own"]]
    if predicted.dtype.kind in "biu":
        return [*values, build(metrics, nan_policy="omit").evaluate(*arrays)["own"]]
    spoiled = np.append(true, true[:1]), np.append(predicted, np.array([np.nan], predicted.dtype))
    with pytest.warns(fm.UndefinedMetricWarning):
        return [*values, build(metrics, nan_policy="omit").evaluate(*map(device.put, spoiled))["own"]]


@pytest.mark.parametrize("build", [fm.RegressionEvaluator, fm.BinaryEvaluator])
@pytest.mark.parametrize("dtypes", ["??", "?f", "b?", "dd"])
@pytest.mark.parametrize(
    "function",
    [
        iou,
        lambda y, p: (y + (p > 0.5)).mean() + (y + y + p).mean() + (y + True).mean() + (y + 1).mean(),
        lambda y, p: (y.astype(float) + p).mean() + (np.where(p > 0, y, p) + np.maximum(y, p)).mean(),
    ],
)
def test_booleans_add_as_in_numpy(function, dtypes, build, device):
    true, predicted = MASK.astype(dtypes[0]), OTHER.astype(dtypes[1])
    expected = pytest.approx(function(true, predicted), rel=1e-6)
    assert fm.metric(function)(device.put(true), device.put(predicted)) == expected
    assert in_every_mode(function, build, device, true, predicted) == [expected] * 3


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", ml_dtypes.bfloat16])
def test_a_number_is_rounded_to_the_dtype_that_it_is_compared_with(dtype, device):
    def hits(y_true, y_pred, limit=0.1):
        return (y_pred >= 0.7).mean() + 4 * (limit == np.abs(y_true)).mean() + 16 * np.greater(0.7, y_pred).mean()

    true, predicted = np.array([-0.1, 0.3], dtype), np.array([0.7, 0.7], dtype)
    assert fm.metric(hits)(device.put(true), device.put(predicted)) == 3
    assert in_every_mode(hits, fm.RegressionEvaluator, device, true, predicted) == [3] * 3


def test_each_input_has_its_own_rounding_and_a_converted_one_has_none():
    narrow, wide = np.float32([0.7]), np.float32([0.7]).astype(float)
    both = fm.metric(lambda y, p: (y >= 0.7).sum() + 2 * (p >= 0.7).sum() + 4 * (p.astype(float) >= 0.7).sum())
    assert [both(narrow, wide), both(wide, narrow)] == [1, 2]
    evaluator = fm.RegressionEvaluator({"both": both})
    evaluator.update(wide, narrow)
    assert pickle.loads(pickle.dumps(evaluator)).compute() == {"both": 2}


@pytest.mark.parametrize("build", [fm.BinaryEvaluator, partial(fm.MultilabelEvaluator, n_labels=1)])
def test_the_sigmoid_of_a_logit_is_compared_as_it_is(build):
    logits = np.array([[0.847]], ml_dtypes.bfloat16)  # whose sigmoid is 0.70008, while 0.7005 rounds to 0.69922
    evaluator = build({"own": fm.metric(lambda y_true, y_pred: (y_pred >= 0.7005).sum())}, from_logits=True)
    assert evaluator.evaluate([[1]], logits) == {"own": 0}


@pytest.mark.parametrize("large", [np.array([2**53, 2**53 + 1]), np.array([1, -(2**63)]), np.uint64([1, 2**63])])
def test_integers_that_would_be_rounded_are_refused(large, device):
    metric, small = fm.metric(lambda y, p: (y == p).mean()), np.ones(2, large.dtype)
    for name, arrays in (("y_true", (large, small)), ("y_pred", (small, large))):
        for call in (metric, fm.RegressionEvaluator([metric]).evaluate):
            with pytest.raises(ValueError, match=rf"{name} must hold no integer of 2\*\*53"):
                call(*map(device.put, arrays))
    assert metric(device.put(large.astype(float)), device.put(large.astype(float))) == 1
    assert metric(device.put(np.array([2**53 - 1])), device.put(np.array([2**53 - 2]))) == 0


@pytest.mark.parametrize("build", [fm.RegressionEvaluator, fm.BinaryEvaluator])
def test_a_refused_integer_loses_no_state(build):
    evaluator, bits = build({"own": fm.metric(lambda y, p: p.sum())}), np.array([0, 1])
    for _ in range(3):
        evaluator.update(bits, bits)
    with pytest.raises(ValueError, match=r"2\*\*53"):
        evaluator.update(bits, bits << 60)
    assert evaluator.compute() == {"own": 3}


def test_on_dask():
    da = pytest.importorskip("dask.array")
    masks = [da.from_array(mask, chunks=2) for mask in (MASK, OTHER)]
    assert fm.metric(iou)(*masks) == fm.RegressionEvaluator([fm.metric(iou)]).evaluate(*masks)["iou"] == 0.5
    with pytest.raises(ValueError, match=r"2\*\*53"):
        fm.metric(iou)(masks[0], masks[1].astype(np.int64) << 60)


def test_the_values_of_an_option_do_not_collide_in_a_cache():
    declare, task = published(fm.metric(huber)).declaration.declare, fm.RegressionEvaluator()._task.info
    assert len({hash(declare(task, delta=delta).needs) for delta in range(1, 51)}) == 50


def test_states_from_before_perplexity_had_sums_of_its_own_still_open():
    """Each has the log loss, perplexity and, if it is binary, a user's formula."""
    for pickled, expected in pickle.loads(gzip.decompress((Path(__file__).parent / "released.pickle.gz").read_bytes())):
        assert pickle.loads(pickled).compute() == pytest.approx(expected, rel=1e-12)
