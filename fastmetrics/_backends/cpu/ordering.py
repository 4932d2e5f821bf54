"""Puts private arrays of integers in order on several threads, by way of NumPy's vectorised sort."""

import numpy as np

from ..view import Array
from .threads import run_tasks, thread_count

MIN_SPLIT_ROWS = 1 << 18
MAX_PART_ROWS = 1 << 24  # Ctrl-C is not heard while a part is being sorted


def _halves(part: Array) -> list[Array]:
    middle = len(part) // 2
    part.partition(middle)
    return [part[:middle], part[middle:]]


def sort_in_place(words: Array) -> Array:
    """Sort a vector, and return it."""
    parts = [words]
    while len(parts[0]) > (MIN_SPLIT_ROWS if len(parts) < thread_count() else MAX_PART_ROWS):
        parts = [half for halves in run_tasks(_halves, parts) for half in halves]
    run_tasks(np.ndarray.sort, parts)
    return words


def order_of(keys: Array) -> Array:
    """What a stable `argsort` gives for some unsigned keys, several times sooner.

    Each key's leading bits are sorted together with its position. Only those that then tie are looked at again.
    """
    position_bits, lowest = len(keys).bit_length(), keys.min()
    lost_bits = max(0, int(keys.max() - lowest).bit_length() + position_bits - 63)
    words = ((keys - lowest) >> lost_bits).astype(np.int64)
    words <<= position_bits
    words |= np.arange(len(keys))
    order = sort_in_place(words) & ((1 << position_bits) - 1)
    if lost_bits:
        words >>= position_bits
        ties_next = np.append(words[1:] == words[:-1], False)
        in_doubt = np.flatnonzero(ties_next | np.roll(ties_next, 1))
        rows = order[in_doubt]
        order[in_doubt] = rows[np.argsort(keys[rows], kind="stable")]
    return order
