"""Keeps products of totals within float64's range. Scaling by a power of two rounds nothing, and changes no ratio."""

from math import isnan

import numpy as np

from .._backends.view import Array

#: A product between these has lost no digit to underflow, and can be doubled or added up without overflow.
SMALLEST_SAFE, LARGEST_SAFE = 2.0**-900, 2.0**900
SAFE_FACTORS = 2.0**-450, 2.0**450  #: two numbers between these have such a product
MAX_EXPONENT = 1000


def has_no_zero(values: Array) -> bool:
    """Whether no value is 0. A call of one group has a single value, which Python tests far sooner than NumPy."""
    return bool(values) if values.size == 1 else bool(values.all())


def all_within(values: Array, low: float, high: float) -> bool:
    """Whether every value is at least `low` and below `high`, which NaN is not."""
    if values.size == 1:
        return bool(low <= values.item() < high)
    return not values.size or bool(low <= values.min() and values.max() < high)


def has_nan(values: Array) -> bool:
    """Whether any value is NaN."""
    return isnan(values.item()) if values.size == 1 else bool(np.count_nonzero(np.isnan(values)))


def unit_scale(size: Array) -> Array:
    """The power of two that brings a size near to 1."""
    return np.ldexp(1.0, np.minimum(np.maximum(-np.frexp(size)[1], -MAX_EXPONENT), MAX_EXPONENT))


def sum_of_others(values: Array) -> Array:
    """For each entry along the last axis, the sum of the others. Taking it from the total would lose small ones."""
    others = np.zeros_like(values)
    np.cumsum(values[..., :-1], axis=-1, out=others[..., 1:])
    others[..., :-1] += np.cumsum(values[..., :0:-1], axis=-1)[..., ::-1]
    return others


def quotient(numerator: Array, denominator: Array, otherwise: Array = np.nan) -> Array:
    """numerator / denominator, or another value where that divides by zero."""
    if has_no_zero(denominator):
        return numerator / denominator
    is_defined = denominator != 0
    return np.where(is_defined, numerator / np.where(is_defined, denominator, 1), otherwise)


def correlation(covariance: Array, first: Array, second: Array) -> Array:
    """A covariance over the root of the product of two variances, or NaN unless both are positive."""
    if all_within(first, *SAFE_FACTORS) and all_within(second, *SAFE_FACTORS):
        return covariance / np.sqrt(first * second)
    with np.errstate(all="ignore"):
        first_scale, second_scale = unit_scale(np.sqrt(first)), unit_scale(np.sqrt(second))
        product = (first * first_scale * first_scale) * (second * second_scale * second_scale)
        return np.where((first > 0) & (second > 0), covariance * first_scale * second_scale / np.sqrt(product), np.nan)
