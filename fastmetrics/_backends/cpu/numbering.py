"""Numbers labels that may be nearly as many as the rows, with a table of marks or a growing hash table."""

from itertools import accumulate
from typing import Any

import numpy as np

from ..._formulas.language import shared
from ..view import Array, View
from .compiling import kernel
from .intrinsics import bit_length, prefetch
from .pieces import PIECE_CELLS, Rows, piece_ranges, piece_reader, split_rows
from .threads import run_tasks

MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio spreads near keys far apart
HALF_WORD = np.uint64(32)
AHEAD = 24  # the table outgrows the cache, so each row's entry is fetched this many rows early
MIN_WINDOW = 1 << 16  # integers within this range, or within a few times the rows, need no hashing
WINDOW_PER_ROW = 4
MAX_WINDOW = 2**31 - 1
PLACING_COST = 8  # numbering a mark takes about so many times as long as adding a cell
MIN_SHARED_ROWS = 1 << 18  # fewer keys are looked up by one thread
USUALLY = 0.75  # once this share of a piece's rows have known keys, the next rows are looked up
LOOK_UP_COST = 8  # as `PLACING_COST`
KEY, SEEN = range(2)  # an entry's columns: SEEN is the key's number plus one, or 0 if the entry is empty


@shared
def _home(key: int, shift: Any) -> Any:
    """Where the search for a key starts. Mixing twice keeps evenly spaced keys from crowding."""
    mixed = np.uint64(key) * MIXER
    return np.int64((mixed ^ mixed >> HALF_WORD) * MIXER >> shift)


@shared
def _slot_of(keys: Array, row: int, table: Array) -> int:
    """The slot that holds a row's key, or the empty one where it belongs."""
    last = len(table) - 1
    shift = np.uint64(64 - bit_length(np.uint64(last)))
    prefetch(table, 2 * _home(keys[min(row + AHEAD, keys.size - 1)], shift), 0)
    slot: int = _home(keys[row], shift)
    while table[slot, SEEN] and table[slot, KEY] != keys[row]:
        slot = slot + 1 & last
    return slot


@kernel
def _number(keys: Array, table: Array, known: Array, count: int, codes: Array) -> int:
    """Write each key's position in `known`, appending new ones after the first `count`. Returns the new count."""
    for row in range(keys.size):
        slot = _slot_of(keys, row, table)
        if not table[slot, SEEN]:
            table[slot, KEY], table[slot, SEEN], known[count] = keys[row], count + 1, keys[row]
            count += 1
        codes[row] = table[slot, SEEN] - 1
    return count


@kernel
def _look_up(keys: Array, table: Array, first_row: int, codes: Array, unknown: Array) -> int:
    """Write the codes of the keys that are in the table, and list the rows of the others. Returns their number."""
    count = 0
    for row in range(keys.size):
        seen = table[_slot_of(keys, row, table), SEEN]
        codes[first_row + row], unknown[count] = seen - 1, first_row + row
        count += seen == 0
    return count


