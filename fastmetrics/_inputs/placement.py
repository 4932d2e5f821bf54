"""Runs a metric where its predictions live, and returns its arrays to the caller's library."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import ArrayLike, is_instance


def map_arrays(result: Any, convert: Callable[[Any], Any]) -> Any:
    """Convert a result that is a numeric array, or those in a tuple of results."""
    if isinstance(result, tuple):
        return tuple(map_arrays(part, convert) for part in result)
    is_array = hasattr(result, "__dlpack__") and not isinstance(result, np.generic)
    return convert(result) if is_array and result.dtype.kind in "fiub" else result


def run_where(predictions: ArrayLike, name: str, compute: Callable[[ArrayLike], Any]) -> Any:
    """Call `compute` with the predictions."""
    result = compute(predictions)
    if is_instance(predictions, "torch", "Tensor"):
        return map_arrays(result, lambda array: sys.modules["torch"].from_numpy(np.require(array, requirements="CW")))
    return result
