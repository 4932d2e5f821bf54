"""Counts of pairs stay exact where float64 and int64 would not."""

import numpy as np

from fastmetrics._aggregations.areas.ranks import Ranks
from fastmetrics._backends.common import exact_discordance
from fastmetrics._backends.cpu.backend import CPU
from fastmetrics._backends.protocol import Curve


def test_discordance_stays_exact_past_64_bits():
    n = 10**13 + 1
    ranks = Ranks(
        Curve(np.array([0.0, 0, 2, 1, 0]), np.array([0.0, 0, 3, n, 0]), np.array([0.0, 0, n, n, 0])), CPU, True
    )
    assert ranks.areas()[0].discordance == 3 * n + 2 * n * (n - 3)
    assert exact_discordance(-1, 2.0**64) == 2**64 - 1
