"""Every public metric, with the kinds of data and the options that the tests run it on."""

from itertools import product
from math import inf, nan
from typing import NamedTuple

import numpy as np


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def _classes(rng, n, k):
    return (
        rng.permutation(np.arange(n) % k)
        if n < 4 * k
        else rng.permutation(np.append(np.arange(k), rng.integers(k, size=n - k)))
    )


def _noisy(rng, labels, k):
    return np.where(rng.random(labels.shape) < 0.6, labels, rng.integers(k, size=labels.shape))


def make_data(kind, n=60, seed=0):
    """A target and predictions. Scores are multiples of 1/64, so that they tie and fit any float."""
    rng = np.random.default_rng(seed)
    shape = (n, 3) if kind in ("outputs", "multilabel", "label_scores") else n
    if kind in ("values", "outputs"):
        true = rng.integers(1, 100, shape) / 32
        return true, true + rng.integers(0, 60, shape) / 32 - np.floor(true * 16) / 32
    if kind in ("binary", "multiclass", "clusters"):
        k = {"binary": 2, "multiclass": 4, "clusters": 5}[kind]
        true = _classes(rng, n, k)
        return true, _noisy(rng, true, k - (kind == "clusters"))
    if kind == "multilabel":
        true = rng.integers(2, size=shape)
        return true, _noisy(rng, true, 2)
    if kind in ("binary_scores", "label_scores"):
        true = _classes(rng, n, 2) if kind == "binary_scores" else rng.integers(2, size=shape)
        return true, (rng.integers(1, 44, shape) + 20 * true) / 64
    if kind == "class_scores":
        true = _classes(rng, n, 4)
        shares = softmax(rng.normal(size=(n, 4)) + np.eye(4)[true])
        return true, (1 + rng.multinomial(60, shares)) / 64
    if kind == "relevances":
        return rng.integers(4, size=(n, 6)), rng.integers(8, size=(n, 6)) / 8
    assert kind == "points"
    return np.sort(rng.integers(128, size=n)) / 64, rng.integers(128, size=n) / 64


class Case(NamedTuple):
    name: str
    kind: str
    options: dict

    def __str__(self):
        return "-".join([self.name, self.kind, *(f"{k}={getattr(v, '__name__', v)}" for k, v in self.options.items())])


def cases(names, kinds, **choices):
    combinations = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
    return [Case(*case) for case in product(names.split(), kinds.split(), combinations)]


def share_wrong(y_true, y_pred, sample_weight=None):
    """A metric that is not ours, for `metric_at_thresholds`."""
    wrong = y_true != y_pred
    if sample_weight is None:
        return float(wrong.sum()) / len(wrong)  # PyTorch would divide integers in float32
    return float((wrong * sample_weight).sum() / sample_weight.sum())


ERRORS = """mean_squared_error root_mean_squared_error mean_absolute_error mean_absolute_percentage_error
    mean_squared_log_error root_mean_squared_log_error median_absolute_error d2_absolute_error_score"""
QUANTILE_LOSSES = "mean_pinball_loss d2_pinball_score"
VARIANCES = "r2_score explained_variance_score"
RATES = "specificity_score negative_predictive_value false_positive_rate false_negative_rate"
FORECAST_ERRORS = "mean_error weighted_absolute_percentage_error symmetric_mean_absolute_percentage_error"
CORRELATIONS = "pearson_corrcoef spearman_corrcoef kendall_corrcoef"
RATIOS = f"precision_score recall_score f1_score jaccard_score precision_recall_fscore_support {RATES}"
LOSSES = "log_loss brier_score_loss d2_log_loss_score d2_brier_score"
CURVES = "roc_curve precision_recall_curve det_curve"
CLUSTERINGS = """contingency_matrix pair_confusion_matrix rand_score adjusted_rand_score fowlkes_mallows_score
    mutual_info_score homogeneity_score completeness_score"""
AVERAGES = ["micro", "macro", "weighted", None]
MULTIOUTPUTS = ["uniform_average", "raw_values", [1, 2, 0.5]]

