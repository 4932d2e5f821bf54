"""The rows of an evaluator's batch, for every task that has a prediction for each position."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._aggregations.areas.problems import TOP_CLASS, Labelled, Problem, Ranker, unchanged
from .._aggregations.areas.ranges import Sides, sides_of
from .._aggregations.areas.rankers import TracedRows, ranker_of
from .._aggregations.areas.reweighting import Orders
from .._aggregations.packing import Saved, packed, unpacked
from .._aggregations.rows import Column, Resampler, Rows
from .._aggregations.vocabulary import Form, Label
from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend, Batch, Groups
from .._backends.view import Array, View
from .._inputs.arrays import moved
from .._inputs.checks import require_same_length
from .._inputs.shapes import for_each_cell, for_each_position
from .reading import Given

NO_COLUMNS: Mapping[str, View] = {}
_NAMES = {"target": "y_true", "predictions": "y_pred", "weight": "sample_weight"}


class BatchRows(Rows):
    """A `Batch` with the task that read it, and with any further named columns, which are laid out as weights are."""

    given: Given | None = None
    negative: Label | None = None  #: the negative label, if the host has seen it
    batches: Groups | None = None  #: if these are several batches end to end, the one that each position came in
    orders: Orders | None = None  #: in a resample, those of the rows that it was drawn from
    soft_targets: View | None = None  #: each position's share of each class; only a first pass has them
    undrawn: "BatchRows | None" = None  #: the rows that these are a resample of
    drawn: tuple[Array, View | None] | None = None  #: in a resample, how often each is taken, and the caller's weights
    _last_traced: TracedRows | None = None

    def __init__(self, reader: Any, batch: Batch, columns: Mapping[str, View] = NO_COLUMNS) -> None:
        self.reader, self.task, self.batch, self.columns = reader, reader.info, batch, columns

    @property
    def backend(self) -> Backend:
        """See `Rows`."""
        backend: Backend = self.batch.target.backend
        return backend

    @property
    def n_rows(self) -> int:
        """The number of positions."""
        return self.batch.target.shape[0]

    @property
    def width(self) -> int:
        """The number of targets in each position."""
        return (*self.batch.target.shape, 1)[1]

    @property
    def form(self) -> Form:
        """See `Rows`."""
        return Form(self.groups is not None, self.width if self.task.kind == "regression" else 1)

    # For the aggregations.

    def require_finite(self) -> None:
        """The shared pass has seen to that."""

    def blocks(self) -> list[tuple[Column, Mapping[str, View]]]:
        """The columns of cells as formulas take them, a few at a time, each with its part of the named columns."""
        blocks: list[tuple[Column, Mapping[str, View]]] = self.reader.blocks(self)
        return blocks

    def confidences(self) -> Labelled:
        """The rows as a binary problem of float64 probabilities, in which an ignored position has no weight."""
        rows: Labelled = self.reader.confidences(self.batch)
        return rows

    def top_classes(self) -> "BatchRows":
        """The `confidences` as a batch."""
        labels, probabilities, weight = self.confidences()
        return self.changed(
            batch=Batch(labels.view, probabilities, weight, labels.positive), columns=NO_COLUMNS, orders=None
        )

    def ranker(self, by_pairs: bool = False, has_curves: bool = False) -> Ranker:
        """What ranks the scores: `by_pairs` of classes if need be, and with whole curves if any are needed."""
        if self.orders is None or self.batch.weight is None:
            return ranker_of(self.batch, self.groups, by_pairs)
        return self.orders.ranker(self.batch.weight, has_curves)

    def sides(self, problem: Problem) -> Sides:
        """A problem's positives and negatives, on the host."""
        traced = TracedRows(self.top_classes().batch) if problem == TOP_CLASS else self._traced()
        return unchanged(sides_of(*traced.with_groups(problem, self.groups and self.groups.codes.data)))

    def _traced(self) -> TracedRows:
        if self._last_traced is None or self._last_traced.batch is not self.batch:
            self._last_traced = TracedRows(self.batch)
        return self._last_traced

    # For a stream that keeps them.

    def _with_arrays(self, arrays: Sequence[View | None], columns: Mapping[str, View]) -> "BatchRows":
        target, predictions, weight = arrays
        assert target is not None and predictions is not None
        return BatchRows(
            self.reader, self.batch._replace(target=target, predictions=predictions, weight=weight), columns
        )

    def joined(self, others: Sequence["BatchRows"]) -> "BatchRows":
        """See `Rows`. A batch without weights has weights of 1."""
        parts, backend = [self, *others], self.backend
        target, predictions = (_joined([part.batch[side] for part in parts]) for side in (0, 1))
        weight = None
        if any(part.batch.weight for part in parts):
            ones = (
                View(backend.xp.full(part.n_rows, 1.0), "sample_weight", backend)
                for part in parts
                if not part.batch.weight
            )
            weight = _joined_beside(target, [part.batch.weight or next(ones) for part in parts])
        columns = {name: _joined_beside(target, [part.columns[name] for part in parts]) for name in self.columns}
        return self._with_arrays((target, predictions, weight), columns)

    def moved(self, backend: Backend) -> "BatchRows":
        """See `Rows`."""
        arrays = [view and moved(view, backend) for view in self.batch[:3]]
        return self._with_arrays(arrays, {name: moved(view, backend) for name, view in self.columns.items()})

    def saved(self) -> Saved:
        """See `Rows`."""
        arrays = {key: view and packed(view.data) for key, view in zip(_NAMES, self.batch[:3], strict=True)}
        return arrays | {"columns": {name: packed(view.data) for name, view in self.columns.items()}}

    @classmethod
    def loaded(cls, reader: Any, saved: Mapping[str, Any]) -> "BatchRows":
        """Rows from what `saved` gave."""
        views = [saved[key] and View(unpacked(saved[key]), name, CPU) for key, name in _NAMES.items()]
        columns = {name: View(unpacked(each), name, CPU) for name, each in saved["columns"].items()}
        require_same_length(*views, *columns.values())
        return cls(reader, reader.batch_of(*views), columns)


