"""Whether probabilities come true as often as they say."""

from typing import Any

import numpy as np

from .._backends.protocol import BinaryLabels
from .._backends.view import Array
from .._formulas.analysis import reciprocal
from .._inputs.arrays import ArrayLike
from .._inputs.checks import FINITE, PROBABILITY, require, require_some_weight
from .._metrics.options import COUNT, one_of
from .._metrics.targets import named_positive, require_binary
from .._rows.scores import Positive, Scores
from .._summaries.coding import Label
from .._summaries.sums import sum_cells
from .entry import binary_rows, decision

STRATEGY = one_of("uniform", "quantile")


def _one_of_two(pos_label: Label | None) -> Positive:
    def choose(classes: list[Label]) -> Label:
        require_binary(classes)
        return named_positive(pos_label)(classes)

    return choose


def _quantiles(rows: Scores, positive: Positive, shares: Array) -> Array:
    """NumPy's linear percentiles of the scores, where a row of weight w counts as w rows.

    If some weights are below 1, the smallest counts as one row instead, so that their scale does not matter.
    """
    ranks, backend = rows.ranks(positive), rows.backend
    unit = 1.0 if rows.weight is None else min(1.0, 1 / sum_cells(reciprocal, (rows.weight,)).terms()[0])
    total = sum(ranks.totals())
    unit = max(unit, total * 2.0**-53)  # a smaller step would be lost in rounding, and their number could overflow
    # The trip through per cent is scikit-learn's. Its rounding decides the bin of a score that lies on an edge.
    places = (total / unit - 1) * (shares * 100 / 100)
    below, fraction = np.floor(places), places - np.floor(places)
    # The row with k others below it is the first, from the top, at which the running total reaches all but k.
    goals = total - unit * np.concatenate([below, below + 1])
    running = ranks.curve.tp[2:-2] + ranks.curve.fp[2:-2]  # a search that passes these ends at the lowest score
    found = ranks.scores[backend.xp.searchsorted(running, backend.from_host(goals))]
    low, high = backend.to_host(found).astype(np.float64).reshape(2, -1)
    return np.sort(np.where(fraction < 0.5, low + (high - low) * fraction, high - (high - low) * (1 - fraction)))


def filled_bins(rows: Scores, pos_label: Label | None, n_bins: int, strategy: str) -> Array:
    """Three host vectors over the bins that have weight: that weight, the positives' and the probabilities' sum."""
    positive, edges = _one_of_two(pos_label), np.linspace(0, 1, int(n_bins) + 1)[1:-1]
    if strategy == "quantile" and edges.size:
        edges = _quantiles(rows, positive, edges)

    def add_up(labels: BinaryLabels) -> Array | None:
        totals = rows.backend.sum_bins(labels, rows.scores, rows.weight, edges)
        if totals is None and labels.negative is None:  # no label can be at fault
            require(FINITE, rows.scores)
            require(PROBABILITY, rows.scores)
        return totals

    totals = rows.backend.to_host(rows.summary(positive, add_up))
    if not totals[:, 0].any():
        require_some_weight(rows.weight)
    return totals[totals[:, 0] != 0].T


@decision("y_prob", n_bins=COUNT, strategy=STRATEGY)
def calibration_curve(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    *,
    pos_label: Label | None = None,
    n_bins: int = 5,
    strategy: str = "uniform",
    sample_weight: ArrayLike | None = None,
) -> tuple[Any, Any]:
    """The share of positives, and the mean probability, in bins of the predicted probability.

    Parameters
    ----------
    y_true : array
        The true label of each row, of at most two classes.
    y_prob : array
        The probability of the positive class.
    pos_label : a label or None, default None
        The positive class. None means 1, if the labels are 0 and 1 or -1 and 1.
    n_bins : an integer of at least 1, default 5
        The number of bins. A probability on an edge belongs to the bin below it.
    strategy : 'uniform' or 'quantile', default 'uniform'
        Whether the bins are equally wide, or hold equal weight.
    sample_weight : array, default None
        The weight of each row, which must not be negative. By default every row counts once.

    Returns
    -------
    prob_true, prob_pred : arrays of float64
        One entry for each bin that is not empty.

    Examples
    --------
    >>> prob_true, prob_pred = fm.calibration_curve([0, 1, 1, 1], [0.25, 0.5, 0.75, 1.0], n_bins=2)
    >>> prob_true.tolist(), prob_pred.tolist()
    ([0.5, 1.0], [0.375, 0.875])
    """
    rows = binary_rows(y_true, y_prob, sample_weight, "y_prob")
    weight, positives, probabilities = filled_bins(rows, pos_label, n_bins, strategy)
    return positives / weight, probabilities / weight


@decision("y_prob", n_bins=COUNT, strategy=STRATEGY)
def expected_calibration_error(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    *,
    pos_label: Label | None = None,
    n_bins: int = 15,
    strategy: str = "uniform",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The gap between the share of positives and the mean probability, averaged over bins by their weight.

    Parameters
    ----------
    y_true : array
        The true label of each row, of at most two classes.
    y_prob : array
        The probability of the positive class.
    pos_label : a label or None, default None
        The positive class. None means 1, if the labels are 0 and 1 or -1 and 1.
    n_bins : an integer of at least 1, default 15
        The number of bins, which are those of `calibration_curve`.
    strategy : 'uniform' or 'quantile', default 'uniform'
        Whether the bins are equally wide, or hold equal weight.
    sample_weight : array, default None
        The weight of each row, which must not be negative. By default every row counts once.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.expected_calibration_error([0, 1, 1, 1], [0.25, 0.5, 0.75, 1.0], n_bins=2)
    0.125
    """
    rows = binary_rows(y_true, y_prob, sample_weight, "y_prob")
    weight, positives, probabilities = filled_bins(rows, pos_label, n_bins, strategy)
    return float(abs(positives - probabilities).sum() / weight.sum())
