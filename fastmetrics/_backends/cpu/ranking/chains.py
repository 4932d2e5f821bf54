"""Moves 32-bit keys to their cells in one pass, before the cells' sizes are known.

Each slot appends its keys' low bits to a chain of small blocks. The blocks in use lie close together,
so they need far fewer page-table entries than writing to each cell's final place does. They are then
copied to that place a whole block at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from ...protocol import BinaryLabels
from ...view import Array, View
from ..compiling import kernel
from ..elements import as_label, weight_at
from ..intrinsics import CACHE_LINE, fetch_ahead, prefetch
from ..pieces import Rows, pieces
from ..scratch import local_vector
from .keys import cell_of, key_of
from .slots import BATCH, INVALID, SLOTS, UNWANTED, fetch_inputs, label_arguments, row_flags, slot_of, storage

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
    cursors: Array  #: where each slot's next key goes; a multiple of `BLOCK` if it needs a new block
    used: Array  #: the number of blocks, and how many more chains there is room for


@kernel
def _append(
    labels: Array, scores: Array, weights: Array, positive: int, negative: int, strict: bool,
    chains: Chains, counts: Array,
) -> Any:  # fmt: skip
    keys, moved_weights, owners, cursors, used = chains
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
                place, owners[used[0]] = np.uint32(used[0] * BLOCK), slot
                used[0], used[1] = used[0] + 1, used[1] - (counts[slot] == 0)
                counts[slot] += BLOCK
                fetch_ahead((keys,), place + BLOCKS_AHEAD * BLOCK, BLOCK)
            keys[place], cursors[slot] = batch_keys[i], place + np.uint32(1)
            prefetch(keys, place, CACHE_LINE)
            if weights is not None:
                moved_weights[place] = weight_at(weights, start + i)
                prefetch(moved_weights, place, CACHE_LINE)
    return flags


def _empty_chains(rows: int, most_chains: int, weight: View | None) -> Chains:
    blocks = rows // BLOCK + most_chains + BATCH + 1
    keys, weights = storage(blocks * BLOCK, np.uint16, weight)
    return Chains(keys, weights, np.empty(blocks, np.uint32), np.zeros(SLOTS, np.uint32), np.array([0, most_chains]))


def chained(labels: BinaryLabels, scores: View, weight: View | None, rows: Rows, counts: Array) -> tuple[Chains, int]:
    """Chain a part's rows and count them by slot. Also returns the flags, with which the rest may be unfinished."""
    for most_chains in (USUAL_CHAINS, MAX_CHAINS):  # each needs a spare block, so room for all is made only on demand
        chains, flags = _empty_chains(rows[1] - rows[0], most_chains, weight), 0
        for piece in pieces((labels.view, scores, weight), rows):
            flags |= _append(*piece, *label_arguments(labels), chains, counts)
            if flags & OVERFLOW:
                break
        if flags & INVALID or not flags & OVERFLOW:
            break
        counts.fill(0)
    counts -= -chains.cursors & IN_BLOCK  # the room left in each last block
    return chains, flags


@kernel
def unchain(chains: Chains, half_of: Array, places: Array, keys: Array, weights: Array) -> None:
    """Copy the blocks to their halves of the buckets, which start at `places`."""
    for block in range(chains.used[0]):
        slot, first = chains.owners[block], np.uint64(block * BLOCK)
        filled = np.uint64(chains.cursors[slot]) - first  # more than a block, unless this is the chain's last
        size, place = min(filled, np.uint64(BLOCK)), places[half_of[slot]]
        places[half_of[slot]] = place + size
        for i in range(size):
            keys[place + i] = chains.keys[first + i]
        if weights is not None:
            for i in range(size):
                weights[place + i] = chains.weights[first + i]
