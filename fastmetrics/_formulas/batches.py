"""The formulas of an evaluator: several metrics' formulas joined into one pass, behind one check of each row."""

from functools import cache

from . import scores
from .labels import EXACT_LIMIT, is_plain, outcomes
from .language import (
    Formula,
    RowFormula,
    Terms,
    Value,
    at_least,
    derived,
    exp,
    formula,
    is_finite,
    log1p,
    only_if,
    shared,
    weighed,
    where,
)


@formula(sums=0)
def nothing(*_: Value) -> Terms:
    """What a pass starts from, before any metric has joined it."""
    return ()


@cache
def joined(first: Formula, second: Formula, common: int, cut: int) -> Formula:
    """Two formulas as one. Both get the `common` arguments; the first those up to `cut`, and the second the rest."""
    one, other, sums, other_sums = first.function, second.function, first.sums, second.sums

    def both(*arguments: Value) -> Terms:
        a, b = one(*arguments[:cut]), other(*(arguments[:common] + arguments[cut:]))
        return a[:sums] + b[:other_sums] + a[sums:] + b[other_sums:]

    return derived(both, (first, second, common, cut), sums + other_sums, first.maxima + second.maxima)


@cache
def _joined_row_ends(first: Formula, second: Formula, edges: tuple[int, ...]) -> Formula:
    """The arguments are the true class's score, and then each side's cell sums, cell maxima and parameters in turn."""
    one, other, sums, other_sums = first.function, second.function, first.sums, second.sums
    i, j, k, m, n = edges

    def both(*x: Value) -> Terms:
        a, b = one(*(x[:i] + x[j:k] + x[m:n])), other(*(x[:1] + x[i:j] + x[k:m] + x[n:]))
        return a[:sums] + b[:other_sums] + a[sums:] + b[other_sums:]

    return derived(both, (first, second, edges), sums + other_sums, first.maxima + second.maxima)


def joined_rows(first: RowFormula, second: RowFormula, first_params: int) -> RowFormula:
    """Two "class" formulas as one, whose parameters are the first's and then the second's."""
    cell = joined(first.cell, second.cell, 3, 3 + first_params)
    sums_end, maxima_end = 1 + cell.sums, 1 + cell.terms
    edges = 1 + first.cell.sums, sums_end, sums_end + first.cell.maxima, maxima_end, maxima_end + first_params
    return RowFormula("class", cell, _joined_row_ends(first.row, second.row, edges))


# The guards below give the leading sums and maxima of `Backend.classify` too. They take the weight as an
# argument, because it may differ from cell to cell and is not even read where the target is ignored.


@shared
def _is_not_finite(x: Value) -> Value:
    return x - x != 0.0


@shared
def _is_bad(weight: Value) -> Value:
    return (weight < 0.0) | _is_not_finite(weight)


@cache
def guarded_values(parts: Formula) -> Formula:
    """Check and weigh a formula of a target and a prediction."""
    function, sums = parts.function, parts.sums

    def guard(true: Value, predicted: Value, weight: Value, *rest: Value) -> Terms:
        terms = function(true, predicted, *rest)
        flags = _is_not_finite(true), _is_not_finite(predicted), _is_bad(weight)
        return (weight, 1.0) + weighed(terms[:sums], True, weight) + flags + weighed(terms[sums:], weight != 0.0, 1.0)

    return derived(guard, (parts,), 2 + sums, 3 + parts.maxima)


@cache
def guarded_binary(parts: Formula, ignoring: bool) -> Formula:
    """Check and weigh a formula of whether a row is positive, and its score.

    The last two maxima are the highest negative label and minus the lowest, each plus `EXACT_LIMIT`.
    """
    function, sums = parts.function, parts.sums

    def guard(label: Value, score: Value, weight: Value, positive: Value, ignored: Value, *params: Value) -> Terms:
        counts = (label != ignored) | (not ignoring)
        terms = function(where(label == positive, 1.0, 0.0), score, *params)
        flags = counts & (is_plain(label) == 0.0), counts & _is_not_finite(score), counts & _is_bad(weight)
        maxima = weighed(terms[sums:], counts & (weight != 0.0), 1.0)
        extent = weighed((EXACT_LIMIT + label, EXACT_LIMIT - label), counts & (label != positive), 1.0)
        return weighed((weight, 1.0), counts, 1.0) + weighed(terms[:sums], counts, weight) + flags + maxima + extent

    return derived(guard, (parts, ignoring), 2 + sums, 5 + parts.maxima)


