"""Per-row errors of a real-valued prediction."""

from functools import cache

from .expressions import arguments
from .language import (
    Formula,
    Terms,
    Value,
    at_least,
    at_most,
    floor,
    formula,
    is_finite,
    log_ratio,
    only_if,
    power,
    where,
)

TINY, LIFT, LOG_LIFT = 2.0**-999, 2.0**100, 69.31471805599453
EPSILON = 2.0**-52
HALF_DIGITS_FACTOR = 2.0**27 + 1
GOLDEN_FRACTION = 0.6180339887498949


@formula(sums=1)
def squared_error(true: Value, predicted: Value) -> Terms:
    """(true - predicted)²."""
    gap = true - predicted
    return (gap * gap,)


@formula(sums=1)
def scaled_squared_error(true: Value, predicted: Value, scale: Value) -> Terms:
    """The squared error, of an error that is scaled first so that its square stays in range."""
    gap = (true - predicted) * scale
    return (gap * gap,)


@formula(sums=1)
def absolute_error(true: Value, predicted: Value) -> Terms:
    """|true - predicted|."""
    return (abs(true - predicted),)


@formula(sums=0, maxima=1)
def largest_error(true: Value, predicted: Value) -> Terms:
    """|true - predicted|, of which the largest is kept."""
    return (abs(true - predicted),)


@formula(sums=1)
def relative_error(true: Value, predicted: Value) -> Terms:
    """The absolute error as a share of the target, or of a tiny number where that is zero."""
    return (abs(true - predicted) / at_least(abs(true), EPSILON),)


@formula(sums=1)
def squared_log_error(true: Value, predicted: Value) -> Terms:
    """(log(1 + true) - log(1 + predicted))², by one logarithm, which does not cancel as two would."""
    gap = true - predicted
    log_gap = log_ratio(1.0 + true, 1.0 + predicted, gap)
    return (only_if((at_most(true, predicted) > -1.0) & is_finite(gap), log_gap * log_gap),)


@formula(sums=1)
def pinball(true: Value, predicted: Value, alpha: Value) -> Terms:
    """The loss whose minimiser is the alpha-quantile."""
    gap = true - predicted
    return (where(gap >= 0.0, alpha, alpha - 1.0) * gap,)


@cache
def about_centre(loss: Formula) -> Formula:
    """A loss with each column's centre as its prediction."""
    true, _, centre, *params = arguments(loss.arity + 1)
    return Formula(loss.arity + 1, *loss.split(true, centre, *params))


@cache
def rescaled(unscaled: Formula) -> Formula:
    """A formula with its target and its prediction multiplied by two more parameters, which come last."""
    true, predicted, *params, true_scale, predicted_scale = arguments(unscaled.arity + 2)
    return Formula(unscaled.arity + 2, *unscaled.split(true * true_scale, predicted * predicted_scale, *params))


@formula(sums=1)
def error(true: Value, predicted: Value) -> Terms:
    """predicted - true, which is positive for a forecast that is too high."""
    return (predicted - true,)


@formula(sums=2)
def absolute_error_and_target(true: Value, predicted: Value) -> Terms:
    """|true - predicted| and |true|."""
    return abs(true - predicted), abs(true)


@formula(sums=1)
def symmetric_relative_error(true: Value, predicted: Value) -> Terms:
    """The absolute error as a share of the mean size of the two values, or 0 if both are 0."""
    scale = where(at_least(abs(true), abs(predicted)) > 1.0, 0.5, 1.0)  # halves cannot overflow when they are added
    true, predicted = scale * true, scale * predicted
    size = abs(true) + abs(predicted)
    return (where(size == 0.0, 0.0, 2.0 * (abs(true - predicted) / size)),)


# The values whose means and variances the metrics ask for.


@formula(sums=1)
def target(true: Value, predicted: Value) -> Terms:
    """The target itself."""
    return (true,)


@formula(sums=1)
def residual(true: Value, predicted: Value) -> Terms:
    """true - predicted."""
    return (true - predicted,)


@formula(sums=2)
def target_and_prediction(true: Value, predicted: Value) -> Terms:
    """Both values, for their covariance."""
    return true, predicted


