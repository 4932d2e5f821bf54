"""Confusion matrices."""

from math import nan
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from ..._aggregations import needs
from ..._aggregations.counts.counting import ClassCounts, Confusion
from ..._aggregations.scaling import has_no_zero, quotient, unit_scale
from ..._backends.view import Array
from ..._errors import UndefinedMetricWarning, Unfit, warn
from ..._inputs.arrays import ArrayLike
from ..._inputs.values import as_list
from ..._tasks.calls.reading import read_classes, read_labels
from ..entry import builtin
from ..options import NAN, NORMALIZE, Allowed, HostArray, Normalize, number
from ..spec import CLASSIFICATION, ONE_LABEL, Declaration, Metric
from .averaging import CLASS_COUNTS, chosen_labels, occurring, picked, require_multilabel

NEEDS_ONE_LABEL = "it needs one label for each row"
_BITS = (0, 1)
_REPLACEMENT = number(lambda x: x == 1, "1") | NAN | Allowed(lambda value: isinstance(value, dict), "a dict")


def warn_of_one_label(n_labels: Any) -> None:
    """Warn if a confusion matrix has a single cell, given its number of labels or an array of that for each group."""
    if n_labels == 1 if isinstance(n_labels, int) else np.count_nonzero(n_labels == 1):
        warn("There is only one label, so the confusion matrix has one cell. Where it is offered, pass `labels`.")


def warn_of_one_class(task: needs.TaskInfo, counts: ClassCounts) -> None:
    """`warn_of_one_label` for the classes that occur."""
    warn_of_one_label(len(counts.classes) if task.classes is None else occurring(task, counts).sum(axis=1))


def confusion_need(labels: ArrayLike | None, whole: bool = False) -> needs.Confusion:
    """The confusion matrix that a `labels` option asks for."""
    chosen = None if labels is None else tuple(as_list(labels, "labels"))
    if chosen == ():
        raise ValueError("labels is empty. Give at least one label, or None for all.")
    return needs.Confusion(chosen, whole)


def matrix_of(confusion: Confusion) -> Array:
    """The matrices of a summary, unless none of its labels is ever the true one."""
    if not np.count_nonzero(confusion.in_true):
        raise ValueError("None of the given labels occurs in the true labels.")
    return confusion.matrix


