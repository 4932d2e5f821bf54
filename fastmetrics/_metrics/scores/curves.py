"""Curves over the thresholds of a binary score."""

from collections.abc import Callable
from functools import partial
from math import nan
from typing import Any

from ..._aggregations import needs
from ..._aggregations.areas.ranks import Ranks
from ..._aggregations.interface import Summarizer
from ..._aggregations.vocabulary import Label, TaskInfo
from ..._backends.view import Array
from ..._errors import Undefined, UndefinedMetricWarning, warn
from ..._formulas import ranking
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import read_scores
from ..entry import builtin, once_positional
from ..spec import Declaration, Metric
from ..targets import binary, named_positive, shown

NEEDS_ONE_SCORE = "it needs one score for each row, of a positive class against the rest"


def of_each_curve(finish: Callable[[Ranks], Any]) -> Metric:
    """A metric whose value is made of arrays along each group's curve."""
    return Metric((needs.Curves(),), lambda curves: curves.map(finish), None)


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
    positives, negatives = ranks.totals()
    tp, fp = ranks.curve.tp[2:-1], ranks.curve.fp[2:-1]
    return negatives - fp, fp.copy(), positives - tp, tp.copy(), ranks.scores.copy()


def _thinned(points: Callable[..., Any], task: TaskInfo, *, drop_intermediate: bool, **read_options: Any) -> Metric:
    return of_each_curve(partial(points, thin=drop_intermediate))


def _det(task: TaskInfo, *, drop_intermediate: bool, **read_options: Any) -> Metric:
    def points(ranks: Ranks) -> tuple[Any, ...]:
        if task.classes is not None and not all(ranks.totals()):
            raise Undefined("A DET curve needs exactly two classes, but y_true has only one.")
        return ranks.points(ranking.det_point, drop_intermediate, reverse=True)

    return of_each_curve(points)


_ROC = Declaration(partial(_thinned, _roc_points), ("binary",), NEEDS_ONE_SCORE)
_PRECISION_RECALL = Declaration(partial(_thinned, _precision_recall_points), ("binary",), NEEDS_ONE_SCORE)
_DET = Declaration(_det, ("binary",), NEEDS_ONE_SCORE)
_COUNTS = Declaration(lambda task, **read_options: of_each_curve(_counts_at_thresholds), ("binary",), NEEDS_ONE_SCORE)


def _read(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Label | None, sample_weight: ArrayLike | None
) -> Summarizer:
    return binary(read_scores(y_true, y_score, sample_weight), named_positive(pos_label))


@builtin(_ROC)
def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[Array, Array, Array]:
    """The receiver operating characteristic: the false and true positive rates at each distinct score.

    A row is predicted positive if its score is at or above the threshold.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    drop_intermediate : bool, default True
        Whether to leave out the points that lie midway between their neighbours, which changes no line.

    Returns
    -------
    fpr, tpr : arrays of shape (n_points,)
        ``fp / (fp + tn)`` and ``tp / (tp + fn)``, which rise from 0 to 1. The rate of a class that has no rows is NaN,
        with a warning.
    thresholds : array of shape (n_points,)
        Falling from infinity, at which nothing is predicted positive.

    See Also
    --------
    roc_auc_score : The area under the ROC curve.
    det_curve : The two error rates at each threshold.
    plot.roc : Draws the curve.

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
) -> tuple[Array, Array, Array]:
    """The precision and the recall at each distinct score.

    A row is predicted positive if its score is at or above the threshold.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    drop_intermediate : bool, default False
        Whether to leave out the points whose neighbours both have the same recall, which changes no line.

    Returns
    -------
    precision, recall : arrays of shape (n_thresholds + 1,)
        ``tp / (tp + fp)`` and ``tp / (tp + fn)``. The last point, at precision 1 and recall 0, has no threshold.
    thresholds : array of shape (n_thresholds,)
        Rising.

    See Also
    --------
    average_precision_score : The area under the precision-recall steps.
    operating_point : The best threshold of a score.
    plot.precision_recall : Draws the curve.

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
) -> tuple[Array, Array, Array]:
    """The detection error trade-off: the false positive and false negative rates at each distinct score.

    A row is predicted positive if its score is at or above the threshold. The curve covers only the thresholds over
    which one error is traded for the other.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row, of exactly two classes.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    pos_label : label, optional
        The positive class. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    drop_intermediate : bool, default False
        Whether to leave out the points whose neighbours both have the same false negative rate.

    Returns
    -------
    fpr, fnr : arrays of shape (n_thresholds,)
        ``fp / (fp + tn)``, which falls, and ``fn / (fn + tp)``, which rises.
    thresholds : array of shape (n_thresholds,)
        Rising.

    See Also
    --------
    roc_curve : The false and true positive rates at each threshold.
    confusion_matrix_at_thresholds : The four counts at each threshold of a score.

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
) -> tuple[Array, Array, Array, Array, Array]:
    """The binary confusion matrix at each distinct score.

    A row is predicted positive if its score is at or above the threshold.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.

    Returns
    -------
    tn, fp, fn, tp : arrays of shape (n_thresholds,)
        The number or the weight of the rows with each outcome, as float64.
    thresholds : array of shape (n_thresholds,)
        Falling.

    See Also
    --------
    confusion_matrix : The rows counted by true and predicted class.
    metric_at_thresholds : Any metric of labels at each threshold.

    Examples
    --------
    >>> tn, fp, fn, tp, thresholds = fm.confusion_matrix_at_thresholds([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> tp.tolist(), thresholds.tolist()
    ([1.0, 1.0, 2.0, 2.0], [0.8, 0.4, 0.35, 0.1])
    """
    return _COUNTS.score(_read(y_true, y_score, pos_label, sample_weight))
