"""Finds and names bad values. Scans here run only after a pass has noticed that something is wrong."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from .._backends.view import Array, View

SCAN_CELLS = 1 << 18

_first_row: ContextVar[int | None] = ContextVar("first_row", default=None)


@contextmanager
def reading_a_part(first_row: int) -> Iterator[None]:
    """Read rows as part of a larger input: positions count from `first_row`, and all weights may be zero."""
    token = _first_row.set(first_row)
    try:
        yield
    finally:
        _first_row.reset(token)


class MissingValues(ValueError):
    """An input has entries that are null or masked."""


class Rule(NamedTuple):
    """What every value of an argument must satisfy, and how to say so after "must"."""

    holds: Callable[[Array], Array]
    wording: str
    cure: str = ""


_HARD_LABELS = " For probabilities or soft targets, pass their argmax, or whether they reach a threshold."

FINITE = Rule(np.isfinite, "be finite")
WHOLE = Rule(lambda x: np.floor(x) == x, "hold class labels, not continuous values", _HARD_LABELS)
PROBABILITY = Rule(lambda x: (x >= 0) & (x <= 1), "hold probabilities between 0 and 1")
POSITIVE = Rule(lambda x: x > 0, "be positive")
NOT_NEGATIVE = Rule(lambda x: x >= 0, "not be negative")
EXACT_INTEGERS = Rule(
    lambda x: (x > -(2**53)) & (x < 2**53) if x.dtype.kind == "i" else x < 2**53,
    "hold no integer of 2**53 or more in size, which float64 would round",
    " Subtract an offset, or convert it to float to accept the rounding.",
)


def may_break(rule: Rule, view: View) -> bool:
    """Whether any array of a view's dtype could break a rule."""
    return rule is not EXACT_INTEGERS or (view.kind in "iu" and view.data.dtype.itemsize == 8)


def first_position(mask: Array, first_row: int = 0) -> tuple[tuple[int, ...], str]:
    """The index of the first true entry, and how to write it."""
    first_row += _first_row.get() or 0
    row, *rest = index = tuple(int(i) for i in np.unravel_index(np.argmax(mask), mask.shape))
    return index, str((first_row + row, *rest) if rest else first_row + row)


def require(rule: Rule, *views: View | None) -> None:
    """Raise a ValueError for the first value that breaks a rule."""
    for view in views:
        if view is None or not view.is_numeric or not may_break(rule, view):
            continue
        for start, stop in view.spans(SCAN_CELLS):
            values = view.to_numpy(start, stop)
            broken = ~rule.holds(values)
            if broken.any():
                index, position = first_position(broken, start)
                shown = str(values[index]).replace("nan", "NaN").replace("inf", "infinity")
                found = f"it contains {shown} at position {position}"
                raise ValueError(f"{view.name} must {rule.wording}, but {found}.{rule.cure}")


def require_where_it_lies(rule: Rule, view: View) -> None:
    """Like `require`, but only a bad array leaves its device."""
    if not view.backend.is_async or int(view.backend.xp.count_nonzero(~rule.holds(view.float64()))):
        require(rule, view)


def refuse_missing(name: str, missing: Array, kind: str = "null (missing)") -> None:
    """Raise a ValueError that counts the missing entries, if there are any."""
    if count := int(np.count_nonzero(missing)):
        entries = "entry" if count == 1 else "entries"
        position = first_position(np.atleast_1d(missing))[1]
        raise MissingValues(
            f"{name} has {count} {kind} {entries}, the first at position {position}. Drop or fill them."
        )


def require_same_length(first: View, *others: View | None) -> None:
    """Raise a ValueError unless the views have equally many rows."""
    rows = first.data.shape[0]
    for view in others:
        if view is not None and view.data.shape[0] != rows:
            lengths = f"{first.name} has {rows} rows and {view.name} has {view.shape[0]}"
            raise ValueError(f"The inputs must have the same length, but {lengths}.")


def require_same_shape(first: View, second: View) -> None:
    """Raise a ValueError unless the views have one shape."""
    if first.data.shape != second.data.shape:
        require_same_length(first, second)
        shapes = f"{first.name} has shape {first.shape} and {second.name} has shape {second.shape}"
        raise ValueError(f"The inputs must have the same number of columns, but {shapes}.")


def require_vector(view: View) -> None:
    """Raise a ValueError unless the view has one value for each row."""
    if len(view.data.shape) != 1:
        raise ValueError(f"{view.name} must have one value for each row, but its shape is {view.shape}.")


def has_weight(weight: View | None) -> bool:
    """Whether any weight is not zero."""
    return weight is None or any(weight.to_numpy(*span).any() for span in weight.spans(SCAN_CELLS))


def no_weight() -> ValueError:
    """The error for weights that are all zero."""
    return ValueError("sample_weight must have a non-zero value, but all the weights are zero.")


def require_some_weight(weight: View | None) -> None:
    """Raise a ValueError if every weight is zero."""
    if _first_row.get() is None and not has_weight(weight):
        raise no_weight()
