"""A threshold that is chosen on logits gives the promised counts in an evaluator."""

from functools import partial

import numpy as np
import pytest

import fastmetrics as fm


def chosen(device, true, logits, **options):
    evaluator = fm.BinaryEvaluator({"point": partial(fm.operating_point, **options)}, from_logits=True)
    point = evaluator.evaluate(device.put(true), device.put(logits))["point"]
    counting = fm.BinaryEvaluator([fm.confusion_matrix], from_logits=True, threshold=point.threshold)
    matrix = device.get(counting.evaluate(device.put(true), device.put(logits))["confusion_matrix"])
    assert matrix.ravel().tolist() == [point.tn, point.fp, point.fn, point.tp]
    return point


def test_the_lowest_positive_stays_positive(device):
    point = chosen(device, np.array([0, 1]), np.array([-5.0, 3.0]))
    assert point.recall == 1 and point.threshold == pytest.approx(1 / (1 + np.exp(-3)), rel=1e-15)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
@pytest.mark.parametrize(("centre", "spread"), [(0, 3), (0, 1e-16), (35, 2), (0, 500), (-745, 3)])
def test_the_counts_are_the_same(device, dtype, centre, spread):
    for seed in range(8):
        random = np.random.default_rng(seed)
        true = np.arange(30) % 2
        chosen(device, true, (centre + spread * (random.normal(size=30) + true - 0.5)).astype(dtype))


@pytest.mark.parametrize("maximize", ["f1", fm.matthews_corrcoef])
def test_the_best_point_that_a_probability_can_express_is_chosen(device, maximize):
    true, logits = np.array([0, 0, 0, 1, 1]), np.array([1.0, 2, 40, 50, 60])
    point = chosen(device, true, logits, maximize=maximize)
    assert (point.tp, point.fp) == (2, 1)


def test_a_bound_that_no_probability_can_meet(device):
    with pytest.raises(ValueError, match="no float64 probability separates"):
        chosen(device, np.array([0, 1]), np.array([40.0, 50]), min_specificity=1)
