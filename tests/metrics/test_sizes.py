"""Sizes on both sides of each block and route boundary, and the shapes of data that pick a route."""

import numpy as np
import pytest
import sklearn.metrics

from fastmetrics import group_roc_auc_score
from fastmetrics._aggregations.counts import contingency
from fastmetrics._aggregations.counts import counting as count_summaries
from fastmetrics._aggregations.order import selection as quantiles
from fastmetrics._backends.cpu import buckets, counts, pieces, rows, sums
from fastmetrics._backends.cpu.ranking import groups, partition, sorting

from .catalogue import make_data, softmax
from .compare import assert_close, assert_like_sklearn

pytestmark = pytest.mark.barriers

EMULATED_ROWS = 70_000


def around(*edges):
    sizes = sorted({edge + step for edge in edges for step in (-1, 0, 1)})
    return [pytest.param(size, marks=[pytest.mark.large] * (size > EMULATED_ROWS)) for size in sizes]


def weights_for(n):
    return np.random.default_rng(n).integers(0, 8, n) / 4


@pytest.mark.parametrize("n", around(32, rows.BLOCK, sums.BLOCK, pieces.PIECE_CELLS, 2 * pieces.TASK_CELLS))
def test_sums(fm, n):
    true, predicted = make_data("values", n)
    assert_like_sklearn(fm, "mean_squared_error", true, predicted)
    assert_like_sklearn(fm, "max_error", true, predicted)
    assert_like_sklearn(fm, "r2_score", true[::-1], predicted, sample_weight=weights_for(n))
    assert_like_sklearn(fm, "mean_absolute_error", *make_data("outputs", n), multioutput="raw_values")
    assert_like_sklearn(fm, "log_loss", *make_data("class_scores", n), sample_weight=weights_for(n))


@pytest.mark.parametrize("columns", [2, 31, 33, 257, 1025])
def test_wide_rows(fm, columns):
    rng = np.random.default_rng(columns)
    marked, scores = rng.integers(2, size=(70, columns)), softmax(rng.integers(40, size=(70, columns)) / 8)
    assert_like_sklearn(fm, "mean_squared_error", marked * 1.0, scores, multioutput="raw_values")
    assert_like_sklearn(fm, "f1_score", marked, marked[::-1], average="samples")
    assert_like_sklearn(fm, "label_ranking_loss", marked, scores)
    assert_like_sklearn(fm, "ndcg_score", marked, scores, k=5)
    assert_like_sklearn(fm, "top_k_accuracy_score", rng.integers(columns, size=70), scores, k=9, labels=range(columns))


@pytest.mark.parametrize(
    "n", around(counts.BATCH, counts.BIT_BATCH, 4 * counts.MAX_COPIED_CELLS, 2 * pieces.TASK_CELLS)
)
@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_counts(fm, kind, n):
    assert_like_sklearn(fm, "confusion_matrix", *make_data(kind, n))
    assert_like_sklearn(fm, "confusion_matrix", *make_data(kind, n), sample_weight=weights_for(n))


@pytest.mark.parametrize(
    ("dtype", "late"), [("i8", 2), ("i8", 2**32), ("i8", -(2**63)), ("i1", -1), ("i1", 3), ("f4", 2.0), ("f4", -1.0)]
)
@pytest.mark.parametrize("side", [0, 1])
def test_labels_that_are_bits_until_a_late_row(fm, dtype, late, side):
    labels = np.random.default_rng(0).integers(2, size=(2, 3 * counts.BIT_BATCH)).astype(dtype)
    labels[side, 2 * counts.BIT_BATCH + 5] = late
    assert_like_sklearn(fm, "confusion_matrix", *labels)
    assert_like_sklearn(fm, "confusion_matrix", labels[1 - side] > 0, labels[side])


