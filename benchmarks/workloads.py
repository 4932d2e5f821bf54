"""What is measured."""

from typing import NamedTuple

import data
from peers import PEERS

import fastmetrics as fm


class Workload(NamedTuple):
    title: str
    metric: str
    inputs: tuple  # a function of `data`, and its arguments
    options: dict | None = None
    peers: tuple = tuple(PEERS)
    weighted: bool = False
    charted: bool = False


SCORES, VALUES, LABELS, TEN_CLASSES = (data.scores,), (data.values,), (data.labels,), (data.labels, data.ROWS, 10)
SKLEARN = ("sklearn",)
MACRO = {"average": "macro"}
AREAS = {"ROC AUC": "roc_auc_score", "Average precision": "average_precision_score"}

HEADLINE = [
    *(Workload(title, metric, SCORES, charted=True) for title, metric in AREAS.items()),
    *(Workload(f"{title}, float32 weights", metric, SCORES, weighted=True) for title, metric in AREAS.items()),
    Workload("roc_curve", "roc_curve", SCORES, peers=SKLEARN),
    Workload("precision_recall_curve", "precision_recall_curve", SCORES, peers=SKLEARN),
    Workload("Binary log loss", "log_loss", SCORES, charted=True),
    *(
        Workload(f"{title}, {dtype}", metric, (data.scores, data.ROWS, dtype))
        for dtype in ("float64", "float16")
        for title, metric in AREAS.items()
    ),
    Workload("MSE", "mean_squared_error", VALUES, charted=True),
    Workload("RMSE", "root_mean_squared_error", VALUES),
    Workload("MAE", "mean_absolute_error", VALUES),
    Workload("R2", "r2_score", VALUES, charted=True),
    Workload("RMSLE", "root_mean_squared_log_error", VALUES, charted=True),
    Workload("Accuracy", "accuracy_score", LABELS, charted=True),
    Workload("Binary F1", "f1_score", LABELS, charted=True),
    Workload("Confusion matrix, 10 classes", "confusion_matrix", TEN_CLASSES, charted=True),
    Workload("Macro F1, 10 classes", "f1_score", TEN_CLASSES, MACRO),
    Workload("Log loss, 100,000 x 1,000", "log_loss", (data.class_scores, 100_000, 1000), peers=SKLEARN),
    Workload("Top-5, 100,000 x 1,000", "top_k_accuracy_score", (data.class_scores, 100_000, 1000), {"k": 5}, SKLEARN),
    Workload(
        "One-vs-rest AUC, 1 million x 10",
        "roc_auc_score",
        (data.class_scores, 10**6, 10),
        {"multi_class": "ovr"},
        SKLEARN,
    ),
    Workload("MSE, 1,000 rows", "mean_squared_error", (data.values, 1000), peers=SKLEARN),
    Workload("F1, 1,000 rows", "f1_score", (data.labels, 1000), peers=SKLEARN),
    Workload("ROC AUC, 1,000 rows", "roc_auc_score", (data.scores, 1000), peers=("sklearn", "scors")),
]


def _each(names, inputs, note="", **options):
    return [Workload(f"{name}{note}", name, inputs, options, SKLEARN) for name in names.split()]


def _few_thresholds(n):
    return data.scores(n, shape="100 distinct scores")


# scikit-learn loops in Python over the rows of a label ranking and over thresholds, so those are smaller.
EVERY_FUNCTION = [
    *_each(
        """mean_squared_error root_mean_squared_error mean_absolute_error mean_absolute_percentage_error
        mean_squared_log_error root_mean_squared_log_error median_absolute_error max_error mean_pinball_loss r2_score
        explained_variance_score mean_poisson_deviance mean_gamma_deviance d2_pinball_score d2_absolute_error_score""",
        VALUES,
    ),
    *_each("mean_tweedie_deviance d2_tweedie_score", VALUES, power=1.5),
    *_each(
        """accuracy_score zero_one_loss hamming_loss precision_score recall_score f1_score jaccard_score
        specificity_score false_positive_rate false_negative_rate class_likelihood_ratios""",
        LABELS,
    ),
    *_each("fbeta_score", LABELS, beta=2),
    *_each(
        """confusion_matrix multilabel_confusion_matrix precision_recall_fscore_support balanced_accuracy_score
        matthews_corrcoef cohen_kappa_score classification_report contingency_matrix pair_confusion_matrix rand_score
        adjusted_rand_score fowlkes_mallows_score mutual_info_score normalized_mutual_info_score homogeneity_score
        completeness_score v_measure_score homogeneity_completeness_v_measure adjusted_mutual_info_score""",
        TEN_CLASSES,
    ),
    *_each("f1_score", (data.labels, data.ROWS, 50_000), ", 50,000 classes", **MACRO),
    *_each(
        """log_loss brier_score_loss d2_log_loss_score d2_brier_score hinge_loss roc_auc_score average_precision_score
        roc_curve precision_recall_curve det_curve confusion_matrix_at_thresholds""",
        SCORES,
    ),
    *_each("auc", (data.scores, data.ROWS, "f8", "sorted")),
    *_each("top_k_accuracy_score", (data.class_scores, 10**6, 10), ", 1 million x 10"),
    *_each(
        "label_ranking_average_precision_score label_ranking_loss dcg_score ndcg_score",
        (data.label_scores, 20_000, 20),
        ", 20,000 x 20",
    ),
    *_each("coverage_error", (data.label_scores, 500_000, 20), ", 500,000 x 20"),
    *_each("metric_at_thresholds", (_few_thresholds, 100_000), ", 100,000 rows", metric_func=fm.f1_score),
]
