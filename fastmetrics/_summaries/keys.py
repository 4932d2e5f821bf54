"""Numbers the keys of groups, of which there may be nearly as many as rows."""

import numpy as np

from .._backends.view import Array, View
from .._formulas.labels import EXACT_LIMIT, extent
from .._inputs.checks import WHOLE, require
from .._inputs.values import as_numbers
from .coding import MIN_WINDOW, label_type, positions
from .sums import sum_cells


def _category_codes(keys: View, categories: list[object]) -> View:
    codes = View(keys.data, keys.name, keys.backend)
    if len(set(categories)) == len(categories):
        return codes
    return keys.backend.look_up(codes, positions(categories, categories))  # an Arrow dictionary may repeat itself


def group_codes(keys: View) -> tuple[View, Array]:
    """Each row's number, and the key for each number. They come in any order, and some may not occur."""
    backend = keys.backend
    if keys.categories is not None:
        return _category_codes(keys, keys.categories.tolist()), keys.categories
    above, below, size, has_fraction = sum_cells(extent, (keys,)).terms()
    if has_fraction:
        require(WHOLE, keys)
    low, high, room = int(EXACT_LIMIT - below), int(above - EXACT_LIMIT), max(MIN_WINDOW, keys.shape[0])
    if size < room and low >= 0:
        return keys, np.arange(high + 1)
    if size < EXACT_LIMIT and high - low < room:
        return backend.look_up(keys, np.arange(high - low + 1), low), np.arange(low, high + 1)
    return backend.number_labels(keys)


def sorted_groups(keys: View) -> tuple[View, Array]:
    """Each row's int32 place among the keys that occur, and those keys in order."""
    (codes, known), backend = group_codes(keys), keys.backend
    counts, _ = backend.count_classes(codes, codes, None, 0, len(known))
    present = np.flatnonzero(backend.to_host(counts)[:-1:3])
    found = known[present]
    if found.dtype == object:  # NumPy sorts its own dtypes far faster
        is_text = isinstance(found[0], str)
        found = found.astype(np.dtypes.StringDType()) if is_text else as_numbers(found, keys.name).data
    order, places = np.argsort(found, kind="stable"), np.zeros(len(known), np.int32)
    places[present[order]] = np.arange(len(order))
    codes, found = backend.look_up(codes, places), found[order]
    if keys.categories is None and keys.kind in "bf":
        found = found.astype(label_type(keys))
    return codes.holding(codes.whole()), found.astype(object) if found.dtype.kind in "TU" else found
