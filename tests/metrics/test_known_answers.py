"""Inputs with known right answers, each of a kind that some metrics library has got wrong."""

from decimal import Decimal
from math import isnan, log

import ml_dtypes
import numpy as np
import pytest
from pytest import approx

from .catalogue import softmax


def from_counts(tn, fp, fn, tp):
    return np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [tn, fp, fn, tp], axis=1)


def test_textbook_counts(fm):
    data = from_counts(tn=35, fp=5, fn=7, tp=53)
    assert (fm.accuracy_score(*data), fm.precision_score(*data), fm.recall_score(*data)) == (0.88, 53 / 58, 53 / 60)
    assert (fm.specificity_score(*data), fm.false_positive_rate(*data)) == (35 / 40, 5 / 40)
    assert fm.false_negative_rate(*data) == 7 / 60


def test_textbook_log_loss(fm):
    assert fm.log_loss([1, 1, 0, 0], [0.9, 0.6, 0.1, 0.4]) == approx(0.308093, abs=1e-6)


def test_majority_guess(fm):
    data = from_counts(tn=90, fp=0, fn=10, tp=0)
    assert (fm.accuracy_score(*data), fm.recall_score(*data)) == (0.9, 0)
    with pytest.warns(fm.UndefinedMetricWarning):
        assert fm.precision_score(*data) == 0


@pytest.mark.parametrize(
    ("scores", "dtype", "area"),
    [
        ([20, 30], "f4", 1),
        ([7, 8], ml_dtypes.bfloat16, 1),
        ([0.5, 0.5], "f8", 0.5),
        *(([0.0, -0.0], dtype, 0.5) for dtype in ("f2", "f4", "f8")),
        ([0, 1e-12], "f8", 1),
        ([0, 1e-45], "f4", 1),
        ([0, 6e-8], "f2", 1),
        ([2**53, 2**53 + 1], "i8", 1),
        ([-(2**63), 2**63 - 1], "i8", 1),
        ([2**64 - 2, 2**64 - 1], "u8", 1),
        ([2**31 - 2, 2**31 - 1], "i4", 1),
        ([-1.7e308, 1.7e308], "f8", 1),
    ],
)
def test_ties_and_near_ties(fm, scores, dtype, area):
    assert fm.roc_auc_score([0, 1], np.array(scores, dtype)) == area


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, "f4", "f8"])
def test_nan_score(fm, dtype):
    with pytest.raises(ValueError, match="NaN at position 1"):
        fm.roc_auc_score([0, 1, 0, 1], np.array([0.1, np.nan, 0.3, 0.4], dtype))


@pytest.mark.parametrize("labels", [(-1, 1), (1, 2), ("no", "yes"), (False, True), (0.0, 1.0)])
def test_other_label_codes(fm, labels):
    assert fm.roc_auc_score(labels * 2, [0.1, 0.2, 0.3, 0.4]) == 0.75


def test_one_class(fm):
    with pytest.warns(fm.UndefinedMetricWarning):
        assert isnan(fm.roc_auc_score([1, 1], [0.1, 0.2]))


@pytest.mark.large
def test_counts_past_float32(fm):
    rng, n = np.random.default_rng(0), 40_000_000
    true, predicted, ones = rng.integers(2, size=n, dtype="u1"), rng.integers(2, size=n, dtype="u1"), np.ones(n, "f4")
    for metric in (fm.accuracy_score, fm.f1_score, fm.mean_absolute_error):
        assert metric(true, predicted, sample_weight=ones) == metric(true, predicted)
    assert fm.roc_auc_score(true, predicted, sample_weight=ones) == approx(fm.roc_auc_score(true, predicted), abs=1e-15)


def test_products_past_int64(fm):
    data = from_counts(tn=90_000, fp=10_000, fn=10_000, tp=90_000)
    assert fm.matthews_corrcoef(*data) == approx(0.8, abs=1e-15)
    assert fm.matthews_corrcoef(*data, sample_weight=np.full(200_000, 10**6)) == approx(0.8, abs=1e-15)


