"""`fm.count_metric`."""

import inspect
import pickle
from functools import partial

import numpy as np
import pytest

import fastmetrics as fm

from ..metrics.catalogue import CASES, make_data
from ..metrics.compare import assert_close, observe
from . import examples


@fm.count_metric
def recall(tp, fp, fn, tn):
    return tp / (tp + fn)


@fm.count_metric
def profit(tp, fp, fn, tn, *, gain=5.0, cost=1.0):
    return gain * tp - cost * fp


def counts_of(true, predicted, weights):
    return [weights[(true == one) & (predicted == other)].sum() for one, other in ((1, 1), (0, 1), (1, 0), (0, 0))]


def test_it_is_given_float64_arrays_of_the_counts_in_order():
    given = []

    @fm.count_metric
    def digits(tp, fp, fn, tn):
        given.extend((type(each), each.dtype) for each in (tp, fp, fn, tn))
        return 1000 * tp + 100 * fp + 10 * fn + tn

    found = digits(np.repeat([1, 0, 1, 0], [1, 2, 3, 4]), np.repeat([1, 1, 0, 0], [1, 2, 3, 4]))
    assert type(found) is float and found == 1234
    assert set(given) == {(np.ndarray, np.dtype(np.float64))}


@pytest.mark.parametrize(
    "function",
    [
        lambda tn, fp, fn, tp: 1000 * tp + 100 * fp + 10 * fn + tn,
        lambda TP, TN, FP, FN: 1000 * TP + 100 * FP + 10 * FN + TN,
        lambda tn, fp, _, tp: 1000 * tp + 100 * fp + 30 + tn,
        lambda _tn, fp, __, tp: 1000 * tp + 100 * fp + 30 + _tn,
    ],
)
def test_the_usual_names_may_come_in_any_order(function):
    true, predicted = np.repeat([[1, 0, 1, 0], [1, 1, 0, 0]], [1, 2, 3, 4], axis=1)
    assert fm.count_metric(function)(true, predicted) == 1234
    assert fm.count_metric(function)([true], [predicted], average="samples") == 1234


def test_it_has_the_arguments_of_recall_score_and_its_own():
    expected = [*inspect.signature(fm.recall_score).parameters, "gain", "cost"]
    assert list(inspect.signature(profit).parameters) == expected
    assert profit(y_true=["a", "b", "b"], y_pred=["a", "a", "b"], pos_label="a", cost=2) == 3
    with pytest.raises(ValueError, match=r"average must be.* in profit"):
        profit([0, 1], [0, 1], average="mean")
    with pytest.raises(TypeError, match="price"):
        profit([0, 1], [0, 1], price=2)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("case", [case for case in CASES if case.name == "recall_score"], ids=str)
def test_averages_and_zero_division_are_those_of_recall_score(case, weighted, device):
    arrays = list(map(device.put, make_data(case.kind)))
    options = case.options | ({"sample_weight": device.put(np.arange(60) % 4 / 2)} if weighted else {})
    found, expected = (observe(metric, *arrays, **options) for metric in (recall, fm.recall_score))
    assert_close(device.get(found.result), device.get(expected.result))
    assert found.warnings == expected.warnings


def test_nan_follows_zero_division_and_infinity_stays():
    for stand_in in (0.0, 1.0, np.nan):
        assert_close(recall([0, 0], [0, 1], zero_division=stand_in), stand_in)
    with pytest.warns(fm.UndefinedMetricWarning, match=r"recall is undefined.*zero_division"):
        assert recall([0, 0], [0, 1]) == 0
    assert fm.count_metric(lambda tp, fp, fn, tn: tp / fp)([0, 1], [0, 1]) == np.inf


def test_it_may_use_any_function_unless_it_scores_each_row():
    angle = fm.count_metric(lambda tp, fp, fn, tn: np.arctan2(tp, fp))
    assert_close(angle([0, 1], [1, 1]), np.pi / 4)
    with pytest.raises(TypeError, match=r"np\.arctan2"):
        angle(*make_data("multilabel"), average="samples")


