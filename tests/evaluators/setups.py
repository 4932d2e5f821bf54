"""An evaluator of each task with every kind of metric that fits it, and what the functions say of the same rows."""

import inspect
from functools import partial
from typing import NamedTuple

import numpy as np

import fastmetrics as fm

from ..metrics.catalogue import make_data
from ..metrics.compare import assert_close, quietly


def named(names, **options):
    suffix = "".join(f" {value}" for value in options.values())
    return {name + suffix: partial(getattr(fm, name), **options) for name in names.split()}


RATIOS = "precision_score recall_score f1_score jaccard_score specificity_score false_positive_rate"
OF_DECISIONS = f"{RATIOS} accuracy_score zero_one_loss hamming_loss multilabel_confusion_matrix"
OF_CLASSES = f"{OF_DECISIONS} balanced_accuracy_score matthews_corrcoef cohen_kappa_score confusion_matrix"
# At two digits a mean such as 27/40 is a tie, which its last bit decides.
REPORT = named("classification_report", digits=6)
AREAS = "roc_auc_score average_precision_score"
LOSSES = "log_loss brier_score_loss d2_log_loss_score d2_brier_score hinge_loss"
ERRORS = """mean_squared_error root_mean_squared_error mean_absolute_error mean_absolute_percentage_error r2_score
    root_mean_squared_log_error explained_variance_score median_absolute_error d2_absolute_error_score"""


def with_ties_as_in_an_evaluator(scores):
    """Scores in which the first of equal columns is the highest, and a binary score of 0.5 is positive."""
    return scores + 1e-9 * (scores == 0.5) if scores.ndim == 1 else scores - 1e-9 * np.arange(scores.shape[1])


class Setup(NamedTuple):
    kind: str
    build: object
    metrics: dict
    options: dict

    def evaluator(self, metrics=None, **options):
        return self.build(metrics or self.metrics, **(self.options | options))

    def data(self, n=60, seed=0):
        return make_data(self.kind, n, seed)

    def expected(self, true, predicted, weights=None, metrics=None):
        return {name: self.one(metric, true, predicted, weights) for name, metric in (metrics or self.metrics).items()}

    def one(self, metric, true, predicted, weights):
        parameters, options = inspect.signature(metric).parameters, {}
        if self.build is not fm.RegressionEvaluator and not {"y_score", "y_proba", "pred_decision"} & set(parameters):
            is_multiclass = self.build is fm.MulticlassEvaluator
            predicted = predicted.argmax(axis=1) if is_multiclass else (predicted >= 0.5).astype(int)
        if metric.func is fm.top_k_accuracy_score:
            predicted = with_ties_as_in_an_evaluator(predicted)
        if self.build is not fm.BinaryEvaluator:
            options = {"average": "macro", "multi_class": "ovr"}
        if self.build in (fm.BinaryEvaluator, fm.MulticlassEvaluator):
            options["labels"] = list(range(self.options.get("labels", 2)))
        options = {name: value for name, value in options.items() if name in parameters and name not in metric.keywords}
        if weights is not None and "sample_weight" not in parameters:
            return metric(true[weights != 0], predicted[weights != 0])
        return quietly(metric, true, predicted, **options, **({} if weights is None else {"sample_weight": weights}))


SETUPS = {
    "binary": Setup(
        "binary_scores",
        fm.BinaryEvaluator,
        named(f"{OF_CLASSES} {AREAS} {LOSSES} class_likelihood_ratios precision_recall_fscore_support")
        | REPORT
        | named("fbeta_score", beta=2)
        | named("f1_score", average="macro")
        | named("top_k_accuracy_score", k=1),
        {},
    ),
    "curves": Setup(
        "binary_scores",
        fm.BinaryEvaluator,
        named(f"{AREAS} roc_curve precision_recall_curve det_curve confusion_matrix_at_thresholds")
        | named("roc_auc_score", max_fpr=0.4),
        {},
    ),
    "multiclass": Setup(
        "class_scores",
        fm.MulticlassEvaluator,
        named(f"{OF_CLASSES} {AREAS} {LOSSES} top_k_accuracy_score")
        | named(f"f1_score {AREAS}", average="micro")
        | named(f"precision_score {AREAS}", average="weighted")
        | named(f"recall_score {AREAS}", average=None)
        | named("f1_score", labels=[3, 1, 7], zero_division=np.nan)
        | REPORT
        | named("cohen_kappa_score", weights="quadratic")
        | named("balanced_accuracy_score", adjusted=True),
        {"labels": 4, "average_over": "declared"},
    ),
    "multilabel": Setup(
        "label_scores",
        fm.MultilabelEvaluator,
        named(f"{OF_DECISIONS} {AREAS} coverage_error label_ranking_loss label_ranking_average_precision_score")
        | named("f1_score average_precision_score", average="samples")
        | named(f"f1_score {AREAS}", average="micro")
        | REPORT
        | named("ndcg_score", k=2),
        {"n_labels": 3},
    ),
    "regression": Setup(
        "values",
        fm.RegressionEvaluator,
        named(f"{ERRORS} max_error mean_poisson_deviance") | named("d2_tweedie_score", power=1.5),
        {},
    ),
    "outputs": Setup(
        "outputs",
        fm.RegressionEvaluator,
        named("mean_absolute_error r2_score median_absolute_error")
        | named("r2_score", multioutput="variance_weighted")
        | named("root_mean_squared_error", multioutput="raw_values")
        | named("d2_pinball_score", alpha=0.3, multioutput=[1, 2, 3]),
        {},
    ),
}


def weights_for(n):
    return np.random.default_rng(n).integers(0, 8, n) / 4


def fetched(result, device):
    if isinstance(result, tuple):
        return tuple(fetched(part, device) for part in result)
    return device.get(result)


def assert_report(report, expected, device=None, tolerance=1e-12):
    assert list(report) == list(expected)
    for name, value in expected.items():
        try:
            assert_close(fetched(report[name], device) if device else report[name], value, tolerance)
        except AssertionError as error:
            raise AssertionError(f"{name}: {error}") from None


def fed(evaluator, device, true, predicted, weights=None, edges=(1, 1, 4, 31)):
    """Feed the rows in uneven batches, of which one is empty and one has a single class."""
    parts = [np.split(array, edges) for array in (true, predicted, *([] if weights is None else [weights]))]
    for true, predicted, *weights in zip(*parts, strict=True):
        evaluator.update(device.put(true), device.put(predicted), sample_weight=next(map(device.put, weights), None))
    return evaluator


def computed(evaluator):
    return quietly(evaluator.compute)
