"""Dask arrays, Series and DataFrames as views. Imported only when one is met."""

from typing import Any, NamedTuple

import dask
import dask.array
import numpy as np

from .._backends.dask.backend import DASK
from .._backends.view import Array, View
from .arrays import host_view
from .values import as_labels, numbers_of


class _Block(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    categories: list[str] | None


def _read(block: Any, name: str) -> View:
    """A block as numbers, or as codes for strings."""
    view = host_view(block, name)
    if view.is_numeric or 0 in view.shape:
        return view
    first = (view.whole() if view.categories is None else view.categories).flat[0]
    return as_labels(view, name) if isinstance(first, str) or view.kind == "S" else numbers_of(view)


def _described(block: Any, name: str) -> _Block:
    view = _read(block, name)
    categories = None if view.categories is None or 0 in view.shape else view.categories.tolist()
    return _Block(view.shape, view.holding(view.data[:1]).values().dtype, categories)


def _plain(block: Any, name: str, dtype: Any, codes: dict[str, int]) -> Array:
    view = _read(block, name)
    if view.categories is None:
        return view.values().astype(dtype, copy=False)
    return np.array([codes[label] for label in view.categories.tolist()], dtype)[view.whole()]


def _surveyed(blocks: list[Any], name: str) -> View:
    """Blocks whose lengths or labels are not known, at the cost of one pass to learn them."""
    described = dask.compute(*(dask.delayed(_described)(block, name) for block in blocks))
    pairs = [(block, facts) for block, facts in zip(blocks, described, strict=True) if 0 not in facts.shape]
    if not pairs:
        return View(np.empty(0), name, DASK)
    if len({facts.categories is None for _, facts in pairs}) > 1:
        raise ValueError(f"{name} must hold only numbers or only strings, but both kinds occur.")
    labels = sorted({label for _, facts in pairs for label in facts.categories or ()})
    dtype = np.dtype(np.int32) if labels else np.result_type(*{facts.dtype for _, facts in pairs})
    codes = dask.delayed({label: code for code, label in enumerate(labels)}, traverse=False)
    arrays = [
        dask.array.from_delayed(dask.delayed(_plain)(block, name, dtype, codes), facts.shape, dtype)
        for block, facts in pairs
    ]
    return View(dask.array.concatenate(arrays), name, DASK, categories=np.array(labels, object) if labels else None)


def lazy_view(data: Any, name: str) -> View:
    """View a collection without loading it."""
    if not isinstance(data, dask.array.Array):
        if not hasattr(data, "to_dask_array"):
            raise TypeError(f"{name} must be a Dask array, Series or DataFrame, not {type(data).__name__}.")
        return _surveyed(data.to_delayed(), name)
    if np.isnan(data.shape).any():
        data = data.copy().compute_chunk_sizes()  # of a new array: the method changes the one it is called on
    if data.dtype.kind in "fiub" and type(data._meta) is np.ndarray:
        return View(data, name, DASK)
    if data.dtype.name == "bfloat16":
        return View(data.view(np.int16), name, DASK, bfloat16=True)
    return _surveyed(list(data.rechunk((data.chunks[0], *data.shape[1:])).to_delayed().ravel()), name)