def test_integer_weights_past_float64(fm):
    assert fm.confusion_matrix([0, 0, 1], [0, 0, 1], sample_weight=[2**60, 1, -3]).tolist() == [[2**60 + 1, 0], [0, -3]]


def test_narrow_integers(fm):
    assert fm.mean_squared_error(np.uint8([0]), np.uint8([16])) == 256
    assert fm.confusion_matrix(np.uint8([19]), np.uint8([19]), labels=range(20))[19, 19] == 1


def test_half_precision(fm):
    assert fm.mean_squared_error(np.float16([0]), np.float16([300])) == 90_000
    assert fm.log_loss([0, 1], np.float16([1, 0])) == approx(23 * log(2))


@pytest.mark.parametrize(("true", "bias"), [(10000 + np.arange(4), 0.5), (np.arange(4) / 1000, 0.0005)])
def test_cancellation(fm, true, bias):
    assert fm.r2_score(true.astype("f4"), (true + bias).astype("f4")) == approx(0.8, abs=1e-7)


def test_a_first_row_far_from_the_rest(fm):
    true, weights = np.array([0.0, 1e9, 1e9 + 1, 1e9 + 2, 1e9 + 3]), [0, 1, 1, 1, 1]
    assert fm.r2_score(true, true + 0.5, sample_weight=weights) == approx(0.8, abs=1e-15)


def test_constant_target(fm):
    assert (fm.r2_score([0.1] * 3, [0.2] * 3), fm.r2_score([0.1] * 3, [0.1] * 3)) == (0, 1)
    assert fm.r2_score([7, 0.1, 0.1, 0.1], [0.2] * 4, sample_weight=[0, 0.3, 0.7, 0.9]) == 0


def test_long_float32_sums(fm):
    assert fm.mean_absolute_error(np.zeros((200_000, 2), "f4"), np.full((200_000, 2), 0.1, "f4")) == approx(
        0.10000000149, abs=1e-11
    )


def test_column_vector(fm):
    assert fm.mean_squared_error([1, 2], [[1], [2]]) == 0


def test_zero_weight(fm):
    assert fm.roc_curve([0, 1, 1], [1, 2, 3], sample_weight=[1, 1, 0])[2].tolist() == [np.inf, 2, 1]


def test_many_classes(fm):
    true = np.arange(100_000) % 50_000
    predicted = np.where(true % 2, true, true + 1)  # each odd class has precision 1/2 and recall 1
    assert fm.f1_score(true, predicted, average="macro") == approx(1 / 3)
    assert fm.f1_score([0, 10**12, 10**12], [0, 0, 10**12], average="macro") == approx(2 / 3)


@pytest.mark.parametrize(("true", "predicted"), [(1e308, -1 + 2**-53), (1e-20, 3e-20), (1e9, 1e9 + 1)])
def test_logarithmic_error_at_the_extremes(fm, true, predicted):
    exact = ((Decimal(true) - Decimal(predicted)) / (1 + Decimal(predicted)) + 1).ln() if true > 1 else 2e-20
    assert fm.root_mean_squared_log_error([true], [predicted]) == approx(abs(float(exact)), rel=1e-14, abs=0)


def test_deviance_of_a_ratio_past_float64(fm):
    assert fm.mean_poisson_deviance([1e300], [1e-300]) == approx(2e300 * (600 * log(10) - 1), rel=1e-14)


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16])
def test_rows_of_a_16_bit_softmax_count_as_probabilities(fm, dtype):
    scores = softmax(np.random.default_rng(0).normal(size=(50, 5))).astype(dtype)
    true, widened = np.arange(50) % 5, scores.astype("f4")
    assert fm.roc_auc_score(true, scores, multi_class="ovr") == fm.roc_auc_score(true, widened, multi_class="ovr")
    assert fm.log_loss(true, scores) == approx(-np.log(widened[np.arange(50), true].astype(float)).mean())