@cache
def unweighted(guard: Formula) -> Formula:
    """A guarded formula with every weight 1, which the compiler then leaves out."""
    function = guard.function

    def with_ones(true: Value, predicted: Value, *rest: Value) -> Terms:
        return function(true, predicted, 1.0, *rest)

    return derived(with_ones, (guard,), guard.sums, guard.maxima)


_outcomes = outcomes.function


@formula(sums=4)
def decided(positive: Value, score: Value, threshold: Value) -> Terms:
    """Whether a thresholded score is a tn, fp, fn or tp."""
    return _outcomes(positive, where(score >= threshold, 1.0, 0.0))[:4]


@cache
def _decided_cell(cell: Formula) -> Formula:
    function, sums = cell.function, cell.sums

    def decide(label: Value, score: Value, threshold: Value, ignored: Value, *params: Value) -> Terms:
        return weighed((1.0,) + function(label, where(score >= threshold, 1.0, 0.0), *params), label != ignored, 1.0)

    return derived(decide, (cell,), 1 + sums, cell.maxima)


@cache
def _decided_row(row: Formula, cell_terms: int) -> Formula:
    function, params_start = row.function, cell_terms + 2

    def unless_empty(cells: Value, *rest: Value) -> Terms:
        return weighed((cells, 1.0) + function(*(rest[:cell_terms] + rest[params_start:])), cells != 0.0, 1.0)

    return derived(unless_empty, (row, cell_terms), 2 + row.sums, row.maxima)


def decided_rows(indicators: RowFormula) -> RowFormula:
    """Adapt a formula of two indicator matrices to scores, given a threshold and the ignored label as parameters.

    Two more sums come first: the cells that count, and the rows that have any.
    """
    return RowFormula("pair", _decided_cell(indicators.cell), _decided_row(indicators.row, indicators.cell.terms))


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


# The losses of binary logits, and of the log-softmax of class logits. They clip nothing.


@shared
def _error_logit(positive: Value, logit: Value) -> Value:
    """The logit of the class that the row does not have."""
    return where(positive != 0.0, -logit, logit)


@formula(sums=1)
def _binary_logit_loss(positive: Value, logit: Value, epsilon: Value) -> Terms:
    return (only_if(is_finite(logit), at_least(_error_logit(positive, logit), 0.0) + log1p(exp(-abs(logit)))),)


@formula(sums=1)
def _binary_logit_brier(positive: Value, logit: Value) -> Terms:
    error = 1.0 / (1.0 + exp(-_error_logit(positive, logit)))
    return (2.0 * error * error,)


@formula(sums=2, maxima=1)
def _binary_logit_top_1(positive: Value, logit: Value) -> Terms:
    hit = where(logit > 0.0, positive, 1.0 - positive)
    return hit, hit, 0.0


@formula(sums=1)
def _no_cell(score: Value, own: Value, offset: Value, epsilon: Value) -> Terms:
    return (0.0,)


@formula(sums=1, maxima=1)
def _row_logit_loss(own: Value, _: Value, epsilon: Value) -> Terms:
    return -own, 0.0


@formula(sums=1)
def _cell_logit_brier(score: Value, own: Value, offset: Value) -> Terms:
    error = exp(score) - where(offset == 0.0, 1.0, 0.0)
    return (error * error,)


@formula(sums=1, maxima=1)
def _row_logit_brier(own: Value, loss: Value) -> Terms:
    return loss, 0.0


#: What replaces a formula of probabilities when the scores are logits. Other formulas take them as they are.
ON_LOGITS: dict[Formula | RowFormula, Formula | RowFormula] = {
    scores.binary_log_loss: _binary_logit_loss,
    scores.binary_brier: _binary_logit_brier,
    scores.binary_top_1: _binary_logit_top_1,
    scores.log_loss: RowFormula("class", _no_cell, _row_logit_loss),
    scores.brier: RowFormula("class", _cell_logit_brier, _row_logit_brier),
}
