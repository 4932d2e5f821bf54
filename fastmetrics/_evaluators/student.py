"""Student's t distribution, for whole degrees of freedom that are below 64."""

from functools import lru_cache
from math import lgamma

import numpy as np

from .._backends.view import Array

DEGREES = np.arange(1, 64)
_LOG_BETA = np.array([lgamma(each / 2) + lgamma(0.5) - lgamma(each / 2 + 0.5) for each in DEGREES])
IN_THE_TAIL = 3.0  # from here on, one minus the chance of a smaller statistic would lose digits
LARGEST = 1e150  # whose square is finite
HALVINGS = 56


def _incomplete_beta(x: Array, rest: Array, a: Array, b: Array, log_beta: Array) -> Array:
    """The regularized incomplete beta function, by its series of positive terms. `rest` is 1 - x."""
    term, total, count = np.ones(x.shape), np.ones(x.shape), 0
    while (term > 2.0**-56 * total).any():
        term *= (a + b + count) / (a + 1 + count) * x
        total += term
        count += 1
    return x**a * rest**b * np.exp(-log_beta) / a * total


def two_sided_pvalue(statistic: Array, degrees: Array) -> Array:
    """The chance of a statistic at least this far from 0. NaN stays NaN."""
    square = np.minimum(abs(statistic), LARGEST) ** 2
    outer, inner = degrees / (degrees + square), square / (degrees + square)
    half, log_beta, pvalue = degrees / 2, _LOG_BETA[degrees - 1], np.full(square.shape, np.nan)
    tail, body = square >= IN_THE_TAIL**2, square < IN_THE_TAIL**2
    pvalue[tail] = _incomplete_beta(outer[tail], inner[tail], half[tail], 0.5, log_beta[tail])
    pvalue[body] = 1 - _incomplete_beta(inner[body], outer[body], 0.5, half[body], log_beta[body])
    return pvalue


@lru_cache(maxsize=16)
def _critical_values(confidence_level: float) -> Array:
    """Bisects on the statistic's arctangent, which has a finite range."""
    low, step = np.zeros(len(DEGREES)), np.pi / 2
    for _ in range(HALVINGS):
        step /= 2
        low += step * (two_sided_pvalue(np.tan(low + step), DEGREES) > 1 - confidence_level)
    return np.tan(low)


def critical_value(confidence_level: float, degrees: Array) -> Array:
    """How many standard errors an interval reaches to each side."""
    return _critical_values(confidence_level)[degrees - 1]
