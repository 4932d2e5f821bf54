"""Which columns `Evaluator.compare` reads, and how a table of them becomes a batch."""

import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from .._aggregations.rows import Rows
from .._backends.protocol import Backend
from .._backends.view import Array, View
from .._engines.cells import Batch, Cells, cells_of
from .._errors import OptionError
from .._inputs.checks import reading_a_part
from .._inputs.frames import Name, Table, columns_of, names_in
from .._inputs.keys import read_keys
from .._inputs.keys.buckets import buckets_of_keys, buckets_of_positions
from .._inputs.shapes import for_each_position, without_ones
from .._tasks.task import Context, EvaluatorTask
from .bootstrap import screened_alike

Names = tuple[Name, ...]


def _is_name(name: Any) -> bool:
    return isinstance(name, str | int)


def _required(given: Any, option: str) -> Names:
    """One column's name, or a list of them."""
    if _is_name(given):
        return (given,)
    names = tuple(given) if isinstance(given, list | tuple) else ()
    if not names or not all(map(_is_name, names)):
        found = f"a {type(given).__name__}" if hasattr(given, "shape") else repr(given)
        raise OptionError(f"{option} must be the name of a column of data, or a list of names, not {found}.")
    if len(set(names)) < len(names):
        raise OptionError(f"{option} names a column twice: {list(names)}.")
    return names


def _names(given: Any, option: str) -> Names:
    return () if given is None else _required(given, option)


def _models(predictions: Any) -> dict[str, Names]:
    if not isinstance(predictions, Mapping):
        return {str(name): (name,) for name in _required(predictions, "predictions")}
    models = {str(model): _required(own, f"predictions[{model!r}]") for model, own in predictions.items()}
    if not models or len(models) < len(predictions):
        raise OptionError("predictions must have one or more models, with different names.")
    return models


def _slicings(by: Any) -> list[Names]:
    """The keys of each slicing, starting with the overall one, which has none."""
    if not (_is_name(by) or by is None or isinstance(by, list | tuple)):
        raise OptionError(f"by must be a list of slicings, each a name or a tuple of names, not a {type(by).__name__}.")
    distinct: dict[Hashable, Names] = {frozenset(): ()}
    for item in by if isinstance(by, list | tuple) else [by]:
        names = () if isinstance(item, list | tuple) and not item else _names(item, "Each item of by")
        distinct.setdefault(frozenset(names), names)
    return list(distinct.values())


class ComparedColumns(NamedTuple):
    """The names of the columns that play each part."""

    target: Names
    models: dict[str, Names]
    slicings: list[Names]
    cluster: Names
    weight: Names
    queries: Names
    further: Names = ()  #: those that the metrics ask for
    optional: Names = ()  #: those that they read if the data has them

    @classmethod
    def checked(
        cls, target: Any, predictions: Any, by: Any, cluster: Any, sample_weight: Any, queries: Any
    ) -> "ComparedColumns":
        """From the arguments of `Evaluator.compare`."""
        optional = _names(cluster, "cluster"), _names(sample_weight, "sample_weight"), _names(queries, "queries")
        return cls(_required(target, "target"), _models(predictions), _slicings(by), *optional)

    @property
    def names(self) -> list[Name]:
        """Each column that must be there, once."""
        parts = (
            self.target,
            *self.models.values(),
            *self.slicings,
            self.cluster,
            self.weight,
            self.queries,
            self.further,
        )
        return list(dict.fromkeys(name for part in parts for name in part))

    @property
    def roots(self) -> list[Names]:
        """The slicings that are no roll-up of another."""
        return [own for own in self.slicings if not any(set(own) < set(other) for other in self.slicings)]

    @contextmanager
    def naming(self, first_row: int, model: int, prefix: str = "") -> Iterator[None]:
        """See `Batch`."""
        given = {"y_true": self.target, "y_pred": list(self.models.values())[model], "sample_weight": self.weight}

        def described(argument: re.Match[str]) -> str:
            names = given[argument[0]]
            title = f"the column {names[0]!r}" if len(names) == 1 else f"the table of columns {list(names)}"
            return argument[0] if not names else title if argument.start() else "T" + title[1:]

        try:
            with reading_a_part(first_row):
                yield
        except ValueError as error:
            error.args = (prefix + re.sub(rf"\b({'|'.join(given)})(?= )", described, str(error)),)
            raise

    def _rows(self, task: EvaluatorTask, table: Table, model: Names, backend: Backend, context: Context) -> Rows | None:
        further = *self.further, *(name for name in self.optional if name in names_in(table))
        arguments = {
            "y_true": columns_of(table, self.target),
            "y_pred": columns_of(table, model),
            "sample_weight": columns_of(table, self.weight) if self.weight else None,
            "queries": {name: table[name] for name in self.queries} or None,
            "columns": {name: table[name] for name in further} or None,
        }
        return task.read(arguments, backend, context)

    def _buckets(self, table: Table, first_position: int, length: int, backend: Backend) -> Array:
        if not (self.cluster or self.queries):
            return buckets_of_positions(first_position, length, backend)
        columns = {name: table[name] for name in self.cluster or self.queries}
        buckets = buckets_of_keys(columns, "cluster" if self.cluster else "queries", backend)
        _require_one_for_each_row(buckets.shape, self.cluster or self.queries)
        return buckets.reshape(-1)

    def batch(
        self, task: EvaluatorTask, context: Context, table: Table, first_row: int, first_position: int, backend: Backend
    ) -> Batch | None:
        """A table's batch, or None if it is empty.

        Messages count from `first_row`, and hashes from `first_position`.
        """
        length, naming, models = len(table[self.target[0]]), partial(self.naming, first_row), []
        if not length:
            return None
        for number, model in enumerate(self.models.values()):
            with naming(number):
                models.append(self._rows(task, table, model, backend, context))
        rows = [each for each in models if each is not None]
        if len(rows) < len(models):
            return None
        with reading_a_part(first_row):
            buckets = View(self._buckets(table, first_position, length, backend), "the buckets", backend)
            roots = [_cells(table, names, buckets, rows[0].n_rows) for names in self.roots]
        return Batch(screened_alike(task, rows) if task.nan_policy == "omit" else rows, roots, naming)


def _require_one_for_each_row(shape: tuple[int, ...], names: Names) -> None:
    if len(without_ones(shape)) > 1:
        raise ValueError(f"The keys {list(names)} must have one value for each row, but their shape is {shape}.")


def _cells(table: Table, names: Names, buckets: View, positions: int) -> Cells:
    """The cell of each position. All those of one row, such as an image's pixels, are in the same."""
    codes = keys = None
    if names:
        columns = {name: table[name] for name in names}
        codes, keys, shape = read_keys(columns, "by", buckets.backend, may_wait_often=True, nullable=True)
        _require_one_for_each_row(shape, names)
    cells, length = cells_of(codes, keys, buckets), buckets.shape[0]
    of_positions = for_each_position(cells.groups.codes, (length, positions // length))
    return cells._replace(groups=cells.groups._replace(codes=of_positions))
