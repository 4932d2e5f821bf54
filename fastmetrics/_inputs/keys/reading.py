"""Reads an argument of keys: one column or several, from any library and any device."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.cpu.numbering import renumber
from ..._backends.protocol import Backend
from ..._backends.view import View
from ..arrays import is_instance, moved
from ..checks import FINITE, require
from .column import NUMBER, Column
from .converting import BadKeys, require_finite
from .encoding import Encoded, of_table_column, of_view, view_of_keys
from .keys import PLAIN_NAME, Keys
from .numbering import combine, number_column


class Coded(NamedTuple):
    """Rows as positions among their distinct keys."""

    codes: View  #: a private, contiguous int32 vector
    keys: Keys
    shape: tuple[int, ...]  #: of the input, which is flattened in C order


def _named_columns(data: Any) -> list[tuple[Any, Any]] | None:
    """The columns of a dict or a table with their names, or None for anything else."""
    if type(data) is np.ndarray:
        return None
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


def _common_shape(columns: list[Encoded | View], titles: list[str]) -> tuple[int, ...]:
    shapes: list[tuple[int, ...]] = [own.shape if isinstance(own, View) else own.codes.shape for own in columns]
    for shape, title in zip(shapes, titles, strict=True):
        if shape != shapes[0]:
            found = f"{titles[0]} has shape {shapes[0]} and {title} has shape {shape}"
            raise ValueError(f"The columns of keys must have the same length, but {found}.")
    return shapes[0]


def _read_columns(
    given: list[Any], titles: list[str], backend: Backend, may_wait_often: bool
) -> tuple[View, list[Column], tuple[int, ...]]:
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
    if any(codes.backend is not CPU for codes, _ in coded):
        coded = [(moved(codes, backend), column) for codes, column in coded]
    codes, distinct = combine(coded)
    return moved(codes, backend), distinct, shape


def read_keys(data: Any, name: str, backend: Backend, *, may_wait_often: bool = False) -> Coded:
    """Number the keys of an array, a dict of columns or a table, and put the codes on a back end.

    Keys on a GPU are fetched with one wait and numbered on the host. With `may_wait_often` they are numbered
    where they lie, which is faster for many millions of rows.
    """
    named = _named_columns(data)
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
    codes, columns, shape = _read_columns(given, titles, backend, may_wait_often)
    return Coded(View(codes.data, name, backend), Keys(names, columns, alias), shape)
