"""The area under the ROC curve of each list, left on the back end that holds the rows."""

from math import inf
from typing import NamedTuple, cast

import numpy as np

from ..._backends.protocol import Backend, DeviceBackend, Groups
from ..._backends.view import Array, View
from ..areas.problems import labelled, unchanged
from ..relative_weights import relative_weights
from .rows import QueryRows


class ListAreas(NamedTuple):
    """A float64 for each list."""

    positives: Array
    negatives: Array
    roc: Array  #: NaN without both classes


def list_areas(table: Array, units: Array | float, backend: Backend) -> ListAreas:
    """From a table of `Backend.rank_groups`, in which each list's weights are in its own unit."""
    positives, negatives, discordance = table[:, 0], table[:, 1], table[:, 2]
    pairs = 2.0 * positives * negatives
    with np.errstate(invalid="ignore", over="ignore"):
        return ListAreas(positives * units, negatives * units, backend.xp.maximum(pairs - discordance, 0.0) / pairs)


def areas_of_retrieved(rows: QueryRows, lists: Groups) -> ListAreas:
    """The areas of the retrieved cells, given each cell's list. The host's are checked; a device's need not be."""
    backend, xp = rows.backend, rows.backend.xp
    # CuPy would take a subnormal float32 for zero.
    relevance = rows.relevance.float64() if backend.is_async else rows.relevance.values()
    is_relevant, scores = relevance.reshape(-1) > 0, rows.scores.values().reshape(-1)
    weights, is_retrieved = rows.cell_weights and rows.cell_weights.data.reshape(-1), scores > -inf
    if backend.is_async:  # leaving cells out would mean a wait for their number, so they get no weight instead
        weights = xp.where(is_retrieved, 1.0 if weights is None else weights, 0.0)
        scores = xp.where(is_retrieved, scores, scores.dtype.type(0))
    elif not is_retrieved.any():
        return list_areas(np.zeros((lists.size, 3)), 1.0, backend)
    elif not is_retrieved.all():
        kept = np.flatnonzero(is_retrieved)
        is_relevant, scores, weights = is_relevant[kept], scores[kept], None if weights is None else weights[kept]
        lists = lists._replace(codes=lists.codes.holding(lists.codes.data[kept]))
    labels, scores, weight = labelled(is_relevant, View(scores, rows.scores.name, backend), weights)
    weight, units = relative_weights(weight, lists) if weight else (None, 1.0)
    rank = cast(DeviceBackend, backend).rank_groups_unchecked if backend.is_async else backend.rank_groups
    return list_areas(unchanged(rank(labels, scores, weight, *lists)), units, backend)
