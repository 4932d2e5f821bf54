"""Numbers labels that may be nearly as many as the rows, in one pass over a growing hash table."""

from typing import Any

import numpy as np

from ..._formulas.language import shared
from ..view import Array, View
from .compiling import kernel
from .intrinsics import bit_length, prefetch
from .pieces import PIECE_CELLS, piece_ranges

MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio spreads near keys far apart
HALF_WORD = np.uint64(32)
AHEAD = 24  # the table outgrows the cache, so each row's entry is fetched this many rows early
KEY, SEEN = range(2)  # an entry's columns: SEEN is the key's number plus one, or 0 if the entry is empty


@shared
def _home(key: int, shift: Any) -> Any:
    """Where the search for a key starts. Mixing twice keeps evenly spaced keys from crowding."""
    mixed = np.uint64(key) * MIXER
    return np.int64((mixed ^ mixed >> HALF_WORD) * MIXER >> shift)


@kernel
def _number(keys: Array, table: Array, known: Array, count: int, codes: Array) -> int:
    """Write each key's position in `known`, appending new ones after the first `count`. Returns the new count."""
    last = len(table) - 1
    shift = np.uint64(64 - bit_length(np.uint64(last)))
    for row in range(keys.size):
        prefetch(table, 2 * _home(keys[min(row + AHEAD, keys.size - 1)], shift), 0)
        key = keys[row]
        slot = _home(key, shift)
        while table[slot, SEEN] and table[slot, KEY] != key:
            slot = slot + 1 & last
        if not table[slot, SEEN]:
            table[slot, KEY], table[slot, SEEN], known[count] = key, count + 1, key
            count += 1
        codes[row] = table[slot, SEEN] - 1
    return count


def _room_for(capacity: int, seen: Array) -> tuple[Array, Array]:
    """A table that stays at most half full, and its list of keys, both holding those seen so far."""
    table, known = np.zeros((2 << (capacity - 1).bit_length(), 2), np.int64), np.empty(capacity, np.int64)
    _number(seen, table, known, 0, np.empty(len(seen), np.int32))
    return table, known


def number_labels(labels: View) -> tuple[View, Array]:
    """See `Backend.number_labels`. Labels are numbered as they first occur."""
    rows, wide = labels.shape[0], np.dtype({"f": np.float64, "u": np.uint64}.get(labels.kind, np.int64))
    codes, count = np.empty(rows, np.int32), 0
    table, known = _room_for(min(rows, 2 * PIECE_CELLS), np.empty(0, np.int64))
    for start, stop in piece_ranges((0, rows)):
        if count + stop - start > len(known):
            table, known = _room_for(min(rows, 4 * len(known)), known[:count])
        keys = labels.to_numpy(start, stop).astype(wide) + wide.type(0)  # makes -0.0 into 0.0
        count = _number(keys.view(np.int64), table, known, count, codes[start:stop])
    return View(codes, labels.name, labels.backend), known[:count].view(wide)
