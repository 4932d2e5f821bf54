"""Keeps an evaluator's work on the device of its first batch, and its results in that batch's library.

An evaluator remembers both as its `device`: a tiny array of that library, on that device.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.cuda.downloading import download
from .._backends.protocol import Backend
from .._backends.view import Array, View
from .._inputs.arrays import ArrayLike
from .._inputs.devices import device_of, is_cupy_array, is_tensor
from .._inputs.placement import from_fallback, map_arrays, report_fallback, run_where

ON_HOST = np.empty(1)  # stands for NumPy's arrays, and for whatever else gets NumPy's back


class _Foreign:
    """A CuPy array that passes for another library's, whose results come back as NumPy's."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __dlpack__(self, **options: Any) -> Any:
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self.array.__dlpack_device__()

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return download(self.array)


def device_marker(predictions: ArrayLike, backend: Backend) -> Any:
    """A tiny array that stands for the library and the device of some predictions, and holds none of them."""
    if is_tensor(predictions):
        return predictions.new_empty(1)
    if not backend.is_async:
        return ON_HOST if device_of(predictions) is None else None  # after a fallback, the next batch decides
    return backend.xp.empty(1) if is_cupy_array(predictions) else _Foreign(backend.xp.empty(1))


def run_batch(marker: Any, predictions: ArrayLike, work: Callable[[ArrayLike, Backend], None]) -> None:
    """Call `work` with a batch's predictions, and with the back end that they have to be on."""
    device = device_of(predictions)
    if marker is None or device == device_of(marker):
        run_where(predictions, "y_pred", lambda data: work(data, data.backend if isinstance(data, View) else CPU))
        return
    if device is not None:
        problem = "the evaluator's state is where its first batch was. To cure that, move the batch there, or reset()."
        report_fallback("y_pred", device, problem)
    run_on_device(marker, None, lambda backend: work(predictions, backend))


def run_on_device(marker: Any, state_backend: Backend | None, work: Callable[[Backend], Any]) -> Any:
    """Call `work` with the marked device's back end, unless the state is on the host, and return its arrays there."""
    if state_backend is CPU or device_of(marker) is None:
        return map_arrays(work(CPU), partial(from_fallback, marker))
    return run_where(marker, "The evaluator's state", lambda view: work(view.backend))
