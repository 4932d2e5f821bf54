"""DeLong's variance of ROC AUC, from each row's placement among the other class instead of from all the pairs."""

from math import copysign, erfc, inf, nan, sqrt
from statistics import NormalDist
from typing import NamedTuple

from .._backends.view import View
from .._errors import UndefinedMetricWarning, warn
from .._formulas.analysis import DIGIT, placement_spread, placement_totals
from .._inputs.arrays import ArrayLike
from .._inputs.values import as_numbers
from .._metrics.targets import named_positive
from .._results import Comparison, Interval
from .._rows.scores import Scores
from .._summaries.coding import Label
from .._summaries.sums import sum_cells
from .entry import binary_rows, decision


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
    found = rows.summary(named_positive(pos_label), lambda labels: rows.backend.rank_rows(labels, rows.scores))
    placements = View(found, "the placements", rows.backend)
    positives, high, low = map(int, sum_cells(placement_totals, (placements,)).terms())
    return _Placed(placements, positives, rows.n_rows - positives, high * int(DIGIT) + low)


def _standard_error(first: _Placed, second: _Placed | None = None) -> float:
    """Of the first model's area, or of its difference from the second's."""
    _, positives, negatives, total = first
    if min(positives, negatives) < 2:
        problem = f"DeLong's variance needs two rows of each class, but y_true has {positives} positive"
        warn(f"{problem} and {negatives} negative, so it is NaN.", UndefinedMetricWarning)
        return nan
    # The negatives see the same pairs from the other side, so their total follows from the positives'.
    total_of_negatives = total - first.pairs - negatives
    if second is not None:
        total = total_of_negatives = total - second.discordance
    params = float(second is not None), total / positives, total_of_negatives / negatives
    squares = sum_cells(placement_spread, (first.placements, (second or first).placements), None, params).terms()
    return sqrt(squares[0] * positives / (positives - 1) + squares[1] * negatives / (negatives - 1)) / first.pairs


def _margin(standard_error: float, confidence_level: float) -> float:
    return -NormalDist().inv_cdf((1 - float(confidence_level)) / 2) * standard_error


@decision("y_score")
def roc_auc_interval(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Label | None = None, confidence_level: float = 0.95
) -> Interval:
    """ROC AUC with DeLong's confidence interval, which takes the rows to be independent.

    Parameters
    ----------
    y_true : array
        The true label of each row.
    y_score : array
        Scores that rise with the chance of the positive class.
    pos_label : a label or None, default None
        The positive class. None means 1, if the labels are 0 and 1 or -1 and 1.
    confidence_level : a number between 0 and 1, default 0.95
        How often such an interval should hold the true area.

    Returns
    -------
    Interval
        Clipped to [0, 1]. The ends are NaN, with a warning, unless each class has two rows.

    Examples
    --------
    >>> interval = fm.roc_auc_interval([0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.6, 0.5, 0.7, 0.9])
    >>> round(interval.estimate, 3), round(interval.low, 3), interval.high
    (0.889, 0.581, 1.0)
    """
    placed = _place(binary_rows(y_true, y_score, None, "y_score"), pos_label)
    area = (placed.pairs - placed.discordance) / placed.pairs if placed.pairs else nan
    error = _standard_error(placed)
    margin = _margin(error, confidence_level)
    return Interval(area, max(area - margin, 0.0), min(area + margin, 1.0), error)  # in this order NaN stays NaN


@decision("y_score_a")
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
    y_true : array
        The true label of each row.
    y_score_a, y_score_b : arrays
        Each model's scores. The work runs where the first lives.
    pos_label : a label or None, default None
        The positive class. None means 1, if the labels are 0 and 1 or -1 and 1.
    confidence_level : a number between 0 and 1, default 0.95
        How often such an interval should hold the true difference.

    Returns
    -------
    result
        With `difference`, an `Interval` of a's area minus b's; `statistic`, that over its standard error; and
        `pvalue`, which is 1 for identical scores. The last two are NaN unless each class has two rows.

    Examples
    --------
    >>> y = [0, 0, 0, 1, 1, 1]
    >>> result = fm.roc_auc_test(y, [0.1, 0.2, 0.6, 0.5, 0.7, 0.9], [0.3, 0.8, 0.6, 0.5, 0.4, 0.9])
    >>> round(result.difference.estimate, 3), round(result.pvalue, 3)
    (0.333, 0.221)
    """
    rows = binary_rows(y_true, y_score_a, None, "y_score_a")
    other = binary_rows(rows.true, as_numbers(y_score_b, "y_score_b", rows.backend), None, "y_score_b")
    first, second = _place(rows, pos_label), _place(other, pos_label)
    difference = (second.discordance - first.discordance) / first.pairs if first.pairs else nan
    error = _standard_error(first, second)
    statistic = difference / error if error else copysign(inf, difference) if difference else 0.0
    margin = _margin(error, confidence_level)
    interval = Interval(difference, difference - margin, difference + margin, error)
    return Comparison(interval, statistic, erfc(abs(statistic) / sqrt(2)))
