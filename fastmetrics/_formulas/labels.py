"""Per-row rules for class labels and for the cells of indicator matrices."""

from functools import cache

from .expressions import arguments
from .language import Formula, RowFormula, Terms, Value, floor, formula, only_if, where

EXACT_LIMIT = 2.0**52  # labels below this in size survive conversion to float64, and sums with it


def is_plain(label: Value) -> Value:
    """Whether a label is a whole number that float64 holds exactly."""
    return (floor(label) == label) & (abs(label) < EXACT_LIMIT)


@formula(sums=2, maxima=1)
def matches(true: Value, predicted: Value) -> Terms:
    """Whether the labels agree or differ, and whether either is too odd to be compared as a float."""
    return true == predicted, true != predicted, where(is_plain(true) & is_plain(predicted), 0.0, 1.0)


@formula(sums=2, maxima=1)
def integer_matches(true: Value, predicted: Value) -> Terms:
    """`matches` with the one test that integers need: two can round to the same float only if both are large."""
    return true == predicted, true != predicted, abs(true) >= EXACT_LIMIT


@formula(sums=0, maxima=4)
def extent(label: Value) -> Terms:
    """The label and its negative, each shifted to be positive; its size; and whether it has a fraction."""
    return EXACT_LIMIT + label, EXACT_LIMIT - label, abs(label), floor(label) != label


@formula(sums=0, maxima=2)
def magnitude(value: Value) -> Terms:
    """The size of a value, and whether it is negative."""
    return abs(value), value < 0.0


def _is_not_a_bit(cell: Value) -> Value:
    return (cell != 0.0) & (cell != 1.0)


@formula(sums=0, maxima=1)
def not_a_bit(cell: Value) -> Terms:
    """Whether an indicator's cell is anything but 0 or 1."""
    return (_is_not_a_bit(cell),)


@formula(sums=4, maxima=1)
def outcomes(true: Value, predicted: Value) -> Terms:
    """Whether a pair of cells is a tn, fp, fn or tp, and whether either is anything but 0 or 1."""
    is_true, is_false, said, denied = true != 0.0, true == 0.0, predicted != 0.0, predicted == 0.0
    odd = _is_not_a_bit(true) | _is_not_a_bit(predicted)
    return is_false & denied, is_false & said, is_true & denied, is_true & said, odd


@formula(sums=1, maxima=1)
def _cell_differs(true: Value, predicted: Value) -> Terms:
    return true != predicted, _is_not_a_bit(true) | _is_not_a_bit(predicted)


@formula(sums=3, maxima=1)
def _row_matches(differences: Value, odd: Value) -> Terms:
    return differences == 0.0, differences != 0.0, differences, odd


#: Whether a row is wholly right or not, its wrong cells, and whether any cell is not 0 or 1.
row_matches = RowFormula("pair", _cell_differs, _row_matches)


def row_score(score: Formula) -> RowFormula:
    """The mean over rows of a score of their tn, fp, fn and tp, and then any parameters. NaN means undefined.

    The terms are the score where it is defined; whether it is defined or not, as sums and again as maxima; and whether
    any cell is not 0 or 1.
    """
    tn, fp, fn, tp, odd, *params = arguments(score.arity + 1)
    (value,) = score(tn, fp, fn, tp, *params)
    flags = value == value, value != value
    row = Formula(score.arity + 1, (where(flags[0], value, 0.0), *flags), (*flags, odd))
    return RowFormula("pair", outcomes, row)


def _ratio_of_outcomes() -> Formula:
    values = arguments(12)
    counts = values[:4]
    numerator = sum(weight * count for weight, count in zip(values[4:8], counts, strict=True))
    denominator = sum(weight * count for weight, count in zip(values[8:], counts, strict=True))
    return Formula(12, (only_if(denominator != 0.0, numerator / denominator),))


#: Each row's ratio of two combinations of its outcomes, whose eight weights are the parameters.
row_ratio = row_score(_ratio_of_outcomes())


@cache
def on_labels(binary: Formula) -> Formula:
    """Adapt a formula of (is positive, score) to labels, given the negative and positive label as parameters.

    Two more maxima say whether each label was seen.
    """
    label, score, negative, positive, *params = arguments(binary.arity + 2)
    is_negative, is_positive = label == negative, label == positive
    sums, maxima = binary.split(where(is_positive, 1.0, 0.0), only_if(is_negative | is_positive, score), *params)
    return Formula(binary.arity + 2, sums, (*maxima, is_negative, is_positive))
