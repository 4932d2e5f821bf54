"""Losses of predicted probabilities."""

from math import nan
from typing import Any

import numpy as np

from .._backends.view import Array
from .._errors import OptionError, warn
from .._formulas import scores as formulas
from .._formulas.language import RowFormula
from .._inputs.arrays import ArrayLike
from .._inputs.checks import PROBABILITY
from .._rows.scores import Scores
from .._summaries.coding import Label
from .._summaries.sums import Sums, share
from .entry import metric
from .explained import has_too_few_rows
from .targets import (
    column_classes,
    declared_labels,
    greater_label,
    is_signed_or_bits,
    require_binary,
    require_matching_columns,
    shown,
)

ROUNDING = 2.0**-51
NOT_GIVEN: Any = "deprecated"  # scikit-learn's default for the old name of y_proba


def _probabilities(y_true: ArrayLike, y_proba: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None) -> Scores:
    if not (isinstance(y_pred, str) and y_pred == NOT_GIVEN):
        if y_proba is not None:
            raise ValueError("y_pred is the old name of y_proba. Pass only y_proba.")
        warn("y_pred is the old name of y_proba here. Pass y_proba instead.", FutureWarning)
        y_proba = y_pred
    if y_proba is None:
        raise OptionError("y_proba is required.")
    return Scores.of(y_true, y_proba, sample_weight, "y_proba")


def _matrix_loss(rows: Scores, formula: RowFormula, labels: ArrayLike | None, params: tuple[float, ...] = ()) -> Sums:
    declared = declared_labels(labels, strict=False)
    if rows.n_labels:
        require_matching_columns(rows)
        sums = rows.as_bits(None).cell_sums(formulas.ON_INDICATORS[formula], params, PROBABILITY)
    else:
        sums = rows.class_sums(formula, column_classes(rows.classes(), declared, rows.n_columns), params, PROBABILITY)
    if not rows.sums_to_one(sums):
        warn("The rows of y_proba do not sum to 1. Check that they are probabilities.")
    return sums


def _log_loss(rows: Scores, labels: ArrayLike | None) -> Sums:
    if rows.n_columns > 1 or rows.n_labels:
        return _matrix_loss(rows, formulas.log_loss, labels, (rows.epsilon,))
    declared = declared_labels(labels, strict=False)
    return rows.binary_sums(
        formulas.binary_log_loss, lambda present: column_classes(present, declared, 2)[1], (rows.epsilon,), PROBABILITY
    )


def _brier(rows: Scores, pos_label: Label | None, labels: ArrayLike | None) -> Sums:
    def positive(classes: list[Label]) -> Label:
        require_binary(classes)
        if pos_label is None and isinstance(classes[0], str):
            raise ValueError(f"y_true has the labels {shown(classes)}. Pass pos_label to say which is positive.")
        return pos_label if pos_label is not None else 1 if is_signed_or_bits(classes) else greater_label(classes)

    if rows.n_columns > 1 or rows.n_labels:
        return _matrix_loss(rows, formulas.brier, labels)
    return rows.binary_sums(formulas.binary_brier, positive, rule=PROBABILITY)


def _skill(loss: float, baseline: Array) -> float:
    """1 - loss / baseline. The two are summed in different ways, so a difference within rounding is none."""
    with np.errstate(divide="ignore", invalid="ignore"):
        skill = float(1 - np.float64(loss) / baseline)
    return 0.0 if abs(skill) <= ROUNDING else skill


@metric("y_proba", "y_pred")
def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike = None,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: ArrayLike = NOT_GIVEN,
) -> float:
    """The cross-entropy: minus the natural logarithm of the probability given to the true class.

    Probabilities are clipped to stay one epsilon of their dtype away from 0 and 1.

    Parameters
    ----------
    y_pred : array, optional
        The old name of `y_proba`.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.log_loss([1, 1, 0, 0], [0.9, 0.6, 0.1, 0.4])
    0.3080...
    """
    sums = _log_loss(_probabilities(y_true, y_proba, y_pred, sample_weight), labels)
    return sums.mean() if normalize else sums.terms()[0]


@metric("y_proba")
def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    labels: ArrayLike | None = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared error of the probabilities, summed over the classes.

    Parameters
    ----------
    scale_by_half : bool or 'auto', default 'auto'
        Whether to halve the result, so that it lies between 0 and 1. 'auto' does for two classes.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.brier_score_loss([1, 1, 0, 0], [1, 0.5, 0.25, 0.25])
    0.09375
    """
    rows = Scores.of(y_true, y_proba, sample_weight, "y_proba")
    halve = rows.n_columns <= 2 if scale_by_half == "auto" else scale_by_half
    return _brier(rows, pos_label, labels).mean() * (0.5 if halve else 1.0)


@metric("y_proba", "y_pred")
def d2_log_loss_score(
    y_true: ArrayLike,
    y_proba: ArrayLike = None,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: ArrayLike = NOT_GIVEN,
) -> float:
    """1 minus the log loss over that of predicting the classes' frequencies.

    Parameters
    ----------
    y_pred : array, optional
        The old name of `y_proba`.

    Returns
    -------
    float
        NaN, with a warning, for fewer than two rows.

    Examples
    --------
    >>> fm.d2_log_loss_score([1, 1, 0, 0], [0.9, 0.6, 0.1, 0.4])
    0.5555...
    """
    rows = _probabilities(y_true, y_proba, y_pred, sample_weight)
    if has_too_few_rows(rows.n_rows):
        return nan
    sums = _log_loss(rows, labels)
    frequencies, epsilon = share(rows.class_weights(), sums.weight), np.finfo(np.float64).eps
    return _skill(sums.mean(), -(frequencies * np.log(frequencies.clip(epsilon, 1 - epsilon))).sum())


@metric("y_proba")
def d2_brier_score(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """1 minus the Brier loss over that of predicting the classes' frequencies.

    Returns
    -------
    float
        NaN, with a warning, for fewer than two rows.

    Examples
    --------
    >>> fm.d2_brier_score([1, 1, 0, 0], [1, 0.5, 0.25, 0.25])
    0.625
    """
    rows = Scores.of(y_true, y_proba, sample_weight, "y_proba")
    if has_too_few_rows(rows.n_rows):
        return nan
    sums, weights = _brier(rows, pos_label, labels), rows.class_weights()
    if rows.n_columns == 1 and pos_label is not None and pos_label not in rows.classes():
        weights = weights.sum(keepdims=True)  # every row is a negative
    frequencies = share(weights, sums.weight if rows.n_labels else weights.sum())
    return _skill(sums.mean(), (frequencies * (1 - frequencies)).sum())
