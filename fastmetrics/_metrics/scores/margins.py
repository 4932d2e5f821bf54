"""Scores of where the true class stands among the others."""

from typing import Any

import numpy as np

from ..._aggregations import needs
from ..._aggregations.sums.summaries import Sums, safe_divide
from ..._backends.view import Array
from ..._errors import UndefinedMetricWarning, warn
from ..._formulas import scores as formulas
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import read_scores
from ..entry import builtin
from ..labels.confusion import NEEDS_ONE_LABEL
from ..options import COUNT
from ..spec import FROM_0, ONE_LABEL, SHARE, Declaration, Metric
from ..targets import binary, column_classes, declared_labels, greater_label, multiclass, require_class_target


def _hinge(task: needs.TaskInfo, **read_options: Any) -> Metric:
    need = (
        needs.Sums("hinge loss", formulas.binary_hinge)
        if task.kind == "binary"
        else needs.RowSums("hinge loss", formulas.hinge)
    )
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

    # A call breaks ties as scikit-learn does, and an evaluator as its other metrics do.
    is_call = task.classes is None
    bounds = None if normalize else FROM_0
    if task.kind == "binary":
        need = needs.Sums("top(1.0)", formulas.binary_top_1 if is_call else formulas.binary_argmax)
        return Metric((need,), finalize, bounds=bounds)
    formula = formulas.top_k if is_call else formulas.top_k_of_argmax
    return Metric((needs.RowSums(f"top({float(k)})", formula, (float(k),)),), finalize, bounds=bounds)


def _second_class(classes: list[needs.Label]) -> needs.Label:
    """The greater of two classes. A lone class is the negative one."""
    return greater_label(classes) if len(classes) > 1 else None


_HINGE = Declaration(_hinge, ONE_LABEL, NEEDS_ONE_LABEL, labels_are_columns=True, higher_is_better=False, bounds=FROM_0)
_TOP_K = Declaration(_top_k, ONE_LABEL, NEEDS_ONE_LABEL, labels_are_columns=True, higher_is_better=True, bounds=SHARE)


@builtin(_HINGE)
def hinge_loss(
    y_true: ArrayLike,
    pred_decision: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """How far the true class's margin falls short of 1: ``mean(maximum(0, 1 - margin))``.

    For two classes the margin is the decision value, negated for the lesser label. For more, it is the true class's
    value less the highest of the others.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    pred_decision : array of shape (n_rows,) or (n_rows, n_classes)
        For two classes, one decision value, which is positive for the greater label. For more, one for each class in
        sorted order.
    labels : array of shape (n_classes,), optional
        All the classes, sorted. It is needed only if some of more than two do not occur in `y_true`.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.

    Returns
    -------
    float
        At least 0, and lower is better.

    See Also
    --------
    log_loss : The cross-entropy.
    top_k_accuracy_score : How often the true class is among the k best.

    Examples
    --------
    >>> fm.hinge_loss([-1, 1, 1], [-2.0, 0.5, 3.0])
    0.1666...
    """
    rows = read_scores(y_true, pred_decision, sample_weight, "pred_decision")
    require_class_target(rows)
    declared = declared_labels(labels)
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
    """The share of the rows whose true class has one of the k highest scores.

    A tie goes to the later column. With two classes and ``k=1``, the greater label is predicted above 0.5 if all the
    scores lie in [0, 1], and otherwise above 0.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,) or (n_rows, n_classes)
        For two classes, the score of the greater label. For more, a score for each class in sorted order.
    k : int, at least 1, default 2
        How many of a row's highest scores count. If that is all of them, there is a warning.
    normalize : bool, default True
        Whether to return the share of such rows. Otherwise it is their number, or their weight.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    labels : array of shape (n_classes,), optional
        All the classes, sorted. It is needed only if some do not occur in `y_true`.

    Returns
    -------
    float
        Higher is better.

    See Also
    --------
    accuracy_score : The share of the rows that are right.
    hit_rate_at_k : The share of the queries with a relevant item in their top k.

    Examples
    --------
    >>> fm.top_k_accuracy_score([0, 1, 2], [[0.5, 0.3, 0.2], [0.5, 0.3, 0.2], [0.5, 0.3, 0.2]])
    0.6666...
    """
    rows = read_scores(y_true, y_score, sample_weight)
    require_class_target(rows)
    declared = declared_labels(labels)
    if rows.n_columns > 2:
        return _TOP_K.score(multiclass(rows, declared), k=k, normalize=normalize)
    return _TOP_K.score(binary(rows, lambda present: column_classes(present, declared, 2)[1]), k=k, normalize=normalize)
