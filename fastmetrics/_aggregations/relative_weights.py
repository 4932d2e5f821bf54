"""Scales each group's weights so that their products stay within float64's range. This never waits for a device."""

from sys import float_info

import numpy as np

from .._backends.protocol import Groups
from .._backends.view import Array, View
from .._formulas.language import Terms, Value, formula

EXPONENT_BITS = 0x7FF << 52  # of a float64


@formula(sums=0, maxima=1)
def _largest(weight: Value) -> Terms:
    return (weight,)


def largest_weights(weight: View, groups: Groups | None) -> Array:
    """The largest weight of each group, on the back end."""
    return weight.backend.sum_cells(_largest, (weight,), None, (), (), groups)[:, 1]


def relative_weights(weight: View, groups: Groups | None) -> tuple[View, Array]:
    """The weights in units near to the largest of their group, and each group's unit, which is a power of two."""
    backend, largest = weight.backend, largest_weights(weight, groups)
    units = (backend.xp.maximum(largest, float_info.min).view(np.int64) & EXPONENT_BITS).view(np.float64)
    return View(weight.float64() / (units[groups.codes.data] if groups else units), weight.name, backend), units
