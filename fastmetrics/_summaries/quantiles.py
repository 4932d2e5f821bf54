"""Exact weighted quantiles without a sort: a sample brackets the answer, and only that bracket is ordered."""

from collections.abc import Callable
from functools import partial
from math import inf, sqrt
from typing import Any

import numpy as np

from .._backends.cpu.threads import run_tasks
from .._backends.protocol import Groups, Params
from .._backends.view import Array, View
from .._errors import input_changed
from .._formulas import regression
from .._formulas.language import Formula
from .ordering import order_within_groups
from .problems import group_sizes
from .sums import Sums, sum_cells

SAMPLE_ROWS = 1 << 15
SLAB_CELLS = 1 << 16
MARGIN = 2.5  # half the bracket, over the root of the sample size: at least five standard errors
TIE_TOLERANCE = 2.0**-45  # a weight that is this near to a quantile's, relative to its size, counts as equal

Column = tuple[View, View, View | None]  # one output's target, prediction and weight
#: Applies a function to every part of a column, and merges the list of results with another function.
Reduce = Callable[[Callable[[Column], Any], Callable[[list[Any]], Any]], Any]


def _inputs(column: Column) -> tuple[View, ...]:
    true, predicted, weight = column
    return true, predicted, weight or true


def _selected(formula: Formula, params: Params, column: Column) -> tuple[Array, Array | None]:
    backend = column[0].backend
    values, weights = backend.select(formula, _inputs(column), params)
    return backend.to_host(values), None if column[2] is None else backend.to_host(weights)


def _joined(parts: list[tuple[Array, Array | None]]) -> tuple[Array, Array | None]:
    values, weights = zip(*parts, strict=True)
    return np.concatenate(values), None if weights[0] is None else np.concatenate(weights)


def _weight_around(params: Params, column: Column) -> Sums:
    sums = sum_cells(regression.weight_around, _inputs(column), column[2], params)
    if column[2] is None:
        sums.totals[..., -1] = 0.0  # the target stood in for the weights, and it may be negative
    return sums


def _merged(parts: list[Sums]) -> Sums:
    return parts[0].merge(parts[1:])


def _ordered(values: Array, weights: Array | None, near: float | None = None) -> tuple[Array, Array]:
    """Values in order, and their weights. Unweighted ones need only be in order `near` a rank, if one is given."""
    if weights is not None:
        order = np.argsort(values)
        return values[order], weights[order]
    if near is None or not len(values):
        return np.sort(values), np.ones(len(values))
    return np.partition(values, np.clip(int(near) + np.arange(-1, 2), 0, len(values) - 1)), np.ones(len(values))


def _pick(values: Array, weights: Array, q: float) -> float:
    """The first value to reach the share q of the weight, or the midpoint to the next if it just reaches it.

    The weight is counted from the nearer end, where a light row is not lost in the rounding of all the others.
    """
    if not weights.any():
        raise input_changed()
    if q > 0.5 and weights.min() >= 0:
        return _pick(values[::-1], weights[::-1], 1 - q)
    values, running = values[weights != 0], np.cumsum(weights[weights != 0])
    goal = q * running[-1]
    slack = TIE_TOLERANCE * abs(goal)
    first = min(int(np.searchsorted(running, goal - slack)), len(values) - 1)
    if running[first] > goal + slack or first == len(values) - 1:
        return float(values[first])
    return float(values[first] / 2 + values[first + 1] / 2)


def _bracket(values: Array, weights: Array, q: float) -> tuple[float, float]:
    weights = abs(weights)
    if not 0 < weights.sum() < inf:
        return -inf, inf
    shares = weights / weights.sum()
    margin = MARGIN * sqrt((shares * shares).sum())
    low, high = np.searchsorted(np.cumsum(shares), [q - margin, q + margin])
    return float(values[low]) if low > 0 else -inf, float(values[high]) if high < len(values) else inf


def quantile(reduce: Reduce, rows: int, q: float, of_error: bool) -> float:
    """The q-quantile of a column's target, or of its absolute errors."""

    def select(formula: Formula, *params: float) -> tuple[Array, Array | None]:
        selected: tuple[Array, Array | None] = reduce(partial(_selected, formula, (float(of_error), *params)), _joined)
        return selected

    bounds = [(-inf, inf)]
    if rows > 2 * SAMPLE_ROWS:
        bounds.insert(0, _bracket(*_ordered(*select(regression.sampled_values, SAMPLE_ROWS / rows)), q))
    for low, high in bounds:
        around = reduce(partial(_weight_around, (float(of_error), low, high)), _merged)
        below, at_low, at_high, above, _, has_negative = around.terms()[:, 0].tolist()
        if has_negative and (low, high) != (-inf, inf):
            continue  # the running weight is not monotonic, so no bracket can be trusted
        values, weights = _ordered(*select(regression.values_between, low, high), near=q * rows - below - at_low)
        # The rows outside stand in as NaN, so that an answer which needs them shows as a miss.
        values = np.concatenate([[np.nan, low], values, [high, np.nan]])
        answer = _pick(values, np.concatenate([[below, at_low], weights, [at_high, above]]), q)
        if answer == answer:
            break
    return answer


def _ranks_at(q: float, sizes: Array) -> tuple[Array, Array]:
    """The two ranks whose midpoint `_pick` would give among so many unweighted values. They are often the same."""
    goals = q * sizes
    slack = TIE_TOLERANCE * min(q, 1 - q) * sizes
    first = np.clip(np.ceil(goals - slack) - 1, 0, sizes - 1).astype(np.int64)
    return first, first + ((first + 1 <= goals + slack) & (first < sizes - 1))


def quantiles_of_short_columns(true: View, predicted: View, q: float, of_error: bool) -> Array:
    """What `quantile` gives for each column of checked, unweighted host matrices. Columns are sorted many at a time."""
    rows, columns = true.shape
    first, second = _ranks_at(q, np.array(rows))
    step = max(1, SLAB_CELLS // rows)

    def of_slab(start: int) -> Array:
        targets, predictions = (
            view.holding(view.whole()[:, start : start + step]).values() for view in (true, predicted)
        )
        values = np.abs(np.subtract(targets, predictions, dtype=np.float64)) if of_error else targets
        ordered = np.array(values.T, np.float64, order="C")
        ordered.sort()
        return ordered[:, first] if first == second else ordered[:, first] / 2 + ordered[:, second] / 2

    return np.concatenate(run_tasks(of_slab, range(0, columns, step)))


def quantiles_by_group(column: Column, groups: Groups, q: float, of_error: bool) -> Array:
    """What `quantile` gives in each group, on the host. It is NaN for a group with no weight."""
    true, predicted, weight = column
    backend, sizes = true.backend, group_sizes(groups)
    if not sizes.any():
        return np.full(groups.size, np.nan)
    (values,) = backend.select(regression.measured_values, (true, predicted), (float(of_error),))
    order, starts = order_within_groups(values, groups, backend.xp), np.cumsum(sizes) - sizes
    if weight is not None:
        values, weights = (backend.to_host(array[order]) for array in (values, weight.float64()))
        parts = zip(np.split(values, starts[1:]), np.split(weights, starts[1:]), strict=True)
        return np.array([_pick(values, weights, q) if weights.any() else np.nan for values, weights in parts])
    first, second = _ranks_at(q, sizes)
    low, high = (backend.to_host(values[order[backend.from_host(starts + place)]]) for place in (first, second))
    return np.where(sizes == 0, np.nan, np.where(first == second, low, low / 2 + high / 2))
