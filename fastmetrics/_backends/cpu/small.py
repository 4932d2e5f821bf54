"""Converts small inputs to float64, so that all their dtypes share one compiled kernel.

Formulas see float64 in any case, so no value changes. The copy takes a microsecond, and a compilation takes a good part
of a second.
"""

from math import prod

import numpy as np

from ..view import Array, View

SMALL_CELLS = 1 << 12


def is_small(view: View) -> bool:
    """Whether a view has few enough cells to be converted."""
    return prod(view.data.shape) <= SMALL_CELLS


def float64_columns(view: View) -> Array:
    """A view's columns one after another, as a float64 vector that kernels can read."""
    data = view.values() if view.bfloat16 else view.data[:]
    data = data.astype(np.float64) if data.ndim == 1 else data.T.astype(np.float64, order="C").ravel()
    data.setflags(False)  # to Numba a writable array is another type, compiled again
    return data


def as_float64(view: View) -> View:
    """A copy of a view in float64 and C order."""
    return View(view.values().astype(np.float64, order="C"), view.name, view.backend)
