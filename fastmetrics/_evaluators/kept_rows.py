"""Copies of batches, for the metrics whose state is the rows themselves."""

from collections.abc import Sequence
from typing import NamedTuple

from .._backends.protocol import Backend, Batch, Groups
from .._backends.view import Array, View, moved_array
from .._inputs.arrays import moved
from .._inputs.shapes import for_each_cell
from .tasks.reading import with_views

SMALL_ROWS = 1 << 16  # batches of fewer rows are joined whenever the state is tidied


class KeptRows(NamedTuple):
    """A batch that the evaluator owns. With groups, row i is in the group ``numbers[codes[i]]`` of its part."""

    batch: Batch
    codes: Array | None = None
    numbers: Array | None = None  #: on the host; None if the codes are the groups

    def renumbered(self, numbers: Array) -> "KeptRows":
        """The same rows once their part's groups have new numbers. The rows themselves are not read."""
        return self._replace(numbers=numbers if self.numbers is None else numbers[self.numbers])

    def group_codes(self) -> Array:
        """Each row's group."""
        return self.codes if self.numbers is None else self.batch.target.backend.from_host(self.numbers)[self.codes]

    def moved(self, backend: Backend) -> "KeptRows":
        """The same rows on a given back end."""
        codes = moved_array(self.codes, self.batch.target.backend, backend)
        return KeptRows(with_views(self.batch, lambda view: moved(view, backend)), codes, self.numbers)

    def groups(self, size: int) -> Groups:
        """The rows' groups, among so many."""
        return Groups(View(self.group_codes(), "groups", self.batch.target.backend), size)


def _row_for_each_position(view: View) -> Array:
    values = view.values()
    return values.transpose(0, 2, 1).reshape(-1, values.shape[1], 1) if values.ndim == 3 else values


def joined(parts: Sequence[KeptRows]) -> KeptRows:
    """A copy of some rows as one batch."""
    batches, backend = [part.batch for part in parts], parts[0].batch.target.backend

    def join(views: list[View]) -> View:
        return View(backend.xp.concatenate(list(map(_row_for_each_position, views))), views[0].name, backend)

    target, weight = join([each.target for each in batches]), None
    if any(each.weight for each in batches):
        weights = [
            each.weight or View(backend.xp.full(each.target.shape[0], 1.0), "sample_weight", backend)
            for each in batches
        ]
        if len({len(each.shape) for each in weights}) > 1:
            weights = [for_each_cell(each, (each.shape[0], *target.shape[1:])) for each in weights]
        weight = join(weights)
    batch = batches[0]._replace(target=target, predictions=join([each.predictions for each in batches]), weight=weight)
    codes = None if parts[0].codes is None else backend.xp.concatenate([part.group_codes() for part in parts])
    return KeptRows(batch, codes)


def as_one(parts: Sequence[KeptRows]) -> KeptRows:
    """Some rows as one batch, which is a copy only if they are several."""
    return parts[0] if len(parts) == 1 else joined(parts)


def tidied(parts: Sequence[KeptRows]) -> tuple[KeptRows, ...]:
    """The same rows, with the small batches joined."""
    small = [part for part in parts if part.batch.target.shape[0] < SMALL_ROWS]
    large = [part for part in parts if part.batch.target.shape[0] >= SMALL_ROWS]
    return (*large, as_one(small)) if small else tuple(large)
