"""Reads the arrays of a batch, of any shape, as positions."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

from ..._backends.protocol import Backend, Batch
from ..._backends.view import View
from ..._inputs.arrays import ArrayLike, any_view, moved
from ..._inputs.checks import require_same_length
from ..._inputs.values import as_labels, as_numbers, numbers_of
from ..._summaries.coding import Label, python_values

Shape = tuple[int, ...]


class ParsedBatch(NamedTuple):
    """A batch, and what is needed to speak of it in the caller's terms."""

    batch: Batch
    shape: Shape  #: of the target's positions
    labels: View  #: the target before any recoding
    predicted: View
    negative: Label | None = None  #: the negative label, if the host has seen it


def reshaped(view: View, shape: Shape) -> View:
    """The same cells in another shape, without a copy where their memory allows."""
    return view if view.data.shape == shape else view.holding(view.whole().reshape(shape))


def without_ones(shape: Shape) -> Shape:
    """A shape without the axes of length 1 that follow the first."""
    return shape[:1] + tuple(length for length in shape[1:] if length != 1)


def require_alike(target: View, other: View) -> None:
    """Refuse arrays whose shapes differ in more than axes of length 1."""
    if target.data.shape != other.data.shape and without_ones(target.shape) != without_ones(other.shape):
        require_same_length(target, other)
        shapes = f"{target.name} has shape {target.shape} and {other.name} has shape {other.shape}"
        raise ValueError(f"The inputs must have the same shape, but {shapes}.")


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


def weight_view(data: ArrayLike | None, target: View, backend: Backend) -> View | None:
    """Weights of the target's shape, or one for each of its rows."""
    if data is None:
        return None
    weight = moved(numbers_of(any_view(data, "sample_weight")), backend)
    if without_ones(weight.shape) == target.shape[:1]:
        return reshaped(weight, target.shape[:1])
    require_alike(target, weight)
    return reshaped(weight, target.shape)


def for_each_position(view: View, shape: Shape) -> View:
    """A value for each row, or for each position already, as a vector of positions."""
    if prod(view.shape) == prod(shape):
        return reshaped(view, (prod(shape),))
    return view.holding(view.backend.xp.repeat(view.whole(), prod(shape[1:])))


def for_each_cell(weight: View, shape: Shape) -> View:
    """Weights as a vector, or as a matrix like the target's, without a copy."""
    if weight.data.shape == shape:
        return weight
    return weight.holding(weight.backend.xp.broadcast_to(weight.whole()[:, None], shape))


def with_views(batch: Batch, change: Callable[[View], View]) -> Batch:
    """A batch with each of its arrays changed."""
    weight = None if batch.weight is None else change(batch.weight)
    return batch._replace(target=change(batch.target), predictions=change(batch.predictions), weight=weight)
