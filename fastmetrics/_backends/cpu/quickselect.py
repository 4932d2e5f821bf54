"""Finds the quantile of each row of a matrix, or of each group, by quickselect.

Each round weighs the values on either side of a pivot with vectors, and keeps only the side that holds the answer,
without a branch. That is several times as fast as NumPy's partition on Zen 4, and it also takes weights.
"""

from math import inf, nan
from typing import Any

import numpy as np

from ..view import Array
from .compiling import kernel, step
from .elements import weight_at
from .intrinsics import add_in_any_order, choose

# Pivots are drawn by a linear congruential generator, so that no usual order of the values makes many rounds.
MULTIPLIER, INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
HALF_WORD = np.uint64(32)
BLOCK = np.uint64(256)  # plain sums of more weights than this could round by more than the slack of a tie


@step
def _draw(values: Array, size: Any, state: Any) -> tuple[float, Any]:
    """One of the first `size` values, of which there are fewer than 2**32, and the generator's next state."""
    state = state * MULTIPLIER + INCREMENT
    return values[(state >> HALF_WORD) * size >> HALF_WORD], state


@step
def _pivot(values: Array, size: Any, state: Any) -> tuple[float, Any]:
    """The median of three drawn values, and the generator's next state."""
    first, state = _draw(values, size, state)
    second, state = _draw(values, size, state)
    third, state = _draw(values, size, state)
    low, high = choose(first < second, first, second), choose(first < second, second, first)
    return choose(third < low, low, choose(third < high, third, high)), state


@step
def _add_compensated(total: float, excess: float, term: float) -> tuple[float, float]:
    """Kahan's summation: the new total, and how much too large its rounding has left it."""
    corrected = term - excess
    new_total = total + corrected
    return new_total, (new_total - total) - corrected


@step
def _weigh(values: Array, weights: Array, size: Any, pivot: float) -> tuple[float, float]:
    """The weight of the values that are below a pivot, and of those that are not above it."""
    below = not_above = below_excess = not_above_excess = 0.0
    for start in range(np.uint64(0), size, BLOCK):
        block_below = block_not_above = 0.0
        for offset in range(min(BLOCK, size - start)):
            value, weight = values[start + offset], weight_at(weights, start + offset)
            block_below = add_in_any_order(block_below, choose(value < pivot, weight, 0.0))
            block_not_above = add_in_any_order(block_not_above, choose(value > pivot, 0.0, weight))
        below, below_excess = _add_compensated(below, below_excess, block_below)
        not_above, not_above_excess = _add_compensated(not_above, not_above_excess, block_not_above)
    return below, not_above


@step
def _keep_side(values: Array, weights: Array, size: Any, pivot: float, sign: float) -> Any:
    """Move to the front the values above a pivot, or with a sign of -1 those below it. Returns their number."""
    kept = np.uint64(0)
    for i in range(size):
        value = values[i]
        values[kept] = value
        if weights is not None:
            weights[kept] = weights[i]
        kept += np.uint64(sign * value > sign * pivot)
    return kept


@step
def _select(values: Array, weights: Array, goal: float, slack: float) -> float:
    """The first value at which the running weight reaches a goal, or the midpoint to the next if it just does."""
    size, state = np.uint64(values.size), INCREMENT
    passed = 0.0  # the weight of the values that were dropped for being too low
    next_value, has_next = inf, False  # the least value that was dropped for being too high
    while True:
        pivot, state = _pivot(values, size, state)
        below, not_above = _weigh(values, weights, size, pivot)
        is_lower = (below > 0.0) & (passed + below >= goal - slack)
        size = _keep_side(values, weights, size, pivot, choose(is_lower, -1.0, 1.0))
        next_value, has_next = choose(is_lower, pivot, next_value), has_next | is_lower
        passed = choose(is_lower, passed, passed + not_above)
        if not is_lower and (passed >= goal - slack or size == 0):
            break
    if passed > goal + slack or not (size or has_next):
        return pivot
    for i in range(size):
        next_value = choose(values[i] < next_value, values[i], next_value)
    return pivot / 2 + next_value / 2


@kernel
def select_in_rows(values: Array, weights: Array, goal: float, slack: float, room: Array, found: Array) -> None:
    """`_select` in each row of a matrix, which is overwritten. Any weights are positive, and `room` is as long."""
    for row in range(len(values)):
        if weights is not None:
            for i in range(weights.size):
                room[i] = weights[i]
        found[row] = _select(values[row], room, goal, slack)


@kernel
def select_in_groups(values: Array, weights: Array, edges: Array, q: float, tolerance: float, found: Array) -> None:
    """The q-quantile of the values between each two edges, which are overwritten. Any weights are positive."""
    for group in range(found.size):
        start, stop = edges[group], edges[group + 1]
        if start == stop:
            found[group] = nan
        elif weights is None:
            goal = q * (stop - start)
            found[group] = _select(values[start:stop], None, goal, tolerance * goal)
        else:
            goal = q * _weigh(values[start:stop], weights[start:stop], np.uint64(stop - start), inf)[1]
            found[group] = _select(values[start:stop], weights[start:stop], goal, tolerance * goal)
