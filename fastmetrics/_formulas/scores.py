"""Per-row losses of probabilities and decision scores.

Binary formulas are given 1 or 0 for the row's class, and must answer NaN to a NaN score.
"""

from .language import (
    RowFormula,
    Terms,
    Value,
    at_least,
    at_most,
    formula,
    is_finite,
    log,
    neg_log,
    only_if,
    where,
)

# Multiplying by this and subtracting twice rounds a float64 to the 11 significant bits of a float16.
SPLITTER_16 = 2.0**42 + 1.0
# How far from 1 a row of probabilities may sum.
ROW_SUM_TOLERANCE = 1e-5 + 1e-8
SOFTMAX_16_TOLERANCE = 2.0**-7  # twice the worst rounding of a bfloat16
# The loss of a probability of 0. Its mean has an infinite exponential, but it is finite itself, so that a weight of 0
# removes it and no total is mistaken for one of bad rows.
CERTAIN_ERROR = 2.0**200


def _is_probability(score: Value) -> Value:
    return (score >= 0.0) & (score <= 1.0)


def _clipped(probability: Value, epsilon: Value) -> Value:
    return at_most(at_least(probability, epsilon), 1.0 - epsilon)


def _surprisal(probability: Value) -> Value:
    return where(probability == 0.0, CERTAIN_ERROR, -log(probability))


@formula(sums=1)
def binary_log_loss(positive: Value, score: Value, epsilon: Value) -> Terms:
    """Minus the logarithm of the probability given to the true class."""
    return (neg_log(only_if(_is_probability(score), _clipped(where(positive != 0.0, score, 1.0 - score), epsilon))),)


@formula(sums=1)
def binary_surprisal(positive: Value, score: Value) -> Terms:
    """The log loss without clipping."""
    return (only_if(_is_probability(score), _surprisal(where(positive != 0.0, score, 1.0 - score))),)


@formula(sums=1)
def binary_brier(positive: Value, score: Value) -> Terms:
    """The squared error of both classes' probabilities."""
    return (only_if(_is_probability(score), 2.0 * (positive - score) * (positive - score)),)


@formula(sums=1)
def binary_hinge(positive: Value, score: Value) -> Terms:
    """How far the score falls short of a margin of 1."""
    return (only_if(is_finite(score), at_least(1.0 - where(positive != 0.0, score, -score), 0.0)),)


@formula(sums=2, maxima=1)
def binary_top_1(positive: Value, score: Value) -> Terms:
    """Whether the score is right as a probability and as a decision value, and if it is no probability."""
    as_probability = where(score > 0.5, positive, 1.0 - positive)
    as_decision = only_if(is_finite(score), where(score > 0.0, positive, 1.0 - positive))
    return as_probability, as_decision, (score < 0.0) | (score > 1.0)


@formula(sums=2, maxima=1)
def binary_argmax(positive: Value, score: Value) -> Terms:
    """Like `binary_top_1`, but a tie is positive, as it is on an evaluator's threshold."""
    as_probability = where(score >= 0.5, positive, 1.0 - positive)
    as_decision = only_if(is_finite(score), where(score >= 0.0, positive, 1.0 - positive))
    return as_probability, as_decision, (score < 0.0) | (score > 1.0)


@formula(sums=1)
def binary_check(positive: Value, score: Value) -> Terms:
    """Nothing, for a score that is a probability."""
    return (only_if(_is_probability(score), 0.0),)


@formula(sums=2)
def binary_classes(positive: Value, score: Value) -> Terms:
    """Whether the row is positive, and whether it is negative."""
    return positive != 0.0, positive == 0.0


@formula(sums=1)
def _probability(score: Value, own: Value, offset: Value) -> Terms:
    return (only_if(_is_probability(score), score),)


@formula(sums=1, maxima=1)
def _row_log_loss(own: Value, total: Value, epsilon: Value) -> Terms:
    return only_if(is_finite(own), -log(_clipped(own, epsilon))), abs(total - 1.0)


#: The loss, and how far the row's sum is from 1.
log_loss = RowFormula("class", _probability, _row_log_loss)


