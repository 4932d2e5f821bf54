"""Cuts the values of each group into cells, so that their order can be found across batches in bounded memory.

A small group is one cell. A large one has a cell for each of its bounds, which holds the rows that equal it, and one
for each range before, between and after those. The cells of all the groups are numbered in order:

    group 0 (small)    group 1 (large, with the bounds a and b)    group 2 (small)
    0                  1: < a   2: = a   3: a to b   4: = b   5: > b    6

Once one pass has weighed the cells, it is known how much weight comes before each.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._backends.protocol import Groups
from ..._backends.view import Array, View
from ..._formulas import regression
from .. import waves


class Valued(NamedTuple):
    """Host rows that have weight. Each has a value to be ordered, and may carry another."""

    values: Array
    weights: Array | None
    groups: Array
    carried: Array | None = None

    def take(self, places: Array) -> "Valued":
        """Some of the rows."""
        return Valued(*(None if array is None else array[places] for array in self))

    def swapped(self) -> "Valued":
        """The rows with their two values exchanged."""
        return self._replace(values=self.carried, carried=self.values)

    def all_weights(self) -> Array:
        """The weights, whether or not any were given."""
        return np.ones(len(self.values)) if self.weights is None else self.weights


def valued(values: Array, weight: View | None, groups: Groups | None, carried: Array | None = None) -> Valued:
    """Some host rows, without those that have no weight."""
    codes = np.zeros(len(values), np.int32) if groups is None else groups.codes.data
    rows = Valued(values, weight and weight.float64(), codes, carried)
    return rows if rows.weights is None or rows.weights.all() else rows.take(np.flatnonzero(rows.weights))


def joined(parts: Sequence[Valued]) -> Valued:
    """Some rows end to end."""
    return Valued(*(None if arrays[0] is None else np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def sample_of(rows: Valued) -> Valued:
    """A random few of some rows."""
    return rows.take(waves.sampled_places(rows.values))


class Cuts:
    """The cells of so many groups, chosen from a sample of their rows."""

    def __init__(self, sample: Valued, groups: int) -> None:
        large = np.flatnonzero(waves.sizes_in_ranges(sample.groups, groups) > 1).tolist()
        #: Of each large group.
        self.bounds = {group: waves.bounds_of(sample.values[sample.groups == group]) for group in large}
        sizes = np.ones(groups, np.int64)
        sizes[large] = [2 * len(bounds) + 1 for bounds in self.bounds.values()]
        #: The first cell of each group, and then the number of cells.
        self.starts = np.append(0, np.cumsum(sizes))

    def cells_of(self, rows: Valued) -> Array:
        """Each row's cell."""
        cells = self.starts[rows.groups]
        for group, bounds in self.bounds.items():
            places = np.flatnonzero(rows.groups == group)
            values = rows.values[places]
            cells[places] += bounds.searchsorted(values, "left") + bounds.searchsorted(values, "right")
        return cells

    def cells_in(self, group: int) -> slice:
        """A group's cells."""
        return slice(self.starts[group], self.starts[group + 1])

    def are_ties(self) -> Array:
        """Whether each cell is that of a bound."""
        are_ties = np.zeros(self.starts[-1], bool)
        for group in self.bounds:
            are_ties[self.cells_in(group)][1::2] = True
        return are_ties

    def census(self, rows: Valued) -> Array:
        """For each cell, the number of some rows, and their weight in two parts.

        The first part has half of a float's digits (Veltkamp's split), so it adds up with next to no rounding.
        """
        cells, weights = self.cells_of(rows), rows.all_weights()
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = weights * regression.HALF_DIGITS_FACTOR
            heads = np.where(np.isfinite(scaled), scaled - (scaled - weights), weights)
        return np.array([np.bincount(cells, part, self.starts[-1]) for part in (None, heads, weights - heads)])


def added(censuses: list[Array]) -> Array:
    """The census of several batches."""
    return np.sum(censuses, axis=0)
