"""Searches over the thresholds of a binary score."""

from math import frexp, ldexp, nan

from .._backends.view import View
from .._errors import UndefinedMetricWarning, warn
from .._formulas.analysis import GOALS, best_merit, rate_gap, rates_at, with_merit
from .._inputs.arrays import ArrayLike
from .._metrics.options import NONE, number, one_of
from .._metrics.targets import named_positive
from .._results import OperatingPoint
from .._summaries.coding import Label
from .._summaries.ranks import Ranks
from .._summaries.sums import sum_cells
from .entry import binary_rows, decision

BOUND = number(lambda x: 0 <= x <= 1, "a number from 0 to 1") | NONE


def _best_position(ranks: Ranks, goal: str, bounds: list[float]) -> int | None:
    """Where the highest of the best thresholds stands among the distinct scores, if any qualifies."""
    backend, totals = ranks.backend, ranks.totals()
    points = tuple(View(side[2:-1], "the curve", backend) for side in (ranks.curve.tp, ranks.curve.fp))
    params = *totals, ldexp(1.0, -frexp(max(totals))[1]), float(GOALS.index(goal)), *bounds
    any_qualifies, best = sum_cells(best_merit, points, None, params).terms()
    if not any_qualifies:
        return None
    (found,) = backend.select(with_merit, points, (best, *params))
    return int(backend.to_host(found[:1])[0])


def _point_at(ranks: Ranks, position: int) -> OperatingPoint:
    threshold, tp, fp = (ranks.backend.to_host(column[2:][position : position + 1]).item() for column in ranks.curve)
    positives, negatives = ranks.totals()
    counts = map(int if ranks.counted else float, (tp, fp, positives - tp, negatives - fp))
    return OperatingPoint(threshold, *counts, *map(float, rates_at(tp, fp, positives, negatives)))


@decision("y_score", maximize=one_of(*GOALS), min_precision=BOUND, min_recall=BOUND, min_specificity=BOUND)
def operating_point(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    maximize: str = "f1",
    min_precision: float | None = None,
    min_recall: float | None = None,
    min_specificity: float | None = None,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> OperatingPoint:
    """The best threshold among the observed scores. Of equally good ones, the highest.

    Parameters
    ----------
    y_true : array
        The true label of each row.
    y_score : array
        Scores that rise with the chance of the positive class.
    maximize : 'f1', 'youden', 'precision', 'recall' or 'specificity', default 'f1'
        The goal. Youden's index is recall + specificity - 1.
    min_precision, min_recall, min_specificity : numbers from 0 to 1 or None, default None
        What a threshold must reach to qualify.
    pos_label : a label or None, default None
        The positive class. None means 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array, default None
        The weight of each row, which must not be negative. By default every row counts once.

    Returns
    -------
    result
        With `threshold`, and the `tp`, `fp`, `fn`, `tn`, `precision`, `recall`, `specificity` and `f1` of
        ``y_score >= threshold``.

    Raises
    ------
    ValueError
        If no threshold qualifies, or if a class has no rows.

    Examples
    --------
    >>> point = fm.operating_point([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], maximize="recall", min_precision=0.9)
    >>> point.threshold, point.recall
    (0.8, 0.5)
    """
    ranks = binary_rows(y_true, y_score, sample_weight, "y_score").ranks(named_positive(pos_label))
    if not all(ranks.totals()):
        raise ValueError("Choosing a threshold needs both positive and negative rows, but y_true has only one kind.")
    bounds = {"min_precision": min_precision, "min_recall": min_recall, "min_specificity": min_specificity}
    position = _best_position(ranks, maximize, [float(bound or 0) for bound in bounds.values()])
    if position is None:
        wanted = " and ".join(f"{name}={bound}" for name, bound in bounds.items() if bound)
        raise ValueError(f"No threshold meets {wanted}. Lower a bound.")
    return _point_at(ranks, position)


@decision("y_score")
def ks_statistic(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Label | None = None, sample_weight: ArrayLike | None = None
) -> float:
    """The Kolmogorov-Smirnov statistic: the widest gap between the true and false positive rates, either way.

    Parameters
    ----------
    y_true : array
        The true label of each row.
    y_score : array
        The score of each row.
    pos_label : a label or None, default None
        The positive class. None means 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array, default None
        The weight of each row, which must not be negative. By default every row counts once.

    Returns
    -------
    float
        NaN, with a warning, if a class has no rows.

    Examples
    --------
    >>> fm.ks_statistic([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.5
    """
    ranks = binary_rows(y_true, y_score, sample_weight, "y_score").ranks(named_positive(pos_label))
    if not all(totals := ranks.totals()):
        warn("The KS statistic needs both positive and negative rows, so it is NaN.", UndefinedMetricWarning)
        return nan
    return ranks.sum_steps(rate_gap, totals).terms()[0]
