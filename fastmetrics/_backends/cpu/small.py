"""Converts the integers, booleans and 16-bit floats of small inputs to float64, so that they share compiled kernels.

Formulas see float64 in any case, so no value changes. The copy takes a microsecond, and a compilation takes a good part
of a second.
"""

from math import prod

import numpy as np

from ..view import Array, View

SMALL_CELLS = 1 << 12

_USUAL_DTYPES = frozenset([np.dtype(np.float32), np.dtype(np.float64)])


def is_small(view: View) -> bool:
    """Whether a view has few enough cells to be converted."""
    return prod(view.data.shape) <= SMALL_CELLS


def float_columns(view: View) -> Array:
    """A view's columns one after another, as a vector of float32 or float64 that kernels can read."""
    data = view.data
    if view.bfloat16 or type(data) is not np.ndarray:
        data = view.values()
    if data.ndim == 2:
        data = data.T.ravel()
    is_usual = data.dtype in _USUAL_DTYPES
    data = data.view() if is_usual and data.flags.carray else data.astype(data.dtype if is_usual else np.float64)
    data.setflags(False)  # to Numba a writable array is another type, compiled again
    return data


def as_float64(view: View) -> View:
    """A copy of a view in float64 and C order."""
    return View(view.values().astype(np.float64, order="C"), view.name, view.backend)
