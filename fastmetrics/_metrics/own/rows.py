"""An evaluator's rows as a user's function is to see them, whatever the task has made of them."""

from collections.abc import Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from ..._backends.protocol import Groups
from ..._backends.view import Array, View
from ..._inputs.shapes import for_each_position, reshaped
from ..._tasks.batches import BatchRows
from ..._tasks.calls.values import Values

WEIGHT = "sample_weight"  #: the name of a function's own parameter for the weights, and of the column that holds them


class Given(NamedTuple):
    """A batch whose labels are 0 and 1, or codes of classes. Any logits are still logits."""

    true: View
    predicted: View
    columns: Mapping[str, View]
    weight: View | None  #: the caller's
    draws: Array | None  #: how often a resample takes each position
    counts: Array | None  #: whether each cell of the target is not ignored


def given_in(rows: BatchRows) -> Given:
    """Undo what a task has done to the dtype of the target, and what a resample has done to the weights."""
    batch, backend = rows.batch, rows.backend
    true, like = batch.target, batch.like_target or batch.target
    counts = rows.reader.counts_in(true.float64()) if rows.reader.may_ignore else None
    if rows.task.kind in ("binary", "multilabel"):
        dtype = np.dtype(np.int64) if like.kind in "iu" or like.bfloat16 else like.data.dtype
        true = View((true.float64() == batch.label).astype(dtype), true.name, backend)
    elif like is not true and not like.bfloat16:
        true = View(backend.xp.where(counts, true.float64(), 0.0).astype(like.data.dtype), true.name, backend)
    draws, weight = rows.drawn or (None, batch.weight)
    return Given(true, batch.predictions, rows.columns, weight, draws, counts)


def cells_of(rows: BatchRows | Values, weights_are_column: bool = False) -> Values:
    """Some rows with one for each cell, in their groups. An ignored cell has no weight."""
    if isinstance(rows, Values):
        given, weight = Given(rows.true, rows.predicted, rows.columns, rows.weight, None, None), rows.weight
    else:
        given, weight = given_in(rows), rows.batch.weight
    shape, backend, columns = given.true.shape, rows.backend, dict(given.columns)
    if weights_are_column:
        columns[WEIGHT] = given.weight or View(backend.xp.full(shape[0], 1.0), WEIGHT, backend)
        weight = None if given.draws is None else View(given.draws, WEIGHT, backend)
    weight = weight and for_each_position(weight, shape)
    if given.counts is not None:
        weights = backend.xp.where(given.counts.reshape(-1), 1.0 if weight is None else weight.float64(), 0.0)
        weight = View(weights, WEIGHT, backend)
    cells = Values(reshaped(given.true, (prod(shape),)), reshaped(given.predicted, (prod(shape),)), weight)
    cells.columns = {name: for_each_position(view, shape) for name, view in columns.items()}
    cells.groups = rows.groups and Groups(for_each_position(rows.groups.codes, shape), rows.groups.size)
    return cells
