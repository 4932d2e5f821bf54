"""The names of ``sklearn.metrics`` that are forwarded to scikit-learn, so that swapping an import never fails."""

from importlib import import_module
from typing import Any

FORWARDED = frozenset(
    {
        *("ConfusionMatrixDisplay", "DetCurveDisplay", "PrecisionRecallDisplay", "PredictionErrorDisplay"),
        *("RocCurveDisplay", "check_scoring", "get_scorer", "get_scorer_names", "make_scorer"),
        *("calinski_harabasz_score", "consensus_score", "davies_bouldin_score", "silhouette_samples"),
        *("silhouette_score", "cluster", "pairwise", "DistanceMetric", "euclidean_distances"),
        *("nan_euclidean_distances", "pairwise_distances", "pairwise_distances_argmin", "pairwise_kernels"),
        *("pairwise_distances_argmin_min", "pairwise_distances_chunked"),
    }
)


def forwarded(name: str) -> Any:
    """scikit-learn's object of that name, imported now."""
    if name not in FORWARDED:
        raise AttributeError(f"module 'fastmetrics' has no attribute {name!r}")
    try:
        metrics = import_module("sklearn.metrics")
    except ImportError as error:
        raise ImportError(f"fastmetrics.{name} is scikit-learn's own: pip install scikit-learn") from error
    return getattr(metrics, name)
