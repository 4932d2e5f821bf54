"""The formulas by which an evaluator checks, weighs and thresholds the rows of a batch.

A guard wraps a formula of (target, prediction, weight, ...) so that one pass both checks each row and reduces it. Its
results are laid out as those of `Backend.classify` are. It takes the weight as an argument, because that may differ
from cell to cell, and is not even read where the target is ignored.
"""

from functools import cache, lru_cache

from . import scores
from .expressions import arguments
from .labels import EXACT_LIMIT, is_plain, outcomes
from .language import Formula, RowFormula, Terms, Value, floor, formula, only_if, weighed, where

#: If values and weights are no nearer to 0 than this, a weighted square of their differences does not underflow.
TINY_VALUE = 2.0**-300


def _is_not_finite(x: Value) -> Value:
    return x - x != 0.0


def _is_tiny(x: Value) -> Value:
    return (abs(x) < TINY_VALUE) & (x != 0.0)


def _is_bad_weight(weight: Value) -> Value:
    return (weight < 0.0) | _is_not_finite(weight)


def _guarded(
    arity: int, counts: Value, weight: Value, faults: Terms, terms: tuple[Terms, Terms], last: Terms
) -> Formula:
    """The weight, the row and the sums; the faults of the target, prediction and weight; the maxima; and `last`."""
    sums, maxima = terms
    flags = tuple(counts & fault for fault in (*faults, _is_bad_weight(weight)))
    all_sums = weighed((weight, 1.0), counts, 1.0) + weighed(sums, counts, weight)
    return Formula(arity, all_sums, flags + weighed(maxima, counts & (weight != 0.0), 1.0) + last)


@cache
def guarded_values(parts: Formula, ignoring: bool, finds_tiny: bool, finite: tuple[int, ...] = (0, 1)) -> Formula:
    """Guard a formula of real values. If it is `ignoring`, its last argument is the target to ignore, or NaN.

    Of the target (0) and the prediction (1), some must be `finite`. The last maximum is 0, unless it
    `finds_tiny` values and the row has one.
    """
    true, predicted, weight, *rest = arguments(parts.arity + ignoring)
    counts: Value = True
    if ignoring:
        ignored = rest.pop()
        counts = (true != ignored) & ((true == true) | (ignored == ignored))
    faults = tuple(_is_not_finite(value) if side in finite else False for side, value in enumerate((true, predicted)))
    has_tiny = counts & (_is_tiny(true) | _is_tiny(predicted) | _is_tiny(weight)) if finds_tiny else 0.0
    terms = parts.split(true, predicted, weight, *rest)
    return _guarded(parts.arity + ignoring, counts, weight, faults, terms, (has_tiny,))


@cache
def guarded_binary(parts: Formula, ignoring: bool, of_probabilities: bool) -> Formula:
    """Guard a formula of whether a row is positive, and its score. The positive and ignored labels are passed last.

    The last two maxima are the highest negative label and minus the lowest, each plus `EXACT_LIMIT`.
    """
    label, score, weight, *rest, positive, ignored = arguments(parts.arity + 2)
    counts = label != ignored if ignoring else True
    terms = parts.split(where(label == positive, 1.0, 0.0), score, weight, *rest)
    extent = weighed((EXACT_LIMIT + label, EXACT_LIMIT - label), counts & (label != positive), 1.0)
    is_bad_score = ~((score >= 0.0) & (score <= 1.0)) if of_probabilities else _is_not_finite(score)
    return _guarded(parts.arity + 2, counts, weight, (~is_plain(label), is_bad_score), terms, extent)


@cache
def guarded_labels() -> Formula:
    """Check two labels, given the first and last of the declared ones and the target to ignore."""
    true, predicted, weight, first, last, ignored = arguments(6)
    faults = tuple(~((label >= first) & (label <= last) & (floor(label) == label)) for label in (true, predicted))
    return _guarded(6, true != ignored, weight, faults, ((), ()), ())


@lru_cache(maxsize=1024)
def unweighted(weighted: Formula) -> Formula:
    """A formula with 1 in place of its third argument, the weight, which the compiler then leaves out."""
    true, predicted, *rest = arguments(weighted.arity - 1)
    return Formula(weighted.arity - 1, *weighted.split(true, predicted, 1.0, *rest))


@formula(sums=4)
def thresholded(positive: Value, score: Value, threshold: Value) -> Terms:
    """Whether a thresholded score is a tn, fp, fn or tp."""
    return outcomes(positive, score >= threshold)[:4]


@cache
def thresholded_rows(indicators: RowFormula, params: int) -> RowFormula:
    """Adapt a formula of two indicator matrices to scores, given a threshold and the ignored label as first parameters.

    Two more sums come first: the cells that count, and the rows that have any.
    """
    label, score, threshold, ignored, *own = arguments(4 + params)
    sums, maxima = indicators.cell.split(label, score >= threshold, *own)
    cell = Formula(4 + params, weighed((1.0, *sums), label != ignored, 1.0), weighed(maxima, label != ignored, 1.0))

    cells, *reduced = arguments(cell.terms + 2 + params)
    sums, maxima = indicators.row.split(*reduced[: cell.terms - 1], *reduced[cell.terms + 1 :])
    has_cells = cells != 0.0
    row = Formula(1 + len(reduced), weighed((cells, 1.0, *sums), has_cells, 1.0), weighed(maxima, has_cells, 1.0))
    return RowFormula("pair", cell, row)


@formula(sums=1, maxima=1)
def _cell_total(score: Value, own: Value, offset: Value, tolerance: Value) -> Terms:
    return score, scores.is_wider_than_16_bits(score)


@formula(sums=0, maxima=1)
def _row_is_off(own: Value, total: Value, is_wide: Value, tolerance: Value) -> Terms:
    return (abs(total - 1.0) > where(is_wide != 0.0, tolerance, scores.SOFTMAX_16_TOLERANCE),)


@formula(sums=1)
def _row_must_be_one(own: Value, total: Value, is_wide: Value, tolerance: Value) -> Terms:
    return (only_if(abs(total - 1.0) <= where(is_wide != 0.0, tolerance, scores.SOFTMAX_16_TOLERANCE), 0.0),)


#: Whether a row's sum is further from 1 than a tolerance and than the rounding of a 16-bit softmax.
row_is_off = RowFormula("class", _cell_total, _row_is_off)
#: The same, as a reason to refuse the row.
row_must_be_one = RowFormula("class", _cell_total, _row_must_be_one)
