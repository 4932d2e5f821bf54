"""Reads a list of ids for each query, from Python's containers, a matrix, or a Polars or Arrow list column."""

import struct
import sys
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from functools import reduce
from itertools import chain, takewhile
from math import prod
from operator import iadd, itemgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.view import Array, View
from .arrays import ArrayLike, any_view, is_instance
from .keys import read_keys, union
from .values import is_missing

Id = int | str

LISTS_AT_ONCE = 256


class GivenIds(NamedTuple):
    """Lists end to end. Their ids are integers or strings."""

    ids: View
    edges: Array  #: see `IdLists`
    form: Literal["lists", "matrix", "vector"] = "lists"  #: a vector has one id for each query
    grades: Array | None = None

    @property
    def size(self) -> int:
        """The number of lists."""
        return len(self.edges) - 1


def _edges(lengths: Array) -> Array:
    return np.append(0, np.cumsum(lengths, dtype=np.int64))


def _not_ids(name: str, found: str) -> ValueError:
    return ValueError(f"{name} must hold ids that are all 64-bit integers or all strings, but it has {found}.")


def _packed(ids: list[Any]) -> bytes | None:
    """Integers in 64 bits each. Unlike NumPy, `struct` would neither round a float nor parse a string."""
    for code in "qQ":
        with suppress(struct.error, TypeError):
            return struct.Struct(f"{len(ids)}{code}").pack(*ids)
    return None


def _python_ids(lists: Sequence[Any], name: str, depth: int | None = None) -> View:
    """The first ids of some lists, end to end. A few lists are taken at a time, so that their objects stay cached."""

    def joined(some: Sequence[Any]) -> list[Any]:
        return reduce(iadd, some if depth is None else map(itemgetter(slice(depth)), some), [])

    chunks = range(0, len(lists), LISTS_AT_ONCE)
    packed = (_packed(joined(lists[start : start + LISTS_AT_ONCE])) for start in chunks)
    integers = list(takewhile(lambda chunk: chunk is not None, packed))
    if len(integers) == len(chunks):
        return View(np.frombuffer(b"".join(filter(None, integers)), np.int64), name, CPU)
    ids = joined(lists)
    kinds = set(map(type, ids))
    if not all(issubclass(kind, str) for kind in kinds):
        raise _not_ids(name, " and ".join(sorted(kind.__name__ for kind in kinds)))
    return View(np.fromiter(ids, object, len(ids)), name, CPU)


def _column_of_ids(column: ArrayLike, name: str) -> View:
    """A vector of any library."""
    view = any_view(column, f"{name}'s ids")
    if not view.shape[0]:
        return View(np.empty(0, np.int64), name, CPU)
    if view.kind == "O":
        return _python_ids([view.whole().tolist()], name)
    if view.kind not in "iuUST" or len(view.shape) > 1:
        raise _not_ids(name, "floats, such as scores" if view.kind == "f" else f"values of {view.data.dtype}")
    return view


def _of_arrow(lists: Any, name: str, depth: int | None) -> GivenIds:
    import pyarrow.compute

    if depth is not None and not pyarrow.types.is_integer(lists.type.value_type):
        lists = pyarrow.compute.list_slice(lists, 0, depth, return_fixed_size_list=False)
    lengths = pyarrow.compute.list_value_length(lists).fill_null(0)
    return GivenIds(_column_of_ids(pyarrow.compute.list_flatten(lists), name), _edges(np.asarray(lengths)))


def _of_polars(lists: Any, name: str, depth: int | None) -> GivenIds:
    lists = lists.arr.to_list() if isinstance(lists.dtype, sys.modules["polars"].Array) else lists
    if depth is not None and not lists.dtype.inner.is_integer():
        lists = lists.list.head(depth)
    lengths = lists.list.len().fill_null(0)
    ids = lists.filter(lengths > 0).list.explode()  # an empty list would become a null id
    return GivenIds(_column_of_ids(ids, name), _edges(lengths.to_numpy()))


def _as_list(item: Any, name: str, depth: int | None) -> Any:
    """One query's ids, as a container of Python's. A null, such as a join leaves, has none."""
    if getattr(item, "ndim", 0) == 1:
        return item[:depth].tolist()
    if isinstance(item, Sequence | Set | Mapping) and not isinstance(item, str | bytes):
        return item
    if is_missing(item):
        return ()
    raise ValueError(f"{name} must have a list of ids for each query, but it has {item!r} among its lists.")


def _is_one_id(item: Any) -> bool:
    return isinstance(item, str | int | np.integer) or getattr(item, "ndim", None) == 0


