"""Exact weighted quantiles without a sort: a sample brackets the answer, and only that bracket is ordered."""

from collections.abc import Callable
from functools import partial
from math import inf, isfinite, nan, sqrt
from typing import Any, Literal

import numpy as np

from ..._backends.cpu.quickselect import select_in_rows
from ..._backends.cpu.threads import run_tasks
from ..._backends.protocol import Params
from ..._backends.view import Array, View
from ..._formulas import regression
from ..._formulas.language import Formula
from ..interface import merged
from ..rows import Column
from ..scaling import LARGEST_SAFE
from ..sums.summaries import Sums, sum_cells

SAMPLE_ROWS = 1 << 15  # the most in a sample
SAMPLE_SPACING = 16  # a sample has at most one row in so many
MAX_UNSAMPLED_ROWS = 1 << 14  # so few are fetched whole from a device or a cluster
# Host columns of up to so many rows are searched whole, which then takes less time than the passes of a bracket.
MAX_SHORT_ROWS, MAX_SHORT_WEIGHTED_ROWS = 1 << 20, 1 << 18
MAX_GATHERED_ROWS = 1 << 25  # bounds the memory that the copy of a strided column takes
SLAB_CELLS = 1 << 16  # short columns are searched so many cells at a time
MIN_WIDE_SLAB = 32  # columns
MARGIN = 2.5  # half the bracket, over the root of the sample size: at least five standard errors
TIE_TOLERANCE = 2.0**-45  # a weight that is this near to a quantile's, relative to its size, counts as equal
SIDES = 4  # of a range: below it, at its two ends, and above it
SHRINK = 2.0**-100  # brings the largest weights down to where any number of them can be added

#: Applies a function to every part of a column, and merges the list of results with another function.
Reduce = Callable[[Callable[[Column], Any], Callable[[list[Any]], Any]], Any]


def _gathered(column: Column) -> Column:
    """A column in contiguous memory if it is on the host and not huge, since `quantile` reads it several times."""
    true, predicted, weight = column
    if true.backend.is_async or true.shape[0] > MAX_GATHERED_ROWS:
        return column
    true, predicted = (view.holding(np.ascontiguousarray(view.whole())) for view in (true, predicted))
    return true, predicted, weight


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
    true, predicted, weight = column
    if weight is None:
        return sum_cells(regression.rows_around, (true, predicted), None, params)
    return sum_cells(regression.weight_around, (true, predicted, weight), None, params)


def _weight_of_sides(around: Sums) -> tuple[list[float], bool]:
    """The weight below a range, at each of its ends and above it, and whether any row's is negative."""
    terms = around.terms()[:, 0].tolist()
    if len(terms) == regression.rows_around.terms:
        return terms[:SIDES], False
    heads, tails, (_, has_negative, _) = terms[:SIDES], terms[SIDES : 2 * SIDES], terms[2 * SIDES :]
    return [head + tail for head, tail in zip(heads, tails, strict=True)], bool(has_negative)


def _ordered(values: Array, weights: Array | None) -> tuple[Array, Array]:
    """Values in order, and their weights."""
    if weights is None:
        return np.sort(values), np.ones(len(values))
    order = np.argsort(values)
    return values[order], weights[order]


def _summable(weights: Array) -> Array:
    """Weights in the same proportions, whose total cannot overflow."""
    return weights * SHRINK if abs(weights).max(initial=0.0) > LARGEST_SAFE else weights


def _running_total(weights: Array) -> Array:
    """A cumulative sum, with what each addition lost added back. Those losses would soon outgrow `TIE_TOLERANCE`."""
    running = np.cumsum(weights)
    before, after = running[:-1], running[1:]
    added = after - before
    lost = (before - (after - added)) + (weights[1:] - added)  # Knuth's two-sum, which is exact
    after += np.cumsum(lost)
    return running


def pick(values: Array, weights: Array, q: float) -> float:
    """The first value to reach the share q of the weight, or the midpoint to the next if it just reaches it.

    The weight is counted from the nearer end, where a light row is not lost in the rounding of all the others.
    """
    if not weights.any():
        return nan
    if q > 0.5 and weights.min() >= 0:
        return pick(values[::-1], weights[::-1], 1 - q)
    weights = _summable(weights)
    values, running = values[weights != 0], _running_total(weights[weights != 0])
    goal = q * running[-1]
    slack = TIE_TOLERANCE * abs(goal)
    first = min(int(np.searchsorted(running, goal - slack)), len(values) - 1)
    if running[first] > goal + slack or first == len(values) - 1:
        return float(values[first])
    return float(values[first] / 2 + values[first + 1] / 2)


