"""Where a threshold that is a float64 probability can cut some logits.

An evaluator's threshold is a probability even for logits, and is compared with them as its own logit. Probabilities
near 1 are far apart as logits, and none has a finite logit above 37, so not every cut can be expressed.
"""

from math import exp, inf, log, log1p, nan

import numpy as np

from ..view import Array
from .compiling import kernel, step
from .intrinsics import as_float64, as_int64

ABOVE_ALL = 40.0  # no threshold below 1 has so high a logit
BITS_OF_ONE = 0x3FF0000000000000  # floats from 0 to 1 are in the order of their bits


@step
def logit_of(probability: float) -> float:
    """The least logit that a threshold takes for positive."""
    if probability == 0 or probability == 1:
        return inf if probability else -inf
    return log(probability) - log1p(-probability)


@step
def _highest_threshold(logit: float) -> float:
    """The highest threshold that takes a finite logit for positive. It is bracketed from the sigmoid outwards."""
    low = high = as_int64(1 / (1 + exp(-logit)))
    reach = 1
    while logit_of(as_float64(low)) > logit or logit_of(as_float64(high)) <= logit:
        low, high, reach = max(low - reach, 0), min(high + reach, BITS_OF_ONE), 2 * reach
    while high - low > 1:
        middle = low + (high - low) // 2
        if logit_of(as_float64(middle)) <= logit:
            low = middle
        else:
            high = middle
    threshold: float = as_float64(low)
    return threshold


@kernel
def _cut(positives: Array, negatives: Array, thresholds: Array) -> None:
    for i in range(thresholds.size):
        threshold = _highest_threshold(min(positives[i], ABOVE_ALL))
        thresholds[i] = threshold if negatives[i] < logit_of(threshold) or negatives[i] == -inf else nan


def thresholds_between(positives: Array, negatives: Array) -> Array:
    """For some logits, the highest threshold that takes each for positive, or NaN if it takes a lower one too.

    Where there is no lower one, that is -inf.
    """
    thresholds = np.empty(len(positives))
    _cut(positives.astype(np.float64), negatives.astype(np.float64), thresholds)
    return thresholds
