"""The two steps of a bootstrap resample: drawing its rows, and sweeping an existing ranking with their counts."""

import numpy as np

from ..._formulas.ranking import precision_at, run_discordance
from ..common import STRATUM, first_draws
from ..protocol import Areas, Curve
from ..view import Array, View
from .compiling import kernel
from .elements import widen
from .intrinsics import add_in_any_order, choose, high_product
from .pieces import whole
from .scratch import local_vector, local_vectors

BLOCK = 512
BLOCK_POINTS = BLOCK + 2  # with the last point of the block before, and one that is unfinished
# SplitMix64, which makes draw i from the seed and i alone.
STRIDE, MIX_1, MIX_2 = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


@kernel
def _draw(seed: int, firsts: Array, counts: Array) -> None:
    for stratum in range(firsts.size - 1):
        own = counts[stratum * STRATUM : (stratum + 1) * STRATUM]
        for i in range(np.uint64(firsts[stratum]), np.uint64(firsts[stratum + 1])):
            x = np.uint64(seed) + i * STRIDE
            x = (x ^ (x >> np.uint64(30))) * MIX_1
            x = (x ^ (x >> np.uint64(27))) * MIX_2
            own[high_product(x, np.uint64(own.size))] += 1


def draw(size: int, seed: int) -> Array:
    """See `Backend.draw`. The chance that one thing is picked 256 times is below 1 / 256!."""
    counts = np.zeros(size, np.uint8)
    _draw(seed, first_draws(size, seed), counts)
    return counts


@kernel
def _sweep(order: Array, marks: Array, weights: Array) -> tuple[float, float, float, float]:
    """A block's points are gathered first, so that the divisions can use vectors."""
    tps, fps = local_vectors(2, BLOCK_POINTS)
    gains, losses = local_vectors(2, BLOCK)
    gathered = local_vector(BLOCK, weights.dtype)
    tps[0] = fps[0] = 0.0
    tp = fp = discordance = precision_sum = 0.0
    for start in range(0, order.size, BLOCK):
        end, size, places, own_marks = np.uint64(1), min(BLOCK, order.size - start), order[start:], marks[start:]
        for i in range(size):  # a loop of nothing but loads keeps many cache misses in flight
            gathered[i] = weights[np.uint64(places[i])]
        for i in range(size):
            gains[i] = choose(own_marks[i] & 1 != 0, widen(gathered[i]), 0.0)
            losses[i] = widen(gathered[i]) - gains[i]
        for i in range(size):
            tp, fp = tp + gains[i], fp + losses[i]
            tps[end], fps[end] = tp, fp
            end += np.uint64(own_marks[i] >> 1)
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
