"""Reads the groups of a batch, and makes the table of each group's metrics."""

from collections.abc import Iterator, Mapping
from math import nan, prod
from typing import Any, Protocol, Self

import numpy as np

from .._backends.protocol import Groups
from .._backends.view import Array
from .._errors import OptionError, UndefinedMetricWarning, undefined_as_nan, warn
from .._inputs.arrays import ArrayLike
from .._inputs.shapes import for_each_position
from .._keys import Keys, read_keys
from .._metrics.options import BOOLEAN
from .._metrics.spec import Metric
from .._summaries.needs import Source
from .flattening import flat_columns
from .state import Grouping
from .tasks.reading import ParsedBatch, with_an_axis
from .tasks.task import checked_option


class GroupedSource(Source, Protocol):
    """What a table, a report or an interval asks of a source. See `Summaries`."""

    keys: Keys | None

    @property
    def groups(self) -> range:
        """The numbers of the groups."""

    @property
    def sizes(self) -> Array:
        """The table's column "n"."""

    @property
    def dropped(self) -> Array:
        """The bad predictions in each group."""

    @property
    def has_weight(self) -> Array:
        """Whether anything counts in each group."""

    def require_weight(self) -> None:
        """Refuse a source in which nothing counts."""

    def slabs(self) -> Iterator[Self]:
        """The groups a few at a time."""


def read_groups(data: ArrayLike, parsed: ParsedBatch, may_wait_often: bool = True) -> Grouping:
    """The group of each position, from a key for each row or for each position."""
    target, rows = parsed.batch.target, parsed.shape[0]
    codes, keys, shape = read_keys(with_an_axis(data), "groups", target.backend, may_wait_often=may_wait_often)
    positions = target.shape[0]
    if shape == (1,) and len(parsed.shape) > 1:  # the key of one image, whose batch axis `squeeze` took
        rows = 1
    if rows not in (shape[0], 1) or prod(shape) not in (rows, positions):
        raise ValueError(f"groups must have one key for each of the {rows} rows, but its shape is {shape}.")
    return Grouping(Groups(for_each_position(codes, (rows, positions // rows)), len(keys)), keys)


def with_numbers(metrics: Mapping[str, Metric], expand: bool) -> dict[str, Metric]:
    """The metrics whose value is one number or, to `expand`, is made of numbers that have names."""
    checked_option("expand", expand, BOOLEAN)
    chosen = {name: metric for name, metric in metrics.items() if metric.axes == () or (expand and metric.axes)}
    if not chosen:
        cure = "" if expand else " Pass expand=True for values that are several numbers."
        raise ValueError(f"None of this evaluator's metrics is a single number.{cure}")
    return chosen


def columns_of(metrics: Mapping[str, Metric], source: GroupedSource) -> dict[str, Array]:
    """Each number of each metric in each group. Inside `undefined_as_nan`, one that is undefined is NaN."""
    columns: dict[str, Array] = {}
    with np.errstate(divide="ignore", invalid="ignore"):
        for name, metric in metrics.items():
            columns |= flat_columns(name, metric.by_group(source), metric.axes)
    has_weight = source.has_weight
    return (
        columns if has_weight.all() else {name: np.where(has_weight, column, nan) for name, column in columns.items()}
    )


def table_by_group(metrics: Mapping[str, Metric], source: GroupedSource) -> dict[str, Any]:
    """See `Evaluator.evaluate_by`."""
    assert source.keys is not None
    source.require_weight()
    keys = source.keys.columns()
    if "n" in keys:
        raise OptionError("The table has a column named 'n' already. Give that key another name.")
    with undefined_as_nan() as advice:
        slabs = [(len(slab.groups), columns_of(metrics, slab)) for slab in source.slabs()]
    names = dict.fromkeys(name for _, columns in slabs for name in columns)
    for name in names.keys() & {*keys, "n"}:
        raise OptionError(f"The table has a column named {name!r} already. Give that metric another name.")
    if advice:
        warn(f"In some groups: {advice[0]}", UndefinedMetricWarning)
    values = {
        name: np.concatenate([own[name] if name in own else np.full(size, nan) for size, own in slabs])
        for name in names
    }
    return keys | {"n": source.sizes} | values
