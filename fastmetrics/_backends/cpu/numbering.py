"""Numbers labels that may be nearly as many as the rows, with a table of marks or a growing hash table."""

from typing import Any

import numpy as np

from ..._formulas.language import shared
from ..view import Array, View
from .compiling import kernel
from .intrinsics import bit_length, prefetch
from .pieces import PIECE_CELLS, Rows, piece_ranges, readable, split_rows
from .threads import run_tasks

MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio spreads near keys far apart
HALF_WORD = np.uint64(32)
AHEAD = 24  # the table outgrows the cache, so each row's entry is fetched this many rows early
MIN_WINDOW = 1 << 16  # integers within this range, or within a few times the rows, need no hashing
WINDOW_PER_ROW = 4
MAX_WINDOW = 2**31 - 1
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


def _number_by_hashing(values: Array) -> tuple[Array, Array]:
    """Each number's code, and the distinct numbers as they first occur, widened to 64 bits."""
    rows, wide = values.shape[0], np.dtype({"f": np.float64, "u": np.uint64}.get(values.dtype.kind, np.int64))
    codes, count = np.empty(rows, np.int32), 0
    table, known = _room_for(min(rows, 2 * PIECE_CELLS), np.empty(0, np.int64))
    for start, stop in piece_ranges((0, rows)):
        if count + stop - start > len(known):
            table, known = _room_for(min(rows, 4 * len(known)), known[:count])
        with np.errstate(invalid="ignore"):  # a signalling NaN is for the caller to refuse
            keys = np.add(values[start:stop], wide.type(0), dtype=wide)  # makes -0.0 into 0.0
        count = _number(keys.view(np.int64), table, known, count, codes[start:stop])
    return codes, known[:count].view(wide)


def number_labels(labels: View) -> tuple[View, Array]:
    """See `Backend.number_labels`."""
    codes, known = number_in_order(labels.values())
    return View(codes, labels.name, labels.backend), known


@kernel
def _mark(keys: Array, low: Any, seen: Array, codes: Array) -> int:
    """Write each key's distance from `low`, and mark it as seen. Returns the largest, or -1 if one does not fit."""
    size, largest = np.uint64(seen.size), np.uint64(0)
    for row in range(keys.size):
        code = np.uint64(keys[row]) - low  # a key below `low` wraps round to a huge code
        if code >= size:
            return -1
        codes[row] = code
        largest = max(largest, code)
        if not seen[code]:  # threads share the marks, and only reading them keeps the cache lines shared too
            seen[code] = 1
    return np.int64(largest)  # type: ignore[return-value]


@kernel
def _renumber(codes: Array, places: Array) -> None:
    for row in range(codes.size):
        codes[row] = places[np.uint32(codes[row])]


def renumber(codes: Array, places: Array) -> Array:
    """Replace private int32 codes by their entries in an int32 table, in place."""
    run_tasks(lambda rows: _renumber(codes[slice(*rows)], places), split_rows(codes.shape))
    return codes


def _number_window(keys: View, low: int, size: int) -> tuple[Array, Array] | None:
    """Number integers that lie among the `size` from `low` on. Each is read once, so it may change meanwhile."""
    codes, seen, wrapped_low = np.empty(keys.shape, np.int32), np.zeros(size, np.uint8), np.uint64(low % 2**64)

    def work(rows: Rows) -> int:
        return int(_mark(readable(keys, keys.data[slice(*rows)]), wrapped_low, seen, codes[slice(*rows)]))

    largest = run_tasks(work, split_rows(keys.shape))
    if min(largest) < 0:
        return None
    present = seen[: max(largest) + 1].view(bool).nonzero()[0]
    if len(present) <= max(largest):
        places = np.empty(max(largest) + 1, np.int32)
        places[present] = np.arange(len(present), dtype=np.int32)
        renumber(codes, places)
    return codes, (present.view(np.uint64) + wrapped_low).astype(keys.data.dtype)


def _number_close_integers(keys: View) -> tuple[Array, Array] | None:
    room = min(MAX_WINDOW, max(MIN_WINDOW, WINDOW_PER_ROW * keys.shape[0]))
    if numbered := _number_window(keys, 0, room):
        return numbered
    ends = int(keys.data[0]), int(keys.data[-1])
    if max(ends) - min(ends) >= room:  # saves scanning keys that are plainly far apart
        return None
    low, high = int(keys.data.min()), int(keys.data.max())
    return _number_window(keys, low, high - low + 1) if 0 <= high - low < room else None


def number_in_order(values: Array) -> tuple[Array, Array]:
    """Each number's int32 place among the distinct numbers of a host vector, and those in order. NaNs come last."""
    keys = View(values, "keys", None)
    if not len(values):
        return np.empty(0, np.int32), values.copy()
    if keys.kind != "f" and (numbered := _number_close_integers(keys)):
        return numbered
    codes, known = _number_by_hashing(values)
    order = np.argsort(known)
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return renumber(codes, places), known[order].astype(values.dtype)
