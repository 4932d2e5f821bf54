"""Reads an argument of keys: one column or several, from any library and any device."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.cpu.numbering import renumber
from ..._backends.protocol import Backend
from ..._backends.view import Array, View
from ..arrays import is_instance, moved
from ..checks import FINITE, require
from .column import NULL, NUMBER, Column, object_array
from .converting import BadKeys, require_finite
from .encoding import Encoded, of_table_column, of_view, view_of_keys
from .keys import PLAIN_NAME, Keys
from .nulls import filled, find_nulls
from .numbering import combine, number_column


class Coded(NamedTuple):
    """Rows as positions among their distinct keys."""

    codes: View  #: a private, contiguous int32 vector
    keys: Keys
    shape: tuple[int, ...]  #: of the input, which is flattened in C order


#: Each column's codes and distinct keys, and the columns' shape.
_Numbered = tuple[list[tuple[View, Column]], tuple[int, ...]]


def _with_names(names: Sequence[Any], columns: Sequence[Any]) -> list[tuple[Any, Any]]:
    """Columns under their own names, or numbered if they have none."""
    chosen = [f"{PLAIN_NAME}_{place}" if name in (None, "") else name for place, name in enumerate(names)]
    return list(zip(chosen, columns, strict=True))


def _is_series(data: Any) -> bool:
    return hasattr(data, "name") and hasattr(data, "dtype") and len(data.shape) == 1


def _columns_of_list(items: Sequence[Any]) -> list[tuple[Any, Any]] | None:
    """The columns of a list of Series, or of a list with a tuple for each row."""
    if all(map(_is_series, items)):
        return _with_names([series.name for series in items], items)
    if not (isinstance(items, list) and all(isinstance(item, tuple) for item in items)):
        return None
    if len(set(map(len, items))) > 1:
        raise ValueError("Tuples of keys must all have the same length.")
    names = getattr(items[0], "_fields", [None] * len(items[0]))
    return _with_names(names, list(map(object_array, zip(*items, strict=True))))


def named_columns(data: Any) -> list[tuple[Any, Any]] | None:
    """The columns of several keys with their names, or None for a plain array."""
    if type(data) is np.ndarray:
        return None
    if isinstance(data, list | tuple):
        return _columns_of_list(data) if data else None
    if is_instance(data, "pandas", "MultiIndex"):
        return _with_names(data.names, list(map(data.get_level_values, range(data.nlevels))))
    if isinstance(data, Mapping) or is_instance(data, "pandas", "DataFrame"):
        return list(data.items())
    if is_instance(data, "polars", "DataFrame"):
        return [(column.name, column) for column in data]
    if is_instance(data, "pyarrow", "Table", "RecordBatch"):
        return list(zip(data.column_names, data.columns, strict=True))
    return None


def _is_on_device(column: Encoded | View) -> bool:
    return isinstance(column, View) and column.backend.is_async


def _fetched_together(columns: list[Any]) -> list[Any]:
    """The columns, with those on a device brought to the host in one copy, which means one wait."""
    places = [place for place, column in enumerate(columns) if _is_on_device(column)]
    if len(places) < 2:
        return columns
    backend = columns[places[0]].backend
    packed = backend.to_host(backend.xp.concatenate([_bytes_of(columns[place]) for place in places]))
    fetched = list(columns)
    start = 0
    for place in places:
        view = columns[place]
        stop = start + view.data.size * view.data.dtype.itemsize
        data = packed[start:stop].view(view.data.dtype).reshape(view.shape)
        fetched[place] = View(data, view.name, CPU, view.bfloat16, view.categories)
        start = stop
    return fetched


def _bytes_of(view: View) -> Any:
    return view.data.copy().reshape(-1).view(np.uint8)


def _numbered_on_device(view: View) -> tuple[View, Column]:
    private = view.holding(view.data.copy())  # a copy, since the caller could change it between the two reads
    flat = private.holding(private.data.reshape(-1))
    codes, distinct = view.backend.number_labels(flat)  # on a GPU the result is sorted
    if not np.isfinite(distinct).all():
        require(FINITE, private)
    return codes, Column(NUMBER, np.ascontiguousarray(distinct + distinct.dtype.type(0)))  # makes -0.0 into 0.0


def _numbered_on_host(encoded: Encoded, name: str) -> tuple[View, Column]:
    codes = encoded.codes.reshape(-1)
    if not codes.size:
        return View(codes, name, CPU), Column(NUMBER, np.empty(0, np.int64))
    try:
        column = encoded.convert(encoded.values)
        require_finite(column)
    except BadKeys as problem:
        problem.refuse(name, encoded.codes)
    if encoded.traits:
        column = column._replace(**encoded.traits)
    if not encoded.is_sorted:
        places, column = number_column(column)
        renumber(codes, places)
    return View(codes, name, CPU), column


def read_unsorted(data: Any, name: str) -> tuple[Array, Column]:
    """One column's host codes, and the keys that they index. Those are in no order, and one may be there twice."""
    encoded = of_table_column(data, name) or of_view(view_of_keys(data, name))
    codes, column = _numbered_on_host(encoded._replace(is_sorted=True), name)
    return codes.data.reshape(encoded.codes.shape), column


