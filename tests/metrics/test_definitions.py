"""Seeded property tests against the naive exact references."""

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from . import naive
from .compare import assert_close, quietly

WEIGHTS = st.integers(0, 5)
POSITIVE = st.floats(0.01, 100) | st.sampled_from([0.1, 1.0])
SCORES = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([0.0, -0.0, 5e-324, 0.5])


def columns(*kinds, min_size=2):
    return st.lists(st.tuples(*kinds), min_size=min_size, max_size=25).map(
        lambda rows: list(map(list, zip(*rows, strict=True)))
    )


@given(data=columns(POSITIVE, POSITIVE, WEIGHTS))
def test_regression(fm, data):
    true, predicted, weights = data
    assume(any(weights))
    for name, expected in naive.regression(*data).items():
        assert_close(getattr(fm, name)(true, predicted, sample_weight=weights), float(expected), 1e-11)


@given(data=columns(st.integers(-2, 3), st.integers(-2, 3), WEIGHTS), step=st.sampled_from([1, 100, 10**9]))
def test_labels(fm, data, step):
    true, predicted, weights = [label * step for label in data[0]], [label * step for label in data[1]], data[2]
    assume(any(weights))
    outcomes = [naive.outcomes(true, predicted, weights, label) for label in sorted({*true, *predicted})]
    options = {"y_true": true, "y_pred": predicted, "sample_weight": weights}
    assert fm.multilabel_confusion_matrix(**options).reshape(-1, 4).tolist() == list(map(list, outcomes))
    assert quietly(fm.confusion_matrix, **options).diagonal().tolist() == [cells[3] for cells in outcomes]
    assert fm.accuracy_score(**options) == float(sum(cells[3] for cells in outcomes) / sum(weights))
    for name, pooled in naive.ratios(*map(sum, zip(*outcomes, strict=True))).items():
        each = [float(naive.ratios(*cells)[name]) for cells in outcomes]
        assert getattr(fm, name)(**options, average=None, zero_division=0).tolist() == each
        assert getattr(fm, name)(**options, average="micro", zero_division=0) == float(pooled)


@given(data=columns(st.integers(0, 1), SCORES, WEIGHTS))
def test_ranking(fm, data):
    true, scores, weights = data
    assume(len({label for label, weight in zip(true, weights, strict=True) if weight}) == 2)
    assert fm.roc_auc_score(true, scores) == float(naive.roc_auc(true, scores, [1] * len(true)))
    assert_close(fm.roc_auc_score(true, scores, sample_weight=weights), float(naive.roc_auc(*data)))
    assert_close(fm.average_precision_score(true, scores, sample_weight=weights), float(naive.average_precision(*data)))
    *counts, thresholds = fm.confusion_matrix_at_thresholds(true, scores, sample_weight=weights)
    assert list(zip(thresholds, *counts, strict=True)) == naive.curve(*data)


@given(data=columns(st.integers(0, 1), st.floats(0, 1), WEIGHTS))
def test_probabilities(fm, data):
    true, scores, weights = data
    assume(any(weights))
    assert_close(fm.log_loss(true, scores, sample_weight=weights, labels=[0, 1]), float(naive.log_loss(*data)))
    brier = naive.mean([(t - p) ** 2 for t, p in zip(true, naive.exact(scores), strict=True)], weights)
    assert_close(fm.brier_score_loss(true, scores, sample_weight=weights), float(brier))


@given(row=st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=5))
def test_row_rankings(fm, row):
    relevances, scores = np.array(row).T.tolist()
    assert_close(fm.dcg_score([relevances], [scores]), naive.dcg(relevances, scores))
    marked, ones = [int(relevance > 1) for relevance in relevances], [1] * len(row)
    if 0 < sum(marked) < len(row):
        assert_close(
            fm.roc_auc_score([marked], [scores], average="samples"), float(naive.roc_auc(marked, scores, ones))
        )
        expected = float(naive.average_precision(marked, scores, ones))
        assert_close(fm.label_ranking_average_precision_score([marked], [scores]), expected)


@given(data=columns(st.integers(0, 4), st.sampled_from([0, 1, 40, 4000, -(10**15)])))
def test_clustering(fm, data):
    assert fm.rand_score(*data) == float(naive.rand_index(*data))
    assert_close(fm.mutual_info_score(*data), naive.mutual_information(*data))
