"""Turns each query's relevant and retrieved ids into rows of relevance and scores, which rank as those ids do."""

from math import inf

import numpy as np

from .._aggregations.queries.rows import RELEVANCE, QueryRows
from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend, Groups
from .._backends.queries import IdLists, Matched
from .._backends.view import Array, View
from .._inputs.arrays import ArrayLike, moved
from .._inputs.checks import Rule, require
from .._inputs.id_lists import GivenIds, Id, as_integers, read_id_lists

#: Arrays are commonly padded with these two, which would otherwise count as relevant ids that were never found.
NOT_PADDING = Rule(
    lambda ids: (ids != -1) & (ids != -100), "hold no padding", " Build the evaluator with that as its ignore_index."
)


def _grades(relevant: GivenIds, ids: View, ignored: Id | None) -> Array | None:
    """The grades on the back end, once the host has checked what it can."""
    backend = ids.backend
    if relevant.grades is not None:
        require(RELEVANCE, View(relevant.grades, "y_true's grades", CPU))
        return backend.from_host(relevant.grades)
    if ignored is None and relevant.form != "lists" and relevant.ids.kind == "i" and relevant.ids.is_numeric:
        if relevant.ids.backend.is_async:  # a negative relevance is found later, with no wait now
            return backend.xp.where(NOT_PADDING.holds(ids.data), 1.0, -1.0)
        require(NOT_PADDING, relevant.ids)
    return None


def _nothing_matched(backend: Backend) -> Matched:
    """One row that is neither relevant nor retrieved, since a batch cannot be empty."""
    return Matched(backend.xp.zeros(1), backend.xp.full(1, -inf), backend.xp.zeros(1, np.int32))


def rows_of_ids(
    y_true: ArrayLike, y_pred: ArrayLike, backend: Backend | None, ignored: Id | None, depth: int | None
) -> QueryRows | None:
    """The rows of a batch, down to at least the rank `depth`. None if it has no query."""
    relevant = read_id_lists(y_true, "y_true", is_ranked=False)
    retrieved = read_id_lists(y_pred, "y_pred", is_ranked=True, depth=depth if ignored is None else None)
    if relevant.size != retrieved.size:
        lengths = f"y_true has {relevant.size} queries and y_pred has {retrieved.size}"
        raise ValueError(f"The inputs must have the same length, but {lengths}.")
    if not relevant.size:
        return None
    backend = backend or retrieved.ids.backend
    sides, padding = as_integers([relevant.ids, retrieved.ids], ignored)
    true, predicted = (moved(side.holding(side.whole()), backend) for side in sides)
    judged = IdLists(true.data, relevant.edges, _grades(relevant, true, ignored))
    matched = None
    if true.shape[0] or predicted.shape[0]:
        matched = backend.match_ids(judged, IdLists(predicted.data, retrieved.edges), padding, depth)
    if matched is None or not len(matched.queries):
        matched = _nothing_matched(backend)
    owners = Groups(View(matched.queries, "the queries", backend), relevant.size)
    rows = QueryRows(View(matched.relevance, "y_true", backend), View(matched.scores, "y_pred", backend), owners=owners)
    if relevant.form == "vector" and padding is not None:  # as in the other evaluators, an ignored target drops its row
        return rows.without((true.integers() == padding)[matched.queries])
    return rows
