"""Confusion matrices."""

from math import nan
from numbers import Real
from typing import Any

import numpy as np

from .._backends.view import Array
from .._errors import UndefinedMetricWarning, warn
from .._inputs.arrays import ArrayLike
from .._inputs.values import as_list
from .._rows.labels import PredictedLabels
from .._summaries.coding import Label, sorted_labels
from .._summaries.counts import ClassCounts, Confusion
from .entry import metric
from .options import NAN, Allowed, number, one_of

DIGIT_BITS = 16


def warn_of_one_label(n_labels: int) -> None:
    """Warn if a confusion matrix has a single cell."""
    if n_labels == 1:
        warn("There is only one label, so the confusion matrix has one cell. Where it is offered, pass `labels`.")


def confusion_of(rows: PredictedLabels, labels: ArrayLike | None) -> Confusion:
    """The confusion matrix for a `labels` option."""
    chosen = None if labels is None else tuple(as_list(labels, "labels"))
    if chosen == ():
        raise ValueError("labels is empty. Give at least one label, or None for all.")
    confusion = rows.confusion(chosen)
    if not confusion.in_true.any():
        raise ValueError("None of the given labels occurs in the true labels.")
    return confusion


def _whole_weights(rows: PredictedLabels, labels: ArrayLike | None, matrix: Array) -> Array:
    """A matrix of integer weights as int64. If float64 may have rounded it, it is recounted in digits."""
    if abs(matrix).max() < 2**53:
        return matrix.astype(np.int64)
    ones = confusion_of(rows.unweighted(), labels).matrix  # each digit has 1 added, so that they are never all zero
    digits = ((shift, rows.with_weight_digit(shift, DIGIT_BITS)) for shift in range(0, 64, DIGIT_BITS))
    return sum((confusion_of(digit, labels).matrix.astype(np.int64) - ones) << shift for shift, digit in digits)


def label_columns(rows: PredictedLabels, labels: list[Label]) -> tuple[int, ...]:
    """A `labels` option as column numbers of an indicator matrix."""
    for label in labels:
        if not (isinstance(label, Real) and label in range(rows.n_columns)):
            raise ValueError(
                f"labels must be column numbers from 0 to {rows.n_columns - 1}, but it contains {label!r}."
            )
    return tuple(map(int, labels))


def only_labels(rows: PredictedLabels, labels: ArrayLike | None) -> PredictedLabels:
    """The columns that a `labels` option picks, for a score of each row."""
    if not rows.n_columns:
        raise ValueError("Scoring each sample needs multilabel indicators, but y_true has one label for each row.")
    return rows if labels is None else rows.only(label_columns(rows, as_list(labels, "labels")))


def pick_labels(rows: PredictedLabels, counts: ClassCounts, labels: ArrayLike | None) -> ClassCounts:
    """The counts of the classes that a `labels` option picks."""
    if labels is None:
        return counts
    chosen = as_list(labels, "labels")
    sorted_labels(chosen + counts.classes[:1], "labels and y_true")  # refuses strings beside numbers
    return counts.pick(label_columns(rows, chosen) if rows.n_columns else chosen)


@metric("y_pred", normalize=one_of("true", "pred", "all", None))
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: str | None = None,
) -> Any:
    """The rows counted by true class (down) and predicted class (across).

    Parameters
    ----------
    normalize : 'true', 'pred', 'all' or None, default None
        Whether to divide by the total of each row, of each column or of the whole matrix.

    Returns
    -------
    array of shape (classes, classes)
        int64, or float64 if normalised or if the weights are floats.

    Examples
    --------
    >>> fm.confusion_matrix([0, 1, 2, 2], [0, 2, 2, 2])
    array([[1, 0, 0],
           [0, 0, 1],
           [0, 0, 2]])
    """
    rows = PredictedLabels.of(y_true, y_pred, sample_weight, multilabel=False)
    matrix = confusion_of(rows, labels).matrix
    warn_of_one_label(len(matrix))
    if normalize is None:
        return matrix if rows.weight_kind in ("f", None) else _whole_weights(rows, labels, matrix)
    totals = matrix.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(matrix / totals, copy=False)