def _bracket(values: Array, weights: Array, q: float) -> tuple[float, float]:
    weights = abs(_summable(weights))
    if not 0 < weights.sum() < inf:
        return -inf, inf
    shares = weights / weights.sum()
    margin = MARGIN * sqrt((shares * shares).sum())
    low, high = np.searchsorted(np.cumsum(shares), [q - margin, q + margin])
    return float(values[low]) if low > 0 else -inf, float(values[high]) if high < len(values) else inf


def quantile(reduce: Reduce, rows: int, q: float, of_error: bool) -> float:
    """The q-quantile of a column's target, or of its absolute errors. It is NaN if no row has weight."""

    def select(formula: Formula, *params: float) -> tuple[Array, Array | None]:
        selected: tuple[Array, Array | None] = reduce(partial(_selected, formula, (float(of_error), *params)), _joined)
        return selected

    bounds = [(-inf, inf)]
    if rows > MAX_UNSAMPLED_ROWS:
        sample = select(regression.sampled_values, min(SAMPLE_ROWS / rows, 1 / SAMPLE_SPACING))
        bounds.insert(0, _bracket(*_ordered(*sample), q))
    for low, high in bounds:
        around = reduce(partial(_weight_around, (float(of_error), low, high)), merged)
        (below, at_low, at_high, above), has_negative = _weight_of_sides(around)
        has_overflowed = not isfinite(below + at_low + at_high + above)
        if (has_negative or has_overflowed) and (low, high) != (-inf, inf):
            continue  # the running weight is not monotonic or not known, so no bracket can be trusted
        values, weights = select(regression.values_between, low, high)
        goal = q * rows - below - at_low
        if weights is None and 1 < goal < len(values) - 1:
            found = np.empty(1)
            select_in_rows(values[None], None, float(goal), TIE_TOLERANCE * min(q, 1 - q) * rows, None, found)
            return found.item()
        values, weights = _ordered(values, weights)
        # The rows outside stand in as NaN, so that an answer which needs them shows as a miss.
        values = np.concatenate([[np.nan, low], values, [high, np.nan]])
        answer = pick(values, np.concatenate([[below, at_low], weights, [at_high, above]]), q)
        if answer == answer:
            break
    return answer


def quantile_of(column: Column, q: float, of_error: bool) -> float:
    """`quantile` of a column that is all in one memory."""
    column = _gathered(column)
    return quantile(lambda work, _: work(column), column[0].shape[0], q, of_error)


def are_short(true: View, weight: View | None) -> bool:
    """Whether `quantiles_of_short_columns` takes some columns."""
    if true.backend.is_async:
        return False
    if weight is None:
        return true.shape[0] <= MAX_SHORT_ROWS
    return true.shape[0] <= MAX_SHORT_WEIGHTED_ROWS and bool(weight.values().min() >= 0)


def _pick_in_rows(values: Array, weights: Array | None, q: float) -> Array:
    """`pick` for each row of a matrix, which is overwritten. Any weights of its columns are positive."""
    if q > 0.5:
        return -_pick_in_rows(np.negative(values, out=values), weights, 1 - q)
    goal = q * (values.shape[1] if weights is None else float(weights.sum()))
    room, found = None if weights is None else np.empty_like(weights), np.empty(len(values))
    select_in_rows(values, weights, goal, TIE_TOLERANCE * goal, room, found)
    return found


def _measured(true: Array, predicted: Array, of_error: bool) -> Array:
    """The targets or the absolute errors of some columns, as the rows of a new float64 matrix."""
    if not of_error:
        return true.T.astype(np.float64, order="C")
    # NumPy is quick only along a long axis, so a wide slab is subtracted in its own order and transposed afterwards.
    order: Literal["K", "C"] = "K" if true.shape[1] >= MIN_WIDE_SLAB else "C"
    with np.errstate(all="ignore"):
        errors = np.subtract(true.T, predicted.T, dtype=np.float64, order=order)
    return np.ascontiguousarray(np.abs(errors, out=errors))


def quantiles_of_short_columns(true: View, predicted: View, weight: View | None, q: float, of_error: bool) -> Array:
    """What `quantile` gives for each column of checked inputs that `are_short`, taking many columns at a time."""
    rows = true.shape[0]
    targets, predictions = true.values().reshape(rows, -1), predicted.values().reshape(rows, -1)
    weights = None if weight is None else _summable(weight.float64())
    counted = None
    if weights is not None and not weights.min() > 0:
        counted = np.flatnonzero(weights > 0)
        weights = weights[counted]
        if not len(counted):
            return np.full(targets.shape[1], nan)
    step = max(1, SLAB_CELLS // rows)

    def of_slab(start: int) -> Array:
        values = _measured(targets[:, start : start + step], predictions[:, start : start + step], of_error)
        return _pick_in_rows(values if counted is None else values.take(counted, axis=1), weights, q)

    return np.concatenate(run_tasks(of_slab, range(0, targets.shape[1], step)))
