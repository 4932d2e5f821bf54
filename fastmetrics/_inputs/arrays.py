"""Any array library's data as a view, without a copy where its memory allows.

A library is considered only if it is already imported: otherwise no object can be one of its own.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.cuda.downloading import download
from .._backends.protocol import Backend
from .._backends.view import Array, Deferred, View, moved_array
from .._errors import OptionError
from . import tables
from .checks import refuse_missing
from .devices import device_view, download_interface, is_tensor
from .torch_wrappers import unwrapped

ArrayLike = Any


def is_instance(data: Any, module: str, *classes: str) -> bool:
    """Whether data is of one of a library's classes, without importing that library."""
    library = sys.modules.get(module)
    return library is not None and isinstance(data, tuple(getattr(library, name) for name in classes))


def is_sparse(data: Any) -> bool:
    """Whether data is a SciPy sparse matrix or array."""
    return type(data) is not np.ndarray and is_instance(data, "scipy.sparse", "spmatrix", "sparray")


def is_dask(data: Any) -> bool:
    """Whether data is a Dask collection. Wrappers such as xarray's have the method even when they hold none."""
    if not hasattr(type(data), "__dask_graph__"):
        return False
    return type(data).__module__.startswith("dask") or data.__dask_graph__() is not None


def _from_numpy(array: Any, name: str) -> View:
    if isinstance(array, np.ma.MaskedArray):
        refuse_missing(name, np.ma.getmaskarray(array), "masked")
    array = np.asarray(array)
    if array.dtype.name == "bfloat16":
        return View(array.view(np.int16), name, CPU, bfloat16=True)
    return View(array, name, CPU)


def _from_tensor(tensor: Any, name: str) -> View:
    torch = sys.modules["torch"]
    tensor = unwrapped(tensor, name).detach().to_dense()
    if tensor.dtype == torch.bfloat16:
        return View(tensor.resolve_neg().view(torch.int16).numpy(force=True), name, CPU, bfloat16=True)
    if tensor.is_floating_point() and tensor.element_size() == 1:
        tensor = tensor.float()
    return View(tensor.numpy(force=True), name, CPU)


def _from_sparse(matrix: Any, name: str) -> View:
    rows = matrix.tocsr()
    return View(Deferred(rows.shape, rows.dtype, lambda start, stop: rows[start:stop].toarray()), name, CPU)


def _cells(items: Sequence[Any], ndim: int) -> Sequence[Any]:
    """The innermost items of nested sequences, as they are."""
    return items if ndim == 1 else [cell for row in items for cell in _cells(row, ndim - 1)]


def _from_sequence(items: Sequence[Any], name: str) -> View:
    try:
        array = np.asarray(items)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, but its rows differ in length.") from error
    if array.dtype.kind in "mM":
        cells = _cells(items, array.ndim)
        if any(
            getattr(cell, "dtype", None) != array.dtype for cell in cells
        ):  # in the finest unit, some may wrap round
            return View(np.fromiter(cells, object).reshape(array.shape), name, CPU)
    # NumPy would quietly write a number or a NaN among text as text, and round integers of 2**63 and up.
    inexact = array.dtype.kind == "f" and array.size and np.abs(array).max() >= 2.0**63
    return _from_numpy(np.array(items, object) if array.dtype.kind == "U" or inexact else array, name)


def _converted(data: Any, name: str) -> Array:
    """An object that has `__array__` as NumPy's. Numba's and JAX's copy themselves from a GPU, but cuDF's refuse to."""
    try:
        return np.asanyarray(data)
    except TypeError:
        if not hasattr(data, "__cuda_array_interface__"):
            raise
    return download_interface(data, name)


def host_view(data: ArrayLike, name: str) -> View:
    """View data on the host, copying it there if it is on a device."""
    if isinstance(data, np.ndarray):
        return _from_numpy(data, name)
    if is_instance(data, "torch", "Tensor"):
        return _from_tensor(data, name)
    if is_instance(data, "cupy", "ndarray"):
        return _from_numpy(download(data), name)
    if is_instance(data, "pandas", "Series", "Index", "DataFrame") or is_instance(
        data, "pandas.api.extensions", "ExtensionArray"
    ):
        return tables.from_pandas(data, name)
    if is_instance(data, "polars", "Series", "DataFrame"):
        return tables.from_polars(data, name)
    if is_instance(data, "pyarrow", "Array", "ChunkedArray", "Table", "RecordBatch"):
        return tables.from_arrow(data, name)
    if is_sparse(data):
        return _from_sparse(data, name)
    if hasattr(data, "__array__"):
        return _from_numpy(_converted(data, name), name)
    if hasattr(data, "__dlpack__"):
        return _from_numpy(np.from_dlpack(data, device="cpu"), name)
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _from_sequence(data, name)
    if hasattr(data, "__cuda_array_interface__"):
        return _from_numpy(download_interface(data, name), name)
    raise OptionError(f"{name} must be an array or a list, not {type(data).__name__}.")


def plain_array(data: ArrayLike) -> Array | None:
    """A NumPy array, or that of a host tensor that needs no conversion. Small batches notice the longer way."""
    if type(data) is not np.ndarray:
        if not (is_tensor(data) and data.is_cpu):
            return None
        try:
            data = data.numpy()
        except (TypeError, RuntimeError):  # such as bfloat16, or a gradient
            return None
    return data if data.ndim else None


def plain_view(data: ArrayLike, name: str) -> View | None:
    """The view of a `plain_array`."""
    array = plain_array(data)
    return None if array is None or array.dtype.kind == "V" else View(array, name, CPU)


def any_view(data: ArrayLike, name: str) -> View:
    """View an array of any number of dimensions where it lies."""
    if type(data) is View and data.data.shape:
        return data
    if is_dask(data):
        raise OptionError(
            f"{name} is a Dask collection, which would have to be loaded whole here. Pass the predictions as one too, "
            f"to a metric function, evaluate or evaluate_by; or pass {name}.compute() if it fits in memory."
        )
    view = (
        data if isinstance(data, View) else plain_view(data, name) or device_view(data, name) or host_view(data, name)
    )
    if not view.data.shape:
        raise OptionError(f"{name} must be an array or a list, not a single value.")
    return view


def as_view(data: ArrayLike, name: str, *, sparse: bool = False, empty: bool = False) -> View:
    """View a vector or a matrix where it lies. A matrix of one column becomes a vector."""
    if type(data) is np.ndarray and data.ndim == 1 and data.size and data.dtype.kind != "V":
        return View(data, name, CPU)
    if not sparse and is_sparse(data):
        raise OptionError(f"{name} is a sparse matrix, which this metric does not take. Pass {name}.toarray().")
    view = any_view(data, name)
    shape = view.shape
    if len(shape) > 2:
        raise ValueError(f"{name} must have one or two dimensions, but its shape is {shape}.")
    if 0 in shape and not empty:
        raise ValueError(f"{name} is empty: its shape is {shape}.")
    return view.column(0) if shape[1:] == (1,) else view


def moved(view: View, backend: Backend) -> View:
    """A view of numbers or codes on a given back end."""
    if view.backend is backend:
        return view
    data = moved_array(view.whole(), view.backend, backend)
    return View(data, view.name, backend, view.bfloat16, view.categories)
