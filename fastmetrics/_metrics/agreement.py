"""How often the predicted labels are right, and how far they agree beyond chance."""

from math import nan, sqrt
from typing import Any

import numpy as np

from .._backends.view import Array
from .._errors import UndefinedMetricWarning, warn
from .._inputs.arrays import ArrayLike
from .._rows.labels import PredictedLabels
from .._summaries.sums import share
from .confusion import confusion_of, warn_of_one_label
from .entry import metric
from .options import NAN, number


@metric("y_pred")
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
    right, wrong, _ = PredictedLabels.of(y_true, y_pred, sample_weight).matches()
    return share(right, right + wrong) if normalize else right


@metric("y_pred")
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
    right, wrong, _ = PredictedLabels.of(y_true, y_pred, sample_weight).matches()
    return share(wrong, right + wrong) if normalize else wrong


@metric("y_pred")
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
    right, wrong, wrong_per_column = PredictedLabels.of(y_true, y_pred, sample_weight).matches()
    return share(wrong_per_column, right + wrong)


@metric("y_pred")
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
    _, _, fn, tp = PredictedLabels.of(y_true, y_pred, sample_weight, multilabel=False).class_counts().outcomes.T
    occurs = tp + fn != 0
    if not occurs.all():
        warn("y_pred has classes that y_true lacks. They have no recall, and are left out.")
    warn_of_one_label(len(occurs))
    score, chance = (tp[occurs] / (tp + fn)[occurs]).mean(), 1 / np.count_nonzero(occurs)
    return float((score - chance) / (1 - chance) if adjusted else score)


@metric("y_pred")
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
    outcomes = PredictedLabels.of(y_true, y_pred, sample_weight, multilabel=False).class_counts().outcomes
    warn_of_one_label(len(outcomes))
    # Counts become Python integers, which cannot overflow, and weights are scaled so that they do not.
    tn, fp, fn, tp = (outcomes.astype(object) if outcomes.dtype.kind == "i" else outcomes / abs(outcomes).max()).T
    variances = ((tp + fn) * (tn + fp)).sum() * ((tp + fp) * (tn + fn)).sum()
    if variances <= 0:
        return nan if variances else 0.0
    return float((tp * tn - fp * fn).sum() / sqrt(variances))


def _disagreement(matrix: Array, weights: str | None) -> tuple[float, float]:
    """The observed disagreement, and that expected by chance times the total."""
    places = np.arange(len(matrix), dtype=np.float64)
    distance = abs(places[:, None] - places)
    cost = distance != 0 if weights is None else distance if weights == "linear" else distance**2
    return float((cost * matrix).sum()), float(
        matrix.sum(axis=1) @ (cost * matrix.sum(axis=0, dtype=float)).sum(axis=1)
    )


@metric("y2", replace_undefined_by=number(lambda x: -1 <= x <= 1, "a number from -1 to 1") | NAN)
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
    rows = PredictedLabels.of(y1, y2, sample_weight, multilabel=False, names=("y1", "y2"))
    if labels is None and weights is None:  # needs no matrix, so any number of classes will do
        counts = rows.class_counts()
        tn, _, fn, tp = counts.outcomes.astype(np.float64).T
        warn_of_one_label(len(tn))
        total, observed, by_chance = counts.total, fn.sum(), ((tp + fn) * (tn + fn)).sum()
    else:
        matrix = confusion_of(rows, labels).matrix
        warn_of_one_label(len(matrix))
        total, (observed, by_chance) = matrix.sum(), _disagreement(matrix, weights)
    if total == 0 or by_chance == 0:
        warn(f"Kappa needs two labels to choose from, so it is set to {replace_undefined_by}.", UndefinedMetricWarning)
        return replace_undefined_by
    return float(1 - observed * total / by_chance)