class _Numbering:
    """Gives the rows of a vector their codes, with a hash table that stays at most half full."""

    def __init__(self, values: Array) -> None:
        self.values, self.codes, self.count = values, np.empty(len(values), np.int32), 0
        self.wide = np.dtype({"f": np.float64, "u": np.uint64}.get(values.dtype.kind, np.int64))
        self.known = np.empty(0, np.int64)
        self._make_room(2 * PIECE_CELLS)

    def _make_room(self, capacity: int) -> None:
        capacity, seen = min(capacity, len(self.values)), self.known[: self.count]
        self.table = np.zeros((2 << (capacity - 1).bit_length(), 2), np.int64)
        self.known = np.empty(capacity, np.int64)
        _number(seen, self.table, self.known, 0, np.empty(len(seen), np.int32))

    def _keys(self, rows: slice | Array) -> Array:
        """A private copy of some rows, as bits that are equal just when the numbers are."""
        with np.errstate(invalid="ignore"):  # a signalling NaN is for the caller to refuse
            return np.add(self.values[rows], self.wide.type(0), dtype=self.wide).view(np.int64)  # makes -0.0 into 0.0

    def enter(self, rows: slice | Array) -> Array:
        """Number at most a piece of rows, entering their new keys. Returns their codes."""
        keys = self._keys(rows)
        if self.count + len(keys) > len(self.known):
            self._make_room(4 * len(self.known))
        codes = np.empty(len(keys), np.int32)
        self.count = _number(keys, self.table, self.known, self.count, codes)
        self.codes[rows] = codes
        return codes

    def look_up(self, first: int, last: int) -> None:
        """Number rows whose keys are mostly known, which all the threads can look up. The rest are then entered."""

        def work(rows: Rows) -> Array:
            unknown, count = np.empty(rows[1] - rows[0], np.int64), 0
            for start, stop in piece_ranges((first + rows[0], first + rows[1])):
                count += _look_up(self._keys(slice(start, stop)), self.table, start, self.codes, unknown[count:])
            return unknown[:count].copy()

        unknown = np.concatenate(run_tasks(work, split_rows((last - first, LOOK_UP_COST))))
        for start, stop in piece_ranges((0, len(unknown))):
            self.enter(unknown[start:stop])


def _number_by_hashing(values: Array) -> tuple[Array, Array]:
    """Each number's code, and the distinct numbers in the order of their codes, widened to 64 bits."""
    numbering, rows, done = _Numbering(values), len(values), 0
    while done < rows:
        known_before = numbering.count
        codes = numbering.enter(slice(done, done + PIECE_CELLS))
        done += len(codes)
        if rows - done >= MIN_SHARED_ROWS and np.count_nonzero(codes < known_before) >= USUALLY * len(codes):
            stop = min(rows, max(2 * done, done + MIN_SHARED_ROWS))  # no further, since the keys may drift
            numbering.look_up(done, stop)
            done = stop
    return numbering.codes, numbering.known[: numbering.count].view(numbering.wide)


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
def _count_marks(seen: Array, start: int, stop: int) -> int:
    count = 0
    for code in range(np.uint64(start), np.uint64(stop)):
        count += seen[code]
    return count


@kernel
def _place_marks(
    seen: Array, start: int, stop: int, first: int, last: int, low: Any, places: Array, keys: Array
) -> None:
    """Give the marked codes of a range the places from `first` to before `last`, and write their keys there."""
    place = first
    for code in range(np.uint64(start), np.uint64(stop)):
        if place == last:
            return
        places[code], keys[np.uint64(place)] = place, low + code  # the next marked code overwrites an unmarked one
        place += seen[code]


def _number_marks(seen: Array, low: Any) -> tuple[Array, Array]:
    """Each marked code's place among them, and their keys as uint64."""
    tasks = split_rows((len(seen), PLACING_COST))
    firsts = list(accumulate(run_tasks(lambda codes: _count_marks(seen, *codes), tasks), initial=0))
    places, keys = np.empty(len(seen), np.int32), np.empty(firsts[-1], np.uint64)

    def place(task: int) -> None:
        _place_marks(seen, *tasks[task], firsts[task], firsts[task + 1], low, places, keys)

    run_tasks(place, range(len(tasks)))
    return places, keys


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
    pieces_of = piece_reader((keys,))

    def work(rows: Rows) -> int:
        start, largest = rows[0], 0
        for (piece,) in pieces_of(rows):
            own = _mark(piece, wrapped_low, seen, codes[start:])
            if own < 0:
                return -1
            start, largest = start + len(piece), max(largest, own)
        return largest

    largest = run_tasks(work, split_rows(keys.shape))
    if min(largest) < 0:
        return None
    places, distinct = _number_marks(seen[: max(largest) + 1], wrapped_low)
    if len(distinct) < len(places):
        renumber(codes, places)
    return codes, distinct.view(np.int64).astype(keys.data.dtype, copy=False)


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