@pytest.mark.parametrize("step", [1, -3, 10**10])
@pytest.mark.parametrize("k", around(count_summaries.GUESSED_CLASSES, count_summaries.MAX_CACHED_CLASSES, 1025))
def test_numbers_of_classes(fm, k, step):
    rng = np.random.default_rng(k)
    true = rng.permutation(np.arange(5000) % k) * step
    predicted, weights = np.where(rng.random(5000) < 0.5, true, np.roll(true, 1)), weights_for(5000)
    assert_like_sklearn(fm, "confusion_matrix", true, predicted)
    assert_like_sklearn(fm, "confusion_matrix", true, predicted, labels=[step, 0, 7 * step], sample_weight=weights)
    assert_like_sklearn(fm, "multilabel_confusion_matrix", true, predicted, sample_weight=weights)
    assert_like_sklearn(fm, "contingency_matrix", true, predicted)


@pytest.mark.large
def test_sparse_contingency_over_several_slabs(fm):
    rng = np.random.default_rng(0)
    true = rng.integers(3000, size=3 * contingency.SLAB_ROWS + 1)
    assert_like_sklearn(fm, "pair_confusion_matrix", true, true + rng.integers(5, size=len(true)))


@pytest.mark.large
@pytest.mark.parametrize("label", [0.5, 40, -1, 10**12])
def test_an_odd_label_in_the_last_row(fm, label):
    true, scores = make_data("binary_scores", 2 * pieces.TASK_CELLS + 5)
    true = np.append(true[:-1], label)
    assert_like_sklearn(fm, "confusion_matrix", true, true[::-1])
    assert_like_sklearn(fm, "roc_curve", true, scores)
    assert_like_sklearn(fm, "log_loss", true, scores)


@pytest.mark.parametrize("shape", [(1, 5), (100, 700), (101, 3), (quantiles.SAMPLE_ROWS + 1, 2)], ids=str)
def test_quantiles_of_many_outputs(fm, shape):
    true, predicted = np.random.default_rng(0).integers(50, size=(2, *shape)).astype("f4")
    assert_like_sklearn(fm, "median_absolute_error", true, predicted, multioutput="raw_values")
    for alpha in (0, 0.25, 1):
        assert_like_sklearn(fm, "d2_pinball_score", true.astype(float), predicted.astype(float), alpha=alpha)


@pytest.mark.parametrize("n", around(quantiles.MAX_UNSAMPLED_ROWS))
@pytest.mark.parametrize("shape", ["spread", "ties", "two values", "one heavy row"])
def test_quantiles(fm, shape, n):
    rng = np.random.default_rng(n)
    errors = {"ties": rng.integers(9, size=n) * 1.0, "two values": np.arange(n) % 2 * 1.0}.get(shape, rng.random(n))
    weights = weights_for(n)
    if shape == "one heavy row":  # which the sample is likely to miss
        weights[np.argsort(errors)[-3:]] = n
    assert_like_sklearn(fm, "median_absolute_error", errors, np.zeros(n))
    assert_like_sklearn(fm, "median_absolute_error", errors, np.zeros(n), sample_weight=weights)
    assert_like_sklearn(fm, "d2_pinball_score", errors, errors[::-1], alpha=0.9, sample_weight=weights)


@pytest.mark.parametrize("n", [3, 4, 1000, 1001, 70_000, 70_001])
def test_an_unweighted_median_is_the_middle_of_the_sorted_errors(fm, n):
    errors = np.random.default_rng(n).permutation(n) * 1.0
    assert fm.median_absolute_error(errors, np.zeros(n)) == (n - 1) / 2
    assert_like_sklearn(fm, "d2_pinball_score", errors, errors[::-1], alpha=0.9)


SHAPES = {
    "probabilities": lambda rng, z: 1 / (1 + np.exp(-z)),
    "logits": lambda rng, z: z,
    "few distinct": lambda rng, z: np.round(z * 10),
    "all equal": lambda rng, z: 0 * z,
    "narrow": lambda rng, z: 0.5 + z / 5000,
    "half zero": lambda rng, z: z * (rng.random(len(z)) < 0.5),
    "saturated": lambda rng, z: 1 / (1 + np.exp(-12 * z)),
    "sorted": lambda rng, z: np.sort(z),
    "all exponents": lambda rng, z: np.sign(z) * 2 ** rng.uniform(-149, 126, len(z)),
    "a cluster and an outlier": lambda rng, z: np.append(1 + z[1:] * 1e-13, 1.005),
}