def normalized(matrix: Array, normalize: str | None) -> Array:
    """Matrices divided by the total of each row, of each column or of all their cells. 0 / 0 is 0."""
    if normalize is None:
        return matrix
    totals = matrix.sum(axis={"true": 2, "pred": 1, "all": (1, 2)}[normalize], keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        if matrix.dtype.kind == "i":  # counts of rows are all 0 where their total is
            return matrix / np.where(totals == 0, 1.0, totals)
        shares = matrix / totals
    return shares if np.isfinite(shares).all() else np.nan_to_num(shares, copy=False)


def _confusion_matrix(task: needs.TaskInfo, *, labels: ArrayLike | None, normalize: str | None) -> Metric:
    need = confusion_need(labels, whole=normalize is None)

    def finalize(confusion: Confusion) -> Array:
        matrix = matrix_of(confusion)
        warn_of_one_label(len(confusion.classes))
        return normalized(matrix, normalize)

    return Metric((need,), finalize, (need.labels or task.classes,) * 2)


def _binary_matrices(task: needs.TaskInfo, *, labels: ArrayLike | None, samplewise: bool) -> Metric:
    chosen = chosen_labels(task, labels)
    if samplewise:
        require_multilabel(task)
        need = needs.RowOutcomes(None if chosen is None else tuple(chosen))
        return Metric((need,), lambda outcomes: outcomes.reshape(1, -1, 2, 2), (None, _BITS, _BITS))

    def finalize(counts: ClassCounts) -> Array:
        outcomes = picked(counts, chosen).outcomes
        return outcomes.reshape(*outcomes.shape[:2], 2, 2)

    return Metric((CLASS_COUNTS,), finalize, (task.classes if chosen is None else chosen, _BITS, _BITS))


def _ratio_replacements(option: Any) -> tuple[Any, Any]:
    if not isinstance(option, dict):
        return option, option
    positive, negative = option.get("LR+"), option.get("LR-")
    at_least_one, at_most_one = number(lambda x: x >= 1, "") | NAN, number(lambda x: 0 <= x <= 1, "") | NAN
    if not (at_least_one.holds(positive) and at_most_one.holds(negative)):
        raise ValueError(
            f"replace_undefined_by needs 'LR+' of at least 1 and 'LR-' from 0 to 1, or NaN, not {option!r}."
        )
    return positive, negative


def _likelihood_ratio(name: str, of_positives: Array, of_negatives: Array, totals: Array, stand_in: float) -> Array:
    """The ratio of a prediction's rates in the two classes, given its counts and the classes' totals."""
    negatives, positives = totals[:, 0], totals[:, 1]
    ratios = quotient(of_positives * negatives, of_negatives * positives)
    if has_no_zero(of_negatives):
        return ratios
    warn(f"The {name} likelihood ratio divides by zero, so it is set to {stand_in}.", UndefinedMetricWarning)
    return np.where(of_negatives == 0, stand_in, ratios)


def _require_two(count: int, labels: tuple[Any, ...] | None) -> None:
    if count > 2:
        raise Unfit(f"Likelihood ratios need two classes, but y_true and y_pred have {count}.")
    if len(labels or range(count)) != 2:
        raise Unfit(
            f"Likelihood ratios need two labels, not {len(labels or range(count))}. Pass labels=[negative, positive]."
        )


def _likelihood_ratios(task: needs.TaskInfo, *, labels: ArrayLike | None, replace_undefined_by: Any) -> Metric:
    stand_ins, need = _ratio_replacements(replace_undefined_by), confusion_need(labels)
    if task.classes is not None:
        _require_two(len(task.classes), need.labels)

    def finalize(counts: ClassCounts, confusion: Confusion) -> tuple[Array, Array]:
        _require_two(len(counts.classes), need.labels)
        matrix = matrix_of(confusion)
        matrix = matrix * unit_scale(matrix.sum(axis=2, keepdims=True))  # each class apart, which changes no rate
        totals = matrix.sum(axis=2)
        if not has_no_zero(totals[:, 1]):
            warn("y_true has no positive row, so the likelihood ratios are not defined.", UndefinedMetricWarning)
        positive = _likelihood_ratio("positive", matrix[:, 1, 1], matrix[:, 0, 1], totals, stand_ins[0])
        return positive, _likelihood_ratio("negative", matrix[:, 1, 0], matrix[:, 0, 0], totals, stand_ins[1])

    return Metric((CLASS_COUNTS, need), finalize, (("LR+", "LR-"),))


_CONFUSION = Declaration(_confusion_matrix, ONE_LABEL, NEEDS_ONE_LABEL)
_BINARY_MATRICES = Declaration(_binary_matrices, CLASSIFICATION)
_LIKELIHOOD_RATIOS = Declaration(_likelihood_ratios, ONE_LABEL, NEEDS_ONE_LABEL)


@overload
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: HostArray,
    *,
    labels: ArrayLike | None = ...,
    sample_weight: ArrayLike | None = ...,
    normalize: Normalize | None = ...,
) -> NDArray[Any]: ...
@overload
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = ...,
    sample_weight: ArrayLike | None = ...,
    normalize: Normalize | None = ...,
) -> Array: ...
@builtin(_CONFUSION, normalize=NORMALIZE)
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: Normalize | None = None,
) -> Array:
    """The rows counted by true class (down) and predicted class (across).

    For the labels 0 and 1 that is ``[[tn, fp], [fn, tp]]``.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_pred : array of shape (n_rows,)
        The predicted label of each row.
    labels : array of shape (n_classes,), optional
        The classes, in order. Rows with any other label are left out. By default, those that occur, sorted.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    normalize : {'true', 'pred', 'all'} or None, default None
        Whether to divide by the total of each true class, of each predicted class, or of the whole matrix.

    Returns
    -------
    array of shape (n_classes, n_classes)
        int64, or float64 if it is normalised or the weights are floats.

    See Also
    --------
    multilabel_confusion_matrix : A binary confusion matrix for each class.
    confusion_matrix_at_thresholds : The four counts at each threshold of a score.
    plot.confusion_matrix : Draws the matrix.

    Examples
    --------
    >>> fm.confusion_matrix([0, 1, 2, 2], [0, 2, 2, 2])
    array([[1, 0, 0],
           [0, 0, 1],
           [0, 0, 2]])
    """
    return _CONFUSION.score(read_classes(y_true, y_pred, sample_weight), labels=labels, normalize=normalize)


