"""Weights and values at the ends of float64's range, and inputs whose mistakes are easy to misname."""

from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmetrics

from .catalogue import BASIC_CASES, make_data
from .compare import assert_close, quietly, reference, takes_weights

TOTALS = (
    *("confusion_matrix", "multilabel_confusion_matrix", "confusion_matrix_at_thresholds"),
    *("classification_report", "precision_recall_fscore_support"),
)
RATIOS = [case for case in BASIC_CASES if takes_weights(case) and case.name not in TOTALS]
SCALES = (2.0**-550, 2.0**550)
TRUE, SCORES = [0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]
SEEDS = st.integers(0, 2**16)


def some_weights(seed):
    return np.random.default_rng(seed).integers(1, 40, 60) / 8


@pytest.mark.parametrize("case", RATIOS, ids=str)
@settings(max_examples=3)
@given(seed=SEEDS)
def test_no_ratio_depends_on_the_scale_of_the_weights(fm, case, seed):
    metric = partial(quietly, getattr(fm, case.name), *make_data(case.kind, seed=seed), **case.options)
    expected = metric(sample_weight=some_weights(seed))
    for scale in SCALES:
        assert_close(metric(sample_weight=scale * some_weights(seed)), expected)


@pytest.mark.parametrize(
    "name",
    [
        "ks_statistic",
        "expected_calibration_error",
        "calibration_curve",
        "operating_point",
        "group_roc_auc_score",
        "equal_error_rate",
        "fpr_at_tpr",
        "tpr_at_fpr",
    ],
)
@settings(max_examples=3)
@given(seed=SEEDS)
def test_nor_does_a_decision(device, name, seed):
    arrays = [*make_data("binary_scores", seed=seed), *([np.arange(60) % 3] if name.startswith("group") else [])]

    def result(scale):
        value = getattr(fastmetrics, name)(
            *map(device.put, arrays), sample_weight=device.put(scale * some_weights(seed))
        )
        if name == "operating_point":
            return value.threshold, value.precision, value.recall
        return tuple(map(device.get, value)) if isinstance(value, tuple) else value

    for scale in SCALES:
        assert_close(result(scale), result(1.0))


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        ("binary_scores", fastmetrics.BinaryEvaluator),
        ("class_scores", partial(fastmetrics.MulticlassEvaluator, labels=4)),
        ("label_scores", partial(fastmetrics.MultilabelEvaluator, n_labels=3)),
        ("outputs", fastmetrics.RegressionEvaluator),
    ],
)
def test_nor_does_an_evaluator(device, kind, make):
    def results(scale):
        true, predicted, weights = map(device.put, (*make_data(kind), scale * some_weights(0)))
        evaluator, groups = make(), device.put(np.arange(60) // 30)
        for rows in (slice(25), slice(25, None)):
            evaluator.update(true[rows], predicted[rows], sample_weight=weights[rows])
        table = evaluator.evaluate_by(true, predicted, groups=groups, sample_weight=weights)
        drawn = evaluator.bootstrap(true, predicted, sample_weight=weights, n_resamples=5, random_state=0)
        report = evaluator.compute()
        return {name: (value, device.get(table[name]), drawn[name].low) for name, value in report.items()}

    for scale in SCALES:
        assert_close(quietly(results, scale), quietly(results, 1.0))


@pytest.mark.parametrize("weight", [1e-162, 1e154, 1e-200, 1e-310, 1e300])
def test_equal_weights_of_any_size(fm, weight):
    assert_close(fm.roc_auc_score(TRUE, SCORES, sample_weight=[weight] * 4), 0.75)
    assert_close(
        fm.class_likelihood_ratios([0, 0, 1, 1, 1], [0, 1, 1, 1, 0], sample_weight=[weight] * 5), (4 / 3, 2 / 3)
    )


def test_one_class_has_nearly_all_the_weight(fm):
    share = Fraction(1e-17) / (1 + Fraction(1e-17))
    expected = 1 - Fraction(1, 4) / (share * (1 - share))
    assert_close(fm.d2_brier_score([0, 1], [0.5, 0.5], sample_weight=[1, 1e-17]), float(expected))
    assert_close(fm.d2_brier_score([0, 1], [[0.5, 0.5]] * 2, sample_weight=[1, 1e-17]), float(expected))
    entropy = 2.0**-52 - 1e-17 * np.log(2.0**-52)  # the baseline's probabilities are clipped, as any are
    assert_close(fm.d2_log_loss_score([0, 1], [0.5, 0.5], sample_weight=[1, 1e-17]), 1 - np.log(2) / entropy)


def test_a_light_row_still_counts_in_a_quantile(fm):
    assert fm.d2_pinball_score([1, 2, 3], [2, 2, 2], alpha=0, sample_weight=[1e-14, 1, 1]) == 0
    assert fm.d2_pinball_score([3, 2, 1], [2, 2, 2], alpha=1, sample_weight=[1e-14, 1, 1]) == 0


@pytest.mark.parametrize("scale", [1e-170, 1e170])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(("d2_tweedie_score", {"power": power}) for power in (0, 1, 1.5, 2, 3)),
        *(
            (name, {})
            for name in ("r2_score", "explained_variance_score", "pearson_corrcoef", "d2_absolute_error_score")
        ),
    ],
)
def test_scores_do_not_depend_on_the_scale_of_the_values(fm, name, options, scale):
    true, predicted = np.array([1.0, 2, 4]), np.array([1.0, 3, 3])
    assert_close(
        getattr(fm, name)(scale * true, scale * predicted, **options), reference(name)(true, predicted, **options)
    )


