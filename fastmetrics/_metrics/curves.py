"""Curves over the thresholds of a binary score."""

from math import nan
from typing import Any

from .._errors import UndefinedMetricWarning, warn
from .._formulas import ranking
from .._inputs.arrays import ArrayLike
from .._inputs.checks import require_same_length, require_vector
from .._inputs.values import as_numbers
from .._rows.scores import Scores
from .._summaries.coding import Label
from .._summaries.ranks import Ranks
from .entry import metric, once_positional
from .targets import named_positive, require_one_score, shown


def _binary_rows(y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None) -> Scores:
    rows = Scores.of(y_true, y_score, sample_weight, "y_score")
    require_one_score(rows)
    return rows


def _ranks(y_true: ArrayLike, y_score: ArrayLike, pos_label: Label | None, sample_weight: ArrayLike | None) -> Ranks:
    return _binary_rows(y_true, y_score, sample_weight).ranks(named_positive(pos_label))


@metric("y_score")
def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[Any, Any, Any]:
    """The false and true positive rates when each distinct score is the threshold.

    Returns
    -------
    fpr, tpr, thresholds : arrays of float64
        Thresholds fall from infinity. A row is predicted positive if its score is at or above one.

    Examples
    --------
    >>> fpr, tpr, thresholds = fm.roc_curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> fpr.tolist(), tpr.tolist()
    ([0.0, 0.0, 0.5, 0.5, 1.0], [0.0, 0.5, 0.5, 1.0, 1.0])
    """
    ranks = _ranks(y_true, y_score, pos_label, sample_weight)
    fpr, tpr, thresholds = ranks.points(ranking.roc_point, drop_intermediate)
    for rates, total, kind in zip((tpr, fpr), ranks.totals(), ("positive", "negative"), strict=True):
        if total <= 0:
            warn(f"y_true has no {kind} row, so the rates that need one are NaN.", UndefinedMetricWarning)
            rates.fill(nan)
    return fpr, tpr, thresholds


@metric("y_score")
def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Any, Any, Any]:
    """The precision and recall when each distinct score is the threshold.

    Returns
    -------
    precision, recall, thresholds : arrays
        Thresholds rise. The other two end with one more point, at precision 1 and recall 0.

    Examples
    --------
    >>> precision, recall, thresholds = fm.precision_recall_curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> recall.tolist(), thresholds.tolist()
    ([1.0, 1.0, 0.5, 0.5, 0.0], [0.1, 0.35, 0.4, 0.8])
    """
    ranks = _ranks(y_true, y_score, pos_label, sample_weight)
    if ranks.totals()[0] == 0:
        warn("y_true has no positive row, so the recall is set to 1 at every threshold.")
    precision, recall, thresholds = ranks.points(
        ranking.precision_recall_point, drop_intermediate, reverse=True, exact=True
    )
    return precision, recall, thresholds[:-1]


@metric("y_score")
def det_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Any, Any, Any]:
    """The detection error trade-off: false positive and false negative rates over rising thresholds.

    Returns
    -------
    fpr, fnr, thresholds : arrays of float64

    Examples
    --------
    >>> fpr, fnr, thresholds = fm.det_curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> fpr.tolist(), fnr.tolist()
    ([0.5, 0.5, 0.0], [0.0, 0.5, 0.5])
    """
    rows = _binary_rows(y_true, y_score, sample_weight)
    ranks = rows.ranks(named_positive(pos_label))
    if len(classes := rows.classes()) != 2:
        raise ValueError(f"A DET curve needs exactly two classes, but y_true has {shown(classes)}.")
    fpr, fnr, thresholds = ranks.points(ranking.det_point, drop_intermediate, reverse=True)
    return fpr, fnr, thresholds


@metric("y_score")
@once_positional
def confusion_matrix_at_thresholds(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Label | None = None, sample_weight: ArrayLike | None = None
) -> tuple[Any, Any, Any, Any, Any]:
    """The binary confusion matrix when each distinct score is the threshold.

    Returns
    -------
    tn, fp, fn, tp, thresholds : arrays
        Thresholds fall. The counts are float64.

    Examples
    --------
    >>> tn, fp, fn, tp, thresholds = fm.confusion_matrix_at_thresholds([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> tp.tolist(), thresholds.tolist()
    ([1.0, 1.0, 2.0, 2.0], [0.8, 0.4, 0.35, 0.1])
    """
    ranks = _ranks(y_true, y_score, pos_label, sample_weight)
    (positives, negatives), tp, fp = ranks.totals(), ranks.curve.tp[2:-1], ranks.curve.fp[2:-1]
    return negatives - fp, fp, positives - tp, tp, ranks.scores


@metric("y")
def auc(x: ArrayLike, y: ArrayLike) -> float:
    """The area under a curve, by the trapezoid rule.

    Parameters
    ----------
    x : array
        Positions that only rise or only fall.
    y : array
        The height at each position. NaN, as in the curve of a single class, gives NaN.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    heights = as_numbers(y, "y")
    places = as_numbers(x, "x", heights.backend)
    require_vector(places)
    require_vector(heights)
    require_same_length(places, heights)
    if places.shape[0] < 2:
        raise ValueError("An area needs at least two points, but x has one.")
    xs, ys = places.whole(), heights.whole()
    segments = places.holding(xs[:-1]), heights.holding(ys[:-1]), places.holding(xs[1:]), heights.holding(ys[1:])
    area, rises, falls = places.backend.to_host(places.backend.sum_cells(ranking.trapezoid, segments))[0, 1:].tolist()
    if rises and falls:
        raise ValueError("x must be sorted, but it both rises and falls.")
    return float(-area if falls else area)
