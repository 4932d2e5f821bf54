"""Every function and option against scikit-learn."""

import inspect

import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st

import fastmetrics
from fastmetrics._metrics.entry import REGISTRY

from .catalogue import BASIC_CASES, CASES, DECISION_METRICS, RATES, make_data
from .compare import assert_close, assert_like_sklearn, quietly, reference, takes_weights

WEIGHTED_CASES = [case for case in CASES if takes_weights(case)]
CATALOGUED = {
    name: metric
    for name, metric in REGISTRY.items()
    if name not in DECISION_METRICS.split() and not name.endswith("_at_k")
}
LABELLED_KINDS = ("binary", "multiclass", "binary_scores", "class_scores", "clusters")


def test_the_catalogue_covers_every_metric_and_option():
    tested_elsewhere = {"sample_weight", "y_pred", "sparse", "contingency", "zero_division", "ignore_ties", "event"}
    assert {case.name for case in CASES} == set(CATALOGUED)
    for name, metric in CATALOGUED.items():
        options = set(list(inspect.signature(metric).parameters)[2:]) - tested_elsewhere
        shared_with_f1 = {"labels", "pos_label"} if name == "fbeta_score" else set()
        assert options - shared_with_f1 <= {key for case in CASES if case.name == name for key in case.options}, name


@pytest.mark.parametrize("name", sorted(CATALOGUED))
def test_signature(name):
    def describe(function):
        return [(each.name, each.kind, repr(each.default)) for each in inspect.signature(function).parameters.values()]

    like = dict.fromkeys(RATES.split(), "recall_score") | {"normalized_entropy": "d2_log_loss_score"}
    model = reference(like.get(name, name))
    assert describe(getattr(fastmetrics, name)) == describe(model)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_unweighted(fm, case):
    assert_like_sklearn(fm, case.name, *make_data(case.kind), **case.options)


@pytest.mark.parametrize("case", WEIGHTED_CASES, ids=str)
def test_weighted(fm, case):
    weights = np.random.default_rng(1).integers(0, 40, 60) / 8
    assert_like_sklearn(fm, case.name, *make_data(case.kind, seed=1), sample_weight=weights, **case.options)


@pytest.mark.parametrize("case", [case for case in BASIC_CASES if takes_weights(case)], ids=str)
def test_negative_weights(fm, case):
    true, predicted = make_data(case.kind, seed=2)
    weights = np.where(np.arange(60) % 20 == 7, -0.25, 1.5)
    assert_like_sklearn(fm, case.name, true, predicted, sample_weight=weights, **case.options)


@pytest.mark.parametrize(
    "names", [[-1, 1, 4, 5, 9], [1, 2, 3, 4, 5], [7, 300, 10**12, 2**60, 2**60 + 1], list("vwxyz")], ids=str
)
@pytest.mark.parametrize("case", [case for case in BASIC_CASES if case.kind in LABELLED_KINDS], ids=str)
def test_other_labels(fm, case, names):
    true, predicted = make_data(case.kind, seed=3)
    names, options = np.array(names), dict(case.options)
    if "pos_label" in inspect.signature(REGISTRY[case.name]).parameters and case.kind.startswith("binary"):
        options["pos_label"] = names[1].item()
    if case.name == "metric_at_thresholds" and names.dtype.kind == "U":
        options["metric_func"] = lambda y_true, y_pred: float(sum(y_true == "w") + int(y_pred.sum()))
    assert_like_sklearn(fm, case.name, names[true], predicted if "scores" in case.kind else names[predicted], **options)


@pytest.mark.parametrize("case", BASIC_CASES, ids=str)
def test_few_rows(fm, case):
    """One to five rows have missing classes, constant targets and other undefined corners."""
    true, predicted = make_data(case.kind, seed=4)
    for start, stop in [(0, 1), (1, 2), (2, 4), (4, 6), (6, 9), (9, 14)]:
        assert_like_sklearn(fm, case.name, true[start:stop], predicted[start:stop], **case.options)


@given(rows=st.lists(st.tuples(st.integers(0, 1), st.integers(0, 4), st.integers(0, 2)), min_size=1, max_size=9))
def test_curves_of_tiny_inputs(fm, rows):
    true, scores, weights = np.array(rows).T
    for name in ("roc_curve", "precision_recall_curve", "det_curve"):
        assert_like_sklearn(fm, name, true, scores / 4, sample_weight=weights / 2, drop_intermediate=True)
    for name in ("roc_auc_score", "average_precision_score"):
        if weights.any():
            assert_like_sklearn(fm, name, true, scores / 4, sample_weight=weights / 2)


def test_integer_scores_keep_their_type(fm):
    scores = np.array([2**60 + 1, 2**60, -5, 7])
    thresholds = fm.precision_recall_curve([0, 1, 1, 0], scores)[2]
    assert thresholds.dtype == np.int64 and thresholds.tolist() == sorted(scores.tolist())


@pytest.mark.parametrize("name", ["dcg_score", "ndcg_score"])
def test_ignoring_ties(fm, name):
    relevances, _ = make_data("relevances")
    distinct = np.random.default_rng(0).random(relevances.shape)
    assert_like_sklearn(fm, name, relevances, distinct, ignore_ties=True, k=3)
    later_first = np.broadcast_to(np.arange(6.0), relevances.shape)
    assert_close(
        getattr(fm, name)(relevances, 0 * distinct, ignore_ties=True), reference(name)(relevances, later_first)
    )


def test_sparse_contingency(fm):
    labels = make_data("clusters")
    ours, theirs = fm.contingency_matrix(*labels, sparse=True), reference("contingency_matrix")(*labels, sparse=True)
    assert type(ours) is type(theirs) and (ours != theirs).nnz == 0
    for table in (theirs, theirs.toarray()):
        assert_like_sklearn(fm, "mutual_info_score", None, None, contingency=table)


def test_the_old_name_of_y_proba(fm):
    true, scores = make_data("binary_scores")
    assert_like_sklearn(fm, "log_loss", true, y_pred=scores)
    assert_like_sklearn(fm, "log_loss", true, scores, y_pred=scores)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, None) for name in ("accuracy_score", "hamming_loss", "f1_score", "precision_score", "jaccard_score")),
        *(
            (name, None)
            for name in ("matthews_corrcoef", "balanced_accuracy_score", "cohen_kappa_score", "confusion_matrix")
        ),
        ("fbeta_score", {"beta": 2}),
        ("recall_score", {"pos_label": 0}),
        ("f1_score", {"average": "macro"}),
        ("zero_one_loss", {"normalize": False}),
    ],
)
def test_our_metrics_at_thresholds_need_no_pass_over_the_rows(fm, monkeypatch, name, params, weighted):
    monkeypatch.delattr("fastmetrics._metrics.scores.thresholds._from_rows")
    data, options = make_data("binary_scores"), {"sample_weight": np.arange(60) % 5 / 2 if weighted else None}
    expected = sklearn.metrics.metric_at_thresholds(*data, reference(name), metric_params=params, **options)
    assert_close(quietly(fm.metric_at_thresholds, *data, getattr(fm, name), metric_params=params, **options), expected)
