"""DeLong's variance of ROC AUC, from each row's placement among the other class instead of from all the pairs."""

from math import copysign, erfc, inf, nan, sqrt
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ..._aggregations import needs
from ..._aggregations.areas.group_ranks import AnyRanks
from ..._aggregations.areas.problems import ONLY_COLUMN
from ..._aggregations.areas.totals import area_totals
from ..._aggregations.sums.summaries import sum_vectors
from ..._aggregations.vocabulary import Label, TaskInfo
from ..._backends.view import Array, View
from ..._errors import UndefinedMetricWarning, warn
from ..._formulas.analysis import DIGIT, placement_spread, placement_totals, step_spread
from ..._inputs.arrays import ArrayLike, moved
from ..._inputs.values import as_scores
from ..._results import Comparison, Interval
from ..._tasks.calls.encoded import BinaryScores
from ..._tasks.calls.reading import read_scores
from ..._tasks.calls.scores import Scores
from ..entry import builtin
from ..spec import NUMBERED, Declaration, Metric, Records
from ..targets import binary, named_positive, require_one_score
from .curves import NEEDS_ONE_SCORE


def _has_variance(positives: float, negatives: float) -> bool:
    """Whether each class has the two rows that a variance takes. If not, this warns."""
    has_variance = min(positives, negatives) >= 2
    if not has_variance:
        problem = f"DeLong's variance needs two rows of each class, but y_true has {positives:.0f} positive"
        warn(f"{problem} and {negatives:.0f} negative, so it is NaN.", UndefinedMetricWarning)
    return has_variance


def _standard_error(spreads: list[Array], positives: Array, negatives: Array) -> Array:
    """The standard error, from the mean squared offset of each class's placements as shares of the other class."""
    return np.sqrt(spreads[0] / (positives - 1) + spreads[1] / (negatives - 1))


def _margin(standard_error: Array, confidence_level: float) -> Array:
    return -NormalDist().inv_cdf((1 - float(confidence_level)) / 2) * standard_error


def _area_and_spreads(ranks: AnyRanks) -> list[Array]:
    """Rows with the same score have the same placement, so one model's variance needs only its curve."""
    positives, negatives, area, _ = area_totals(*ranks.areas())
    return [positives, negatives, area, *ranks.sum_steps(step_spread, (positives, negatives, area))]


def _interval(task: TaskInfo, *, confidence_level: float, **read_options: Any) -> Metric:
    def finalize(found: list[list[Array]]) -> Records:
        ((positives, negatives, area, *spreads),) = found
        fewest = np.minimum(positives, negatives)
        if not _has_variance(positives[fewest.argmin()], negatives[fewest.argmin()]):
            positives, negatives = np.where(fewest >= 2, [positives, negatives], nan)
        error = _standard_error(spreads, positives, negatives)
        margin = _margin(error, confidence_level)
        return Records(Interval, (area, np.maximum(area - margin, 0.0), np.minimum(area + margin, 1.0), error))

    no_weights = "roc_auc_interval takes no sample_weight, since DeLong's variance counts rows."
    return Metric((needs.OfCurves(work=_area_and_spreads),), finalize, NUMBERED, no_weights)


_INTERVAL = Declaration(_interval, ("binary",), NEEDS_ONE_SCORE)
_TEST = Declaration(
    otherwise="it takes the scores of two models; an evaluator compares two with bootstrap(baseline=...)",
    not_on_dask="each row needs its rank among all the rows, under both models",
)


@builtin(_INTERVAL)
def roc_auc_interval(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Label | None = None, confidence_level: float = 0.95
) -> Interval:
    """ROC AUC with DeLong's confidence interval: ``area ± z * standard_error``.

    It takes the rows to be independent, and is too narrow when a class has few rows or the area is near 1.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    confidence_level : float between 0 and 1, default 0.95
        How often such an interval should hold the true area.

    Returns
    -------
    Interval
        Clipped to [0, 1]. The ends are NaN, with a warning, unless each class has two rows.

    See Also
    --------
    roc_auc_score : The area alone.
    roc_auc_test : Compares two models.
    Evaluator.bootstrap : Intervals for any metric, and for rows that come in groups.

    Examples
    --------
    >>> interval = fm.roc_auc_interval([0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.6, 0.5, 0.7, 0.9])
    >>> round(interval.estimate, 3), round(interval.low, 3), interval.high
    (0.889, 0.581, 1.0)
    """
    rows = binary(read_scores(y_true, y_score, None), named_positive(pos_label))
    return _INTERVAL.score(rows, confidence_level=confidence_level)


