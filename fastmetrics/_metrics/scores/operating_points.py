"""Searches over the thresholds of a binary score."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf, nan
from typing import Any, Literal

import numpy as np

from ..._aggregations import needs
from ..._aggregations.areas.group_ranks import AnyRanks, GroupRanks, on_the_host
from ..._aggregations.scaling import unit_scale
from ..._aggregations.vocabulary import Label, TaskInfo
from ..._backends.cpu.cuts import thresholds_between
from ..._backends.view import Array
from ..._errors import OptionError, Undefined, is_undefined_nan, undefined_as_nan
from ..._formulas.analysis import GOALS, best_merit, meets_bounds, rates_at, with_merit
from ..._inputs.arrays import ArrayLike
from ..._results import OperatingPoint
from ..._tasks.calls.reading import read_scores
from ..entry import builtin
from ..options import NONE, Allowed, number, one_of
from ..spec import NUMBERED, Declaration, Metric, Records
from ..targets import binary, named_positive
from .curves import NEEDS_ONE_SCORE
from .thresholds import at_thresholds, metric_of_counts

BOUND = number(lambda x: 0 <= x <= 1, "a number from 0 to 1") | NONE
GOAL = one_of(*GOALS) | Allowed(callable, "a metric of counts")

Goal = Literal["f1", "youden", "precision", "recall", "specificity"]
Bounds = tuple[float, ...]  # the least precision, recall and specificity


def _counts_by_step(ranks: GroupRanks) -> tuple[Array, ...]:
    """On the host, tp and fp after each step, and the positives and negatives of its group."""
    return ranks.steps.tp, ranks.steps.fp, *(total.repeat(np.diff(ranks.edges)) for total in ranks.totals())


def _first_best(ranks: GroupRanks, merits: Array) -> Array:
    """The place of each group's first step with the highest merit, or -1 if all are NaN."""
    sizes = np.diff(ranks.edges)
    best = np.fmax.reduceat(merits, ranks.edges[:-1][sizes > 0])
    places = np.flatnonzero(merits == best.repeat(sizes[sizes > 0]))
    firsts = np.append(places, len(merits))[places.searchsorted(ranks.edges[:-1])]
    return np.where(firsts < ranks.edges[1:], firsts, -1)


class _Search:
    """Finds each group's best threshold, as the place of its step. Of equals, that is the highest."""

    def merits(self, ranks: GroupRanks) -> Array:
        """For each step of some host curves, a value that rises with the goal, or NaN if it does not qualify."""
        raise NotImplementedError

    def best(self, ranks: AnyRanks) -> Array:
        """The best places, which are -1 where no threshold qualifies."""
        curves = on_the_host(ranks)
        return _first_best(curves, self.merits(curves))


@dataclass(frozen=True)
class _ByRate(_Search):
    goal: str
    bounds: Bounds

    def _params(self, positives: Array, negatives: Array) -> tuple[Array, ...]:
        scale = unit_scale(np.maximum(positives, negatives))
        return positives, negatives, scale, float(GOALS.index(self.goal)), *self.bounds

    def merits(self, ranks: GroupRanks) -> Array:
        tp, fp, *totals = _counts_by_step(ranks)
        with np.errstate(all="ignore"):
            qualifies, merits = best_merit(tp, fp, tp, fp, *self._params(*totals))
        return np.where(qualifies, merits, nan)

    def best(self, ranks: AnyRanks) -> Array:
        """The curves are searched where they lie."""
        params = self._params(*ranks.totals())
        _, highest = ranks.sum_steps(best_merit, params)
        return ranks.first_step(with_merit, (highest, *params))


@dataclass(frozen=True)
class _ByMetric(_Search):
    goal: Metric
    bounds: Bounds

    def merits(self, ranks: GroupRanks) -> Array:
        """A threshold at which the goal is undefined does not qualify."""
        tp, fp, positives, negatives = counts = _counts_by_step(ranks)
        with undefined_as_nan(), np.errstate(all="ignore"):
            merits = at_thresholds(self.goal, counts, np.float64)
            return np.where(meets_bounds(tp, fp, positives, negatives, self.bounds), merits, nan)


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


def _as_probabilities(ranks: AnyRanks, places: Array) -> Array:
    """The thresholds after some steps as an evaluator of logits takes them, or NaN where none gives the same counts."""
    logits, below = ranks.points_at(places)[0], ranks.points_at(places + 1)[0]
    return thresholds_between(logits, np.where(np.isin(places + 1, ranks.edges), -inf, below))


def _best_among_probabilities(search: _Search, ranks: GroupRanks) -> Array:
    """The best of the steps that a probability can express."""
    merits = search.merits(ranks)
    places = np.flatnonzero(~np.isnan(merits))
    merits[places[np.isnan(_as_probabilities(ranks, places))]] = nan
    return _first_best(ranks, merits)


#: How the search of a group ends.
FOUND, ONE_CLASS, NONE_QUALIFIES, INEXPRESSIBLE = range(4)


def _best_points(search: _Search, from_logits: bool, ranks: AnyRanks) -> list[Array]:
    """For each group, how the search ended, the threshold, its tp and fp, and the positives and negatives."""
    positives, negatives = ranks.totals()
    has_both = np.atleast_1d(np.minimum(positives, negatives) > 0)
    places = search.best(ranks) if has_both.any() else np.full(len(has_both), -1)
    outcomes = np.where(has_both, np.where(places < 0, NONE_QUALIFIES, FOUND), ONE_CLASS)
    thresholds, tp, fp = ranks.points_at(places)
    if from_logits:
        thresholds = _as_probabilities(ranks, places)
        if np.isnan(thresholds[outcomes == FOUND]).any():
            places = _best_among_probabilities(search, on_the_host(ranks))
            outcomes[(outcomes == FOUND) & (places < 0)] = INEXPRESSIBLE
            thresholds, (_, tp, fp) = _as_probabilities(ranks, places), ranks.points_at(places)
    counts = np.array([tp, fp, np.atleast_1d(positives), np.atleast_1d(negatives)])
    return [outcomes, thresholds, *(counts.astype(np.int64) if ranks.counted else counts)]


def _why_no_point(outcome: int, bounds: dict[str, float | None]) -> str:
    if outcome == ONE_CLASS:
        return "Choosing a threshold needs both positive and negative rows, but y_true has only one kind."
    if outcome == INEXPRESSIBLE:
        return (
            "The thresholds that qualify lie between logits that no float64 probability separates. Leave out "
            "from_logits, to choose a threshold that is a logit itself."
        )
    wanted = " and ".join(f"{name}={bound}" for name, bound in bounds.items() if bound)
    return f"No threshold meets {wanted}. Lower a bound." if wanted else "The goal is NaN at every threshold."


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

    def finalize(found: list[list[Array]]) -> Records:
        ((outcomes, thresholds, tp, fp, positives, negatives),) = found
        if outcomes.any():
            if not is_undefined_nan():
                raise Undefined(_why_no_point(outcomes.max(), bounds))
            thresholds, tp, fp = (np.where(outcomes == FOUND, each, nan) for each in (thresholds, tp, fp))
        rates = rates_at(tp, fp, positives, negatives)
        return Records(OperatingPoint, (thresholds, tp, fp, positives - tp, negatives - fp, *rates))

    return Metric((needs.OfCurves(work=partial(_best_points, search, task.from_logits)),), finalize, NUMBERED)


_OPERATING_POINT = Declaration(_operating_point, ("binary",), NEEDS_ONE_SCORE)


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
