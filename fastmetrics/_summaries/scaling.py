"""Keeps products of totals within float64's range. Scaling by a power of two rounds nothing, and changes no ratio."""

import numpy as np

from .._backends.view import Array

#: A product between these has lost no digit to underflow, and can be doubled or added up without overflow.
SMALLEST_SAFE, LARGEST_SAFE = 2.0**-900, 2.0**900
MAX_EXPONENT = 1000


def unit_scale(size: Array) -> Array:
    """The power of two that brings a size near to 1."""
    return np.ldexp(1.0, np.clip(-np.frexp(size)[1], -MAX_EXPONENT, MAX_EXPONENT))


def sum_of_others(values: Array) -> Array:
    """For each entry along the last axis, the sum of the others. Taking it from the total would lose small ones."""
    others = np.zeros_like(values)
    np.cumsum(values[..., :-1], axis=-1, out=others[..., 1:])
    others[..., :-1] += np.cumsum(values[..., :0:-1], axis=-1)[..., ::-1]
    return others


def quotient(numerator: Array, denominator: Array, otherwise: Array = np.nan) -> Array:
    """numerator / denominator, or another value where that divides by zero."""
    if np.count_nonzero(denominator) == denominator.size:
        return numerator / denominator
    is_defined = denominator != 0
    return np.where(is_defined, numerator / np.where(is_defined, denominator, 1), otherwise)


def correlation(covariance: Array, first: Array, second: Array) -> Array:
    """A covariance over the root of the product of two variances, or NaN unless both are positive."""
    with np.errstate(all="ignore"):
        first_scale, second_scale = unit_scale(np.sqrt(first)), unit_scale(np.sqrt(second))
        product = (first * first_scale * first_scale) * (second * second_scale * second_scale)
        return np.where((first > 0) & (second > 0), covariance * first_scale * second_scale / np.sqrt(product), np.nan)