def _common_shape(columns: list[Encoded | View], titles: list[str]) -> tuple[int, ...]:
    shapes: list[tuple[int, ...]] = [own.shape if isinstance(own, View) else own.codes.shape for own in columns]
    for shape, title in zip(shapes, titles, strict=True):
        if shape != shapes[0]:
            found = f"{titles[0]} has shape {shapes[0]} and {title} has shape {shape}"
            raise ValueError(f"The columns of keys must have the same length, but {found}.")
    return shapes[0]


def _numbered_columns(given: list[Any], titles: list[str], may_wait_often: bool) -> _Numbered:
    columns = [of_table_column(*pair) or view_of_keys(*pair) for pair in zip(given, titles, strict=True)]
    shape = _common_shape(columns, titles)
    if not may_wait_often:
        columns = _fetched_together(columns)
    coded = []
    for own, title in zip(columns, titles, strict=True):
        if not isinstance(own, View):
            coded.append(_numbered_on_host(own, title))
        elif may_wait_often and _is_on_device(own) and own.is_numeric and 0 not in shape:
            coded.append(_numbered_on_device(own))
        else:
            coded.append(_numbered_on_host(of_view(own), title))
    return coded, shape


def _with_null_last(codes: View, column: Column, nulls: Array) -> tuple[View, Column]:
    """The codes and keys of a column that was read with its nulls filled."""
    if nulls.all():
        return codes, NULL
    if not nulls.any():
        return codes, column
    return codes.holding(np.where(nulls.reshape(-1), np.int32(len(column.values)), codes.data)), column.with_null()


def _numbered_with_nulls(given: list[Any], titles: list[str], may_wait_often: bool) -> _Numbered:
    """Most columns have no null, so they are looked for only once the columns have been refused."""
    try:
        return _numbered_columns(given, titles, may_wait_often)
    except ValueError:
        found = list(map(find_nulls, given, titles))
        if not any(nulls.any() for _, nulls in found):
            raise
    complete = [np.zeros(nulls.shape, np.int32) if nulls.all() else filled(data, nulls) for data, nulls in found]
    coded, shape = _numbered_columns(complete, titles, may_wait_often)
    return [_with_null_last(*own, nulls) for own, (_, nulls) in zip(coded, found, strict=True)], shape


def read_keys(
    data: Any, name: str, backend: Backend, *, may_wait_often: bool = False, nullable: bool | None = None
) -> Coded:
    """Number the keys of an array, a dict of columns or a table, and put the codes on a back end.

    Keys on a GPU are fetched with one wait and numbered on the host. With `may_wait_often` they are numbered
    where they lie, which is faster for many millions of rows. If they are `nullable`, as by default only "groups" are,
    null is a key of its own.
    """
    named = named_columns(data)
    alias = None
    if named is None:
        given, titles, names = [data], [name], [PLAIN_NAME]
    else:
        given = [column for _, column in named]
        titles = [f"{name}[{own!r}]" for own, _ in named]
        names = [str(own) for own, _ in named]
        if not names or len(set(names)) < len(names):
            raise ValueError(f"{name} must have one or more columns with different names, but they are {names}.")
        if len(names) == 1 and not isinstance(data, Mapping):
            # A table of one column is treated as an array, and its keys come back under both names.
            alias = names[0]
            names = [PLAIN_NAME]
    read = _numbered_with_nulls if nullable or (nullable is None and name == "groups") else _numbered_columns
    coded, shape = read(given, titles, may_wait_often)
    if any(codes.backend is not CPU for codes, _ in coded):
        coded = [(moved(codes, backend), column) for codes, column in coded]
    codes, columns = combine(coded)
    return Coded(View(moved(codes, backend).data, name, backend), Keys(names, columns, alias), shape)
