"""Runs a metric where its predictions live, and returns its arrays to the caller's library."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._backends.protocol import Backend
from .._backends.view import Array
from .._config import get_config
from .._errors import FallbackWarning, warn
from .arrays import ArrayLike, host_view, is_dask
from .devices import CannotServe, Device, device_of, device_view, is_cupy_array, is_out_of_memory, is_tensor, visiting

MAX_GATHERED_VALUES = 1 << 26  # of any one array

Compute = Callable[[ArrayLike], Any]


def map_arrays(result: Any, convert: Callable[[Any], Any]) -> Any:
    """Convert a result that is a numeric array, or those in a tuple of results."""
    if isinstance(result, tuple):
        return tuple(map_arrays(part, convert) for part in result)
    is_array = isinstance(result, np.ndarray) or is_cupy_array(result)
    return convert(result) if is_array and result.dtype.kind in "fiub" else result


def _host_tensor(array: Array) -> Any:
    return sys.modules["torch"].from_numpy(np.require(array, requirements=["C", "W"]))


def _from_device(predictions: ArrayLike, backend: Backend, array: Array) -> Any:
    """A result of the CUDA back end, which may be on the host already, in the predictions' library."""
    on_host = isinstance(array, np.ndarray)
    if is_cupy_array(predictions):
        return backend.from_host(array) if on_host else array
    if not is_tensor(predictions):
        return array if on_host else backend.to_host(array)
    if on_host or not array.size:  # an empty array has no address by which DLPack could place it
        return _host_tensor(array if on_host else backend.to_host(array)).to(predictions.device)
    return sys.modules["torch"].from_dlpack(array if array.flags.c_contiguous else array.copy())


def from_fallback(predictions: ArrayLike, array: Array) -> Any:
    """A host result in the predictions' library, and on their device if that can hold it."""
    result = _host_tensor(array) if is_tensor(predictions) else array
    try:
        if is_tensor(predictions):
            return result.to(predictions.device)
        if is_cupy_array(predictions):
            with predictions.device:
                return sys.modules["cupy"].asarray(array)
    except Exception as error:
        if not (is_out_of_memory(error) or isinstance(error, TypeError)):  # Apple's GPUs have no float64
            raise
    return result


def report_fallback(name: str, device: Device, problem: str) -> None:
    """Warn, raise or say nothing of a copy to the host, as the settings ask."""
    policy = get_config()["fallback"]
    situation = f"{name} is on {device.name}, where it cannot be evaluated: {problem}"
    if policy == "raise":
        raise RuntimeError(f"{situation} It was not copied to the CPU because fallback is set to 'raise'.")
    if policy == "warn":
        silence = "set_config(fallback='allow') silences this warning."
        warn(f"{situation} It is copied to the CPU instead; {silence}", FallbackWarning)


def _run_on_device(predictions: ArrayLike, name: str, compute: Compute, device: Device) -> Any:
    # Only the message leaves these handlers: the error's traceback would keep device memory in use.
    try:
        with visiting(device, predictions) as backend:
            return map_arrays(compute(device_view(predictions, name)), partial(_from_device, predictions, backend))
    except CannotServe as error:
        problem = str(error)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        problem = str(CannotServe("the device ran out of memory", "free some, or pass fewer rows"))
    report_fallback(name, device, problem)
    return map_arrays(compute(host_view(predictions, name)), partial(from_fallback, predictions))


def require_few(rows: int) -> None:
    """Refuse to bring more values from a cluster than the client can be expected to hold."""
    if rows > MAX_GATHERED_VALUES:
        raise ValueError(
            f"This would gather more than the limit of {MAX_GATHERED_VALUES:,} values from a Dask collection. "
            "For a curve, round the scores first. ROC AUC and average precision have no such limit."
        )


def computed(result: Any) -> Any:
    """A result with any Dask arrays in it brought to the host."""
    if isinstance(result, tuple):
        return tuple(map(computed, result))
    if not is_dask(result):
        return result
    require_few(len(result))
    return result.compute()


def run_where(predictions: ArrayLike, name: str, compute: Compute) -> Any:
    """Call `compute` with the predictions, as a view if they are a tensor or on a device."""
    device = device_of(predictions)
    if device is not None:
        return _run_on_device(predictions, name, compute, device)
    if is_tensor(predictions):
        return map_arrays(compute(host_view(predictions, name)), _host_tensor)
    return computed(compute(predictions)) if is_dask(predictions) else compute(predictions)