def _log_ratio(a: Value, b: Value) -> Value:
    """log(a / b) for any positive numbers: tiny ones are scaled up first."""
    lift_a, lift_b = where(a < TINY, LIFT, 1.0), where(b < TINY, LIFT, 1.0)
    a, b = a * lift_a, b * lift_b
    return log_ratio(a, b, a - b) + (lift_b - lift_a) * (LOG_LIFT / LIFT)


@formula(sums=1)
def poisson_deviance(true: Value, predicted: Value) -> Terms:
    """The Tweedie deviance of power 1."""
    deviance = 2.0 * (where(true > 0.0, true * _log_ratio(true, predicted), 0.0) - (true - predicted))
    return (only_if((true >= 0.0) & (predicted > 0.0) & is_finite(true - predicted), deviance),)


@formula(sums=1)
def gamma_deviance(true: Value, predicted: Value) -> Terms:
    """The Tweedie deviance of power 2."""
    deviance = 2.0 * ((true - predicted) / predicted - _log_ratio(true, predicted))
    return (only_if((true > 0.0) & (predicted > 0.0) & is_finite(true - predicted), deviance),)


@formula(sums=1)
def tweedie_deviance(true: Value, predicted: Value, exponent: Value) -> Terms:
    """The Tweedie deviance of any power but 0, 1 and 2."""
    one, two = 1.0 - exponent, 2.0 - exponent
    scale = power(predicted, one)
    own = where(true > 0.0, power(true, two), 0.0)
    deviance = (own - scale * (true + one * (true - predicted))) * (2.0 / (one * two))
    allowed = (true > 0.0) | (exponent < 0.0) | ((true == 0.0) & (exponent < 2.0))
    return (only_if(allowed & (predicted > 0.0) & is_finite(true) & is_finite(predicted), deviance),)


# Quantiles, of the absolute error if `of_error` is 1 and otherwise of the target.


def _measured(true: Value, predicted: Value, of_error: Value) -> Value:
    return where(of_error != 0.0, abs(true - predicted), true)


@formula(sums=2)
def measured_values(position: Value, true: Value, predicted: Value, of_error: Value) -> Terms:
    """Keeps every row."""
    return True, _measured(true, predicted, of_error)


@formula(sums=3)
def sampled_values(
    position: Value, true: Value, predicted: Value, weight: Value, of_error: Value, rate: Value
) -> Terms:
    """Keeps a share of the rows, chosen with no period that the data could have too."""
    turn = position * GOLDEN_FRACTION
    return turn - floor(turn) < rate, _measured(true, predicted, of_error), weight


@formula(sums=3)
def values_between(
    position: Value, true: Value, predicted: Value, weight: Value, of_error: Value, low: Value, high: Value
) -> Terms:
    """Keeps the rows strictly between two values."""
    value = _measured(true, predicted, of_error)
    return (value > low) & (value < high), value, weight


def _sides(value: Value, low: Value, high: Value) -> Terms:
    """Whether a value is below a range, at its low end, at its high end, or above it."""
    return value < low, value == low, (value == high) & (high > low), value > high


@formula(sums=4, maxima=1)
def rows_around(true: Value, predicted: Value, of_error: Value, low: Value, high: Value) -> Terms:
    """The row's side of a range, and NaN if it is invalid."""
    invalid = only_if(is_finite(true) & is_finite(predicted), 0.0)
    return *_sides(_measured(true, predicted, of_error), low, high), invalid


@formula(sums=8, maxima=3)
def weight_around(true: Value, predicted: Value, weight: Value, of_error: Value, low: Value, high: Value) -> Terms:
    """The head and the tail of the row's weight on its side of a range; NaN if it is invalid; and the weight's signs.

    A head has half of a float's digits (Veltkamp's split), so millions of them add up with next to no rounding.
    """
    sides = _sides(_measured(true, predicted, of_error), low, high)
    scaled = weight * HALF_DIGITS_FACTOR
    head = where(is_finite(scaled), scaled - (scaled - weight), weight)
    parts = [where(side, part, 0.0) for part in (head, weight - head) for side in sides]
    invalid = only_if(is_finite(true) & is_finite(predicted) & is_finite(weight), 0.0)
    return *parts, invalid, weight < 0.0, weight > 0.0