@overload
def multilabel_confusion_matrix(
    y_true: ArrayLike,
    y_pred: HostArray,
    *,
    sample_weight: ArrayLike | None = ...,
    labels: ArrayLike | None = ...,
    samplewise: bool = ...,
) -> NDArray[Any]: ...
@overload
def multilabel_confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = ...,
    labels: ArrayLike | None = ...,
    samplewise: bool = ...,
) -> Array: ...
@builtin(_BINARY_MATRICES)
def multilabel_confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    samplewise: bool = False,
) -> Array:
    """A binary confusion matrix, ``[[tn, fp], [fn, tp]]``, for each class against the rest.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_labels)
        The true label of each row, or a multilabel indicator matrix, which may be sparse.
    y_pred : array of shape (n_rows,) or (n_rows, n_labels)
        The predicted labels, in the same form.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    labels : array of shape (n_classes,), optional
        The classes to score, in order, or an indicator's column numbers. By default all, sorted.
    samplewise : bool, default False
        Whether to give a matrix for each row of an indicator matrix instead, over that row's labels.

    Returns
    -------
    array of shape (n_classes, 2, 2)
        Or (n_rows, 2, 2) with `samplewise`.

    See Also
    --------
    confusion_matrix : The rows counted by true and predicted class.
    count_metric : Your own score of these counts.

    Examples
    --------
    >>> fm.multilabel_confusion_matrix([0, 1, 1], [0, 1, 0]).tolist()
    [[[1, 1], [0, 1]], [[1, 0], [1, 1]]]
    """
    return _BINARY_MATRICES.score(read_labels(y_true, y_pred, sample_weight), labels=labels, samplewise=samplewise)


@builtin(_LIKELIHOOD_RATIOS, replace_undefined_by=_REPLACEMENT)
def class_likelihood_ratios(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float | dict[str, float] = nan,
) -> tuple[float, float]:
    """The factors by which a positive and a negative prediction multiply the odds of the positive class.

    They are ``LR+ = recall / (1 - specificity)`` and ``LR- = (1 - recall) / specificity``. Neither depends on how
    common the positive class is. There must be two classes.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_pred : array of shape (n_rows,)
        The predicted label of each row.
    labels : array of shape (2,), optional
        The negative and then the positive label. By default, those that occur, sorted.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    replace_undefined_by : NaN, 1 or dict, default NaN
        What a ratio that divides by zero becomes, with a warning. A dict gives "LR+" a value of at least 1 and "LR-"
        one from 0 to 1, or either of them NaN.

    Returns
    -------
    positive, negative : float
        LR+, of which higher is better, and LR-, of which lower is. Guessing gives 1 for both.

    See Also
    --------
    recall_score : The share of the positives that are found.
    specificity_score : The share of the negatives that are predicted negative.

    Examples
    --------
    >>> fm.class_likelihood_ratios([0, 0, 1, 1], [0, 1, 1, 1])
    (2.0, 0.0)
    """
    rows = read_classes(y_true, y_pred, sample_weight)
    return _LIKELIHOOD_RATIOS.score(rows, labels=labels, replace_undefined_by=replace_undefined_by)