def assert_ranks_like_sklearn(fm, true, scores, weights=None):
    wide = scores.astype(float) if scores.dtype.kind == "f" else scores
    tn, fp, fn, tp, thresholds = sklearn.metrics.confusion_matrix_at_thresholds(true, wide, sample_weight=weights)
    for ours, expected in zip(
        fm.confusion_matrix_at_thresholds(true, scores, sample_weight=weights),
        (tn, fp, fn, tp, thresholds),
        strict=True,
    ):
        np.testing.assert_array_equal(ours, expected)
    gained = np.diff(tp, prepend=0)
    twice_wins = int((16 * gained * (2 * tn + np.diff(fp, prepend=0))).astype(np.int64).sum())
    area, exact = fm.roc_auc_score(true, scores, sample_weight=weights), twice_wins / int(32 * tp[-1] * fp[-1])
    assert_close(area, exact, 0 if weights is None else 1e-13)
    assert_close(
        fm.average_precision_score(true, scores, sample_weight=weights), (gained * tp / (tp + fp)).sum() / tp[-1]
    )


def ranked_data(n, shape="probabilities"):
    rng = np.random.default_rng(n)
    true = (rng.random(n) < 0.3).astype(np.int64)
    return true, SHAPES[shape](rng, rng.normal(size=n) + true)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize(
    "n", around(partition.BATCH, 1024, sorting.SORT_ROWS, partition.SINGLE_BUCKET_ROWS, 2 * buckets.MIN_SHORT_PART_ROWS)
)
def test_ranking_sizes(fm, n, dtype):
    true, scores = ranked_data(n)
    assert_ranks_like_sklearn(fm, true, scores.astype(dtype))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("n", [3000, pytest.param(700_000, marks=pytest.mark.large)])
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_of_scores(fm, shape, n, dtype):
    true, scores = ranked_data(n, shape)
    assert_ranks_like_sklearn(fm, true, scores.astype(dtype))
    assert_ranks_like_sklearn(fm, true, scores.astype(dtype), weights_for(n))


@pytest.mark.large
def test_large_integer_scores(fm):
    true, scores = ranked_data(300_000, "logits")
    assert_ranks_like_sklearn(fm, true, (scores * 1000).astype(np.int64) + 2**62)


@pytest.mark.large
@pytest.mark.parametrize("name", ["roc_curve", "precision_recall_curve", "det_curve"])
def test_long_curves(fm, name):
    assert_like_sklearn(fm, name, *ranked_data(2 * pieces.TASK_CELLS + 3), drop_intermediate=True)


@pytest.mark.large
def test_rounding_never_turns_a_weighted_curve_back(fm):
    true, scores = ranked_data(400_000)
    fpr, tpr, _ = fm.roc_curve(true, scores, sample_weight=np.random.default_rng(0).lognormal(0, 9, len(true)))
    assert (np.diff(fpr) >= 0).all() and (np.diff(tpr) >= 0).all() and fpr[-1] == tpr[-1] == 1


@pytest.mark.parametrize(("dtype", "weighted"), [("f4", False), ("f4", True), ("f8", False)])
@pytest.mark.parametrize("n_groups", [9, groups.MAX_UNSHARED_GROUPS + 1])
def test_groups_on_both_sides_of_large(n_groups, dtype, weighted):
    sizes = {0: 50, 2: groups.LARGE_GROUP_ROWS, 3: groups.LARGE_GROUP_ROWS - 1, 5: 3000, n_groups - 1: 300_000}
    keys = np.random.default_rng(0).permutation(np.repeat(list(sizes), list(sizes.values())))
    true, scores = ranked_data(len(keys), "logits")
    scores, weights = scores.astype(dtype), weights_for(len(keys)) if weighted else np.ones(len(keys))
    areas = [
        sklearn.metrics.roc_auc_score(true[own], scores[own], sample_weight=weights[own])
        for own in (keys == key for key in sizes)
    ]
    expected = np.average(areas, weights=[weights[keys == key].sum() for key in sizes])
    assert_close(group_roc_auc_score(true, scores, keys, sample_weight=weights if weighted else None), expected)
