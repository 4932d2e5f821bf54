"""Gives labels of any kind a window of small integers that can index a table."""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from ..._backends.view import Array, View
from ..._formulas import labels as formulas
from ..._inputs.checks import WHOLE, require
from ..sums.summaries import sum_vectors
from ..vocabulary import Label

MIN_WINDOW = 1 << 12
MAX_CACHED_WINDOW = 1 << 16  # up to here a window may be as wide as the rows are many, and beyond it an eighth of that
MAX_WINDOW = 1 << 22  # numbers that are spread wider than any of these limits allows are hashed


class Window(NamedTuple):
    """Value ``low + i`` in each of the views stands for ``labels[i]``, which may not occur at all."""

    views: tuple[View, ...]
    low: int
    labels: Sequence[Label]


def label_type(*views: View) -> type:
    """The Python type in which numeric views' labels are reported."""
    kinds = {view.kind for view in views}
    return float if "f" in kinds else bool if kinds == {"b"} else int


def _numeric_window(views: tuple[View, ...], continuous: bool) -> Window | None:
    """A window of the numbers themselves, if they are whole and lie close together."""
    bounds, plain = [], True
    for view in views:
        high, minus_low, size, has_fraction = sum_vectors(formulas.extent, (view,))
        if has_fraction and not continuous:
            require(WHOLE, view)
        plain &= not has_fraction and size < formulas.EXACT_LIMIT
        bounds += [int(high - formulas.EXACT_LIMIT), int(formulas.EXACT_LIMIT - minus_low)]
    low, high = min(bounds), max(bounds)
    rows = views[0].shape[0]
    widest = max(MIN_WINDOW, min(rows, MAX_CACHED_WINDOW), min(rows // 8, MAX_WINDOW))
    if not plain or high - low >= widest:
        return None
    return Window(views, low, range(low, high + 1))


def _as_codes(view: View) -> tuple[View, Array]:
    """Any labels as codes, and the host array of labels that those index."""
    if view.categories is not None:
        return view, view.categories
    classes = view.backend.distinct(view)
    return view.backend.encode(view, classes), classes


def python_values(labels: Array) -> list[Label]:
    """An array of labels as Python values."""
    items: list[Label] = labels.tolist()
    if labels.dtype != object or not any(issubclass(kind, np.generic) for kind in set(map(type, items))):
        return items
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def sorted_labels(labels: Sequence[Label], names: str) -> list[Label]:
    """The distinct labels in order."""
    if len({issubclass(kind, str) for kind in set(map(type, labels))}) > 1:
        raise ValueError(f"The labels in {names} must be all numbers or all strings, but both kinds occur.")
    return sorted(dict.fromkeys(labels))  # unlike a set, this keeps any sorted runs, which shortens the sort


def window_of(*views: View, continuous: bool = False) -> Window:
    """One window for all the views' labels, in sorted order. Unless `continuous`, numbers must be whole."""
    numeric = tuple(view for view in views if view.categories is None)
    window = _numeric_window(numeric, continuous) if numeric else None
    if window is not None and len(numeric) == len(views):
        return window
    coded = [_as_codes(view) for view in views]
    own_labels = [python_values(labels) for _, labels in coded]
    labels = sorted_labels(list(chain(*own_labels)), " and ".join(view.name for view in views))
    codes = [recoded(own_codes, own, labels) for (own_codes, _), own in zip(coded, own_labels, strict=True)]
    return Window(tuple(codes), 0, labels)


def positions(labels: Sequence[Label], among: Sequence[Label]) -> Array:
    """Where each label stands among others, or one past their end. Of repeats, the last counts."""
    index = dict(zip(among, range(len(among)), strict=True))
    return np.fromiter(map(index.get, labels, repeat(len(among))), np.int32, len(labels))


def recoded(codes: View, labels: Sequence[Label], among: Sequence[Label], low: int = 0) -> View:
    """Turn codes, of which `low` stands for the first label, into the labels' `positions` among others."""
    table = positions(labels, among)
    if low == 0 and (table == np.arange(len(table))).all():
        return View(codes.data, codes.name, codes.backend, codes.bfloat16)
    return codes.backend.look_up(codes, table, low)
