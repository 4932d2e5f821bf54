"""Curves over the thresholds of a binary score."""

from collections.abc import Callable
from functools import partial
from math import nan
from typing import Any, NamedTuple

import numpy as np

from .._errors import UndefinedMetricWarning, warn
from .._formulas import ranking
from .._inputs.arrays import ArrayLike
from .._inputs.checks import require_same_length, require_vector
from .._inputs.values import as_numbers
from .._rows.reading import read_rows, read_scores
from .._rows.rows import Rows
from .._summaries import needs
from .._summaries.needs import Label, TaskInfo
from .._summaries.ranks import Ranks
from .entry import builtin, once_positional
from .spec import Axes, Declaration, Metric
from .targets import binary, named_positive, shown

NEEDS_ONE_SCORE = "it needs one score for each row, of a positive class against the rest"


def of_each_curve(finish: Callable[[Ranks], Any], axes: Axes | None = None) -> Metric:
    """A metric that is a function of each group's whole curve."""
    return Metric((needs.Curves(),), lambda curves: curves.map(finish), axes)


def _roc_points(ranks: Ranks, thin: bool) -> tuple[Any, ...]:
    fpr, tpr, thresholds = ranks.points(ranking.roc_point, thin)
    for rates, total, kind in zip((tpr, fpr), ranks.totals(), ("positive", "negative"), strict=True):
        if total <= 0:
            warn(f"y_true has no {kind} row, so the rates that need one are NaN.", UndefinedMetricWarning)
            rates.fill(nan)
    return fpr, tpr, thresholds


def _precision_recall_points(ranks: Ranks, thin: bool) -> tuple[Any, ...]:
    if ranks.totals()[0] == 0:
        warn("y_true has no positive row, so the recall is set to 1 at every threshold.")
    precision, recall, thresholds = ranks.points(ranking.precision_recall_point, thin, reverse=True, exact=True)
    return precision, recall, thresholds[:-1]


def _counts_at_thresholds(ranks: Ranks) -> tuple[Any, ...]:
    (positives, negatives), tp, fp = ranks.totals(), ranks.curve.tp[2:-1], ranks.curve.fp[2:-1]
    return negatives - fp, fp.copy(), positives - tp, tp.copy(), ranks.scores.copy()


def _thinned(points: Callable[..., Any], task: TaskInfo, *, drop_intermediate: bool, **read_options: Any) -> Metric:
    return of_each_curve(partial(points, thin=drop_intermediate))


def _det(task: TaskInfo, *, drop_intermediate: bool, **read_options: Any) -> Metric:
    def points(ranks: Ranks) -> tuple[Any, ...]:
        if task.classes is not None and not all(ranks.totals()):
            raise ValueError("A DET curve needs exactly two classes, but y_true has only one.")
        return ranks.points(ranking.det_point, drop_intermediate, reverse=True)

    return of_each_curve(points)


_ROC = Declaration(partial(_thinned, _roc_points), ("binary",), NEEDS_ONE_SCORE)
_PRECISION_RECALL = Declaration(partial(_thinned, _precision_recall_points), ("binary",), NEEDS_ONE_SCORE)
_DET = Declaration(_det, ("binary",), NEEDS_ONE_SCORE)
_COUNTS = Declaration(lambda task, **read_options: of_each_curve(_counts_at_thresholds), ("binary",), NEEDS_ONE_SCORE)


def _read(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Label | None, sample_weight: ArrayLike | None
) -> needs.Source:
    return binary(read_scores(y_true, y_score, sample_weight), named_positive(pos_label))


@builtin(_ROC)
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
    return _ROC.score(_read(y_true, y_score, pos_label, sample_weight), drop_intermediate=drop_intermediate)


@builtin(_PRECISION_RECALL)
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
    rows = _read(y_true, y_score, pos_label, sample_weight)
    return _PRECISION_RECALL.score(rows, drop_intermediate=drop_intermediate)


@builtin(_DET)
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
    rows = read_scores(y_true, y_score, sample_weight)
    curve = _DET.score(binary(rows, named_positive(pos_label)), drop_intermediate=drop_intermediate)
    if len(rows.classes) != 2:
        raise ValueError(f"A DET curve needs exactly two classes, but y_true has {shown(rows.classes)}.")
    return curve


@builtin(_COUNTS)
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
    return _COUNTS.score(_read(y_true, y_score, pos_label, sample_weight))


class _Stretch(NamedTuple):
    """Some consecutive points of a curve."""

    size: int
    totals: Any  #: the signed area under them, and whether x rises or falls anywhere
    ends: Any  #: x and y of the first point, and of the last; only where there may be other stretches


def _read_points(x: ArrayLike, y: ArrayLike, _: None) -> Rows:
    heights = as_numbers(y, "y")
    places = as_numbers(x, "x", heights.backend)
    require_vector(places)
    require_vector(heights)
    require_same_length(places, heights)
    return Rows(places, heights, None)


def _stretch(points: Rows) -> _Stretch:
    backend, views = points.true.backend, (points.true, points.predicted)
    ends = None if backend.is_async else [[view.to_numpy(*span)[0] for view in views] for span in ((0, 1), (-1, None))]
    if points.n_rows < 2:
        return _Stretch(points.n_rows, np.zeros(3), ends)
    segments = tuple(view.holding(view.whole()[span]) for span in (slice(-1), slice(1, None)) for view in views)
    return _Stretch(points.n_rows, backend.to_host(backend.sum_cells(ranking.trapezoid, segments))[0, 1:], ends)


def _joined_stretches(parts: list[_Stretch]) -> _Stretch:
    ends = np.array([part.ends for part in parts], np.float64)
    between = np.sum(ranking.trapezoid(*ends[:-1, 1].T, *ends[1:, 0].T), axis=1)
    return _Stretch(
        sum(part.size for part in parts), between + sum(part.totals for part in parts), [ends[0, 0], ends[-1, 1]]
    )


@builtin(Declaration(otherwise="it takes the points of a curve, and not predictions"))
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
    curve = read_rows(_read_points, x, y, None).reduce(_stretch, _joined_stretches)
    if curve.size < 2:
        raise ValueError("An area needs at least two points, but x has one.")
    area, rises, falls = curve.totals.tolist()
    if rises and falls:
        raise ValueError("x must be sorted, but it both rises and falls.")
    return float(-area if falls else area)
