"""Values on both sides of the boundaries at which a shape, a memory order or a dtype picks another route."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
import sklearn.metrics

import fastmetrics
from fastmetrics._aggregations import needs
from fastmetrics._aggregations.counts import coding
from fastmetrics._aggregations.counts import counting as counts
from fastmetrics._aggregations.order import selection as quantiles
from fastmetrics._backends.cpu import pieces, rows, small, sums, wide_sums
from fastmetrics._metrics.labels import agreement
from fastmetrics._tasks.calls import columns
from fastmetrics._tasks.calls.values import Values

from .compare import assert_close, assert_like_sklearn


def outputs(shape, order="C"):
    rng = np.random.default_rng(shape)
    true = rng.normal(rng.normal(size=shape[1]) * 100, size=shape)
    return np.asarray(true, order=order), np.asarray(true + rng.normal(size=shape), order=order)


def weights_for(n):
    return np.append(1, np.random.default_rng(n).integers(0, 8, n - 1)) / 4


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "shape",
    [
        (small.SMALL_CELLS // 8, 8),
        (700, sums.MIN_WIDE_COLUMNS - 1),
        (700, sums.MIN_WIDE_COLUMNS),
        (wide_sums.BLOCK_ROWS, wide_sums.TILE),
        (wide_sums.BLOCK_ROWS + 1, wide_sums.TILE + 1),
        pytest.param((110, 10_000), marks=pytest.mark.large),
        pytest.param((2 * pieces.TASK_CELLS - 1, 2), marks=pytest.mark.large),
        pytest.param((2 * pieces.TASK_CELLS, 2), marks=pytest.mark.large),
    ],
    ids=str,
)
def test_sums_of_matrices(fm, shape, order):
    true, predicted = outputs(shape, order)
    weights = weights_for(shape[0])
    squares = (true - predicted) ** 2
    assert_close(fm.mean_squared_error(true, predicted, multioutput="raw_values"), squares.mean(axis=0))
    assert_like_sklearn(fm, "r2_score", true, predicted, sample_weight=weights, multioutput="raw_values")
    assert_like_sklearn(fm, "mean_squared_error", true[::-1], predicted.copy("C"), multioutput="raw_values")


@pytest.mark.parametrize("order", "CF")
def test_a_bad_cell_of_a_wide_matrix_is_named(fm, order):
    true, predicted = outputs((5, wide_sums.TILE + 9), order)
    predicted[3, -2] = np.nan
    with pytest.raises(ValueError, match=rf"NaN at position \(3, {wide_sums.TILE + 7}\)"):
        fm.mean_squared_error(true, predicted)
    marks = np.asarray(true > 0, np.int64, order=order)
    assert_like_sklearn(fm, "multilabel_confusion_matrix", marks, marks[::-1])
    marks[2, -1] = 2
    with pytest.raises(ValueError, match="two values"):
        fm.multilabel_confusion_matrix(marks, marks)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "i4", "i8", "u8", "f2", "f4"])
@pytest.mark.parametrize("n", [small.SMALL_CELLS, small.SMALL_CELLS + 1])
def test_each_dtype_is_read_exactly_whether_or_not_it_is_converted_first(fm, n, dtype):
    values = np.random.default_rng(n).normal(size=(2, n)) * 30
    true, predicted = (values > 0 if dtype == "?" else abs(values) if "u" in dtype else values).astype(dtype)
    assert_close(fm.mean_squared_error(true, predicted), np.mean((true.astype(float) - predicted.astype(float)) ** 2))


@pytest.mark.large
@pytest.mark.parametrize("step", [-1, 0])
def test_a_costly_formula_is_shared_among_threads_sooner(fm, step):
    true, predicted = np.random.default_rng(0).random((2, 2 * pieces.TASK_CELLS // sums.TRANSCENDENTAL_COST + step))
    assert_like_sklearn(fm, "mean_squared_log_error", true, predicted)


@pytest.mark.parametrize(
    "shape",
    [
        (64, 3),
        (65, quantiles.MIN_WIDE_SLAB - 1),
        (66, quantiles.MIN_WIDE_SLAB),
        (quantiles.MAX_UNSAMPLED_ROWS, 2),
        (quantiles.MAX_UNSAMPLED_ROWS + 1, 2),
    ],
    ids=str,
)
@pytest.mark.parametrize("decimals", [0, 9])
def test_quantiles_of_short_columns(fm, shape, decimals):
    true, predicted = (each.round(decimals) for each in outputs(shape))
    for weights in (None, weights_for(shape[0]), np.ones(shape[0])):
        options = {"sample_weight": weights, "multioutput": "raw_values"}
        assert_like_sklearn(fm, "median_absolute_error", true, predicted, **options)
        assert_like_sklearn(fm, "d2_pinball_score", true, predicted, alpha=0.75, **options)


@pytest.mark.parametrize("n", [2, 3, 4, 10, 100, 1000])
@pytest.mark.parametrize("alpha", [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])
def test_whole_weights_repeat_rows_in_a_quantile(n, alpha):
    rng = np.random.default_rng(n)
    tied = rng.integers(5, size=(n, 20)).astype(float)
    values = np.hstack([tied, np.sort(tied, axis=0), -np.sort(rng.random((n, 5)), axis=0), rng.normal(size=(n, 20))])
    repeats = np.append(rng.integers(4, size=n - 1), 1)
    rows = Values.read(values, values, repeats)
    (found,) = rows.summarize([needs.Quantiles(alpha, of_error=False)])
    expected = np.quantile(values.repeat(repeats, axis=0), alpha, axis=0, method="averaged_inverted_cdf")
    np.testing.assert_allclose(found[0], expected, rtol=1e-14)


@pytest.mark.parametrize(
    "n", [3, 4, *(pytest.param(quantiles.MAX_SHORT_WEIGHTED_ROWS + step, marks=pytest.mark.large) for step in (0, 1))]
)
@pytest.mark.parametrize("weight", [0.1, 1e304, 1e308])
def test_equal_weights_leave_a_median_even_if_their_total_overflows(fm, n, weight):
    values = np.random.default_rng(n).random(n)
    assert fm.median_absolute_error(values, np.zeros(n), sample_weight=np.full(n, weight)) == np.median(values)


@pytest.mark.parametrize(
    "n", [2000, 16_000, *(pytest.param(n, marks=pytest.mark.large) for n in (100_000, 2**18, 2**18 + 2, 1_000_000))]
)
def test_the_rounding_of_many_equal_weights_does_not_break_the_tie_at_a_median(fm, device, n):
    values, zeros = np.random.default_rng(n).random(n), np.zeros(n)
    evaluator = fm.RegressionEvaluator([fastmetrics.median_absolute_error])
    for weight in (0.1, 0.7, 1 / 3, 1 / n):
        weights = np.full(n, weight)
        assert fm.median_absolute_error(values, zeros, sample_weight=weights) == np.median(values)
        table = evaluator.evaluate_by(
            device.put(values), device.put(zeros), groups=zeros.astype(int), sample_weight=device.put(weights)
        )
        assert table["median_absolute_error"].tolist() == [np.median(values)]


@pytest.mark.large
@pytest.mark.parametrize("n", [quantiles.MAX_SHORT_ROWS + step for step in range(3)])
@pytest.mark.parametrize("decimals", [0, 3, 9])
def test_unweighted_quantiles_of_long_columns(fm, n, decimals):
    values = np.random.default_rng(n).random(n).round(decimals)
    assert fm.median_absolute_error(values, np.zeros(n)) == np.median(values)
    for alpha in (1e-5, 0.9):
        best = np.full(n, np.quantile(values, alpha, method="averaged_inverted_cdf"))
        assert abs(fm.d2_pinball_score(values, best, alpha=alpha)) < 1e-13


@pytest.mark.parametrize("step", [0, 1])
def test_square_and_linear_tables_of_classes(fm, step):
    k = counts.GUESSED_CLASSES + 1
    true, predicted = np.random.default_rng(0).integers(k, size=(2, k * k * counts.ROWS_PER_CELL - step))
    for weights in (None, weights_for(len(true))):
        assert_like_sklearn(fm, "multilabel_confusion_matrix", true, predicted, sample_weight=weights)


def test_a_light_true_negative_is_kept_beside_a_heavy_false_positive(fm):
    matrices = fm.multilabel_confusion_matrix([0, 0, 99], [99, 0, 99], sample_weight=[1.0, 1e-30, 1.0])
    assert matrices[1].tolist() == [[1e-30, 1.0], [0.0, 1.0]]


@pytest.mark.parametrize("width", [coding.MIN_WINDOW + 900, coding.MIN_WINDOW + 901])
def test_a_window_as_wide_as_the_rows_are_many(fm, width):
    true, predicted = np.random.default_rng(0).choice([3, 50, width + 2], (2, coding.MIN_WINDOW + 900))
    assert_like_sklearn(fm, "confusion_matrix", true, predicted)
    assert_like_sklearn(fm, "adjusted_rand_score", true, predicted)


@pytest.mark.parametrize("n", [pieces.PIECE_CELLS, pieces.PIECE_CELLS + 1])
def test_text_labels_of_one_piece_and_of_more(n):
    codes = np.random.default_rng(n).integers(300, size=(2, n))
    codes[:, -1] = 300
    true, predicted = np.array([f"é{code:03}" for code in range(301)])[codes]
    expected = sklearn.metrics.confusion_matrix(*codes)
    np.testing.assert_array_equal(fastmetrics.confusion_matrix(true, predicted.astype(">U4")), expected)


@pytest.mark.parametrize("tn", [agreement.MAX_INT64_COUNT - 1, agreement.MAX_INT64_COUNT, 2**40 + 1])
def test_matthews_is_exact_on_both_sides_of_int64(tn):
    fp, fn, tp = tn - 1, tn - 1, tn - 2  # the covariance is -1, from products that float64 would round
    summary = counts.ClassCounts([0, 1], np.array([[[tp, fn, fp, tn], [tn, fp, fn, tp]]]))
    (found,) = agreement._matthews(needs.TaskInfo("multiclass")).finalize(summary)
    assert found == pytest.approx(float(Fraction(-1, (tp + fp) * (tn + fn))), rel=1e-15, abs=0)


@pytest.mark.parametrize("dtype", ["f8", "i8"])
@pytest.mark.parametrize("offset", [0, rows.FLOAT32_INTEGERS - 8, rows.FLOAT32_INTEGERS])
def test_rows_are_ranked_exactly_whether_or_not_float32_holds_their_scores(fm, offset, dtype):
    rng = np.random.default_rng(0)
    relevance, scores = rng.integers(3, size=(5, 120)), rng.integers(-8, 9, size=(5, 120))
    shifted = (scores + offset).astype(dtype)
    assert_close(fm.ndcg_score(relevance, shifted), sklearn.metrics.ndcg_score(relevance, scores))
    later_first = scores + np.arange(120) / 1000
    assert_close(
        fm.ndcg_score(relevance, shifted, ignore_ties=True), sklearn.metrics.ndcg_score(relevance, later_first)
    )


@pytest.mark.parametrize(
    "shape",
    [
        (columns.MIN_ROWS - 1, 3),
        (columns.MIN_ROWS + 1, 2 * columns.SLAB_COLUMNS + 1),
        (columns.MAX_ROWS, 2),
        (columns.MAX_ROWS + 1, 2),
    ],
    ids=str,
)
def test_areas_of_many_columns_are_those_of_each(shape):
    rng = np.random.default_rng(0)
    marks, scores, weights = rng.integers(2, size=shape), rng.random(shape, "f4"), weights_for(shape[0])
    for options in ({}, {"sample_weight": weights}):
        each = [fastmetrics.roc_auc_score(*pair, **options) for pair in zip(marks.T, scores.T, strict=True)]
        assert fastmetrics.roc_auc_score(marks, scores, average=None, **options).tolist() == each
    scores[7, -1] = np.inf
    with pytest.raises(ValueError, match=rf"infinity at position \(7, {shape[1] - 1}\)"):
        fastmetrics.roc_auc_score(marks, scores)


@pytest.mark.parametrize("order", "CF")
def test_areas_of_many_classes(fm, order):
    rng = np.random.default_rng(0)
    true, scores = rng.integers(5, size=columns.MIN_ROWS), rng.random((columns.MIN_ROWS, 5))
    assert_like_sklearn(fm, "average_precision_score", true, np.asarray(scores, order=order), average=None)


def test_a_remembered_declaration_warns_each_time_and_follows_changed_options():
    true, predicted, labels = np.array([0, 1, 2, 2]), np.array([0, 2, 2, 2]), [0]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            fastmetrics.recall_score(true, predicted, average="macro", pos_label=2)
    assert ["has no effect" in str(each.message) for each in caught] == [True, True]
    assert fastmetrics.recall_score(true, predicted, average="macro", labels=labels) == 1
    labels[0] = 1
    assert fastmetrics.recall_score(true, predicted, average="macro", labels=labels) == 0
