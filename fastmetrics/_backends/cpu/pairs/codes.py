"""Gives each value a uint32 code, so that codes compare as the values do. Only private copies are read twice."""

import numpy as np

from ...view import Array, View
from ..compiling import kernel
from ..threads import run_tasks
from .merging import blocks_of, sort_keys

SIGN_32, SIGN_64 = np.uint32(1 << 31), np.uint64(1 << 63)


def _as_unsigned(values: Array, size: int) -> Array:
    """Unsigned integers of 4 or 8 bytes in the order of some values."""
    sign = SIGN_32 if size == 4 else SIGN_64
    if values.dtype.kind in "ub":
        return values.astype(sign.dtype)
    if values.dtype.kind == "i":
        return values.astype(f"i{size}").view(sign.dtype) ^ sign
    bits = np.add(values, 0.0, dtype=f"f{size}").view(f"i{size}")  # adding 0 makes -0.0 equal to 0.0
    return bits.view(sign.dtype) ^ ((bits >> (8 * size - 1)).view(sign.dtype) | sign)


def _keys(view: View, size: int) -> Array:
    keys = np.empty(view.shape[0], f"u{size}")

    def convert(rows: slice) -> None:
        keys[rows] = _as_unsigned(view.to_numpy(rows.start, rows.stop), size)

    run_tasks(convert, blocks_of(len(keys)))
    return keys


def taken(values: Array, places: Array) -> Array:
    """``values[places]``, by all the threads."""
    result = np.empty(len(places), values.dtype)
    run_tasks(lambda rows: values.take(places[rows], out=result[rows], mode="clip"), blocks_of(len(places)))
    return result


def in_order(keys: Array) -> tuple[Array, Array]:
    """The places of some uint64 keys from the lowest up, and the keys in that order.

    Sorting is far quicker than `argsort`, so each key's leading bits are sorted with its place in the other bits.
    """
    place_bits, low, blocks = len(keys).bit_length(), keys.min(), blocks_of(len(keys))
    lost_bits = max(0, int(keys.max() - low).bit_length() + place_bits - 64)
    items = np.empty_like(keys)

    def pack(rows: slice) -> None:
        items[rows] = (keys[rows] - low) >> lost_bits << place_bits | np.arange(rows.start, rows.stop, dtype=np.uint64)

    run_tasks(pack, blocks)
    order = sort_keys(items, np.empty_like(keys), place_bits).view(np.int64)
    run_tasks(lambda rows: np.bitwise_and(order[rows], (1 << place_bits) - 1, out=order[rows]), blocks)
    ordered = taken(keys, order)
    if lost_bits:
        _settle_lost_bits(order, ordered, low, lost_bits)
    return order, ordered


@kernel
def _find_unsettled(keys: Array, low: int, lost_bits: int, places: Array) -> int:
    """List the places of each run of equal leading bits that is out of order. Returns their number."""
    count, row = 0, 1
    while row < keys.size:
        if keys[row] < keys[row - 1]:
            leading = (keys[row] - low) >> lost_bits
            while row > 0 and (keys[row - 1] - low) >> lost_bits == leading:
                row -= 1
            while row < keys.size and (keys[row] - low) >> lost_bits == leading:
                places[count] = row
                count += 1
                row += 1
        row += 1
    return count


def _settle_lost_bits(order: Array, ordered: Array, low: int, lost_bits: int) -> None:
    """The runs are in order among themselves, so one sort of their rows settles them all."""
    places = np.empty(len(order), np.int64)
    places = places[: _find_unsettled(ordered, low, np.uint64(lost_bits), places)]
    settled = places[np.argsort(ordered[places])]
    order[places], ordered[places] = order[settled], ordered[settled]


@kernel
def _write_ranks(order: Array, ordered: Array, start: int, stop: int, rank: int, ranks: Array) -> None:
    for row in range(start, stop):
        rank = rank if ordered[row] == ordered[rank] else row
        ranks[order[row]] = rank


def ranks_of(view: View) -> Array:
    """Codes that are below the number of rows: how many values are less than each."""
    order, ordered = in_order(_keys(view, 8))
    ranks = np.empty(len(order), np.uint32)

    def write(rows: slice) -> None:
        _write_ranks(order, ordered, rows.start, rows.stop, int(ordered.searchsorted(ordered[rows.start])), ranks)

    run_tasks(write, blocks_of(len(order)))
    return ranks


def codes_of(view: View) -> Array:
    """Any codes, which for values of up to 32 bits takes no sort."""
    return _keys(view, 4) if view.data.dtype.itemsize <= 4 else ranks_of(view)
