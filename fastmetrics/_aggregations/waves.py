"""What the aggregations share that must bring rows together across batches: samples, ranges and waves.

A sample of the values gives bounds that cut them into ranges of about equal size, so that no task gets more than a few
million rows. The tasks go in waves that fit the engine's room, and the batches are made anew for each wave.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any
from zlib import crc32

import numpy as np

from .._backends.view import Array
from .interface import Engine, Held

RANGE_ROWS = 1 << 22
SAMPLES_PER_RANGE = 128
SEED_ROWS = 64


def sampled_places(values: Array) -> Array:
    """The places of a random few of some values."""
    # The seed comes from the rows, so that results repeat and yet batches of one size are not sampled alike.
    generator = np.random.default_rng([len(values), crc32(values[:SEED_ROWS].tobytes())])
    return generator.choice(len(values), generator.poisson(len(values) * SAMPLES_PER_RANGE / RANGE_ROWS))


def sizes_in_ranges(sampled_groups: Array, groups: int) -> Array:
    """About how many ranges each group's rows would fill."""
    return np.bincount(sampled_groups, minlength=groups) / SAMPLES_PER_RANGE


def bounds_of(sample: Array) -> Array:
    """The rising bounds between the ranges. Any value that is common becomes one."""
    return np.unique(np.sort(sample)[SAMPLES_PER_RANGE::SAMPLES_PER_RANGE])


def ranges_per_wave(engine: Engine, row_bytes: float) -> int:
    """How many ranges fit in one exchange."""
    return max(1, int(engine.room / RANGE_ROWS / row_bytes))


def pieces_by_bucket(buckets: Array, wave: range, take: Callable[[Array], Any]) -> list[Any]:
    """For each bucket of a wave, what a function makes of the places of its rows, or None if it has none."""
    places = np.flatnonzero((buckets >= wave.start) & (buckets < wave.stop))
    own = (buckets[places] - wave.start).astype(np.min_scalar_type(len(wave)))
    order = places[np.argsort(own, kind="stable")]  # NumPy takes a radix sort for such narrow integers
    edges = np.cumsum([0, *np.bincount(own, minlength=len(wave))])
    return [take(order[start:stop]) if stop > start else None for start, stop in pairwise(edges)]


def exchange_in_waves(
    engine: Engine, deal: Callable[[range, Any], list[Any]], joins: Sequence[Callable[[list[Any]], Any]], per_wave: int
) -> list[Held]:
    """`Engine.exchange` for a few joins at a time. `deal` is told their numbers."""
    waves = [range(len(joins))[start : start + per_wave] for start in range(0, len(joins), per_wave)]
    return [held for wave in waves for held in engine.exchange(partial(deal, wave), joins[wave.start : wave.stop])]
