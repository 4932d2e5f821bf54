"""Scores of how each row of a matrix ranks its own columns.

The "rank" formulas take the number of columns as their first parameter.
"""

from .language import RowFormula, Terms, Value, at_least, at_most, formula, where


@formula(sums=2)
def _cell_precision(
    true: Value, above: Value, tied: Value, relevant_above: Value, relevant_tied: Value, relevant: Value, columns: Value
) -> Terms:
    return where(true != 0.0, (relevant_above + relevant_tied) / (above + tied), 0.0), true != 0.0


@formula(sums=2, maxima=1)
def _row_precision(precision_sum: Value, relevant: Value, columns: Value) -> Terms:
    return where(relevant != 0.0, precision_sum / relevant, 0.0), relevant == 0.0, relevant == 0.0


#: A row's average precision, or 0 if it has no relevant cell; and that, as a sum and as a maximum.
average_precision = RowFormula("rank", _cell_precision, _row_precision)


@formula(sums=2)
def _cell_roc_area(
    true: Value, above: Value, tied: Value, relevant_above: Value, relevant_tied: Value, relevant: Value,
    columns: Value, max_fpr: Value,
) -> Terms:  # fmt: skip
    """A positive enters the curve evenly across the negatives that it ties with, and stays from then on."""
    room, ties = max_fpr * (columns - relevant) - (above - relevant_above), tied - relevant_tied
    entering = at_most(at_least(room, 0.0), ties)
    area = where(ties != 0.0, 0.5 * entering * entering / ties, 0.0) + at_least(room - ties, 0.0)
    return where(true != 0.0, area, 0.0), true != 0.0


@formula(sums=2, maxima=1)
def _row_roc_area(area: Value, relevant: Value, columns: Value, max_fpr: Value) -> Terms:
    pairs = relevant * (columns - relevant)
    return where(pairs != 0.0, area / pairs, 0.0), pairs == 0.0, pairs == 0.0


#: The area under a row's ROC curve up to `max_fpr`, or 0 if it has one class; and that, as a sum and a maximum.
roc_area = RowFormula("rank", _cell_roc_area, _row_roc_area)


@formula(sums=2, maxima=1)
def _cell_misorder(
    true: Value, above: Value, tied: Value, relevant_above: Value, relevant_tied: Value, relevant: Value, columns: Value
) -> Terms:
    rank = above + tied
    return where(true != 0.0, rank - relevant_above - relevant_tied, 0.0), true != 0.0, where(true != 0.0, rank, 0.0)


@formula(sums=2)
def _row_misorder(misordered: Value, relevant: Value, deepest: Value, columns: Value) -> Terms:
    pairs = relevant * (columns - relevant)
    return where(pairs != 0.0, misordered / pairs, 0.0), deepest


#: The share of a row's (relevant, other) pairs that are not in order, and its last relevant cell's rank.
misorder = RowFormula("rank", _cell_misorder, _row_misorder)


@formula(sums=2)
def _cell_gain(true: Value, discount: Value, ideal_discount: Value) -> Terms:
    return true * discount, true * ideal_discount


@formula(sums=2)
def _row_gain(gain: Value, ideal: Value) -> Terms:
    return gain, where(ideal != 0.0, gain / ideal, 0.0)


#: A row's discounted cumulative gain, plain and as a share of the best possible.
gain = RowFormula("discount", _cell_gain, _row_gain)
