"""Joins batches of vectors, among which a query's rows may be spread."""

from collections.abc import Sequence

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend
from .._backends.view import Array, View
from .._keys import Keys, union
from .rows import Keyed, QueryRows, weight_of_each_query


def _joined_values(views: list[View]) -> View:
    backend = views[0].backend
    arrays = [view.values() for view in views]
    if backend.is_async and len({array.dtype for array in arrays}) > 1:
        # CuPy's own widening would flush subnormal numbers to zero.
        arrays = [view.float64() if view.kind == "f" else view.values() for view in views]
    return View(backend.xp.concatenate(arrays), views[0].name, backend)


def _joined_keys(parts: list[Keyed], backend: Backend) -> tuple[Keyed | None, list[Array]]:
    """The codes of all the rows, and the new place of each part's keys."""
    if not parts:
        return None, []
    keys, places = union([part.keys for part in parts])
    codes = [backend.from_host(own)[part.codes] for part, own in zip(parts, places, strict=True)]
    return Keyed(backend.xp.concatenate(codes), keys), places


def _joined_weights(parts: Sequence[QueryRows], keys: Keys | None, places: list[Array]) -> Array | None:
    if all(part.weights is None for part in parts):
        return None
    codes = np.concatenate(places) if places else np.zeros(len(parts), np.int32)
    return weight_of_each_query(np.concatenate([part.query_weights() for part in parts]), codes, keys, CPU)


def require_one_weight(parts: Sequence[QueryRows]) -> None:
    """Refuse batches that give a query different weights. A batch without weights gives its queries 1."""
    if any(part.weights is not None for part in parts):
        of_parts = [part.queries.keys for part in parts if part.queries]
        keys, places = union(of_parts) if of_parts else (None, [])
        _joined_weights(parts, keys, places)


def joined(parts: Sequence[QueryRows]) -> QueryRows:
    """Some batches of the same form as one. A single batch is not copied."""
    if len(parts) == 1:
        return parts[0]
    queries, places = _joined_keys([part.queries for part in parts if part.queries], parts[0].backend)
    groups, _ = _joined_keys([part.groups for part in parts if part.groups], parts[0].backend)
    weights = _joined_weights(parts, queries.keys if queries else None, places)
    relevance = _joined_values([part.relevance for part in parts])
    scores = _joined_values([part.scores for part in parts])
    return QueryRows(relevance, scores, queries, groups, weights)
