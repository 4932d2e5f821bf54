"""Names the numbers in a metric's value: "f1/cat" for a class's, "matrix/cat/dog" for a cell, "auc/low" for a field."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from itertools import product
from typing import Any

import numpy as np

from .._backends.view import Array
from .._metrics.spec import Axes, Records


def with_names(axes: Axes | None, names: Sequence[str]) -> Axes | None:
    """The axes of a multilabel metric, with names in place of the column numbers on the first axis that has numbers."""
    for place, axis in enumerate(axes or ()):
        if axes and axis and isinstance(axis[0], int):
            return *axes[:place], [names[column] for column in axis], *axes[place + 1 :]
    return axes


def _of_array(name: str, array: Array, axes: Axes) -> Iterator[tuple[str, Array]]:
    """The columns of an array whose first axis is the groups."""
    lengths, names = array.shape[1:], (*axes, *[None] * array.ndim)
    labels = [range(length) if own is None else own for length, own in zip(lengths, names, strict=False)]
    paths = ("/".join([name, *map(str, path)]) for path in product(*labels))
    return zip(paths, array.reshape(len(array), -1).T.astype(np.float64), strict=True)


def flat_columns(name: str, values: Any, axes: Axes | None) -> dict[str, Array]:
    """What a `finalize` returned, as a float64 column for each number in a group's value."""
    if axes is None or values is None:
        return {}
    if isinstance(values, tuple):
        parts = zip(axes[0] or range(len(values)), values, strict=True)
        return {
            key: column for part, own in parts for key, column in flat_columns(f"{name}/{part}", own, axes[1:]).items()
        }
    if isinstance(values, Records):
        columns = zip(fields(values.kind), values.columns, strict=True)
        return {f"{name}/{field.name}": column.astype(np.float64) for field, column in columns}
    if isinstance(values, list):
        groups = [flat_numbers(name, value, axes) for value in values]
        keys = dict.fromkeys(key for group in groups for key in group)
        return {key: np.array([group.get(key, np.nan) for group in groups]) for key in keys}
    return dict(_of_array(name, values, axes))


def flat_numbers(name: str, value: Any, axes: Axes | None) -> dict[str, float]:
    """The numbers in one group's value.

    Curves, which are tuples with no names for their parts, and text are left out.
    """
    if axes is None or value is None or isinstance(value, str) or (isinstance(value, tuple) and not axes):
        return {}
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, tuple):
        value, axes = dict(zip(axes[0] or range(len(value)), value, strict=True)), axes[1:]
    if isinstance(value, Mapping):
        return {
            key: number
            for part, own in value.items()
            for key, number in flat_numbers(f"{name}/{part}", own, axes).items()
        }
    array = np.array([value.tolist() if hasattr(value, "tolist") else value])  # which fetches it from any device
    return {key: float(column[0]) for key, column in _of_array(name, array, axes)}