def test_it_may_change_its_arrays():
    @fm.count_metric
    def smoothed(tp, fp, fn, tn):
        tp += 1
        return tp

    report = fm.BinaryEvaluator({"first": smoothed, "second": smoothed, "f1": fm.f1_score}).evaluate([0, 1], [1, 1])
    assert report == {"first": 2, "second": 2, "f1": 2 / 3}


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda tp, fp, fn, tn: tp.sum(), "element by element"),
        (lambda tp, fp, fn, tn: tp / (tp + fp) if tp + fp else 0 * tp, r"element by element.*np\.where"),
        (lambda tp, fp, fn, tn: tp / max(tp + fp, 1), r"element by element.*np\.maximum"),
        (lambda tp, fp, fn, tn: tp / tp.sum(), "element by element.*depends on the others"),
        (lambda hits, alarms, misses, rest: hits, "'hits' does not say which"),
        (lambda tn, fp, misses, tp: tp, "'misses' does not say which"),
        (lambda tp, TP, fn, tn: tp, "'tp' does not say which"),
        (lambda tp, fp: tp, "must take tp, fp, fn and tn"),
        (lambda tp, fp, fn, tn, average=None: tp, "named average"),
    ],
)
def test_what_is_refused(function, message):
    with pytest.raises(TypeError, match=message):
        fm.count_metric(function)([0, 1], [0, 1])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("options", [{}, {"gain": 1, "cost": 3}])
def test_at_every_threshold_and_at_the_best(options, weighted, device):
    true, scores = make_data("binary_scores", 200)
    weights = 1 + np.arange(200) % 4 / 2 if weighted else np.ones(200)
    thresholds = np.unique(scores)[::-1]
    expected = [examples.profit(*counts_of(true, scores >= each, weights), **options) for each in thresholds]

    arrays, given = (device.put(true), device.put(scores)), {"sample_weight": device.put(weights)} if weighted else {}
    metric = partial(profit, **options) if options else profit
    for found in (
        fm.metric_at_thresholds(*arrays, metric, **given),
        fm.metric_at_thresholds(*arrays, profit, metric_params=options, **given),
    ):
        assert_close(tuple(map(device.get, found)), (expected, thresholds))
    point = fm.operating_point(*arrays, maximize=metric, **given)
    assert point.threshold == thresholds[np.argmax(expected)]
    evaluator = fm.BinaryEvaluator({"best": partial(fm.operating_point, maximize=metric)})
    evaluator.update(*arrays, **given)
    assert evaluator.compute()["best"] == pickle.loads(pickle.dumps(evaluator)).compute()["best"] == point


def test_the_thresholds_come_as_arrays():
    sizes = []

    @fm.count_metric
    def counted(tp, fp, fn, tn):
        sizes.append(tp.size)
        return tp - fp

    true, scores = np.arange(5000) % 2, np.linspace(0, 1, 5000)
    fm.metric_at_thresholds(true, scores, counted)
    fm.operating_point(true, scores, maximize=counted)
    assert sum(sizes) >= 10_000 and len(sizes) < 10


def test_a_threshold_at_which_the_goal_is_undefined_is_not_the_best():
    missed = fm.count_metric(lambda tp, fp, fn, tn: -(fn + 1) / (fn + tn) * (tn / tn))
    assert fm.operating_point([0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4], maximize=missed).threshold == 0.4


def test_a_pickle_records_the_options_and_a_state_serves_any():
    evaluator = fm.BinaryEvaluator([partial(profit, gain=2)])
    evaluator.update([0, 1, 1], [0.9, 0.8, 0.7])
    assert pickle.loads(pickle.dumps(evaluator)).compute() == {"profit": 3}
    other = fm.BinaryEvaluator([partial(profit, gain=3)])
    other.load_state_dict(evaluator.state_dict())
    assert other.compute() == {"profit": 5}
