"""Finds the relevant ids among the retrieved ones: stable sorts bring the copies of each query's ids together."""

from math import inf

import numpy as np

from ..queries import IdLists, Matched
from ..view import Array
from .launching import Gpu
from .pairs import changes


def _queries(gpu: Gpu, lists: IdLists) -> Array:
    """The query of each id."""
    return gpu.xp.searchsorted(gpu.upload(lists.edges[1:]), gpu.xp.arange(len(lists.ids)), "right").astype(np.int32)


def match_ids(gpu: Gpu, relevant: IdLists, retrieved: IdLists, ignored: int | None, depth: int | None) -> Matched:
    """See `Backend.match_ids`. Each id becomes a row, whatever the depth."""
    xp, judged = gpu.xp, len(relevant.ids)
    ids = xp.concatenate([relevant.ids.astype(np.int64), retrieved.ids.astype(np.int64)])
    queries = xp.concatenate([_queries(gpu, relevant), _queries(gpu, retrieved)])
    grades = xp.full(judged, 1.0) if relevant.grades is None else relevant.grades
    grades = xp.concatenate([grades, xp.zeros(len(retrieved.ids))])
    order = xp.argsort(ids, kind="stable")
    order = order[xp.argsort(queries[order], kind="stable")]
    ids, queries, grades, is_retrieved = ids[order], queries[order], grades[order], order >= judged
    is_first = changes(gpu, ids) | changes(gpu, queries)
    runs = xp.cumsum(is_first.astype(np.int64))
    firsts, lasts = xp.searchsorted(runs, runs), xp.searchsorted(runs, runs, "right") - 1
    # In a run the relevant copies come first. Their grade goes to the best retrieved one, if there is any.
    has_grade = xp.where(is_retrieved, is_first | changes(gpu, is_retrieved), is_first & ~is_retrieved[lasts])
    if ignored is not None:
        has_grade, is_retrieved = has_grade & (ids != ignored), is_retrieved & (ids != ignored)
    scores = xp.where(is_retrieved, -order.astype(np.float64), -inf)
    return Matched(xp.where(has_grade, grades[firsts], 0.0), scores, queries)
