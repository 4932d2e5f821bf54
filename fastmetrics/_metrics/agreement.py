"""How often the predicted labels are right, and how far they agree beyond chance."""

from functools import partial
from math import nan
from typing import Any

import numpy as np

from .._backends.view import Array
from .._errors import UndefinedMetricWarning, warn
from .._inputs.arrays import ArrayLike
from .._inputs.tables import ordered_categories
from .._rows.reading import read_classes, read_labels
from .._summaries import needs
from .._summaries.counts import ClassCounts, Confusion
from .._summaries.scaling import correlation, quotient, unit_scale
from .averaging import CLASS_COUNTS, occurring
from .confusion import NEEDS_ONE_LABEL, confusion_need, matrix_of, warn_of_one_label
from .entry import builtin
from .options import NAN, number
from .spec import CLASSIFICATION, ONE_LABEL, Declaration, Metric
from .targets import shown

RIGHT, WRONG, WRONG_PER_COLUMN = range(3)  # the terms of `needs.Matches`

_MATCHES = (needs.Matches(),)


def _share_of_rows(term: int, task: needs.TaskInfo, *, normalize: bool = True) -> Metric:
    return Metric(_MATCHES, lambda matches: (matches.mean(term) if normalize else matches.term(term))[:, 0])


def _balanced_accuracy(task: needs.TaskInfo, *, adjusted: bool) -> Metric:
    def finalize(counts: ClassCounts) -> Array:
        _, _, fn, tp = np.moveaxis(counts.outcomes, -1, 0)
        occurs, is_target = occurring(task, counts), tp + fn != 0
        if (occurs & ~is_target).any():
            warn("y_pred has classes that y_true lacks. They have no recall, and are left out.")
        warn_of_one_label(occurs.sum(axis=1))
        recalls, classes = quotient(tp, tp + fn, 0.0).sum(axis=1), is_target.sum(axis=1)
        return quotient(recalls - 1, classes - 1) if adjusted else quotient(recalls, classes)

    return Metric((CLASS_COUNTS,), finalize)


def _as_shares(counts: Array) -> Array:
    """Each group's counts as floats near to 1, whose products stay in range whatever the scale of the weights."""
    return counts * unit_scale(abs(counts).max(axis=(1, 2), keepdims=True))


def _matthews(task: needs.TaskInfo) -> Metric:
    def finalize(counts: ClassCounts) -> Array:
        warn_of_one_label(occurring(task, counts).sum(axis=1))
        # The counts of a single group become Python's integers, whose products neither round nor overflow.
        is_exact = counts.outcomes.dtype.kind == "i" and len(counts.outcomes) == 1
        tn, fp, fn, tp = np.moveaxis(counts.outcomes.astype(object) if is_exact else _as_shares(counts.outcomes), -1, 0)
        products = tp * tn - fp * fn, (tp + fn) * (tn + fp), (tp + fp) * (tn + fn)
        covariance, of_true, of_predicted = (each.sum(axis=1).astype(np.float64) for each in products)
        sign = np.where(of_true < 0, -1.0, 1.0)  # negative weights can make both variances negative
        is_constant = (of_true == 0) | (of_predicted == 0)
        return np.where(is_constant, 0.0, correlation(covariance, sign * of_true, sign * of_predicted))

    return Metric((CLASS_COUNTS,), finalize)


def _kappa(total: Array, observed: Array, by_chance: Array, stand_in: float) -> Array:
    """Kappa from the observed disagreement, and that expected by chance times the total."""
    is_undefined = (total == 0) | (by_chance == 0)
    if is_undefined.any():
        warn(f"Kappa needs two labels to choose from, so it is set to {stand_in}.", UndefinedMetricWarning)
    return np.where(is_undefined, stand_in, 1 - quotient(observed * total, by_chance))


def _warn_of_guessed_grades(classes: list[Any], in_order: list[Any] | None) -> None:
    """Warn if the places of the labels that occur may not be the distances that are meant."""
    if len(classes) < 3:
        return
    grades = [in_order.index(label) for label in classes] if in_order and set(classes) <= set(in_order) else classes
    if isinstance(grades[0], str) or len(set(np.diff(np.array(grades, np.float64)))) > 1:
        warn(
            f"Weighted kappa takes {shown(classes)} as evenly spaced grades in that order, since those are the labels "
            f"that occur, sorted. Pass `labels` with every grade in its order."
        )


