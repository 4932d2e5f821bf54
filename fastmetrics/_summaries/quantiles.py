"""Exact weighted quantiles without a sort: a sample brackets the answer, and only that bracket is ordered."""

from math import inf, sqrt

import numpy as np

from .._backends.view import Array, View
from .._formulas import regression
from .._formulas.language import Formula
from .sums import sum_cells

SAMPLE_ROWS = 1 << 15
MARGIN = 2.5  # half the bracket, over the root of the sample size: at least five standard errors
TIE_TOLERANCE = 2.0**-46  # of the total weight: a share this near to the quantile's counts as equal


def _ordered(values: Array, weights: Array | None, near: float | None) -> tuple[Array, Array]:
    """Values in order, and their weights. Unweighted ones need only be in order `near` a rank, if one is given."""
    if weights is not None:
        order = np.argsort(values)
        return values[order], weights[order]
    if near is None or not len(values):
        return np.sort(values), np.ones(len(values))
    return np.partition(values, np.clip(int(near) + np.arange(-1, 2), 0, len(values) - 1)), np.ones(len(values))


def _pick(values: Array, weights: Array, share: float) -> float:
    """The first value to reach a share of the weight, or the midpoint to the next if it just reaches it."""
    values, running = values[weights != 0], np.cumsum(weights[weights != 0])
    goal, slack = share * running[-1], TIE_TOLERANCE * abs(running[-1])
    first = min(int(np.searchsorted(running, goal - slack)), len(values) - 1)
    if running[first] > goal + slack or first == len(values) - 1:
        return float(values[first])
    return float(values[first] / 2 + values[first + 1] / 2)


def _bracket(values: Array, weights: Array, share: float) -> tuple[float, float]:
    weights = abs(weights)
    if not 0 < weights.sum() < inf:
        return -inf, inf
    shares = weights / weights.sum()
    margin = MARGIN * sqrt((shares * shares).sum())
    low, high = np.searchsorted(np.cumsum(shares), [share - margin, share + margin])
    return float(values[low]) if low > 0 else -inf, float(values[high]) if high < len(values) else inf


def quantile(true: View, predicted: View, weight: View | None, share: float, of_error: bool) -> float:
    """A quantile of a target vector or of its absolute errors."""
    backend, inputs = true.backend, (true, predicted, weight or true)

    def fetch(formula: Formula, *params: float, near: float | None = None) -> tuple[Array, Array]:
        values, weights = backend.select(formula, inputs, (float(of_error), *params))
        return _ordered(backend.to_host(values), None if weight is None else backend.to_host(weights), near)

    bounds = [(-inf, inf)]
    if true.shape[0] > 2 * SAMPLE_ROWS:
        bounds.insert(0, _bracket(*fetch(regression.sampled_values, SAMPLE_ROWS / true.shape[0]), share))
    for low, high in bounds:
        around = sum_cells(regression.weight_around, inputs, weight, (float(of_error), low, high))
        below, at_low, at_high, above, _, has_negative = around.terms()
        if weight is not None and has_negative and (low, high) != (-inf, inf):
            continue  # the running weight is not monotonic, so no bracket can be trusted
        values, weights = fetch(regression.values_between, low, high, near=share * true.shape[0] - below - at_low)
        # The rows outside stand in as NaN, so that an answer which needs them shows as a miss.
        values = np.concatenate([[np.nan, low], values, [high, np.nan]])
        answer = _pick(values, np.concatenate([[below, at_low], weights, [at_high, above]]), share)
        if answer == answer:
            break
    return answer


def quantiles_by_group(values: Array, groups: View, sizes: Array, share: float) -> Array:
    """What `quantile` gives in each group of equally weighted rows. `sizes` is a host array with no zero."""
    backend, by_value = groups.backend, groups.backend.xp.argsort(values)
    order = by_value[backend.xp.argsort(groups.data[by_value], kind="stable")]
    goals, slack, starts = share * sizes, TIE_TOLERANCE * sizes, np.cumsum(sizes) - sizes
    first = np.clip(np.ceil(goals - slack) - 1, 0, sizes - 1).astype(np.int64)
    second = first + ((first + 1 <= goals + slack) & (first < sizes - 1))
    low, high = (backend.to_host(values[order[backend.from_host(starts + place)]]) for place in (first, second))
    return np.where(first == second, low, low / 2 + high / 2)
