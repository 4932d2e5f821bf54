"""Rows that are all at hand, in memory or as Dask collections."""

from .._errors import NoRows
from .._inputs.arrays import ArrayLike, any_view, is_dask
from .needs import Needs
from .rows import QueryRows, read_rows
from .totals import Totals, totals_of

EMPTY = "y_true is empty, so there is no query to score."


def not_empty(rows: QueryRows | None) -> QueryRows:
    """Some rows that were read, unless there were none."""
    if rows is None:
        raise NoRows(EMPTY)
    return rows


def totals_of_input(needs: Needs, y_true: ArrayLike, scores: ArrayLike, name: str, **others: ArrayLike) -> Totals:
    """The checked totals of a call. `name` is that of the scores, and the others are the arguments of `read_rows`."""
    if is_dask(scores):
        from .partitioned import totals_of_partitions  # which imports Dask

        totals = totals_of_partitions(needs, name, {"y_true": y_true, name: scores, **others})
    else:
        totals = totals_of(not_empty(read_rows(y_true, any_view(scores, name), **others)), needs)
    totals.require_weight()
    return totals
