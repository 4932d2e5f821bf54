"""Ranks the rows once, and gives what each query adds to each mean.

The terms are a host array with a column for each query. Its rows are 1, which counts the queries; the query's weight;
and then the two fields of each need's `Mean`. Saved states hold their sums, so this layout is a format that users keep.
"""

from collections.abc import Callable
from math import inf, nan
from typing import NamedTuple

import numpy as np

from .._backends.protocol import Groups
from .._backends.queries import BAD, LEADING_COLUMNS, RELEVANT, Measure
from .._backends.view import Array, View, on_host
from .._errors import input_changed
from .._keys import pair_codes
from .._summaries.areas import AreaTable
from .._summaries.problems import GroupedRows, labelled
from .needs import MeanArea, MeanMeasure, Needs
from .rows import MATRICES, QueryRows

COUNT, WEIGHT, LEADING_TERMS = range(3)


class Lists(NamedTuple):
    """The sets of rows that are ranked together: the queries, or with groups each query's rows in each group."""

    of_rows: Groups | None  #: None for the rows of a matrix, and for one query
    weights: Array  #: of each list, on the host
    groups: Array | None  #: of each list, on the host


def lists_of(rows: QueryRows) -> Lists:
    """The lists of some rows, in the order of their keys."""
    backend = rows.backend
    weights = rows.query_weights()
    queries = rows.queries.on(backend) if rows.queries else None
    if rows.groups is None:
        return Lists(queries, weights, None)
    if rows.form == MATRICES:
        return Lists(None, weights, on_host(rows.groups.codes, backend))
    groups = rows.groups.on(backend)
    if queries is None:
        return Lists(groups, weights.repeat(groups.size), np.arange(groups.size))
    # With the query first, the codes of rows that are sorted by query stay nearly in order.
    codes, query_of_list, group_of_list = pair_codes(*queries, *groups)
    return Lists(Groups(codes, len(query_of_list)), weights[query_of_list], group_of_list)


def measures_of(needs: Needs) -> tuple[Measure, ...]:
    """The distinct measures that some needs ask for."""
    return tuple(dict.fromkeys(need.measure for need in needs if isinstance(need, MeanMeasure)))


def _measured(rows: QueryRows, lists: Lists, measures: tuple[Measure, ...]) -> Array:
    """The host table of `Backend.rank_queries`. Bad rows are refused."""
    table = rows.backend.to_host(rows.backend.rank_queries(rows.relevance, rows.scores, lists.of_rows, measures))
    if table[:, BAD].any():
        rows.checked()
        raise input_changed()
    return table


def _list_of_each_cell(rows: QueryRows, lists: Lists) -> Array:
    if lists.of_rows is not None:
        return lists.of_rows.codes.data
    xp = rows.backend.xp
    return xp.repeat(xp.arange(len(lists.weights)).astype(np.int32), rows.scores.shape[-1])


def _areas(rows: QueryRows, lists: Lists) -> AreaTable:
    """The areas of each list's retrieved rows, as if each row had the weight of its query. The rows are checked."""
    backend = rows.backend
    codes = _list_of_each_cell(rows, lists)
    # CuPy would take a subnormal float32 for zero.
    relevance = rows.relevance.float64() if backend.is_async else rows.relevance.values()
    is_relevant = relevance.reshape(-1) > 0
    scores = rows.scores.values().reshape(-1)
    is_retrieved = scores > -inf
    if int(backend.xp.count_nonzero(is_retrieved)) < len(scores):
        retrieved = backend.xp.flatnonzero(is_retrieved)
        is_relevant, scores, codes = is_relevant[retrieved], scores[retrieved], codes[retrieved]
    problem = labelled(is_relevant, View(scores, rows.scores.name, backend), None)
    groups = Groups(View(codes, "queries", backend), len(lists.weights))
    areas = AreaTable(*GroupedRows(problem, groups).areas())
    return areas._replace(
        positives=areas.positives * lists.weights,
        negatives=areas.negatives * lists.weights,
        roc=np.where(lists.weights > 0, areas.roc, nan),
    )


def terms_of(rows: QueryRows, lists: Lists, needs: Needs, amend: Callable[[Array], None] | None = None) -> Array:
    """The terms of each list. `amend` may change the table of the measures first."""
    measures = measures_of(needs)
    table = _measured(rows, lists, measures) if measures else np.empty((0, LEADING_COLUMNS))
    if amend is not None:
        amend(table)
    has_relevant = table[:, RELEVANT] > 0
    areas = None
    terms = np.empty((LEADING_TERMS + 2 * len(needs), len(lists.weights)))
    terms[COUNT], terms[WEIGHT] = 1.0, lists.weights
    for index, need in enumerate(needs):
        if isinstance(need, MeanArea):
            # Taking the measures has checked the rows, if there were any to take.
            areas = areas or _areas(rows if measures else rows.checked(), lists)
            mean = need.terms(areas)
        else:
            values = table[:, LEADING_COLUMNS + measures.index(need.measure)]
            mean = need.terms(values, has_relevant, lists.weights)
        row = LEADING_TERMS + 2 * index
        terms[row], terms[row + 1] = mean
    return terms