def _cohen_kappa(
    task: needs.TaskInfo,
    *,
    labels: ArrayLike | None,
    weights: str | None,
    replace_undefined_by: float,
    in_order: list[Any] | None = None,
) -> Metric:
    def of_counts(counts: ClassCounts) -> Array:
        tn, _, fn, tp = np.moveaxis(_as_shares(counts.outcomes), -1, 0)
        warn_of_one_label(occurring(task, counts).sum(axis=1))
        by_chance = ((tp + fn) * (tn + fn)).sum(axis=1)
        return _kappa((tp + fn).sum(axis=1), fn.sum(axis=1), by_chance, replace_undefined_by)

    def of_matrix(confusion: Confusion) -> Array:
        matrix, places = _as_shares(matrix_of(confusion)), np.arange(len(confusion.classes), dtype=np.float64)
        warn_of_one_label(len(places))
        if labels is None and task.classes is None:
            _warn_of_guessed_grades(confusion.classes, in_order)
        distance = abs(places[:, None] - places)
        cost = np.sign(distance) if weights is None else distance if weights == "linear" else distance**2
        by_chance = ((matrix.sum(axis=2) @ cost) * matrix.sum(axis=1)).sum(axis=1)
        return _kappa(matrix.sum(axis=(1, 2)), (cost * matrix).sum(axis=(1, 2)), by_chance, replace_undefined_by)

    if labels is None and weights is None:  # this needs no matrix, so any number of classes will do
        return Metric((CLASS_COUNTS,), of_counts)
    return Metric((confusion_need(labels),), of_matrix)


_ACCURACY = Declaration(partial(_share_of_rows, RIGHT), CLASSIFICATION)
_ZERO_ONE = Declaration(partial(_share_of_rows, WRONG), CLASSIFICATION)
_HAMMING = Declaration(partial(_share_of_rows, WRONG_PER_COLUMN), CLASSIFICATION)
_BALANCED = Declaration(_balanced_accuracy, ONE_LABEL, NEEDS_ONE_LABEL)
_MATTHEWS = Declaration(_matthews, ONE_LABEL, NEEDS_ONE_LABEL)
_KAPPA = Declaration(_cohen_kappa, ONE_LABEL, NEEDS_ONE_LABEL)


@builtin(_ACCURACY)
def accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike | None = None
) -> float:
    """The share of rows predicted correctly. A multilabel row must be right in every column.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.accuracy_score([0, 1, 2, 2], [0, 2, 2, 2])
    0.75
    """
    return _ACCURACY.score(read_labels(y_true, y_pred, sample_weight), normalize=normalize)


@builtin(_ZERO_ONE)
def zero_one_loss(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike | None = None
) -> float:
    """The share of rows with any wrong prediction.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.zero_one_loss([0, 1, 2, 2], [0, 2, 2, 2])
    0.25
    """
    return _ZERO_ONE.score(read_labels(y_true, y_pred, sample_weight), normalize=normalize)


@builtin(_HAMMING)
def hamming_loss(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The share of single labels predicted wrongly.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.hamming_loss([[0, 1], [1, 1]], [[0, 1], [1, 0]])
    0.25
    """
    return _HAMMING.score(read_labels(y_true, y_pred, sample_weight))


@builtin(_BALANCED)
def balanced_accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes that occur in the target.

    Parameters
    ----------
    adjusted : bool, default False
        Whether to rescale so that guessing scores 0.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.balanced_accuracy_score([0, 1, 2, 2], [0, 2, 2, 2])
    0.6666...
    """
    return _BALANCED.score(read_classes(y_true, y_pred, sample_weight), adjusted=adjusted)


@builtin(_MATTHEWS)
def matthews_corrcoef(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The correlation between true and predicted classes, from -1 to 1. It is 0 if either is constant.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.matthews_corrcoef([0, 1, 2, 2], [0, 2, 2, 2])
    0.6454...
    """
    return _MATTHEWS.score(read_classes(y_true, y_pred, sample_weight))


@builtin(_KAPPA, replace_undefined_by=number(lambda x: -1 <= x <= 1, "a number from -1 to 1") | NAN)
def cohen_kappa_score(
    y1: ArrayLike,
    y2: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    weights: str | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float = nan,
) -> Any:
    """Cohen's kappa: the agreement of two labellings beyond chance.

    Parameters
    ----------
    y1 : array
        One labelling.
    y2 : array
        The other.
    weights : 'linear', 'quadratic' or None, default None
        How the cost of a disagreement grows with the distance between the labels' places.
    replace_undefined_by : float, default NaN
        The result, with a warning, when there is only one label.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.cohen_kappa_score([0, 1, 2, 2], [0, 2, 2, 2])
    0.5555...
    """
    rows = read_classes(y1, y2, sample_weight, names=("y1", "y2"))
    in_order = ordered_categories(y1) or ordered_categories(y2)
    return _KAPPA.score(
        rows, labels=labels, weights=weights, replace_undefined_by=replace_undefined_by, in_order=in_order
    )