CASES = [
    *cases(f"{ERRORS} {QUANTILE_LOSSES} {VARIANCES} max_error mean_poisson_deviance mean_gamma_deviance", "values"),
    *cases(f"{ERRORS} {QUANTILE_LOSSES} {VARIANCES}", "outputs", multioutput=MULTIOUTPUTS),
    *cases(f"{FORECAST_ERRORS} {CORRELATIONS}", "values"),
    *cases(f"{FORECAST_ERRORS} {CORRELATIONS}", "outputs", multioutput=MULTIOUTPUTS),
    *cases("concordance_index", "values"),
    *cases("perplexity normalized_entropy", "binary_scores class_scores"),
    *cases("perplexity normalized_entropy", "class_scores", labels=[[0, 1, 2, 3]]),
    *cases(QUANTILE_LOSSES, "values", alpha=[0, 0.3, 1]),
    *cases(VARIANCES, "outputs", multioutput=["variance_weighted"], force_finite=[True, False]),
    *cases("mean_tweedie_deviance d2_tweedie_score", "values", power=[1.5, -1, 0, 1, 2, 3]),
    *cases("accuracy_score zero_one_loss", "binary multiclass multilabel", normalize=[True, False]),
    *cases("hamming_loss multilabel_confusion_matrix", "multiclass multilabel"),
    *cases("multilabel_confusion_matrix", "multilabel", samplewise=[True, False], labels=[None, [2, 0], [1]]),
    *cases("multilabel_confusion_matrix", "multiclass", labels=[[3, 9, 0]]),
    *cases("confusion_matrix", "binary multiclass", normalize=[None, "true", "pred", "all"], labels=[None, [3, 9, 0]]),
    *cases("balanced_accuracy_score", "binary multiclass", adjusted=[False, True]),
    *cases("matthews_corrcoef", "binary multiclass"),
    *cases("cohen_kappa_score", "multiclass", weights=[None, "linear", "quadratic"], labels=[None, [3, 0, 1]]),
    *cases("cohen_kappa_score", "multiclass", labels=[[1]], replace_undefined_by=[0.5]),
    *cases("class_likelihood_ratios", "binary", labels=[None, [1, 0]], replace_undefined_by=[1.0]),
    *cases(RATIOS, "binary", average=["binary"], pos_label=[1, 0]),
    *cases(RATIOS, "multiclass", average=AVERAGES, labels=[None, [3, 9, 0]]),
    *cases(RATIOS, "multilabel", average=[*AVERAGES, "samples"], labels=[None, [2, 0]]),
    *cases("precision_score f1_score", "multiclass", average=AVERAGES, labels=[[3, 9]], zero_division=[0, 1, nan]),
    *cases("recall_score f1_score", "multilabel", average=["samples"], zero_division=[0, 1, nan]),
    *cases("precision_recall_fscore_support", "multiclass", labels=[[9]], warn_for=[(), ("recall",)], beta=[3]),
    *cases("fbeta_score", "multiclass multilabel", average=["macro"], beta=[2, 0, 0.5, inf]),
    *cases("classification_report", "multiclass multilabel", output_dict=[True, False], labels=[None, [2, 0]]),
    *cases(
        "classification_report", "binary", target_names=[["no", "a long name for yes"]], digits=[4], zero_division=[1]
    ),
    *cases(LOSSES, "binary_scores class_scores"),
    *cases(LOSSES, "class_scores", labels=[[0, 1, 2, 3]]),
    *cases(LOSSES, "label_scores"),
    *cases("log_loss", "binary_scores class_scores", normalize=[False]),
    *cases("brier_score_loss", "binary_scores class_scores", scale_by_half=[True, False]),
    *cases("brier_score_loss d2_brier_score", "binary_scores", pos_label=[0, 1]),
    *cases("hinge_loss", "binary_scores class_scores"),
    *cases("hinge_loss top_k_accuracy_score", "class_scores", labels=[[0, 1, 2, 3]]),
    *cases("top_k_accuracy_score", "class_scores binary_scores", k=[1, 2, 4], normalize=[True, False]),
    *cases("roc_auc_score", "binary_scores", max_fpr=[None, 0.3, 1]),
    *cases("roc_auc_score", "label_scores", average=[*AVERAGES, "samples"], max_fpr=[None, 0.6]),
    *cases("roc_auc_score", "class_scores", multi_class=["ovr"], average=AVERAGES, labels=[None, [0, 1, 2, 3]]),
    *cases("roc_auc_score", "class_scores", multi_class=["ovo"], average=["macro", "weighted"]),
    *cases("average_precision_score", "binary_scores", pos_label=[1, 0]),
    *cases("average_precision_score", "label_scores class_scores", average=[*AVERAGES, "samples"]),
    *cases(CURVES, "binary_scores", drop_intermediate=[False, True], pos_label=[None, 0]),
    *cases("confusion_matrix_at_thresholds", "binary_scores", pos_label=[None, 0]),
    *cases("metric_at_thresholds", "binary_scores", metric_func=[share_wrong], metric_params=[None]),
    *cases("auc", "points"),
    *cases("label_ranking_average_precision_score label_ranking_loss coverage_error", "label_scores"),
    *cases("dcg_score ndcg_score", "relevances", k=[None, 2]),
    *cases("dcg_score", "relevances", log_base=[10], ignore_ties=[False]),
    *cases(CLUSTERINGS, "clusters"),
    *cases("contingency_matrix", "clusters", eps=[0.1], dtype=[np.int32]),
    *cases("v_measure_score homogeneity_completeness_v_measure", "clusters", beta=[1, 0.3]),
    *cases(
        "normalized_mutual_info_score adjusted_mutual_info_score",
        "clusters",
        average_method=["arithmetic", "geometric", "min", "max"],
    ),
]

#: These have their own folder of tests, as do the metrics whose names end in `_at_k`.
DECISION_METRICS = """calibration_curve expected_calibration_error group_roc_auc_score ks_statistic operating_point
    equal_error_rate fpr_at_tpr tpr_at_fpr
    calibration_table lift_table r_precision roc_auc_interval roc_auc_test"""

#: The first case of each metric on each kind of data.
BASIC_CASES = list({(case.name, case.kind): case for case in reversed(CASES)}.values())[::-1]
