"""The names of ``sklearn.metrics`` that are forwarded to scikit-learn, so that swapping an import never fails."""

import sys
from importlib import import_module
from inspect import get_annotations
from typing import Any

# These are only declared, which tells a type checker that they exist. Each is imported when it is first used.
ConfusionMatrixDisplay: Any
DetCurveDisplay: Any
DistanceMetric: Any
PrecisionRecallDisplay: Any
PredictionErrorDisplay: Any
RocCurveDisplay: Any
calinski_harabasz_score: Any
check_scoring: Any
cluster: Any
consensus_score: Any
davies_bouldin_score: Any
euclidean_distances: Any
get_scorer: Any
get_scorer_names: Any
make_scorer: Any
nan_euclidean_distances: Any
pairwise: Any
pairwise_distances: Any
pairwise_distances_argmin: Any
pairwise_distances_argmin_min: Any
pairwise_distances_chunked: Any
pairwise_kernels: Any
silhouette_samples: Any
silhouette_score: Any


def _import_forwarded(name: str) -> Any:
    """scikit-learn's object of that name, imported now."""
    if name not in get_annotations(sys.modules[__name__]):
        raise AttributeError(f"module 'fastmetrics' has no attribute {name!r}")
    try:
        metrics = import_module("sklearn.metrics")
    except ImportError as error:
        raise ImportError(f"fastmetrics.{name} is scikit-learn's own: pip install scikit-learn") from error
    return getattr(metrics, name)
