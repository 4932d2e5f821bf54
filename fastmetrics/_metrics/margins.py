"""Scores of where the true class stands among the others."""

from typing import Any

import numpy as np

from .._backends.view import Array
from .._errors import UndefinedMetricWarning, warn
from .._formulas import scores as formulas
from .._inputs.arrays import ArrayLike
from .._inputs.values import as_list
from .._rows.reading import read_scores
from .._summaries import needs
from .._summaries.coding import sorted_labels
from .._summaries.sums import Sums, safe_divide
from .confusion import NEEDS_ONE_LABEL
from .entry import builtin
from .options import COUNT
from .spec import ONE_LABEL, Declaration, Metric
from .targets import binary, column_classes, declared_labels, greater_label, multiclass, require_class_target


def _hinge(task: needs.TaskInfo, **read_options: Any) -> Metric:
    need = needs.Sums(formulas.binary_hinge) if task.kind == "binary" else needs.RowSums(formulas.hinge)
    return Metric((need,), lambda sums: sums.mean()[:, 0])


def _top_k(task: needs.TaskInfo, *, k: int, normalize: bool, **read_options: Any) -> Metric:
    def finalize(sums: Sums) -> Array:
        hits = sums.term()
        if task.kind == "binary":
            as_probability, as_decision, is_decision = (sums.term(index) for index in range(3))
            hits = sums.weight if k > 1 else np.where(is_decision, as_decision, as_probability)
        if k >= max(2, task.columns):
            warn(f"k={k} covers every class, so every row is a hit.", UndefinedMetricWarning)
        return (safe_divide(hits, sums.weight) if normalize else hits)[:, 0]

    need = needs.Sums(formulas.binary_top_1) if task.kind == "binary" else needs.RowSums(formulas.top_k, (float(k),))
    return Metric((need,), finalize)


def _second_class(classes: list[needs.Label]) -> needs.Label:
    """The greater of two classes. A lone class is the negative one."""
    return greater_label(classes) if len(classes) > 1 else None


_HINGE = Declaration(_hinge, ONE_LABEL, NEEDS_ONE_LABEL, labels_are_columns=True)
_TOP_K = Declaration(_top_k, ONE_LABEL, NEEDS_ONE_LABEL, labels_are_columns=True)


@builtin(_HINGE)
def hinge_loss(
    y_true: ArrayLike,
    pred_decision: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """How far the true class's margin falls short of 1, on average.

    Parameters
    ----------
    pred_decision : array
        A decision value for the greater of two classes, or a column for each of more, in sorted order.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.hinge_loss([-1, 1, 1], [-2.0, 0.5, 3.0])
    0.1666...
    """
    rows = read_scores(y_true, pred_decision, sample_weight, "pred_decision")
    require_class_target(rows)
    declared = None if labels is None else sorted_labels(as_list(labels, "labels"), "labels")
    is_binary = rows.n_columns <= 2 and len(declared or []) <= 2
    return _HINGE.score(binary(rows, _second_class) if is_binary else multiclass(rows, declared))


@builtin(_TOP_K, k=COUNT)
def top_k_accuracy_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The share of rows whose true class is among the k highest scores. A tie goes to the later column.

    With two classes and k=1, scores are cut at 0.5 if they all lie in [0, 1], and otherwise at 0.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.top_k_accuracy_score([0, 1, 2], [[0.5, 0.3, 0.2], [0.5, 0.3, 0.2], [0.5, 0.3, 0.2]])
    0.6666...
    """
    rows = read_scores(y_true, y_score, sample_weight)
    require_class_target(rows)
    declared = declared_labels(labels, strict=True)
    if rows.n_columns > 2:
        return _TOP_K.score(multiclass(rows, declared), k=k, normalize=normalize)
    return _TOP_K.score(binary(rows, lambda present: column_classes(present, declared, 2)[1]), k=k, normalize=normalize)
