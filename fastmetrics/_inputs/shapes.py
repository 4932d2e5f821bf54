"""Reads arrays of any shape as positions: their rows, or all the pixels of all their images."""

from math import prod

from .._backends.protocol import Backend
from .._backends.view import View
from .arrays import ArrayLike, any_view, moved
from .checks import require_same_length
from .values import numbers_of

Shape = tuple[int, ...]


def reshaped(view: View, shape: Shape) -> View:
    """The same cells in another shape, without a copy where their memory allows."""
    return view if view.data.shape == shape else view.holding(view.whole().reshape(shape))


def without_ones(shape: Shape) -> Shape:
    """A shape without the axes of length 1 that follow the first."""
    return shape[:1] + tuple([length for length in shape[1:] if length != 1])


def require_alike(target: View, other: View, cure: str = "") -> None:
    """Refuse arrays whose shapes differ in more than axes of length 1."""
    if target.data.shape != other.data.shape and without_ones(target.shape) != without_ones(other.shape):
        require_same_length(target, other)
        shapes = f"{target.name} has shape {target.shape} and {other.name} has shape {other.shape}"
        raise ValueError(f"The inputs must have the same shape, but {shapes}. {cure}".strip())


def weight_view(data: ArrayLike, target: View, backend: Backend) -> View:
    """Weights, or other numbers, of the target's shape or with one for each of its rows."""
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
    """A value for each row, or for each cell already, in the target's shape and without a copy."""
    if weight.data.shape == shape:
        return weight
    return weight.holding(weight.backend.xp.broadcast_to(weight.whole()[:, None], shape))
