"""Puts private vectors of int64 words, none of them negative, in order on several threads.

One pass deals the words into slots by their leading bits, and each slot is then radix-sorted in the cache. That is
several times as fast as NumPy's sort without AVX-512, and it skips any low bits that only ride along.
"""

import numpy as np

from ..view import Array
from .compiling import kernel, step
from .intrinsics import bit_length
from .pieces import Rows, even_split
from .scratch import local_vector
from .threads import run_tasks

MIN_RADIX_ROWS = 1 << 16
MAX_SLOT_ROWS = 1 << 18  # a fuller slot is dealt again
MIN_DIGIT_BITS, MAX_DIGIT_BITS = 4, 11
DIGITS = 1 << MAX_DIGIT_BITS
TASK_ROWS, MAX_TASKS = 1 << 18, 256


@kernel
def _count(words: Array, low: int, shift: int, counts: Array) -> None:
    for row in range(words.size):
        counts[np.uint64(words[row] - low >> shift)] += 1


@kernel
def _deal(words: Array, low: int, shift: int, places: Array, dealt: Array) -> None:
    for row in range(words.size):
        slot = np.uint64(words[row] - low >> shift)
        dealt[np.uint64(places[slot])] = words[row]
        places[slot] += 1


@step
def _by_digit(source: Array, target: Array, low: int, shift: int, digit_bits: int, places: Array) -> None:
    mask = (1 << digit_bits) - 1
    for digit in range(mask + 1):
        places[digit] = 0
    for row in range(source.size):
        places[np.uint64(source[row] - low >> shift & mask)] += 1
    total = 0
    for digit in range(mask + 1):
        places[digit], total = total, total + places[digit]
    for row in range(source.size):
        own = np.uint64(source[row] - low >> shift & mask)
        target[places[own]] = source[row]
        places[own] += 1


@kernel
def _sort_slots(dealt: Array, words: Array, edges: Array, low_bits: int) -> None:
    """Move each slot's words back in order. Those of a slot that is too full are only moved."""
    places = local_vector(DIGITS, np.uint32)
    for slot in range(edges.size - 1):
        source, target = dealt[edges[slot] : edges[slot + 1]], words[edges[slot] : edges[slot + 1]]
        passes = 0
        if 1 < source.size <= MAX_SLOT_ROWS:
            low = high = source[0]
            for row in range(source.size):
                low, high = min(low, source[row]), max(high, source[row])
            low = low >> low_bits << low_bits
            bits = bit_length(np.uint64(high - low >> low_bits))
            widest = min(max(bit_length(np.uint64(source.size)), MIN_DIGIT_BITS), MAX_DIGIT_BITS)
            while passes * widest < bits:
                passes += 1
            for turn in range(passes):
                digit_bits = (bits + passes - 1) // passes
                _by_digit(source, target, low, low_bits + turn * digit_bits, digit_bits, places)
                source, target = target, source
        if passes % 2 == 0:
            for row in range(source.size):
                target[row] = source[row]


def _radix_sort(words: Array, dealt: Array, low_bits: int) -> None:
    tasks = even_split(len(words), min(MAX_TASKS, 2 + len(words) // TASK_ROWS))
    parts = [words[slice(*rows)] for rows in tasks]
    ends = np.array(run_tasks(lambda part: (part.min(), part.max()), parts)) >> low_bits
    low, bits = int(ends.min()) << low_bits, int(np.ptp(ends)).bit_length()
    if not bits:
        return
    shift, counts = low_bits + max(0, bits - MAX_DIGIT_BITS), np.zeros((len(parts), DIGITS), np.int64)
    run_tasks(lambda task: _count(parts[task], low, shift, counts[task]), range(len(parts)))
    edges = np.append(0, counts.sum(axis=0).cumsum())
    places = edges[:-1] + counts.cumsum(axis=0) - counts
    run_tasks(lambda task: _deal(parts[task], low, shift, places[task], dealt), range(len(parts)))
    slots: list[Rows] = [(int(first), int(stop)) for first, stop in edges.searchsorted(tasks) if stop > first]
    run_tasks(lambda own: _sort_slots(dealt, words, edges[own[0] : own[1] + 1], low_bits), slots)
    for slot in np.flatnonzero(np.diff(edges) > MAX_SLOT_ROWS):
        own = slice(*edges[slot : slot + 2])
        _radix_sort(words[own], dealt[own], low_bits)


def sort_in_place(words: Array, low_bits: int) -> Array:
    """Sort a vector by all but some low bits, and return it. If those rise to begin with, it is wholly sorted."""
    if len(words) < MIN_RADIX_ROWS:
        words.sort()
    else:
        _radix_sort(words, np.empty_like(words), low_bits)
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
    order = sort_in_place(words, position_bits) & ((1 << position_bits) - 1)
    if lost_bits:
        words >>= position_bits
        ties_next = np.append(words[1:] == words[:-1], False)
        in_doubt = np.flatnonzero(ties_next | np.roll(ties_next, 1))
        rows = order[in_doubt]
        order[in_doubt] = rows[np.argsort(keys[rows], kind="stable")]
    return order
