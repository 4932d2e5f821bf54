"""What both back ends share of `Backend.rank_left_out`.

Each row becomes an int64 word: its segment, then a 32-bit number that rises as its score falls, and then its marks,
which are its class and its bucket. The sorted words are cut into stretches, none of which splits a run of tied scores
or holds two segments. A stretch is swept once, with a lane for each bucket that counts the rows of all the others.
Nothing is ever subtracted, so a bucket may outweigh the rest by any factor.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .view import Array

BUCKET_BITS = 6
BUCKETS = 1 << BUCKET_BITS
POSITIVE = BUCKETS  # the mark of a positive row
MARK_BITS = 8
SEGMENT_SHIFT = MARK_BITS + 32
MAX_EXPONENT = 1000  # of a scale, which must itself stay finite


class LeftOutAreas(NamedTuple):
    """The first four fields of `Areas`, as host arrays of shape (segments, `BUCKETS`)."""

    positives: Array
    negatives: Array
    discordance: Array
    precision_sum: Array
    scale: Array  #: a power of two, by which the negatives' weights are multiplied in the discordance


def _of_the_others(totals: Array) -> Array:
    """For each bucket along the last axis, the sum of those before it and of those after it."""
    others = np.zeros(totals.shape)
    others[..., 1:] = totals[..., :-1].cumsum(axis=-1)
    others[..., :-1] += totals[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return others


def _before_each(totals: Array, firsts: Array) -> Array:
    """For each stretch, the totals of the earlier ones in its segment. Few segments have more than one."""
    before, stops = np.zeros(totals.shape), np.append(firsts[1:], len(totals))
    are_long = stops - firsts > 1
    for first, stop in zip(firsts[are_long].tolist(), stops[are_long].tolist(), strict=True):
        before[first + 1 : stop] = totals[first : stop - 1].cumsum(axis=0)
    return before


def swept_areas(
    words: Array,
    segments: int,
    stretch_rows: int,
    backend: Any,
    add_up: Callable[[Array], Array],
    sweep: Callable[[Array, Array, Array], Array],
    above: Array | None = None,
) -> LeftOutAreas:
    """The areas of some sorted words, from a back end's two loops over the stretches between some edges.

    Both give host arrays of shape (stretches, 2, `BUCKETS`). `add_up` has the weight of each bucket's negatives and
    positives. `sweep` is also given each lane's such totals before the stretch, and the stretch's scale. It has each
    lane's discordance and precision sum.

    If the words are one range of the scores, `above` has each segment's totals of the higher ones, as `add_up` would.
    Those then count among the positives and negatives, but add nothing of their own to the two areas.
    """
    cuts = backend.to_host(words[::stretch_rows].copy()) >> MARK_BITS << MARK_BITS
    segment_starts = np.arange(segments + 1) << SEGMENT_SHIFT
    bounds = np.union1d(segment_starts, cuts)
    edges = backend.xp.searchsorted(words, backend.from_host(bounds))
    firsts = np.searchsorted(bounds, segment_starts[:-1])
    totals = _of_the_others(add_up(edges))
    above = np.zeros((segments, 2, BUCKETS)) if above is None else _of_the_others(above)
    negatives, positives = (above + np.add.reduceat(totals, firsts)).transpose(1, 0, 2)
    scales = np.ldexp(1.0, -np.frexp(negatives.max(axis=1))[1].clip(-MAX_EXPONENT, MAX_EXPONENT))
    of_stretches = bounds[:-1] >> SEGMENT_SHIFT
    areas = sweep(edges, above[of_stretches] + _before_each(totals, firsts), scales[of_stretches])
    discordance, precision_sum = np.add.reduceat(areas, firsts).transpose(1, 0, 2)
    return LeftOutAreas(positives, negatives, discordance, precision_sum, scales[:, None].repeat(BUCKETS, axis=1))
