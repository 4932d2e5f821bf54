"""What the tasks share in reading the arrays of a batch."""

from math import prod
from typing import NamedTuple

import numpy as np

from .._aggregations.counts.coding import python_values
from .._aggregations.vocabulary import Label
from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend, Groups
from .._backends.view import View
from .._inputs.arrays import ArrayLike, any_view
from .._inputs.checks import MissingValues
from .._inputs.keys import Keys, read_keys
from .._inputs.shapes import Shape, for_each_position, reshaped, weight_view, without_ones
from .._inputs.values import as_labels, as_numbers, is_missing

#: With NaN as the ignore_index, missing labels become one of these, which no real target is.
MISSING_NUMBER, MISSING_TEXT = -(2.0**62), "\0missing"
SUM_TOLERANCE = 2.0**-6  #: how far from 1 the shares of a distribution may sum, even in bfloat16


class Given(NamedTuple):
    """What is needed to speak of a batch in the caller's terms."""

    shape: Shape  #: of the target's positions
    labels: View  #: the target before any recoding
    predicted: View


def flat_labels(view: View) -> View:
    """Labels as a vector of numbers, or of codes for strings."""
    view = reshaped(view, (prod(view.data.shape),))
    if view.is_numeric:
        return view
    view = as_labels(view, view.name)
    return view if is_text(view) else as_numbers(view, view.name)


def is_text(labels: View) -> bool:
    """Whether checked labels are strings."""
    return labels.categories is not None and isinstance(python_values(labels.categories[:1])[0], str)


def with_an_axis(data: ArrayLike) -> ArrayLike:
    """An array that `squeeze` has left with no axis, as a vector of one. Anything else stays as it is."""
    if isinstance(data, View):
        return data if data.shape else data.holding(data.data[None])
    return data[None] if getattr(data, "ndim", None) == 0 else data


def as_one_row(view: View) -> View:
    """An array with a new first axis."""
    return view.holding(view.whole()[None])


def batch_weights(weight: View, target: View, backend: Backend) -> View:
    """Weights, or another column. In a batch of one, `squeeze` may have taken their first axis or the target's."""
    if target.shape[0] == 1 and weight.shape == target.shape[1:]:
        weight = as_one_row(weight)
    elif weight.shape == (1,) and len(without_ones(target.shape)) > 1:
        weight = for_each_position(weight, (1, target.shape[0]))
    return weight_view(weight, target, backend)


def with_missing(data: ArrayLike, name: str, missing: Label) -> View:
    """View an array with a given value wherever it is NaN or null."""
    try:
        view = any_view(data, name)
    except MissingValues:
        view = any_view(_nulls_as_nan(data), name)
    if view.kind == "O":
        is_null = np.vectorize(is_missing, otypes=[bool])(view.whole())
        return view.holding(np.where(is_null, np.array(missing, object), view.whole()))
    if view.kind != "f" or missing != missing:
        return view
    values = view.float64()
    if isinstance(missing, str):  # a column of strings that are all missing has no type
        is_null = view.backend.to_host(values != values)
        return View(np.where(is_null, np.array(missing, object), view.to_numpy()), name, CPU)
    return View(view.backend.xp.where(values != values, missing, values), name, view.backend)


def _nulls_as_nan(data: ArrayLike) -> ArrayLike:
    """A NumPy array with NaN or None for each null. Floats keep their dtype, to which a threshold is rounded."""
    if not np.ma.isMaskedArray(data):
        return np.asarray(data)
    return np.ma.filled(data if data.dtype.kind == "f" else data.astype(object), np.nan)


def read_groups(data: ArrayLike, shape: Shape, target: View, may_wait_often: bool) -> tuple[Groups, Keys]:
    """The group of each position of a target that came in some shape, from a key for each row or for each position."""
    codes, keys, key_shape = read_keys(with_an_axis(data), "groups", target.backend, may_wait_often=may_wait_often)
    rows, positions = shape[0], target.shape[0]
    if key_shape == (1,) and len(shape) > 1:  # the key of one image, whose batch axis `squeeze` took
        rows = 1
    if rows not in (key_shape[0], 1) or prod(key_shape) not in (rows, positions):
        raise ValueError(f"groups must have one key for each of the {rows} rows, but its shape is {key_shape}.")
    return Groups(for_each_position(codes, (rows, positions // rows)), len(keys)), keys
