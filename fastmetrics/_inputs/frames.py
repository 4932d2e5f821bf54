"""Reads named columns from a table or from a lazy source of tables. Each library does its own reading."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from importlib import import_module
from os import PathLike
from typing import Any

from .._backends.cpu.backend import CPU
from .._backends.view import View
from .._errors import OptionError
from .arrays import ArrayLike, any_view, is_instance, moved
from .checks import require_vector
from .pairing import require_paired

BATCH_ROWS = 1 << 20
MAX_LISTED = 12

Name = Any  # of a column; pandas and dicts allow more than strings
Table = Any  # of pandas, Polars or Arrow, or a dict of arrays
Chooser = Callable[[Iterable[Name]], list[Name]]  # from the columns that there are to those that are read

_SOURCES = (
    "a pandas, Polars, Arrow or Dask table, a dict of arrays, a Polars LazyFrame, a DuckDB relation, an Arrow dataset "
    "or stream, or an iterable of tables"
)


def chosen_columns(wanted: Sequence[Name], present: Iterable[Name], optional: Sequence[Name] = ()) -> list[Name]:
    """The wanted names and any optional ones that are present. Each must be that of exactly one column."""
    names = list(present)
    chosen = list(dict.fromkeys([*wanted, *(name for name in optional if name in names)]))
    for name in chosen:
        if names.count(name) > 1:
            raise ValueError(f"data has {names.count(name)} columns named {name!r}.")
        if name not in names:
            by_text = {str(own).casefold(): own for own in names}
            nearest = [by_text[text] for text in get_close_matches(str(name).casefold(), by_text, n=1)]
            listed = ", ".join(map(repr, names[:MAX_LISTED])) + (", ..." if len(names) > MAX_LISTED else "")
            hint = f"Did you mean {nearest[0]!r}?" if nearest else f"It has {listed or 'none'}."
            raise ValueError(f"data has no column {name!r}. {hint}")
    return chosen


def _is_arrow_table(data: Any) -> bool:
    return is_instance(data, "pyarrow", "Table", "RecordBatch")


def _is_table(data: Any) -> bool:
    is_frame = is_instance(data, "pandas", "DataFrame") or is_instance(data, "polars", "DataFrame")
    return is_frame or isinstance(data, Mapping) or _is_arrow_table(data)


def names_in(table: Table) -> list[Name]:
    """The names of a table's columns."""
    return list(
        table if isinstance(table, Mapping) else table.column_names if _is_arrow_table(table) else table.columns
    )


def _checked(table: Table, names: Sequence[Name]) -> Table:
    if not _is_table(table):
        raise OptionError(f"data must be {_SOURCES}, but it yields a {type(table).__name__}.")
    chosen_columns(names, names_in(table))
    if not isinstance(table, Mapping):
        return table
    lengths = {name: len(table[name]) for name in names}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns of data must have the same length, but they have {lengths}.")
    require_paired(**{f"data[{name!r}]": table[name] for name in names})
    return table


def _gathered(batches: Iterable[Any]) -> Iterator[Table]:
    """Arrow's batches as tables that are long enough to be worth a step of Python."""
    waiting, rows = [], 0
    for batch in batches:
        waiting.append(batch)
        rows += len(batch)
        if rows >= BATCH_ROWS:
            yield sys.modules["pyarrow"].Table.from_batches(waiting)
            waiting, rows = [], 0
    if waiting:
        yield sys.modules["pyarrow"].Table.from_batches(waiting)


def _of_polars(frame: Any, choose: Chooser) -> Iterator[Table]:
    present = frame.collect_schema().names()
    # Columns go by number, since Polars would read a name such as "*" or "^a$" as a pattern.
    chosen = frame.select(sys.modules["polars"].nth(*map(present.index, choose(present))))
    return iter(chosen.collect_batches(chunk_size=BATCH_ROWS))


def _of_duckdb(relation: Any, choose: Chooser) -> Iterator[Table]:
    quoted = ", ".join('"{}"'.format(name.replace('"', '""')) for name in choose(relation.columns))
    return _of_stream(relation.project(quoted), choose)


def _of_dataset(dataset: Any, choose: Chooser) -> Iterator[Table]:
    fields = {name: import_module("pyarrow.dataset").field(name) for name in choose(dataset.schema.names)}
    # By default Arrow reads several files ahead, which takes gigabytes.
    return _gathered(dataset.to_batches(columns=fields, fragment_readahead=1, batch_readahead=4))


def _of_stream(stream: Any, choose: Chooser) -> Iterator[Table]:
    reader = import_module("pyarrow").RecordBatchReader.from_stream(stream)
    names = choose(reader.schema.names)
    return _gathered(batch.select(names) for batch in reader)


def whole_table(data: Any, names: Sequence[Name]) -> Table | None:
    """The data, if it is one table in memory. It must have the named columns."""
    return _checked(data, names) if _is_table(data) else None


def lazy_tables(data: Any, names: Sequence[Name], optional: Sequence[Name]) -> Iterator[Table]:
    """The batches of a lazy source, each with the `chosen_columns`. They can be read once."""
    choose = partial(chosen_columns, names, optional=optional)
    if is_instance(data, "polars", "LazyFrame"):
        return _of_polars(data, choose)
    if is_instance(data, "duckdb", "DuckDBPyRelation"):
        return _of_duckdb(data, choose)
    if is_instance(data, "pyarrow.dataset", "Dataset"):
        return _of_dataset(data, choose)
    if is_instance(data, "pyarrow.dataset", "Scanner"):
        return _of_stream(data.to_reader(), choose)
    if hasattr(data, "__arrow_c_stream__"):
        return _of_stream(data, choose)
    if isinstance(data, str | bytes | PathLike):
        raise OptionError("data is a path. Let a library read it, as in polars.scan_parquet(path).")
    if not isinstance(data, Iterable):
        raise OptionError(f"data must be {_SOURCES}, not {type(data).__name__}.")
    return (_checked(table, names) for table in data)


def _stacked(columns: list[ArrayLike], names: Sequence[Name]) -> View:
    views = [any_view(column, f"The column {name!r}") for column, name in zip(columns, names, strict=True)]
    for view in views:
        require_vector(view)
    backend = next((view.backend for view in views if view.backend is not CPU), CPU)
    arrays = [moved(view, backend).values() for view in views]
    return View(backend.xp.concatenate([array[:, None] for array in arrays], axis=1), f"The columns {names}", backend)


def columns_of(table: Table, names: Sequence[Name]) -> ArrayLike:
    """One column of a table, or several as a matrix."""
    if len(names) == 1:
        return table[names[0]]
    if isinstance(table, Mapping):
        return _stacked([table[name] for name in names], names)
    if is_instance(table, "polars", "DataFrame"):
        return table[:, [table.get_column_index(name) for name in names]]
    return table.select(list(names)) if _is_arrow_table(table) else table[list(names)]
