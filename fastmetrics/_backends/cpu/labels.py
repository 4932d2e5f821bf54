"""Turns labels of any fixed width, text included, into small integers with a hash table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._errors import input_changed
from ..._formulas.language import shared
from ..view import Array, Deferred, View
from .compiling import kernel
from .pieces import PIECE_CELLS, Rows, piece_ranges, split_rows
from .threads import run_tasks

MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio spreads near keys far apart
EMPTY = -1
SAMPLE_ROWS = 1 << 12


@shared
def _find(words: Array, row: int, known: Array, table: Array) -> int:
    """The slot of the table that holds this label, or the empty one where it belongs."""
    mixed = np.uint64(0)
    for word in range(words.shape[1]):
        mixed = (mixed ^ np.uint64(words[row, word])) * MIXER
    slot = np.int64(mixed >> np.uint64(32)) & (table.size - 1)
    while table[slot] != EMPTY:
        different = False
        for word in range(words.shape[1]):
            different |= known[table[slot], word] != words[row, word]
        if not different:
            break
        slot = (slot + 1) & (table.size - 1)
    return slot


@kernel
def _fill(known: Array, table: Array) -> None:
    """Enter each distinct label in a table. Of repeats, the last row is kept."""
    for row in range(len(known)):
        table[_find(known, row, known, table)] = row


@kernel
def _look_up(words: Array, known: Array, table: Array, codes: Array) -> None:
    for row in range(len(words)):
        codes[row] = table[_find(words, row, known, table)]


def _words(labels: Array) -> Array:
    """Each label as a row of 32-bit words that are equal just when the labels are."""
    if labels.dtype.kind == "f":
        labels = labels.astype(np.float64) + 0.0  # makes -0.0 into 0.0
    elif labels.dtype.kind != "U":
        labels = labels.astype(np.int64)
    else:
        labels = np.require(labels, labels.dtype.newbyteorder("="), ["C", "A"])
    words = labels.view(np.uint32).reshape(len(labels), -1)
    words.setflags(False)  # to Numba a writable array is another type, compiled again
    return words


class _Index:
    """The positions of some labels."""

    def __init__(self, classes: Array) -> None:
        self.known = _words(classes)
        self.table = np.full(1 << max(8, (2 * len(classes)).bit_length()), EMPTY, np.int32)
        _fill(self.known, self.table)

    def positions(self, labels: Array) -> Array:
        codes = np.empty(len(labels), np.int32)
        _look_up(_words(labels), self.known, self.table, codes)
        return codes


def _unique(labels: Array) -> Array:
    """The distinct labels in order. np.unique would hash numbers, which is far slower when most are distinct."""
    if labels.dtype.kind == "U":  # comparing text is slow, so its repeats are dropped first
        labels = labels.copy()  # the rows that were hashed must not change before they are taken
        rows = _Index(labels).table
        return np.sort(labels[rows[rows != EMPTY]])
    ordered = np.sort(labels)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def distinct(labels: View) -> Array:
    """See `Backend.distinct`. Only the labels that have not been seen before are sorted."""
    if labels.shape[0] <= PIECE_CELLS:
        return _unique(labels.to_numpy())

    def work(rows: Rows) -> Array:
        classes = _unique(labels.to_numpy(rows[0], min(rows[0] + SAMPLE_ROWS, rows[1])))
        index, unseen, waiting = _Index(classes), [], 0
        for span in piece_ranges(rows):
            piece = labels.to_numpy(*span)
            unseen.append(piece[index.positions(piece) == EMPTY])
            waiting += len(unseen[-1])
            if waiting > len(classes):
                classes = _unique(np.concatenate([classes, *unseen]))
                index, unseen, waiting = _Index(classes), [], 0
        return np.concatenate([classes, *unseen])

    few_tasks = split_rows(labels.shape, partial_cells=labels.shape[0] // 32 + 1)  # each learns the labels anew
    return _unique(np.concatenate(run_tasks(work, few_tasks)))


def _made_by(read: Callable[[int, int], Array], source: View, dtype: np.dtype[Any]) -> View:
    """A view of converted labels. A single piece is made at once, so that a second pass need not make it again."""
    rows = source.shape[0]
    data = read(0, rows) if 0 < rows <= PIECE_CELLS else Deferred(source.shape, dtype, read)
    return View(data, source.name, source.backend)


def encode(labels: View, classes: Array) -> View:
    """See `Backend.encode`."""
    index = _Index(classes)

    def read(start: int, stop: int) -> Array:
        codes = index.positions(labels.to_numpy(start, stop))
        if codes.min(initial=0) == EMPTY:
            raise input_changed()
        return codes

    return _made_by(read, labels, np.dtype(np.int32))


def look_up(codes: View, table: Array, low: int = 0) -> View:
    """See `Backend.look_up`."""

    def read(start: int, stop: int) -> Array:
        try:
            return table.take(codes.integers(start, stop) - low)
        except IndexError:
            raise input_changed() from None

    return _made_by(read, codes, table.dtype)
