"""The replicates of the delete-a-group jackknife: each segment without each of its buckets in turn.

The rows have been summarized by cell, which is one bucket of one segment. `Replicates` merges those states, and never
subtracts one. An aggregation that needs the rows, and has no `over_replicates` of its own, raises `NeedsRows` there.
It is then served by `without_each_bucket`, at the cost of working it out once for each bucket.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, cast

import numpy as np

from .._aggregations.interface import Accumulator, Aggregation, Engine
from .._backends.left_out import BUCKET_BITS, BUCKETS
from .._backends.protocol import Backend
from .._backends.view import Array
from .source import Summaries


class NeedsRows(Exception):
    """An aggregation has asked for the rows of all the replicates at once, which would be 63 copies of each."""


class _NoEngine:
    def __getattr__(self, name: str) -> NoReturn:
        raise NeedsRows


def _numbers_among(nodes: Array, wanted: Array) -> Array:
    """The place of each wanted node among some sorted ones. Those that are absent get the place after the last."""
    places = np.searchsorted(nodes, wanted)
    return np.where(np.append(nodes, -1)[places] == wanted, places, len(nodes)).astype(np.int32)


def _with_company(nodes: Array, level: int) -> Array:
    """Whether each node of a level shares its segment with another."""
    segments = nodes >> (BUCKET_BITS - level)
    return np.bincount(segments)[segments] > 1


def _of_the_others(accumulator: Accumulator[Any], state: Any, places: Array, backend: Backend) -> Any:
    """For each cell that is not alone in its segment, the state of the others there. A spare group may follow them.

    The buckets are the leaves of a binary tree. All that is outside a node is its sibling, and all that is outside its
    parent. Whatever has no node to go to is merged into the spare group.
    """
    levels = [(places, state)]
    for _ in range(BUCKET_BITS - 1):
        nodes, inside = levels[-1]
        parents, numbers = np.unique(nodes >> 1, return_inverse=True)
        levels.append((parents, accumulator.merge([inside], [numbers.astype(np.int32)], backend)))
    outside, parents = None, places[:0]
    for level, (nodes, inside) in reversed(list(enumerate(levels))):
        wanted = nodes[_with_company(nodes, level)]
        parts = [(inside, nodes ^ 1)]
        parts += [(outside, 2 * parents + side) for side in (0, 1)] if len(parents) else []
        numbering = [_numbers_among(wanted, targets) for _, targets in parts]
        outside = accumulator.merge([part for part, _ in parts], numbering, backend)
        has_spare = any((own == len(wanted)).any() for own in numbering)
        parents = np.append(wanted, -2) if has_spare else wanted  # no node is a child of -2
    return outside


class Replicates(Summaries):
    """See `interface.Replicates`. Some segment must have more than one cell."""

    def __init__(self, cells: Summaries, places: Array) -> None:
        super().__init__(cells._plan, cells._state, cells.engine and cast(Engine, _NoEngine()))
        self.cells, self.places, self.left_out = cells, places, np.flatnonzero(_with_company(places, 0))
        self.keys, self.groups = self.keys and self.keys.take(self.left_out), range(len(self.left_out))
        states = self._states | self.shared_pass.states_from_rows(cells)
        self._states = {each: _of_the_others(each, own, places, self.backend) for each, own in states.items()}

    def summarize(self, wanted: Sequence[Aggregation]) -> list[Any]:
        """See `Source`."""
        return [self._plan.resolved(need).over_replicates(self) for need in wanted]


def without_each_bucket(cells: Summaries, places: Array, is_wanted: Array) -> Iterator[tuple[Array, Summaries]]:
    """For each bucket, the wanted cells that are in it, and a source whose groups are their segments without them.

    The other rows are not taken out, which would copy the rest. They are a last group, which is not among `groups`.
    """
    assert cells.keys is not None
    for bucket in np.unique(places[is_wanted] % BUCKETS):
        is_left_out = places % BUCKETS == bucket
        wanted = np.flatnonzero(is_left_out & is_wanted)
        numbers = _numbers_among(places[wanted] >> BUCKET_BITS, np.where(is_left_out, -2, places >> BUCKET_BITS))
        source = cells.regrouped(numbers, cells.keys.take(np.append(wanted, 0)))
        yield wanted, source.part(range(len(wanted)))
