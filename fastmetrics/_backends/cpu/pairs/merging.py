"""A merge sort of each group's items, which totals the pairs that change places.

A pair counts once, or as the product of its weights. A censored row has a negative weight: a pair in which it comes
first counts for nothing.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...view import Array
from ..compiling import kernel, step
from ..elements import MAGNITUDE
from ..intrinsics import as_float64, as_int64, bit_length, choose
from ..pieces import Rows, even_split
from ..threads import run_tasks

BLOCK_ROWS = 1 << 16  # one task sorts or merges so many rows, in the cache
DIGIT_BITS = 11
ONE = np.uint64(1)


class Items(NamedTuple):
    """Private uint64 items, with any float64 weights."""

    keys: Array
    weights: Array | None

    def spare(self) -> "Items":
        """Room for as many."""
        return Items(np.empty_like(self.keys), None if self.weights is None else np.empty_like(self.weights))

    def zeros(self, shape: Any) -> Array:
        """Room for totals of pairs, which are exact without weights."""
        return np.zeros(shape, np.int64 if self.weights is None else np.float64)


@step
def _merge_counting(keys: Array, merged: Array, left: Any, left_stop: Any, right: Any, right_stop: Any, at: Any) -> Any:
    """Merge from both ends at once, since each step has to wait for the last one of its own end.

    The right run's rows pass as many of the left's as they lose places, so only their new places are added up.
    """
    lefts, rights, places = left_stop - left, right_stop - right, np.uint64(0)
    old_places = rights * (at + lefts) + (rights * (rights - ONE) >> ONE)
    end = at + lefts + rights
    while left < left_stop and right < right_stop:
        for _ in range(min(left_stop - left, right_stop - right)):
            low_left, low_right = keys[left], keys[right]
            high_left, high_right = keys[left_stop - ONE], keys[right_stop - ONE]
            takes_right, keeps_right = np.uint64(low_right < low_left), np.uint64(high_right >= high_left)
            end -= ONE
            merged[at], merged[end] = min(low_left, low_right), max(high_left, high_right)
            places += takes_right * at + keeps_right * end
            at += ONE
            left, left_stop = left + ONE - takes_right, left_stop - ONE + keeps_right
            right, right_stop = right + takes_right, right_stop - keeps_right
    for row in range(left_stop - left):
        merged[at + row] = keys[left + row]
    for row in range(right_stop - right):
        merged[at + row] = keys[right + row]
        places += at + row
    return np.int64(old_places - places), np.int64(lefts), np.int64(rights)


@step
def _as_left_or_right(weight: float, is_left: bool) -> Any:
    """What a row weighs in the left run and in the right. On x86, only a choice between integers needs no branch."""
    bits, zero = as_int64(weight), np.int64(0)
    return as_float64(choose(is_left, max(bits, zero), zero)), as_float64(choose(is_left, zero, bits & MAGNITUDE))


@step
def _merge_weighing(
    keys: Array, weights: Array, merged: Array, moved: Array, left: Any, left_stop: Any, right: Any, right_stop: Any,
    at: Any,
) -> Any:  # fmt: skip
    """From both ends too. Nothing is ever subtracted, so heavy rows cannot cancel light ones.

    A pair has changed places if its right row now comes first. The front counts it at its left row, and the back at its
    right row. A right row at the front has also passed every left row at the back.
    """
    total = low_lefts = low_rights = high_lefts = high_rights = 0.0
    end = at + left_stop - left + right_stop - right
    while left < left_stop and right < right_stop:
        for _ in range(min(left_stop - left, right_stop - right)):
            takes_left, keeps_left = keys[left] <= keys[right], keys[left_stop - ONE] > keys[right_stop - ONE]
            low, high = choose(takes_left, left, right), choose(keeps_left, left_stop, right_stop) - ONE
            end -= ONE
            merged[at], moved[at], merged[end], moved[end] = keys[low], weights[low], keys[high], weights[high]
            low_left, low_right = _as_left_or_right(weights[low], takes_left)
            high_left, high_right = _as_left_or_right(weights[high], keeps_left)
            total += low_left * low_rights + high_right * high_lefts
            low_lefts, low_rights = low_lefts + low_left, low_rights + low_right
            high_lefts, high_rights = high_lefts + high_left, high_rights + high_right
            at += ONE
            left, right = left + np.uint64(takes_left), right + np.uint64(not takes_left)
            left_stop, right_stop = left_stop - np.uint64(keeps_left), right_stop - np.uint64(not keeps_left)
    for row in range(left_stop - left):
        merged[at + row], moved[at + row] = keys[left + row], weights[left + row]
        high_lefts += max(weights[left + row], 0.0)
    for row in range(right_stop - right):
        merged[at + row], moved[at + row] = keys[right + row], weights[right + row]
        low_rights += abs(weights[right + row])
    return total + high_lefts * low_rights, low_lefts + high_lefts, low_rights + high_rights


@step
def _merge(
    keys: Array, weights: Any, merged: Array, moved: Any, left: Any, left_stop: Any, right: Any, right_stop: Any,
    at: Any,
) -> Any:  # fmt: skip
    """Merge two sorted runs. Returns the total of the pairs that changed places, and the weight of each run."""
    if weights is None:
        return _merge_counting(keys, merged, left, left_stop, right, right_stop, at)
    return _merge_weighing(keys, weights, merged, moved, left, left_stop, right, right_stop, at)


@kernel
def _sort_blocks(keys: Array, weights: Any, spare: Array, spare_weights: Any, cuts: Array, totals: Array) -> None:
    """Sort the rows between each two cuts. The levels go in twos, so that the rows end where they began."""
    for block in range(totals.size):
        first, stop, width = np.uint64(cuts[block]), np.uint64(cuts[block + 1]), ONE
        total = totals[block]
        while width < stop - first:
            for start in range(first, stop, width + width):
                middle, end = min(start + width, stop), min(start + width + width, stop)
                total += _merge(keys, weights, spare, spare_weights, start, middle, middle, end, start)[0]
            width += width
            for start in range(first, stop, width + width):
                middle, end = min(start + width, stop), min(start + width + width, stop)
                total += _merge(spare, spare_weights, keys, weights, start, middle, middle, end, start)[0]
            width += width
        totals[block] = total


@step
def _lefts_among(keys: Array, start: int, middle: int, stop: int, count: int) -> int:
    """How many of the first `count` rows of a merge come from the left run."""
    low, high = max(0, count - (stop - middle)), min(count, middle - start)
    while low < high:
        lefts = (low + high) >> 1
        if keys[start + lefts] <= keys[middle + count - lefts - 1]:
            low = lefts + 1
        else:
            high = lefts
    return low


@kernel
def _merge_part(
    keys: Array, weights: Any, merged: Array, moved: Any, start: int, middle: int, stop: int, low: int, high: int
) -> Any:
    """`_merge` for only those rows of two neighbouring runs that go to the places from `low` to `high`."""
    before = _lefts_among(keys, start, middle, stop, low - start)
    through = _lefts_among(keys, start, middle, stop, high - start)
    left, left_stop = np.uint64(start + before), np.uint64(start + through)
    right, right_stop = np.uint64(middle + low - start - before), np.uint64(middle + high - start - through)
    return _merge(keys, weights, merged, moved, left, left_stop, right, right_stop, np.uint64(low))


def _merge_level(items: Items, target: Items, groups: dict[int, Rows], width: int, totals: Array) -> None:
    """Merge the runs of some long groups in twos, with a task for each block of the result."""
    tasks = [
        (group, start, min(start + width, stop), min(start + 2 * width, stop), low, min(low + BLOCK_ROWS, stop))
        for group, (first, stop) in groups.items()
        for start in range(first, stop, 2 * width)
        for low in range(start, min(start + 2 * width, stop), BLOCK_ROWS)
    ]
    parts = run_tasks(lambda task: _merge_part(*items, *target, *task[1:]), tasks)
    passed = 0  # the weight of the right run's rows in the merge's earlier blocks
    for (group, start, _, _, low, _), (within, lefts, rights) in zip(tasks, parts, strict=True):
        passed = 0 if low == start else passed
        totals[group] += within + lefts * passed
        passed += rights


def _merge_long(items: Items, spare: Items, groups: dict[int, Rows], width: int, totals: Array) -> None:
    """Finish some groups whose runs of a given width are sorted. The levels go in twos here too."""
    while groups := {group: (first, stop) for group, (first, stop) in groups.items() if stop - first > width}:
        _merge_level(items, spare, groups, width, totals)
        _merge_level(spare, items, groups, 2 * width, totals)
        width *= 4


def tasks_of(edges: Array) -> list[Rows]:
    """Ranges of the segments between some edges, each with about a block of rows or with one segment."""
    firsts = np.searchsorted(edges, np.arange(0, edges[-1], BLOCK_ROWS))
    return list(pairwise(np.unique(np.append(firsts, len(edges) - 1)).tolist()))


def sort_groups(items: Items, spare: Items, edges: Array) -> Array:
    """Sort the items between each two edges in place. Returns each group's total of the pairs that changed places."""
    long = {
        group: (int(edges[group]), int(edges[group + 1]))
        for group in np.flatnonzero(np.diff(edges) > BLOCK_ROWS).tolist()
    }
    inner_cuts = [np.arange(first + BLOCK_ROWS, stop, BLOCK_ROWS) for first, stop in long.values()]
    cuts = np.sort(np.concatenate([edges, *inner_cuts]), kind="stable")
    of_blocks = items.zeros(len(cuts) - 1)

    def sort_blocks(blocks: Rows) -> None:
        _sort_blocks(*items, *spare, cuts[blocks[0] : blocks[1] + 1], of_blocks[slice(*blocks)])

    run_tasks(sort_blocks, tasks_of(cuts))
    blocks = np.maximum(-(-np.diff(edges) // BLOCK_ROWS), 1)
    totals = np.add.reduceat(of_blocks, np.cumsum(blocks) - blocks)
    _merge_long(items, spare, long, BLOCK_ROWS, totals)
    return totals


@step
def _deal(keys: Array, dealt: Array, shift: Any, mask: Any, counts: Array, side: int) -> None:
    """Stably order some keys by one digit, given how many have each value of it."""
    place = 0
    for digit in range(counts.shape[1]):
        counts[side, digit], place = place, place + counts[side, digit]
    for row in range(keys.size):
        digit = keys[row] >> shift & mask
        dealt[counts[side, digit]] = keys[row]
        counts[side, digit] += 1


@kernel
def _sort_by_digits(keys: Array, spare: Array, lowest_bit: int, counts: Array) -> None:
    """A radix sort from the lowest digit up. The digits go in twos, so that the keys end where they began."""
    varying = np.uint64(0)
    for row in range(keys.size):
        varying |= keys[row] ^ keys[0]
    mask = np.uint64(counts.shape[1] - 1)
    for shift in range(np.uint64(lowest_bit), np.uint64(bit_length(varying)), np.uint64(2 * DIGIT_BITS)):
        higher = min(shift + np.uint64(DIGIT_BITS), np.uint64(63))
        for digit in range(counts.shape[1]):
            counts[0, digit] = counts[1, digit] = 0
        for row in range(keys.size):
            counts[0, keys[row] >> shift & mask] += 1
            counts[1, keys[row] >> higher & mask] += 1
        _deal(keys, spare, shift, mask, counts, 0)
        _deal(spare, keys, higher, mask, counts, 1)


def sort_keys(keys: Array, spare: Array, lowest_bit: int = 0) -> Array:
    """Some keys in order, in either of two arrays. They must be in order already by their bits below `lowest_bit`.

    With nothing to count, the blocks take a radix sort. NumPy's own is several times slower on some processors.
    """

    def sort_block(start: int) -> None:
        rows = slice(start, start + BLOCK_ROWS)
        _sort_by_digits(keys[rows], spare[rows], lowest_bit, np.empty((2, 1 << DIGIT_BITS), np.uint32))

    run_tasks(sort_block, range(0, len(keys), BLOCK_ROWS))
    width = BLOCK_ROWS
    while width < len(keys):
        _merge_level(Items(keys, None), Items(spare, None), {0: (0, len(keys))}, width, np.zeros(1, np.int64))
        keys, spare, width = spare, keys, 2 * width
    return keys


def blocks_of(rows: int) -> list[slice]:
    """So many rows, a block at a time."""
    return [slice(*each) for each in even_split(rows, -(-rows // BLOCK_ROWS))]
