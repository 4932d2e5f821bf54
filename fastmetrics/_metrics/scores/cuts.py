"""Where a threshold that is a float64 probability can cut some logits.

An evaluator's threshold is a probability even for logits, and is compared with them as its own logit. Probabilities
near 1 are far apart as logits, and none has a finite logit above 37, so not every cut can be expressed.
"""

from bisect import bisect_right
from math import nextafter
from struct import pack, unpack

import numpy as np

from ..._backends.view import Array
from ..._tasks.binary import logit_of

#: Floats from 0 to 1 are in the order of their bits.
_BITS_OF_PROBABILITIES = range(unpack("q", pack("d", 1.0))[0] + 1)


def _from_bits(bits: int) -> float:
    number: float = unpack("d", pack("q", bits))[0]
    return number


def threshold_between(positive: float, negative: float | None) -> float | None:
    """The highest threshold that takes one logit for positive, unless it takes a lower one for positive too."""
    too_high = bisect_right(_BITS_OF_PROBABILITIES, positive, key=lambda bits: logit_of(_from_bits(bits)))
    threshold = _from_bits(too_high - 1)
    return threshold if negative is None or negative < logit_of(threshold) else None


def are_within_reach(logits: Array) -> Array:
    """For some falling logits, whether the gap below each reaches into the range that thresholds have as logits."""
    lowest, highest = logit_of(nextafter(0.0, 1.0)), logit_of(nextafter(1.0, 0.0))
    wide = logits.astype(np.float64)
    return np.append((wide[:-1] >= lowest) & (wide[1:] < highest), True)