@metric("y_pred")
def multilabel_confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    samplewise: bool = False,
) -> Any:
    """A binary confusion matrix, [[tn, fp], [fn, tp]], for each class against the rest.

    Parameters
    ----------
    samplewise : bool, default False
        Whether to give a matrix for each row of a multilabel target instead.

    Returns
    -------
    array of shape (classes or rows, 2, 2)

    Examples
    --------
    >>> fm.multilabel_confusion_matrix([0, 1, 1], [0, 1, 0]).tolist()
    [[[1, 1], [0, 1]], [[1, 0], [1, 1]]]
    """
    rows = PredictedLabels.of(y_true, y_pred, sample_weight)
    if samplewise:
        return only_labels(rows, labels).row_outcomes().reshape(-1, 2, 2)
    return pick_labels(rows, rows.class_counts(), labels).outcomes.reshape(-1, 2, 2)


def _ratio_replacements(option: Any) -> tuple[float, float]:
    if not isinstance(option, dict):
        return option, option
    positive, negative = option.get("LR+"), option.get("LR-")
    if not (
        (number(lambda x: x >= 1, "") | NAN).holds(positive)
        and (number(lambda x: 0 <= x <= 1, "") | NAN).holds(negative)
    ):
        raise ValueError(
            f"replace_undefined_by needs 'LR+' of at least 1 and 'LR-' from 0 to 1, or NaN, not {option!r}."
        )
    return positive, negative  # type: ignore[return-value]


def _likelihood_ratio(
    name: str, in_positives: float, in_negatives: float, totals: tuple[float, float], stand_in: float
) -> float:
    if in_negatives == 0:
        warn(f"The {name} likelihood ratio divides by zero, so it is set to {stand_in}.", UndefinedMetricWarning)
        return float(stand_in)
    positives, negatives = totals
    return in_positives * negatives / (in_negatives * positives) if positives else nan


_REPLACEMENT = number(lambda x: x == 1, "1") | NAN | Allowed(lambda value: isinstance(value, dict), "a dict")


@metric("y_pred", replace_undefined_by=_REPLACEMENT)
def class_likelihood_ratios(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float | dict[str, float] = nan,
) -> tuple[float, float]:
    """How much a positive, and a negative, prediction multiplies the odds of the positive class.

    Parameters
    ----------
    labels : array, optional
        The negative and then the positive label. By default, those that occur, sorted.
    replace_undefined_by : NaN, 1 or dict, default NaN
        What a ratio that divides by zero becomes, with a warning. A dict has the keys "LR+" and "LR-".

    Returns
    -------
    (float, float)
        LR+ and LR-.

    Examples
    --------
    >>> fm.class_likelihood_ratios([0, 0, 1, 1], [0, 1, 1, 1])
    (2.0, 0.0)
    """
    rows = PredictedLabels.of(y_true, y_pred, sample_weight, multilabel=False)
    stand_ins = _ratio_replacements(replace_undefined_by)
    if len(classes := rows.class_counts().classes) > 2:
        raise ValueError(f"Likelihood ratios need two classes, but y_true and y_pred have {len(classes)}.")
    matrix = confusion_of(rows, labels).matrix
    if len(matrix) != 2:
        raise ValueError(f"Likelihood ratios need two labels, not {len(matrix)}. Pass labels=[negative, positive].")
    (tn, fp), (fn, tp) = matrix.tolist()
    totals = tp + fn, tn + fp
    if tp + fn == 0:
        warn("y_true has no positive row, so the likelihood ratios are not defined.", UndefinedMetricWarning)
    return _likelihood_ratio("positive", tp, fp, totals, stand_ins[0]), _likelihood_ratio(
        "negative", fn, tn, totals, stand_ins[1]
    )