def _by_position(array: Array) -> Array:
    """An array with a row for each position, which images of class scores do not have."""
    return array.transpose(0, 2, 1).reshape(-1, array.shape[1], 1) if array.ndim == 3 else array


def _joined(views: Sequence[Any]) -> View:
    """A copy of some arrays end to end."""
    arrays = [_by_position(view.values()) for view in views]
    return View(views[0].backend.concatenate(arrays), views[0].name, views[0].backend)


def _joined_beside(target: View, views: Sequence[View]) -> View:
    """`_joined` for arrays of which some may have a value for each row, and others one for each cell of a target."""
    if len({len(view.shape) for view in views}) > 1:
        views = [for_each_cell(view, (view.shape[0], *target.shape[1:])) for view in views]
    return _joined(views)


def batch_resampler(rows: BatchRows) -> Resampler:
    """Draws the rows, or else the groups. An image's pixels are drawn together."""
    assert rows.given is not None
    backend, units, count = rows.backend, rows.groups, rows.given.shape[0]
    whole = rows.renumbered(None, None)
    drawn = whole.changed(orders=Orders(rows.batch), undrawn=whole)

    def draw(seed: int) -> Array:
        if units is not None:
            return backend.draw(units.size, seed)[units.codes.data]
        return for_each_position(
            View(backend.draw(count, seed), "the draws", backend), (count, rows.n_rows // count)
        ).data

    def resampled(counts: Array) -> BatchRows:
        weights = counts
        if rows.batch.weight is not None:
            own = rows.batch.weight.float64()
            weights = own * (counts[:, None] if own.ndim > 1 else counts)
        batch = rows.batch._replace(weight=View(weights, "sample_weight", backend))
        return drawn.changed(batch=batch, drawn=(counts, rows.batch.weight))

    return Resampler(whole, draw, resampled, rows.n_rows, backend.is_async)