class _Placed(NamedTuple):
    """Each row's placement, as in `Backend.rank_rows`, and exact totals, as in `Areas`."""

    placements: View
    positives: int
    negatives: int
    discordance: int

    @property
    def pairs(self) -> int:
        """The discordance of a model that gets every pair wrong."""
        return 2 * self.positives * self.negatives


def _place(rows: Scores, pos_label: Label | None) -> _Placed:
    require_one_score(rows)
    backend = rows.scores.backend
    source = BinaryScores(rows, named_positive(pos_label))
    _, found = source.attempt(ONLY_COLUMN, lambda problem: backend.rank_rows(problem.labels, problem.scores))
    placements = View(found, "the placements", backend)
    # The discordance may pass 2**53, so it is summed as two digits, each of which float64 holds exactly.
    positives, high, low = map(int, sum_vectors(placement_totals, (placements,)))
    return _Placed(placements, positives, source.n_rows - positives, high * int(DIGIT) + low)


def _error_of_difference(first: _Placed, second: _Placed) -> float:
    _, positives, negatives, _ = first
    if not _has_variance(positives, negatives):
        return nan
    total = first.discordance - second.discordance  # the negatives see the same pairs, so they have the same total
    means = total / positives, total / negatives
    squares = sum_vectors(placement_spread, (first.placements, second.placements), None, means)
    spreads = [squares[0] / positives / (2 * negatives) ** 2, squares[1] / negatives / (2 * positives) ** 2]
    return float(_standard_error(spreads, positives, negatives))


def _z_score(difference: float, error: float) -> float:
    """A difference in standard errors. With no error, any difference at all is certain."""
    if error:
        return difference / error
    return copysign(inf, difference) if difference else 0.0


@builtin(_TEST)
def roc_auc_test(
    y_true: ArrayLike,
    y_score_a: ArrayLike,
    y_score_b: ArrayLike,
    *,
    pos_label: Label | None = None,
    confidence_level: float = 0.95,
) -> Comparison:
    """DeLong's paired, two-sided test of whether two models have the same ROC AUC on the same rows.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score_a, y_score_b : arrays of shape (n_rows,)
        Each model's scores. The work runs where the first lives.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    confidence_level : float between 0 and 1, default 0.95
        How often such an interval should hold the true difference.

    Returns
    -------
    Comparison
        With `difference`, an `Interval` of a's area minus b's; `statistic`, that over its standard error; and `pvalue`,
        which is 1 for identical scores. The last two are NaN unless each class has two rows.

    See Also
    --------
    roc_auc_interval : One model's area with its interval.
    Evaluator.bootstrap : Compares two models by any metric, also on rows that come in groups.

    Examples
    --------
    >>> y = [0, 0, 0, 1, 1, 1]
    >>> result = fm.roc_auc_test(y, [0.1, 0.2, 0.6, 0.5, 0.7, 0.9], [0.3, 0.8, 0.6, 0.5, 0.4, 0.9])
    >>> round(result.difference.estimate, 3), round(result.pvalue, 3)
    (0.333, 0.221)
    """
    rows = Scores.read(y_true, y_score_a, None, name="y_score_a")
    scores_b = moved(as_scores(y_score_b, "y_score_b"), rows.scores.backend)
    other = Scores.read(rows.true, scores_b, None, name="y_score_b")
    first, second = _place(rows, pos_label), _place(other, pos_label)
    difference = (second.discordance - first.discordance) / first.pairs if first.pairs else nan
    error = _error_of_difference(first, second)
    statistic = _z_score(difference, error)
    margin = _margin(error, confidence_level)
    interval = Interval(difference, difference - margin, difference + margin, error)
    return Comparison(interval, statistic, erfc(abs(statistic) / sqrt(2)))
