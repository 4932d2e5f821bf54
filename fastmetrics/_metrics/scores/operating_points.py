"""Searches over the thresholds of a binary score."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from math import nan
from typing import Any, Literal

import numpy as np

from ..._aggregations import needs
from ..._aggregations.areas.ranks import Ranks
from ..._aggregations.scaling import unit_scale
from ..._aggregations.vocabulary import Label, TaskInfo
from ..._backends.view import Array, View
from ..._errors import OptionError, Undefined, UndefinedMetricWarning, is_undefined_nan, undefined_as_nan, warn
from ..._formulas.analysis import GOALS, best_merit, meets_bounds, rate_gap, rates_at, with_merit
from ..._inputs.arrays import ArrayLike
from ..._results import OperatingPoint
from ..._tasks.calls.reading import read_scores
from ..entry import builtin
from ..options import NONE, Allowed, number, one_of
from ..spec import NUMBERED, SHARE, Declaration, Metric
from ..targets import binary, named_positive
from .curves import NEEDS_ONE_SCORE, of_each_curve
from .cuts import are_within_reach, threshold_between
from .thresholds import at_thresholds, host_totals, metric_of_counts

BOUND = number(lambda x: 0 <= x <= 1, "a number from 0 to 1") | NONE
GOAL = one_of(*GOALS) | Allowed(callable, "a metric of counts")

Goal = Literal["f1", "youden", "precision", "recall", "specificity"]
Bounds = tuple[float, ...]  # the least precision, recall and specificity


class _Search:
    """Finds the best threshold, as its position among the distinct scores. Of equals, that is the highest."""

    def merits(self, ranks: Ranks) -> Array:
        """On the host, a value for each threshold that rises with the goal, or NaN if it does not qualify."""
        raise NotImplementedError

    def best(self, ranks: Ranks) -> int | None:
        """The best position, if any qualifies."""
        merits = self.merits(ranks)
        places = np.flatnonzero(~np.isnan(merits))
        return int(places[merits[places].argmax()]) if len(places) else None


@dataclass(frozen=True)
class _ByRate(_Search):
    goal: str
    bounds: Bounds

    def _params(self, ranks: Ranks) -> tuple[float, ...]:
        totals = ranks.totals()
        return *totals, float(unit_scale(max(totals))), float(GOALS.index(self.goal)), *self.bounds

    def merits(self, ranks: Ranks) -> Array:
        qualifies, merits = best_merit(*host_totals(ranks), *self._params(ranks))
        return np.where(qualifies, merits, nan)

    def best(self, ranks: Ranks) -> int | None:
        """The curve is searched where it lies."""
        backend, params = ranks.backend, self._params(ranks)
        points = tuple(View(side[2:-1], "the curve", backend) for side in (ranks.curve.tp, ranks.curve.fp))
        _, any_qualifies, best = backend.to_host(backend.sum_cells(best_merit, points, None, params))[0].tolist()
        if not any_qualifies:
            return None
        (found,) = backend.select(with_merit, points, (best, *params))
        return int(backend.to_host(found[:1])[0])


@dataclass(frozen=True)
class _ByMetric(_Search):
    goal: Metric
    bounds: Bounds

    def merits(self, ranks: Ranks) -> Array:
        """A threshold at which the goal is undefined does not qualify."""
        tp, fp = host_totals(ranks)
        with undefined_as_nan():
            merits = at_thresholds(self.goal, tp, fp, np.float64)
        return np.where(meets_bounds(tp, fp, tp[-1], fp[-1], self.bounds), merits, nan) if any(self.bounds) else merits


def _search_for(maximize: Any, bounds: Bounds) -> _Search:
    if isinstance(maximize, str):
        return _ByRate(maximize, bounds)
    goal = metric_of_counts(maximize)
    if goal is None or goal.axes != ():
        raise OptionError(
            f"maximize must name a goal, or be a metric of counts with one value, such as fm.matthews_corrcoef or a "
            f"function under fm.count_metric, or a partial of one. It is {maximize!r}."
        )
    return _ByMetric(goal, bounds)


def _point_at(ranks: Ranks, position: int) -> OperatingPoint:
    place = position + 2  # past the curve's padding and its origin
    threshold, tp, fp = (ranks.backend.to_host(column[place : place + 1]).item() for column in ranks.curve)
    positives, negatives = ranks.totals()
    counts = map(int if ranks.counted else float, (tp, fp, positives - tp, negatives - fp))
    return OperatingPoint(threshold, *counts, *map(float, rates_at(tp, fp, positives, negatives)))


def _point_on_logits(ranks: Ranks, position: int) -> OperatingPoint | None:
    """The point with a probability for its threshold, as an evaluator takes it, if any gives its counts."""
    logit, *below = ranks.backend.to_host(ranks.scores[position : position + 2]).tolist()
    threshold = threshold_between(logit, below[0] if below else None)
    return None if threshold is None else replace(_point_at(ranks, position), threshold=threshold)


def _next_best_on_logits(search: _Search, ranks: Ranks) -> OperatingPoint | None:
    """The best of the points that a probability can express."""
    merits = search.merits(ranks)
    places = np.flatnonzero(~np.isnan(merits) & are_within_reach(ranks.backend.to_host(ranks.scores)))
    best_first = places[np.argsort(-merits[places], kind="stable")]
    return next(filter(None, (_point_on_logits(ranks, int(place)) for place in best_first)), None)


def _no_point(reason: str) -> OperatingPoint:
    if not is_undefined_nan():
        raise Undefined(reason)
    return OperatingPoint(*(nan for _ in fields(OperatingPoint)))


def _operating_point(
    task: TaskInfo,
    *,
    maximize: Any,
    min_precision: float | None,
    min_recall: float | None,
    min_specificity: float | None,
    **read_options: Any,
) -> Metric:
    bounds = {"min_precision": min_precision, "min_recall": min_recall, "min_specificity": min_specificity}
    search = _search_for(maximize, tuple(float(bound or 0) for bound in bounds.values()))

    def choose(ranks: Ranks) -> OperatingPoint:
        if not all(ranks.totals()):
            return _no_point(
                "Choosing a threshold needs both positive and negative rows, but y_true has only one kind."
            )
        position = search.best(ranks)
        if position is None:
            wanted = " and ".join(f"{name}={bound}" for name, bound in bounds.items() if bound)
            return _no_point(
                f"No threshold meets {wanted}. Lower a bound." if wanted else "The goal is NaN at every threshold."
            )
        if not task.from_logits:
            return _point_at(ranks, position)
        point = _point_on_logits(ranks, position) or _next_best_on_logits(search, ranks)
        return point or _no_point(
            "The thresholds that qualify lie between logits that no float64 probability separates. Leave out "
            "from_logits, to choose a threshold that is a logit itself."
        )

    return of_each_curve(choose, NUMBERED)


def _largest_gap(ranks: Ranks) -> float:
    totals = ranks.totals()
    if not all(totals):
        warn("The KS statistic needs both positive and negative rows, so it is NaN.", UndefinedMetricWarning)
        return nan
    return ranks.sum_steps(rate_gap, totals)[0]


def _ks(task: TaskInfo, **read_options: Any) -> Metric:
    return Metric((needs.Curves(),), lambda curves: np.array(curves.map(_largest_gap)))


_OPERATING_POINT = Declaration(_operating_point, ("binary",), NEEDS_ONE_SCORE)
_KS = Declaration(_ks, ("binary",), NEEDS_ONE_SCORE, higher_is_better=True, bounds=SHARE)


@builtin(_OPERATING_POINT, maximize=GOAL, min_precision=BOUND, min_recall=BOUND, min_specificity=BOUND)
def operating_point(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    maximize: Goal | Callable[..., Any] = "f1",
    min_precision: float | None = None,
    min_recall: float | None = None,
    min_specificity: float | None = None,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> OperatingPoint:
    """The best threshold among the observed scores, with its counts and rates.

    Of equally good thresholds, it is the highest. In an evaluator with ``from_logits=True`` it is a probability, and an
    evaluator with that `threshold` finds the same counts. Logits that no float64 probability separates count as tied.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    maximize : {'f1', 'youden', 'precision', 'recall', 'specificity'} or callable, default 'f1'
        The goal. Youden's index is ``recall + specificity - 1``. A callable is a metric of counts, such as
        `matthews_corrcoef` or one under `count_metric`, or a partial of one.
    min_precision, min_recall, min_specificity : floats from 0 to 1, optional
        What a threshold must reach to qualify.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.

    Returns
    -------
    OperatingPoint
        With `threshold`, and the `tp`, `fp`, `fn`, `tn`, `precision`, `recall`, `specificity` and `f1` of
        ``y_score >= threshold``.

    Raises
    ------
    ValueError
        If no threshold qualifies, or if a class has no rows.

    See Also
    --------
    metric_at_thresholds : A metric's value at every threshold.
    count_metric : Your own goal, such as a profit.

    Examples
    --------
    >>> point = fm.operating_point([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], maximize="recall", min_precision=0.9)
    >>> point.threshold, point.recall
    (0.8, 0.5)
    """
    rows = binary(read_scores(y_true, y_score, sample_weight, negative_weights=False), named_positive(pos_label))
    bounds = {"min_precision": min_precision, "min_recall": min_recall, "min_specificity": min_specificity}
    return _OPERATING_POINT.score(rows, maximize=maximize, **bounds)


@builtin(_KS)
def ks_statistic(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Label | None = None, sample_weight: ArrayLike | None = None
) -> float:
    """The Kolmogorov-Smirnov statistic: ``max(abs(tpr - fpr))`` over all the thresholds.

    It is the widest gap between the two classes' distributions of scores.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        The score of each row. Reversing their order changes nothing.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.

    Returns
    -------
    float
        From 0 to 1, where the classes do not overlap. NaN, with a warning, if a class has no rows.

    See Also
    --------
    roc_curve : The two rates at each threshold.
    operating_point : The threshold at which Youden's index, ``tpr - fpr``, is highest.

    Examples
    --------
    >>> fm.ks_statistic([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.5
    """
    rows = read_scores(y_true, y_score, sample_weight, negative_weights=False)
    return _KS.score(binary(rows, named_positive(pos_label)))