def _of_python(lists: Sequence[Any], name: str, is_ranked: bool, depth: int | None) -> GivenIds:
    if len(lists) and _is_one_id(lists[0]) and not is_missing(lists[0]):
        return GivenIds(_python_ids([lists], name), np.arange(len(lists) + 1), "vector")
    kinds = set(map(type, lists))
    if not kinds <= {list, tuple, set, frozenset, dict}:
        lists = [_as_list(item, name, depth) for item in lists]
        kinds = set(map(type, lists))
    if is_ranked and any(issubclass(kind, Set | Mapping) for kind in kinds):
        raise ValueError(f"{name} must list each query's ids from the best down, which a set or a dict does not.")
    lengths = np.fromiter(map(len, lists), np.int64, len(lists))
    edges, grades = _edges(lengths if depth is None else np.minimum(lengths, depth)), None
    if any(issubclass(kind, Mapping) for kind in kinds):
        of_lists = (ids.values() if isinstance(ids, Mapping) else [1.0] * len(ids) for ids in lists)
        grades = np.fromiter(chain.from_iterable(of_lists), np.float64, edges[-1])
    return GivenIds(_python_ids(lists, name, depth), edges, grades=grades)


def _of_array(view: View, name: str, is_ranked: bool, depth: int | None) -> GivenIds:
    shape = view.shape
    if view.kind == "O" and len(shape) == 1:
        return _of_python(view.whole().tolist(), name, is_ranked, depth)
    if len(shape) > 2:
        raise ValueError(f"{name} must have a row of ids for each query, but its shape is {shape}.")
    ids = _column_of_ids(view.holding(view.whole().reshape(-1)), name)
    return GivenIds(ids, np.arange(shape[0] + 1) * prod(shape[1:]), "vector" if len(shape) == 1 else "matrix")


def _is_arrow_list(data: Any) -> bool:
    lists = "ListType", "LargeListType", "FixedSizeListType"
    return is_instance(data, "pyarrow", "Array", "ChunkedArray") and is_instance(data.type, "pyarrow", *lists)


def read_id_lists(data: ArrayLike, name: str, is_ranked: bool, depth: int | None = None) -> GivenIds:
    """An argument's lists. Only the first `depth` ids of each need be read."""
    if is_instance(data, "pandas", "Series") and hasattr(data.dtype, "pyarrow_dtype"):
        data = sys.modules["pyarrow"].array(data)
    elif is_instance(data, "pandas", "Series") and data.dtype == object:
        data = data.tolist()
    if _is_arrow_list(data):
        given = _of_arrow(data, name, depth)
    elif is_instance(data, "polars", "Series") and is_instance(data.dtype, "polars", "List", "Array"):
        given = _of_polars(data, name, depth)
    elif isinstance(data, list | tuple):
        given = _of_python(data, name, is_ranked, depth)
    else:
        given = _of_array(any_view(data, name), name, is_ranked, depth)
    if is_ranked and given.form == "vector" and given.size:
        raise ValueError(f"{name} must have a list of ids for each query, but it is a vector. For one, pass [{name}].")
    return given


def as_array_of_lists(data: ArrayLike) -> ArrayLike:
    """The same lists in a form that can be viewed as an array, even if they differ in length."""
    data = data.to_list() if is_instance(data, "polars", "Series") else data
    return np.fromiter(data, object) if isinstance(data, list | tuple) else data


def _is_text(ids: View) -> bool:
    labels = ids.data if ids.categories is None else np.asarray(ids.categories)
    return labels.dtype.kind not in "iu"


def as_integers(sides: Sequence[View], ignored: Id | None) -> tuple[list[View], int | None]:
    """Vectors of ids and an ignored id, as integers that are equal where those were."""
    given = [ids for ids in sides if ids.shape[0]]
    kinds = {_is_text(ids) for ids in given} | ({isinstance(ignored, str)} if ignored is not None else set())
    if len(kinds) > 1:
        names = ", ".join([ids.name for ids in given] + ["ignore_index"] * (ignored is not None))
        raise ValueError(f"The ids must be all integers or all strings, but {names} have both between them.")
    if not isinstance(ignored, str) and all(ids.is_numeric for ids in given):
        return list(sides), ignored
    padding = [] if ignored is None else [np.array([ignored])]
    coded = [read_keys(ids, "the ids", CPU) for ids in given + padding]
    places = union([each.keys for each in coded])[1] if coded else []
    numbers = iter([View(own[each.codes.data], "the ids", CPU) for own, each in zip(places, coded, strict=True)])
    numbered = [next(numbers) if ids.shape[0] else ids for ids in sides]
    return numbered, int(next(numbers).data[0]) if padding else None
