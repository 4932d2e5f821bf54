"""Copies rows into private arrays of int64 keys and grades, which no other thread can change.

A higher score has a lower key. A grade is the bits of the float64 relevance, which rise with it. A bad row has
the grade of infinity, and so shows as its query's top grade.
"""

from typing import NamedTuple, Protocol

import numpy as np

from ...view import Array, View
from ..compiling import kernel
from ..intrinsics import choose

MAGNITUDE = 2**63 - 1
INFINITE = 0x7FF << 52  # the bits of infinity, and the key of a score of -inf
PIECE_ROWS = 1 << 16  # are loaded at once: they stay in the cache, yet make the cost of a Python call negligible


class Source(Protocol):
    """Rows that can be loaded."""

    def load(self, start: int, stop: int, space: Array) -> tuple[Array, Array]:
        """The keys and grades of a range of rows. They may be put in the two rows of `space`."""


@kernel
def _encode(keys: Array, grades: Array, are_floats: bool) -> None:
    """Turn the bits of float64 relevance, and of float64 or int64 scores, into grades and keys."""
    for row in range(keys.size):
        score, relevance = keys[row], grades[row]
        magnitude, grade = score & MAGNITUDE, relevance & MAGNITUDE
        float_key = choose(score < 0, magnitude, -magnitude)
        is_bad = (grade > INFINITE) | ((relevance < 0) & (grade > 0))
        is_bad |= are_floats & ((magnitude > INFINITE) | (score == INFINITE))
        keys[row] = choose(are_floats, float_key, ~score)
        grades[row] = choose(is_bad, INFINITE, grade)


def _copy_cells(view: View, start: int, stop: int, target: Array) -> None:
    """The cells are a range of a vector, or whole rows of a matrix, or part of one row."""
    if len(view.shape) == 1:
        cells = view.data[start:stop]
    else:
        row, column = divmod(start, view.shape[1])
        cells = view.data[row : -(-stop // view.shape[1])][:, column : column + stop - start]
    with np.errstate(invalid="ignore", over="ignore"):
        np.copyto(target.reshape(cells.shape), view.holding(cells).values(), casting="unsafe")


class Inputs(NamedTuple):
    """The caller's rows. The cells of matrices are numbered in C order."""

    relevance: View
    scores: View

    @property
    def last_key(self) -> int:
        """The highest key of a row that is retrieved."""
        return INFINITE - 1 if self.scores.kind == "f" else MAGNITUDE

    def load(self, start: int, stop: int, space: Array) -> tuple[Array, Array]:
        """See `Source.load`."""
        keys, grades, kind = space[0, : stop - start], space[1, : stop - start], self.scores.kind
        _copy_cells(self.relevance, start, stop, grades.view(np.float64))
        _copy_cells(self.scores, start, stop, keys.view(np.float64) if kind == "f" else keys)
        if kind == "u":
            keys ^= ~MAGNITUDE  # moves the whole range of uint64 into that of int64, in order
        _encode(keys, grades, kind == "f")
        return keys, grades


class Loaded(NamedTuple):
    """Rows that have been loaded and moved already."""

    keys: Array
    grades: Array

    def load(self, start: int, stop: int, space: Array) -> tuple[Array, Array]:
        """See `Source.load`."""
        return self.keys[start:stop], self.grades[start:stop]


def make_space(rows: int) -> Array:
    """Space to load so many rows into."""
    return np.empty((2, rows), np.int64)
