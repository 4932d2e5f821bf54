"""What is measured."""

from typing import NamedTuple

import data
from peers import PEERS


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
    Workload("MSE, 1,000 rows", "mean_squared_error", (data.values, 1000), peers=("sklearn", "numpy")),
    Workload("F1, 1,000 rows", "f1_score", (data.labels, 1000), peers=("sklearn", "numpy")),
    Workload("ROC AUC, 1,000 rows", "roc_auc_score", (data.scores, 1000), peers=("sklearn", "numpy", "scors")),
]
