"""The two steps of a bootstrap resample: drawing its rows, and sweeping an existing ranking with their counts."""

import numpy as np

from ..._formulas.ranking import precision_at, run_discordance
from ..protocol import Areas, Curve
from ..view import Array, View
from .compiling import kernel
from .elements import weight_at
from .intrinsics import add_in_any_order, high_product
from .pieces import whole

BLOCK = 512
# SplitMix64, which makes draw i from the seed and i alone.
STRIDE, MIX_1, MIX_2 = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


@kernel
def _draw(seed: int, counts: Array) -> None:
    mixed = np.empty(BLOCK, np.uint64)
    for start in range(0, counts.size, BLOCK):
        size = min(BLOCK, counts.size - start)
        for i in range(size):
            x = np.uint64(seed) + np.uint64(start + i) * STRIDE
            x = (x ^ (x >> np.uint64(30))) * MIX_1
            x = (x ^ (x >> np.uint64(27))) * MIX_2
            mixed[i] = x ^ (x >> np.uint64(31))
        for i in range(size):
            counts[high_product(mixed[i], np.uint64(counts.size))] += 1


def draw(size: int, seed: int) -> Array:
    """See `Backend.draw`. The chance that one thing is picked 256 times is below 1 / 256!."""
    counts = np.zeros(size, np.uint8)
    _draw(seed, counts)
    return counts


@kernel
def _sweep(order: Array, marks: Array, weights: Array) -> tuple[float, float, float, float]:
    """A block's points are gathered first, so that the divisions can use vectors."""
    tps, fps = np.zeros(BLOCK + 2), np.zeros(BLOCK + 2)
    tp = fp = discordance = precision_sum = 0.0
    for start in range(0, order.size, BLOCK):
        end = np.uint64(1)
        for row in range(np.uint64(start), np.uint64(min(start + BLOCK, order.size))):
            weight = weight_at(weights, order[row])
            gain = weight * (marks[row] & 1)
            tp, fp = tp + gain, fp + (weight - gain)
            tps[end], fps[end] = tp, fp
            end += np.uint64(marks[row] >> 1)
        for i in range(np.int64(end) - 1):
            gain = tps[i + 1] - tps[i]
            discordance = add_in_any_order(discordance, run_discordance(gain, fps[i], fps[i + 1]))
            precision_sum = add_in_any_order(precision_sum, gain * precision_at(tps[i + 1], fps[i + 1]))
        tps[0], fps[0] = tps[np.int64(end) - 1], fps[np.int64(end) - 1]
    return tp, fp, discordance, precision_sum


def sweep_areas(order: Array, marks: Array, weight: View) -> Areas:
    """See `Backend.sweep_areas`."""
    return Areas(*_sweep(order, marks, *whole(weight)))


def sweep_curve(order: Array, marks: Array, weight: View) -> Curve:
    """See `Backend.sweep_curve`."""
    weights, ends = weight.values()[order].astype(np.float64), np.flatnonzero(marks >> 1)
    gains = weights * (marks & 1)
    tp, fp = (np.concatenate([[0.0, 0.0], side.cumsum()[ends], [0.0]]) for side in (gains, weights - gains))
    return Curve(tp, tp, fp)