@formula(sums=1, maxima=1)
def _row_surprisal(own: Value, total: Value) -> Terms:
    return only_if(is_finite(own + total), _surprisal(own)), abs(total - 1.0)


#: Like `log_loss`, without clipping.
surprisal = RowFormula("class", _probability, _row_surprisal)


@formula(sums=1)
def _row_check(own: Value, total: Value) -> Terms:
    return (only_if(is_finite(own + total), 0.0),)


#: Nothing, for a row of probabilities.
class_check = RowFormula("class", _probability, _row_check)


@formula(sums=2)
def _cell_brier(score: Value, own: Value, offset: Value) -> Terms:
    error = score - where(offset == 0.0, 1.0, 0.0)
    return error * error, only_if(_is_probability(score), score)


@formula(sums=1, maxima=1)
def _row_brier(own: Value, loss: Value, total: Value) -> Terms:
    return only_if(is_finite(own), loss), abs(total - 1.0)


#: The loss, and how far the row's sum is from 1.
brier = RowFormula("class", _cell_brier, _row_brier)


def is_wider_than_16_bits(score: Value) -> Value:
    """Whether a score has more digits than a 16-bit float."""
    scaled = score * SPLITTER_16
    return scaled - (scaled - score) != score


@formula(sums=1, maxima=1)
def _cell_precision(_: Value, score: Value) -> Terms:
    return score, is_wider_than_16_bits(score)


@formula(sums=0, maxima=2)
def _row_total(total: Value, is_wide: Value) -> Terms:
    return abs(total - 1.0), is_wide


#: How far the row's sum is from 1, and whether any score has more digits than a 16-bit float.
row_total = RowFormula("pair", _cell_precision, _row_total)


@formula(sums=0, maxima=1)
def _shortfall(score: Value, own: Value, offset: Value) -> Terms:
    return (only_if(is_finite(score), where(offset == 0.0, 0.0, at_least(1.0 - (own - score), 0.0))),)


@formula(sums=1)
def _row_hinge(own: Value, shortfall: Value) -> Terms:
    return (shortfall,)


#: Crammer and Singer's loss: how far the true class's lead over its best rival falls short of 1.
hinge = RowFormula("class", _shortfall, _row_hinge)


@formula(sums=1)
def _outranks(score: Value, own: Value, offset: Value, k: Value) -> Terms:
    # Adding score - score turns an infinity into NaN more cheaply than a test would.
    return (where((score > own) | ((score == own) & (offset > 0.0)), 1.0, 0.0) + (score - score),)


@formula(sums=1)
def _row_top_k(own: Value, rivals: Value, k: Value) -> Terms:
    return (only_if((own == own) & is_finite(rivals), where(rivals < k, 1.0, 0.0)),)


#: Whether the true class is among the k best. Of two equal scores the later column ranks higher.
top_k = RowFormula("class", _outranks, _row_top_k)


@formula(sums=1)
def _outranks_in_argmax(score: Value, own: Value, offset: Value, k: Value) -> Terms:
    return _outranks(score, own, -offset, k)


#: Like `top_k`, but of two equal scores the earlier column ranks higher, as it does in an argmax.
top_k_of_argmax = RowFormula("class", _outranks_in_argmax, _row_top_k)


@formula(sums=2)
def _marked_log_loss(true: Value, score: Value, epsilon: Value) -> Terms:
    return -true * log(_clipped(score, epsilon)), only_if(_is_probability(score), score)


@formula(sums=2)
def _marked_surprisal(true: Value, score: Value) -> Terms:
    return true * _surprisal(score), only_if(_is_probability(score), score)


@formula(sums=2)
def _marked_brier(true: Value, score: Value) -> Terms:
    return (true - score) * (true - score), only_if(_is_probability(score), score)


@formula(sums=1, maxima=1)
def _row_loss(loss: Value, total: Value) -> Terms:
    return loss, abs(total - 1.0)


#: The same losses for a target that is an indicator matrix.
ON_INDICATORS = {
    log_loss: RowFormula("pair", _marked_log_loss, _row_loss),
    surprisal: RowFormula("pair", _marked_surprisal, _row_loss),
    brier: RowFormula("pair", _marked_brier, _row_loss),
}
