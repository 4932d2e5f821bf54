"""The quantile of each group: by quickselect on the host, and from one sort on a device."""

from functools import partial

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.cpu.quickselect import select_in_groups
from ..._backends.protocol import Bundle, Groups
from ..._backends.view import Array, View
from ..._formulas import regression
from ..areas.problems import group_sizes
from ..rows import Column
from ..scaling import LARGEST_SAFE
from .selection import SHRINK, TIE_TOLERANCE, quantile_of


def _measured(true: View, predicted: View, of_error: bool) -> Array:
    (values,) = true.backend.select(regression.measured_values, (true, predicted), (float(of_error),))
    return values


def _summable(weights: Array, edges: Array) -> Array:
    """Weights in the same proportions within each group, whose totals cannot overflow."""
    for group in np.unique(edges.searchsorted(np.flatnonzero(weights > LARGEST_SAFE), "right")):
        weights[edges[group - 1] : edges[group]] *= SHRINK
    return weights


def _of_bundle(q: float, of_error: bool, bundle: Bundle) -> Array:
    groups, (true, predicted, weight), segments = bundle
    if segments is None:
        return np.array([quantile_of((true, predicted, weight), q, of_error)])
    found, edges = np.full(len(groups), np.nan), segments.edges
    if not true.shape[0]:
        return found
    values, weights = _measured(true, predicted, of_error), weight and _summable(weight.float64(), edges)
    if weights is not None and not weights.all():
        rows = np.flatnonzero(weights)
        values, weights, edges = values[rows], weights[rows], rows.searchsorted(edges)
    # The weight is counted from the nearer end, as in `pick`.
    sign = -1.0 if q > 0.5 else 1.0
    values *= sign
    select_in_groups(values, weights, edges, float(min(q, 1 - q)), TIE_TOLERANCE, found)
    return sign * found


def _ranks_at(q: float, sizes: Array) -> tuple[Array, Array]:
    """The two ranks whose midpoint `pick` would give among so many unweighted values. They are often the same."""
    goals = q * sizes
    slack = TIE_TOLERANCE * min(q, 1 - q) * sizes
    first = np.maximum(np.minimum(np.ceil(goals - slack), sizes) - 1, np.minimum(sizes - 1, 0)).astype(np.int64)
    return first, first + ((first + 1 <= goals + slack) & (first < sizes - 1))


def _by_sorting(values: Array, groups: Groups, q: float) -> Array:
    backend, sizes = groups.codes.backend, group_sizes(groups)
    order = backend.xp.argsort(values)
    order = order[backend.xp.argsort(groups.codes.data[order], kind="stable")]
    starts, (first, second) = np.cumsum(sizes) - sizes, _ranks_at(q, sizes)
    low, high = (backend.to_host(values[order[backend.from_host(starts + place)]]) for place in (first, second))
    return np.where(sizes == 0, np.nan, np.where(first == second, low, low / 2 + high / 2))


def quantiles_by_group(column: Column, groups: Groups, q: float, of_error: bool) -> Array:
    """What `quantile` gives in each group, on the host. No weight is negative, and a group with none gives NaN."""
    true, predicted, weight = column
    backend = true.backend
    if not backend.is_async:
        return np.concatenate(backend.in_bundles(partial(_of_bundle, q, of_error), column, groups))
    if not true.shape[0]:
        return np.full(groups.size, np.nan)
    values = _measured(true, predicted, of_error)
    if weight is None:
        return _by_sorting(values, groups, q)
    arrays = values, weight.float64(), groups.codes.data
    measured, weights, codes = (View(backend.to_host(array), "the rows", CPU) for array in arrays)
    return quantiles_by_group((measured, measured, weights), Groups(codes, groups.size), q, of_error=False)
