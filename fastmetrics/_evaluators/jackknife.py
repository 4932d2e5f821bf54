"""The delete-a-group jackknife (Kott 2001), from summaries by cell. It names no metric."""

from collections.abc import Callable, Mapping, Sequence
from math import nan
from typing import NamedTuple

import numpy as np

from .._backends.left_out import BUCKETS
from .._backends.view import Array
from .._engines.cells import BUCKET
from .._engines.replicates import NeedsRows, Replicates, without_each_bucket
from .._engines.source import Summaries
from .._inputs.keys import Keys
from .._metrics.spec import Metric
from .tables import columns_by_slab
from .values import Finishing

MIN_BUCKETS = 5
AGREEMENT = 1e-12  # replicates that differ by less than this share of their size differ only by rounding


class Jackknifed(NamedTuple):
    """One model's metrics in the segments of one slicing."""

    keys: Keys | None
    n: Array
    estimates: Array  #: of shape (segments, metrics)
    replicates: Array  #: of shape (segments, metrics, `BUCKETS`): the value without each bucket
    is_occupied: Array  #: of shape (segments, `BUCKETS`)

    @property
    def rests_on_one_bucket(self) -> Array:
        """Whether each estimate changes without just one of its buckets, as a maximum does."""
        return np.sum(self.replicates != self.estimates[..., None], axis=2, where=self.is_occupied[:, None]) == 1


def _values(metrics: Mapping[str, Metric], source: Summaries) -> Array:
    """An array of shape (groups, metrics)."""
    columns = columns_by_slab(metrics, source)
    return np.stack([columns[name] for name in metrics], axis=1)


def _cells_of_slicing(root: Summaries, names: Sequence[str]) -> Summaries:
    assert root.keys is not None
    if root.keys.names == (*names, BUCKET):
        return root.part(root.groups)
    keys, numbers = root.keys.rolled_up([*names, BUCKET])
    return root.regrouped(numbers, keys)


def _require_whole_units(cells: Summaries, segments: Summaries) -> None:
    """Only a query can be cut in two by the buckets, and it then counts twice among the cells."""
    if cells.sizes.rows.sum() != segments.sizes.rows.sum():
        raise ValueError(
            "compare leaves out whole queries, but the rows of one lie in several clusters. Pass queries that tell "
            "apart those of different clusters, as in queries=['user', 'search']."
        )


def _left_out(
    metrics: Mapping[str, Metric], cells: Summaries, places: Array, is_wanted: Array, advance: Callable[[float], object]
) -> Array:
    """The value of each metric without each wanted cell, as an array of shape (cells, metrics)."""
    values, replicates, of_rows = np.full((len(places), len(metrics)), nan), Replicates(cells, places), {}
    for column, (name, metric) in enumerate(metrics.items()):
        try:
            values[replicates.left_out, column] = _values({name: metric}, replicates)[:, 0]
            advance(1 / len(metrics))
        except NeedsRows:
            of_rows[name] = column
    if of_rows:
        slow = {name: metrics[name] for name in of_rows}
        for wanted, source in without_each_bucket(cells, places, is_wanted):
            values[np.ix_(wanted, list(of_rows.values()))] = _values(slow, source)
            advance(len(slow) / len(metrics) / BUCKETS)
    return values


def jackknifed(
    finishing: Finishing, root: Summaries, names: Sequence[str], advance: Callable[[float], object]
) -> Jackknifed:
    """A model's metrics by some of the keys of its cells. `advance` is told of each further share that is done."""
    cells, metrics = _cells_of_slicing(root, names), finishing.metrics
    assert cells.keys is not None
    keys, of_cells = cells.keys.rolled_up(names) if names else (None, np.zeros(len(cells.keys), np.int32))
    segments, buckets = cells.regrouped(of_cells, keys), cells.keys.values(BUCKET)
    is_spoiled = finishing.spoiled(segments)
    if not is_spoiled.any():
        segments.shared_pass.require_weight(segments)
    _require_whole_units(cells, segments)
    estimates = np.where(is_spoiled[:, None], nan, _values(metrics, segments))
    is_occupied = np.zeros((len(estimates), BUCKETS), bool)
    is_occupied[of_cells, buckets] = cells.sizes.weights.any(axis=1)
    is_wanted = (is_occupied.sum(axis=1) >= MIN_BUCKETS)[of_cells] & is_occupied[of_cells, buckets]
    replicates = np.full((*estimates.shape, BUCKETS), nan)
    if is_wanted.any():
        places = of_cells.astype(np.int64) * BUCKETS + buckets
        replicates[of_cells, :, buckets] = _left_out(metrics, cells, places, is_wanted, advance)
    return Jackknifed(keys, segments.sizes.rows.max(axis=1).astype(np.int64), estimates, replicates, is_occupied)


@np.errstate(all="ignore")
def standard_errors(model: Jackknifed, baseline: Jackknifed | None = None) -> tuple[Array, Array]:
    """The standard errors of a model's estimates, or of their differences from a baseline's, and their degrees.

    Where there is no interval, the error is NaN.
    """
    values, counts = model.replicates, model.is_occupied[:, None]
    sizes = np.max(abs(values), axis=2, where=counts, initial=0.0)
    if baseline is not None:
        values = values - baseline.replicates
    buckets = counts.sum(axis=2)
    offsets = np.where(counts, values - (np.sum(values, axis=2, where=counts) / buckets)[..., None], 0.0)
    largest = abs(offsets).max(axis=2)
    squares = np.square(offsets / largest[..., None]).sum(axis=2)  # scaled, since a square may leave float64's range
    errors = largest * np.sqrt((buckets - 1) / buckets * squares)
    has_interval = (buckets >= MIN_BUCKETS) & (largest > AGREEMENT * sizes) & np.isfinite(errors)
    return np.where(has_interval, errors, nan), np.broadcast_to(np.maximum(buckets - 1, 1), errors.shape)


def qvalues(pvalues: Array) -> Array:
    """Benjamini and Hochberg's adjustment of the p-values along the first axis. Those that are NaN are no tests."""
    order = np.argsort(pvalues, axis=0)
    ranks = np.arange(1, len(pvalues) + 1).reshape(-1, *[1] * (pvalues.ndim - 1))
    scaled = np.take_along_axis(pvalues, order, axis=0) * (~np.isnan(pvalues)).sum(axis=0) / ranks
    adjusted = np.empty(pvalues.shape)
    np.put_along_axis(adjusted, order, np.fmin.accumulate(scaled[::-1], axis=0)[::-1], axis=0)
    return adjusted
