"""Counts of two clusterings against each other, in memory linear in the cells that are occupied."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._backends.view import Array, View
from ..vocabulary import Label
from .coding import Window, positions, sorted_labels, window_of
from .counting import GUESSED_CLASSES, Table, fetch_table

MAX_DENSE_CELLS = 1 << 20
CELLS_PER_ROW = 8  # a table with more takes longer to search than the rows take to sort
SLAB_ROWS = 1 << 19  # the fewest rows whose cells are sorted at a time


@dataclass(slots=True)
class Contingency:
    """The occupied cells in row-major order. Rows and columns number the labels that occur, in order."""

    rows: Array
    columns: Array
    counts: Array
    continuous: bool = False  #: whether any label had a fractional part
    #: For the rows and for the columns, some labels and the places among them of those that occur.
    labels: tuple[tuple[Sequence[Label], Array], ...] = ()

    def merge(self, others: Sequence["Contingency"]) -> "Contingency":
        """The counts of all the sets of rows."""
        parts = [self, *others]
        (rows, row_labels), (columns, column_labels) = (_united(parts, axis) for axis in range(2))
        cells, places = np.unique(rows * len(column_labels) + columns, return_inverse=True)
        counts = np.bincount(places, np.concatenate([part.counts for part in parts])).astype(np.int64)
        labels = tuple((each, np.arange(len(each))) for each in (row_labels, column_labels))
        return Contingency(
            *np.divmod(cells, len(column_labels)), counts, any(part.continuous for part in parts), labels
        )

    @property
    def row_sums(self) -> Array:
        """The size of each true cluster."""
        return np.bincount(self.rows, self.counts).astype(np.int64)

    @property
    def column_sums(self) -> Array:
        """The size of each predicted cluster."""
        return np.bincount(self.columns, self.counts).astype(np.int64)


def _united(parts: Sequence[Contingency], axis: int) -> tuple[Array, list[Label]]:
    """The row or column of every part's cells among the labels of all, and those labels."""
    own = [[labels[place] for place in places.tolist()] for labels, places in (part.labels[axis] for part in parts)]
    united = sorted_labels([label for labels in own for label in labels], ("labels_true", "labels_pred")[axis])
    cells = [
        positions(labels, united)[(part.rows, part.columns)[axis]] for labels, part in zip(own, parts, strict=True)
    ]
    return np.concatenate(cells).astype(np.int64), united


def _dense_table(first: Window, second: Window) -> Table | None:
    (a,), (b,), shape = first.views, second.views, (len(first.labels), len(second.labels))
    return fetch_table(a.backend.count_pairs(a, b, None, (first.low, second.low), shape), shape, a, None)


def _runs(ordered: Array, xp: Array) -> Array:
    """Where each run of equal values starts, and then the end."""
    changes = xp.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    return xp.concatenate([xp.zeros(1, np.int64), changes, xp.full(1, len(ordered), np.int64)])


def _sparse_cells(first: Window, second: Window) -> tuple[Array, Array]:
    """Sort the rows' cell numbers a slab at a time. Slabs grow with the cells, so merging stays cheap."""
    (a,), (b,) = first.views, second.views
    xp, start = a.backend.xp, 0
    cells = counts = xp.zeros(0, np.int64)
    while start < a.shape[0]:
        stop = start + max(SLAB_ROWS, 8 * len(cells))
        slab = (a.integers(start, stop) - first.low) * len(second.labels) + (b.integers(start, stop) - second.low)
        slab.sort()
        edges = _runs(slab, xp)
        cells, counts = xp.concatenate([cells, slab[edges[:-1]]]), xp.concatenate([counts, edges[1:] - edges[:-1]])
        if start:
            order = xp.argsort(cells, kind="stable")  # on the host this merges the two sorted parts
            cells, running = cells[order], xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(counts[order])])
            edges = _runs(cells, xp)
            cells, counts = cells[edges[:-1]], running[edges[1:]] - running[edges[:-1]]
        start = stop
    return a.backend.to_host(cells), a.backend.to_host(counts)


def _renumbered(indices: Array, size: int) -> tuple[Array, Array]:
    """Each index as its place among those that occur, and those that do."""
    occurs = np.zeros(size, bool)
    occurs[indices] = True
    (present,) = occurs.nonzero()
    has_gaps = len(present) and present[-1] >= len(present)
    return (occurs.cumsum() - 1)[indices] if has_gaps else indices, present


def _has_fraction(window: Window) -> bool:
    if isinstance(window.labels, range) or set(map(type, window.labels)) <= {int, str}:
        return False
    return any(isinstance(label, float) and label % 1 for label in window.labels)


def count_contingency(true: View, predicted: View) -> Contingency:
    """Count the rows in each pair of clusters."""
    first, second = (Window((view,), 0, range(GUESSED_CLASSES)) for view in (true, predicted))
    table = _dense_table(first, second) if true.is_numeric and predicted.is_numeric else None
    if table is None:
        first, second = window_of(true, continuous=True), window_of(predicted, continuous=True)
        if len(first.labels) * len(second.labels) <= min(MAX_DENSE_CELLS, CELLS_PER_ROW * true.shape[0]):
            table = _dense_table(first, second)
    if table is None:
        cells, counts = _sparse_cells(first, second)
    else:
        (cells,) = (table.rows.ravel() != 0).nonzero()
        counts = table.rows.ravel()[cells]
    rows = cells // len(second.labels)  # np.divmod takes several times as long
    columns = cells - rows * len(second.labels)
    rows, row_places = _renumbered(rows, len(first.labels))
    columns, column_places = _renumbered(columns, len(second.labels))
    labels = (first.labels, row_places), (second.labels, column_places)
    return Contingency(rows, columns, counts, _has_fraction(first) or _has_fraction(second), labels)
