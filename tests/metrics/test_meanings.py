"""Inputs whose plain meaning differs from scikit-learn's reading, or from that of a related metric."""

from functools import partial
from math import inf

import numpy as np
import pytest
import sklearn.metrics

import fastmetrics

NAMING_COLUMNS = (
    *("log_loss", "brier_score_loss", "d2_log_loss_score", "d2_brier_score", "perplexity", "hinge_loss"),
    *("top_k_accuracy_score", "roc_auc_score", "expected_calibration_error"),
)
SCORES = np.array([[0.1, 0.6, 0.3], [0.7, 0.2, 0.1], [0.2, 0.2, 0.6]])
GRADES = ["low", "mid", "high", "top"]


@pytest.mark.parametrize("name", NAMING_COLUMNS)
def test_unsorted_labels_that_name_columns_are_refused(fm, name):
    options = {"multi_class": "ovr"} if name == "roc_auc_score" else {}
    with pytest.raises(ValueError, match=r"either order.*labels=\[0, 1, 2\]"):
        getattr(fm, name)([0, 1, 2], SCORES, labels=[1, 0, 2], **options)


@pytest.mark.parametrize("scores", [[[0.1, 0.9], [0.8, 0.2]], [0.9, 0.2]])
def test_two_unsorted_labels_are_refused(scores):
    with pytest.raises(ValueError, match="sorted"):
        fastmetrics.log_loss(["a", "b"], scores, labels=["b", "a"])


def test_an_evaluators_labels_name_its_columns_in_their_order():
    evaluator = fastmetrics.MulticlassEvaluator([fastmetrics.log_loss], labels=["b", "a"])
    loss = evaluator.evaluate(["a", "b"], [[0.1, 0.9], [0.8, 0.2]])["log_loss"]
    assert loss == pytest.approx(-np.log([0.9, 0.8]).mean())


@pytest.mark.parametrize("weights", ["linear", "quadratic"])
@pytest.mark.parametrize("dtype", ["i8", "u1", "f4"])
def test_whole_numbers_lie_at_their_own_distances(fm, weights, dtype):
    first, second = np.array([[1, 2, 5, 5], [1, 2, 2, 5]], dtype)
    for weight in (None, [1, 2, 3, 0.5]):
        options = {"weights": weights, "sample_weight": weight}
        expected = sklearn.metrics.cohen_kappa_score(first, second, labels=[1, 2, 3, 4, 5], **options)
        assert fm.cohen_kappa_score(first, second, **options) == pytest.approx(expected)


def test_grades_beyond_float64_keep_their_distances():
    first, second = np.array([[1, 2, 5, 5], [1, 2, 2, 5]])
    kappa = partial(fastmetrics.cohen_kappa_score, weights="quadratic")
    assert kappa(first + 2**60, second + 2**60) == kappa(first, second)


def test_given_labels_are_evenly_spaced(fm):
    assert fm.cohen_kappa_score([1, 2, 5, 5], [1, 2, 2, 5], weights="quadratic", labels=[1, 2, 5]) == pytest.approx(0.8)


@pytest.mark.parametrize("labels", [[1, 2, 5], [5, 1, 2], [1, 2, 3, 4, 5]])
def test_an_evaluator_keeps_the_distances_of_whole_numbers(device, labels):
    first, second = np.array([[1, 2, 5, 5], [1, 2, 2, 5]])
    kappa = partial(fastmetrics.cohen_kappa_score, weights="quadratic")
    found = fastmetrics.MulticlassEvaluator({"kappa": kappa}, labels=labels).evaluate(*map(device.put, (first, second)))
    assert found["kappa"] == pytest.approx(kappa(first, second, labels=range(1, 6)))


def test_strings_take_their_order_from_categories_or_labels():
    import pandas as pd
    import polars as pl

    first, second = ["low", "mid", "top", "top"], ["low", "top", "top", "mid"]
    kappa = partial(fastmetrics.cohen_kappa_score, weights="quadratic")
    expected = pytest.approx(sklearn.metrics.cohen_kappa_score(first, second, weights="quadratic", labels=GRADES))
    ordered = pd.Categorical(first, GRADES, ordered=True)
    assert kappa(pd.Series(ordered), second) == expected
    assert kappa(first, pl.Series(second, dtype=pl.Enum(GRADES))) == expected
    assert fastmetrics.MulticlassEvaluator({"kappa": kappa}, labels=GRADES).evaluate(first, second)["kappa"] == expected
    with pytest.raises(ValueError, match=r"strings have none.*`labels`"):
        kappa(first, second)
    with pytest.raises(ValueError, match="order their categories differently"):
        kappa(pd.Series(ordered), pd.Series(pd.Categorical(second, sorted(GRADES), ordered=True)))
    assert kappa(["a", "b", "b"], ["a", "b", "a"]) == pytest.approx(0.4)


@pytest.mark.parametrize(("least", "expected"), [(1e-9, 44_721.36), (1e-30, 2**0.5 * 1e15), (0, inf)])
def test_perplexity_clips_nothing(fm, device, least, expected):
    true, scores = np.array([1, 0]), np.array([[1 - least, least], [0.5, 0.5]], "f4")
    expected = pytest.approx(expected, rel=1e-6)
    assert fm.perplexity(true, scores) == expected
    assert fm.perplexity(true, scores[:, 1]) == expected
    assert fm.perplexity(np.eye(2)[true], scores) == expected
    assert fm.perplexity(true, scores, sample_weight=[0, 1]) == pytest.approx(2)
    metrics = [fastmetrics.perplexity, fastmetrics.log_loss]
    for evaluator, given in (
        (fastmetrics.MulticlassEvaluator(metrics, labels=2), scores),
        (fastmetrics.BinaryEvaluator(metrics), scores[:, 1].copy()),
    ):
        found = evaluator.evaluate(device.put(true), device.put(given))
        assert found["perplexity"] == expected
        assert np.exp(found["log_loss"]) == pytest.approx(4096)


def test_perplexity_of_logits_clips_nothing():
    binary = fastmetrics.BinaryEvaluator([fastmetrics.perplexity], from_logits=True)
    classes = fastmetrics.MulticlassEvaluator([fastmetrics.perplexity], labels=2, from_logits=True)
    assert binary.evaluate([1], [-100.0])["perplexity"] == pytest.approx(np.exp(100))
    assert classes.evaluate([1], [[0, -100.0]])["perplexity"] == pytest.approx(np.exp(100))
