"""Reads an argument as numbers, as labels or as weights."""

import sys
from collections import defaultdict
from decimal import Decimal
from itertools import count
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend
from .._backends.view import Array, View
from .arrays import ArrayLike, as_view, moved
from .checks import refuse_missing, require_same_length, require_vector

_NUMBERS = (Real, Decimal, np.bool_)


def is_missing(item: Any) -> bool:
    """Whether a Python object is None, NaN or pandas' NA."""
    if isinstance(item, _NUMBERS):
        return bool(item != item)
    return item is None or item is getattr(sys.modules.get("pandas"), "NA", None)


def _objects_as_numbers(objects: Array, name: str) -> Array:
    kinds = set(map(type, objects.flat))
    if not all(issubclass(kind, _NUMBERS) for kind in kinds):
        refuse_missing(name, np.vectorize(is_missing, otypes=[bool])(objects))
        culprit = next(item for item in objects.flat if not isinstance(item, _NUMBERS))
        raise ValueError(f"{name} must hold numbers, but it contains {culprit!r}.")
    if all(issubclass(kind, Integral | np.bool_) for kind in kinds):
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= objects.min(initial=0) and objects.max(initial=0) <= np.iinfo(dtype).max:
                return objects.astype(dtype)
    return objects.astype(np.float64)


def numbers_of(view: View) -> View:
    """A view's values as real numbers."""
    if view.categories is not None:
        return view.backend.look_up(view, _objects_as_numbers(view.categories.astype(object), view.name))
    if view.data.dtype.kind in "fiub":
        return view
    if view.kind != "O":
        raise ValueError(f"{view.name} must hold real numbers, but its dtype is {view.data.dtype}.")
    return view.holding(_objects_as_numbers(view.whole(), view.name))


def as_numbers(data: ArrayLike, name: str, backend: Backend | None = None, *, sparse: bool = False) -> View:
    """View real numbers, on the given back end or else where they lie."""
    view = numbers_of(as_view(data, name, sparse=sparse))
    return view if backend is None else moved(view, backend)


def require_distinct_as_floats(view: View) -> None:
    """Refuse numbers that are more precise than float64, if rounding them would make different ones equal."""
    values = view.data if view.categories is None else view.categories
    if values.dtype.kind != "O" and not (values.dtype.kind == "f" and values.dtype.itemsize > 8):
        return
    values = view.whole() if view.categories is None else values
    floats = _objects_as_numbers(values, view.name) if values.dtype.kind == "O" else values.astype(np.float64)
    if floats.dtype.kind != "f" or not np.isfinite(floats).all():
        return  # integers are not rounded, and a value that is not finite is refused by the pass that meets it
    distinct = set(values.flat) if values.dtype.kind == "O" else np.unique(values)
    if len(np.unique(floats)) < len(distinct):
        kind = "Python objects" if values.dtype.kind == "O" else f"dtype {values.dtype} (longdouble)"
        raise ValueError(
            f"{view.name} holds numbers of {kind} that differ by less than float64 can tell, so they would tie. Pass "
            f"their ranks, or convert them to float64 to accept the ties."
        )


def as_scores(data: ArrayLike, name: str) -> View:
    """View real numbers whose order matters, where they lie."""
    view = as_view(data, name)
    require_distinct_as_floats(view)
    return numbers_of(view)


def as_weight(data: ArrayLike | None, rows: View) -> View | None:
    """View one weight for each of some rows, on their back end."""
    if data is None:
        return None
    weight = as_numbers(data, "sample_weight", rows.backend)
    require_vector(weight)
    require_same_length(rows, weight)
    return weight


def _coded_objects(view: View) -> View:
    objects = view.whole()
    positions: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(positions.__getitem__, objects), np.int32, len(objects))
    except TypeError as error:
        raise ValueError(f"{view.name} must hold one label for each row, not a collection of them.") from error
    categories = np.fromiter(positions, object, len(positions))
    if not set(map(type, positions)) <= {str, int}:  # which are never missing
        missing = np.array([is_missing(label) for label in categories], bool)
        refuse_missing(view.name, missing[codes])
    return View(codes, view.name, CPU, categories=categories)


def _checked_categories(view: View, continuous: bool) -> View:
    assert view.categories is not None
    labels = view.categories.tolist()
    kinds = set(map(type, labels))
    if any(issubclass(kind, bytes) for kind in kinds):
        raise TypeError(f"{view.name} holds bytes. Decode them, or use integers as labels.")
    if all(issubclass(kind, str) for kind in kinds):
        return view
    if not all(issubclass(kind, _NUMBERS) for kind in kinds):
        names = ", ".join(sorted({kind.__name__ for kind in kinds}))
        raise ValueError(f"{view.name} must hold only numbers or only strings as labels, but it holds {names}.")
    if continuous or all(isinstance(label, Integral) or float(label).is_integer() for label in labels):
        return view
    return as_numbers(view, view.name)  # the pass over them will say where the first fraction is


def as_labels(
    data: ArrayLike, name: str, backend: Backend | None = None, *, sparse: bool = False, continuous: bool = False
) -> View:
    """View class labels, as numbers or as codes with categories. A matrix must hold numbers."""
    view = as_view(data, name, sparse=sparse)
    if len(view.data.shape) == 2:
        return as_numbers(view, name, backend)
    if view.data.dtype.itemsize > 8 and view.kind == "f":
        require_distinct_as_floats(view)
    elif not view.is_numeric:
        if view.kind == "U":
            classes = CPU.distinct(view)
            view = View(CPU.encode(view, classes).data, name, CPU, categories=classes)
        elif view.kind in "OTS":
            view = _coded_objects(view)
        elif view.categories is None:
            raise ValueError(f"{name} must hold numbers or strings as labels, but its dtype is {view.data.dtype}.")
        view = _checked_categories(view, continuous)
    return view if backend is None else moved(view, backend)


def as_list(data: ArrayLike, name: str) -> list[Any]:
    """A short option, such as `labels`, as a list of Python values."""
    view = as_view(data, name, empty=True)
    require_vector(view)
    values = view.to_numpy()
    items = (values if view.categories is None else view.categories[values]).tolist()
    return [item.item() if isinstance(item, np.generic) else item for item in items]
