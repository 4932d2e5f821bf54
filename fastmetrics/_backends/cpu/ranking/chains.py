"""Moves 32-bit keys to their cells in one pass, before the cells' sizes are known.

Each slot appends its keys' low bits to a chain of small blocks. The blocks in use lie close together,
so they need far fewer page-table entries than writing to each cell's final place does. They are then
copied to that place a whole block at a time.
"""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from ...protocol import BinaryLabels
from ...view import Array, View
from ..compiling import kernel
from ..elements import as_label, weight_at
from ..intrinsics import CACHE_LINE, fetch_ahead, prefetch
from ..pieces import Rows
from ..scratch import local_vector
from .keys import cell_of, key_of
from .slots import BATCH, INVALID, UNWANTED, clear_counts, fetch_inputs, label_arguments, row_flags, slot_of, storage

BLOCK = 128
USUAL_CHAINS = 1 << 12
MAX_CHAINS = 1 << 15  # scores spread over more slots than this are better sorted
BLOCKS_AHEAD = 4
OVERFLOW = 4  # a flag, beside those of `slots`
IN_BLOCK = np.uint32(BLOCK - 1)


class Chains(NamedTuple):
    """One part's blocks, in the order in which they were started."""

    keys: Array
    weights: Array  #: or None
    owners: Array  #: each block's slot
    sizes: Array  #: each block's number of keys, once the chains are closed
    used: Array  #: the number of blocks, and how many more chains there is room for


@kernel
def _append(
    labels: Array, scores: Array, weights: Array, positive: int, negative: int, strict: bool,
    chains: Chains, cursors: Array,
) -> Any:  # fmt: skip
    """A cursor is where a slot's next key goes. It is 0 at first, and a multiple of `BLOCK` if it needs a new block."""
    keys, moved_weights, owners, _, used = chains
    slots, batch_keys, flags = local_vector(BATCH, np.uint32), local_vector(BATCH, np.uint16), np.int32(0)
    for start in range(0, scores.size, BATCH):
        fetch_inputs(labels, scores, weights, start)
        size = min(BATCH, scores.size - start)
        for i in range(size):
            row = np.uint64(start + i)
            label, score, weight = as_label(labels[row]), scores[row], weight_at(weights, row)
            flags = np.int32(flags | row_flags(label, score, weight, positive, negative, strict))
            slots[i], batch_keys[i] = slot_of(label, cell_of(score), weight, positive), key_of(score, keys)
        if used[1] < 0 or flags & INVALID:
            return flags | OVERFLOW
        for i in range(size):
            slot = slots[i]
            if weights is not None and slot >= 2 * UNWANTED:
                continue
            place = cursors[slot]
            if place & IN_BLOCK == 0:
                used[1] -= place == 0
                place, owners[used[0]] = np.uint32(used[0] * BLOCK), slot
                used[0] += 1
                fetch_ahead((keys,), place + BLOCKS_AHEAD * BLOCK, BLOCK)
            keys[place], cursors[slot] = batch_keys[i], place + np.uint32(1)
            prefetch(keys, place, CACHE_LINE)
            if weights is not None:
                moved_weights[place] = weight_at(weights, start + i)
                prefetch(moved_weights, place, CACHE_LINE)
    return flags


@kernel
def _close(chains: Chains, cursors: Array) -> None:
    """Note the size of each block, and turn the cursors into the slots' counts."""
    blocks = chains.used[0]
    for block in range(blocks):
        # The cursor is more than a block ahead, unless this is the chain's last.
        chains.sizes[block] = min(cursors[chains.owners[block]] - block * BLOCK, BLOCK)
    for block in range(blocks):
        cursors[chains.owners[block]] = 0
    for block in range(blocks):
        cursors[chains.owners[block]] += chains.sizes[block]


def empty_chains(parts: list[Rows], most_chains: int, weight: View | None) -> list[Chains]:
    """Room for each part's chains. It is one allocation, whose huge pages are far quicker to map and to free."""
    firsts = list(accumulate(((stop - start) // BLOCK + most_chains + BATCH + 1 for start, stop in parts), initial=0))
    keys, weights = storage(firsts[-1] * BLOCK, np.uint16, weight)
    owners, sizes = np.empty(firsts[-1], np.uint32), np.empty(firsts[-1], np.uint8)
    used = np.zeros((len(parts), 2 * CACHE_LINE // 8), np.int64)  # no two parts share a cache line
    used[:, 1] = most_chains

    def of_part(part: int, first: int, last: int) -> Chains:
        own = slice(first * BLOCK, last * BLOCK)
        own_weights = None if weights is None else weights[own]
        return Chains(keys[own], own_weights, owners[first:last], sizes[first:last], used[part])

    return [of_part(part, *blocks) for part, blocks in enumerate(pairwise(firsts))]


def fill_chains(labels: BinaryLabels, pieces: Iterable[list[Array]], chains: Chains, counts: Array) -> int:
    """Chain a part's rows and count them by slot. Returns the flags, with which the rest may be unfinished."""
    clear_counts(counts)
    flags = 0
    for piece in pieces:
        flags |= _append(*piece, *label_arguments(labels), chains, counts)
        if flags & OVERFLOW:
            return flags
    _close(chains, counts)
    return flags


@kernel
def unchain(chains: Chains, half_of: Array, places: Array, keys: Array, weights: Array) -> None:
    """Copy the blocks to their halves of the buckets, which start at `places`."""
    for block in range(chains.used[0]):
        half, first, size = half_of[chains.owners[block]], np.uint64(block * BLOCK), np.uint64(chains.sizes[block])
        place = places[half]
        places[half] = place + size
        for i in range(size):
            keys[place + i] = chains.keys[first + i]
        if weights is not None:
            for i in range(size):
                weights[place + i] = chains.weights[first + i]
