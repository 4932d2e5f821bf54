"""A multiclass evaluator's counts. By group they are kept sparse, so that they grow only with the occupied cells."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backends.view import Array, on_host


class ClassTable(NamedTuple):
    """The table of `Backend.classify`, which has so many `cells` for each group.

    A dense one has `weights` of shape (groups, cells). A sparse one has a weight for each of some `places` in that
    table, flattened. Once tables have been merged by group, they are on the host and their places are distinct and in
    order.
    """

    paired: bool
    cells: int
    weights: Array
    places: Array | None = None
    is_merged: bool = False

    def occupied(self, backend: Any) -> tuple[Array, Array]:
        """The places and the weights of the cells that are not empty, on the host."""
        weights = on_host(self.weights, backend).reshape(-1)
        found = np.flatnonzero(weights)
        return found if self.places is None else on_host(self.places, backend)[found], weights[found]

    def of_groups(self, groups: range) -> Array:
        """The dense table of some groups, from a table on the host that is dense or has been merged."""
        if self.places is None:
            return self.weights[groups.start : groups.stop]
        start, stop = np.searchsorted(self.places, [groups.start * self.cells, groups.stop * self.cells])
        table = np.zeros(len(groups) * self.cells)
        table[self.places[start:stop] - groups.start * self.cells] = self.weights[start:stop]
        return table.reshape(-1, self.cells)

    def pooled(self, backend: Any) -> "ClassTable":
        """The table of all the groups together, on the host."""
        places, weights = self.occupied(backend)
        return ClassTable(self.paired, self.cells, np.bincount(places % self.cells, weights, self.cells)[None])


def merge_tables_by_group(tables: Sequence[ClassTable], groups: Sequence[Array], backend: Any) -> ClassTable:
    """The sum of some tables, given the new number of each one's groups."""
    cells, moved, weights = tables[0].cells, [], []
    for table, numbers in zip(tables, groups, strict=True):
        places, own = table.occupied(backend)
        group, cell = np.divmod(places, cells)
        moved.append(numbers[group].astype(np.int64) * cells + cell)
        weights.append(own)
    places, inverse = np.unique(np.concatenate(moved), return_inverse=True)
    return ClassTable(tables[0].paired, cells, np.bincount(inverse, np.concatenate(weights), len(places)), places, True)
