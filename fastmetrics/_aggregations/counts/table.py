"""A multiclass evaluator's counts. By group they are kept sparse, so that they grow only with the occupied cells."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.protocol import Backend
from ..._backends.view import Array, on_host
from ..interface import NotSaved
from ..packing import Saved, packed, unpacked_as, unpacked_codes

TABLE_NAME = "table of classes"  # in saved states
MAX_PAIRED_CLASSES = 32  # more are counted in linear memory, unless a metric needs their confusion matrix


def is_paired(needs_pairs: bool, classes: int, has_groups: bool) -> bool:
    """Whether a table has a cell for each pair of classes, or else three for each class."""
    return needs_pairs or (not has_groups and classes <= MAX_PAIRED_CLASSES)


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

    def on_host(self, backend: Backend) -> "ClassTable":
        """The table in the form that `of_groups` takes."""
        if self.places is None or self.is_merged:
            return self._replace(weights=on_host(self.weights, backend))
        return _from_entries(self.paired, self.cells, *self.occupied(backend))

    def saved(self) -> Saved:
        """A table that is `on_host` as Python builtins."""
        return {"paired": self.paired, "weights": packed(self.weights), "places": packed(self.places)}

    @classmethod
    def loaded(cls, saved: Saved, classes: int, groups: int, paired: bool) -> "ClassTable":
        """A saved table as one that is `paired` or not."""
        if paired and not saved["paired"]:
            raise NotSaved("confusion matrix")
        cells = classes * (classes if saved["paired"] else 3)
        if saved["places"] is None:
            table = cls(saved["paired"], cells, unpacked_as(saved["weights"], groups, cells))
        else:
            weights = unpacked_as(saved["weights"], -1)
            table = cls(
                saved["paired"], cells, weights, unpacked_codes(saved["places"], len(weights), groups * cells), True
            )
        return table if paired == table.paired else table._by_class(classes, groups)

    def _by_class(self, classes: int, groups: int) -> "ClassTable":
        """A paired table as one with three cells for each class."""
        places, weights = self.occupied(CPU)
        group, true, predicted = np.unravel_index(places, (groups, classes, classes))
        table = _from_entries(False, 3 * classes, *entries_by_class(group * 3 * classes, true, predicted, weights, np))
        return table if groups > 1 else ClassTable(False, table.cells, table.of_groups(range(1)))


def entries_by_class(starts: Array, true: Array, predicted: Array, weights: Array, xp: Any) -> tuple[Array, Array]:
    """The places and weights that some pairs of labels have in a table that is not paired, from each one's start."""
    is_wrong = true != predicted
    places = xp.concatenate([starts + 3 * true + is_wrong, starts + 3 * predicted + 2])
    return places, xp.concatenate([weights, weights * is_wrong])


def _from_entries(paired: bool, cells: int, places: Array, weights: Array) -> ClassTable:
    places, inverse = np.unique(places, return_inverse=True)
    return ClassTable(paired, cells, np.bincount(inverse, weights, len(places)).astype(np.float64), places, True)


def merge_tables(tables: Sequence[ClassTable], numbers: Sequence[Array] | None, backend: Backend) -> ClassTable:
    """The sum of some tables, as in `Accumulator.merge`."""
    first, *others = tables
    if numbers is None:
        return first._replace(weights=sum((table.weights for table in others), first.weights))
    places, weights = [], []
    for table, own in zip(tables, numbers, strict=True):
        own_places, own_weights = table.occupied(backend)
        group, cell = np.divmod(own_places, first.cells)
        places.append(own[group].astype(np.int64) * first.cells + cell)
        weights.append(own_weights)
    return _from_entries(first.paired, first.cells, np.concatenate(places), np.concatenate(weights))