@pytest.mark.parametrize("name", ["r2_score", "explained_variance_score"])
@pytest.mark.parametrize("true", [[0, 0, 0], [0, 1e-200, 0]])
def test_errors_that_dwarf_the_target(fm, name, true):
    assert getattr(fm, name)(true, [2, 1, 1], force_finite=False) == -np.inf


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_a_root_mean_square_whose_square_is_out_of_range(fm, scale):
    assert_close(fm.root_mean_squared_error([0, 0], [scale, 7 * scale]) / scale, 5.0)


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 60, reason="longdouble is no wider than float64 here")
def test_scores_that_float64_would_tie_are_refused():
    true = np.array(TRUE)
    scores = 1 + true.astype(np.longdouble) * 2.0**-60
    for metric in (
        fastmetrics.roc_auc_score,
        fastmetrics.roc_curve,
        fastmetrics.ks_statistic,
        fastmetrics.spearman_corrcoef,
    ):
        with pytest.raises(ValueError, match=r"longdouble|float128"):
            metric(true, scores)
    with pytest.raises(ValueError, match=r"longdouble|float128"):
        fastmetrics.BinaryEvaluator([fastmetrics.roc_auc_score]).update(true, scores)
    assert fastmetrics.roc_auc_score(true, np.array(SCORES, np.longdouble)) == 0.75


def test_an_ignored_class_leaves_the_averages(device):
    averaged = (fastmetrics.f1_score, fastmetrics.jaccard_score, fastmetrics.recall_score)
    metrics = {metric.__name__: partial(metric, average="macro") for metric in averaged}
    metrics["each"] = partial(fastmetrics.recall_score, average=None, zero_division=0)
    evaluator = fastmetrics.MulticlassEvaluator(metrics, labels=3, ignore_index=0)
    true = device.put(np.array([0, 0, 1, 2, 2]))
    report = evaluator.evaluate(true, device.put(np.array([1, 2, 1, 2, 2])))
    assert [report[metric.__name__] for metric in averaged] == [1, 1, 1]
    assert device.get(report["each"]).tolist() == [0, 1, 1]
    assert evaluator.evaluate(true, device.put(np.array([1, 2, 1, 2, 0])))["recall_score"] == 0.75


def test_an_output_without_weight_is_named(device):
    values, weights = device.put(np.array([[1.0, 2], [3, 5]])), device.put(np.array([[1.0, 0], [1, 0]]))
    evaluator = fastmetrics.RegressionEvaluator([partial(fastmetrics.mean_absolute_error, multioutput="raw_values")])
    with pytest.warns(fastmetrics.UndefinedMetricWarning, match="output 1"):
        (errors,) = evaluator.evaluate(values, values, sample_weight=weights).values()
    np.testing.assert_array_equal(device.get(errors), [0, np.nan])


@pytest.mark.parametrize(
    ("name", "true", "predicted", "advice"),
    [
        ("ndcg_score", [[2]], [[0.3]], "at least two"),
        ("roc_auc_score", TRUE, [[0.5, 0.5]] * 4, r"\[:, 1\]"),
        ("roc_curve", TRUE, [[0.5, 0.5]] * 4, r"\[:, 1\]"),
        ("average_precision_score", TRUE, [[0.5, 0.5]] * 4, r"\[:, 1\]"),
        ("accuracy_score", np.eye(3), [0, 1, 2], "argmax"),
        ("top_k_accuracy_score", np.eye(3), np.eye(3), "argmax"),
        ("log_loss", [0.1, 0.9], [0.2, 0.7], "y_true.*[Ss]oft"),
        ("roc_auc_score", [0.1, 0.9], [0.2, 0.7], "y_true.*[Ss]oft"),
    ],
)
def test_a_mistaken_shape_or_target_is_told_what_to_pass(fm, name, true, predicted, advice):
    with pytest.raises(ValueError, match=advice):
        getattr(fm, name)(true, predicted)


def test_an_evaluator_says_the_same(device):
    with pytest.raises(ValueError, match=r"\[:, 1\]"):
        fastmetrics.BinaryEvaluator().update(device.put(np.array(TRUE)), device.put(np.full((4, 2), 0.5)))
    with pytest.raises(ValueError, match="argmax"):
        fastmetrics.MulticlassEvaluator(labels=3).evaluate(device.put(np.eye(3)), device.put(np.full((3, 3), 1 / 3)))
