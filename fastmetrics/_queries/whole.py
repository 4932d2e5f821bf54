"""Rows that are all at hand, in memory or as Dask collections."""

from .._inputs.arrays import ArrayLike, any_view, is_dask
from .needs import Needs
from .rows import not_empty, read_rows
from .totals import Totals, totals_of


def totals_of_input(needs: Needs, y_true: ArrayLike, scores: ArrayLike, name: str, **others: ArrayLike) -> Totals:
    """The checked totals of a call. `name` is that of the scores, and the others are the arguments of `read_rows`."""
    if is_dask(scores):
        from .partitioned import totals_of_partitions  # which imports Dask

        totals = totals_of_partitions(needs, name, {"y_true": y_true, name: scores, **others})
    else:
        totals = totals_of(not_empty(read_rows(y_true, any_view(scores, name), **others)), needs)
    totals.require_weight()
    return totals
