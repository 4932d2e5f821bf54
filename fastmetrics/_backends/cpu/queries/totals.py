"""Adds up the terms of a measure over the sorted hits in a room."""

from typing import Any

import numpy as np

from ...._formulas import queries as formulas
from ...view import Array
from .. import maths  # noqa: F401  (implements the formulas' primitives)
from ..compiling import step
from ..intrinsics import as_float64
from .candidates import HIT_GRADES, HIT_KEYS, IDEAL_KEYS, THROUGH, TIED

LIMB = 2.0**31  # so many bits of each of 2**31 gains add up within an int64
FIRST_DISCOUNTS = formulas.discount(np.arange(1.0, 1025.0))  # their logarithms would be a fifth of a short query's time


@step
def _discount(rank: int) -> Any:
    return FIRST_DISCOUNTS[rank - 1] if rank <= FIRST_DISCOUNTS.size else formulas.discount(float(rank))


@step
def _gain(kind: int, grade: int, top: int) -> float:
    if kind == formulas.NDCG:
        return float(formulas.linear_gain(as_float64(grade), as_float64(top)))
    return float(formulas.exponential_gain(as_float64(grade), as_float64(top)))


@step
def _run_gain(kind: int, room: Array, first: int, last: int) -> float:
    """The total gain of a run's hits. Their shares of the best one are added as integers, which commute exactly."""
    top, best = -room[IDEAL_KEYS, 0], room[HIT_GRADES, first]
    for hit in range(first + 1, last):
        best = max(best, room[HIT_GRADES, hit])
    largest = _gain(kind, best, top)
    if last - first == 1 or largest == 0.0:
        return largest
    high = low = 0
    for hit in range(first, last):
        share = _gain(kind, room[HIT_GRADES, hit], top) / largest * LIMB
        high += int(share)
        low += int((share - int(share)) * LIMB)
    return largest * ((high + low / LIMB) / LIMB)


@step
def _first_hit_total(kind: int, k: float, above: float, tied: float, hits: float) -> float:
    total, missed, rank = 0.0, 1.0, above + 1.0
    while rank <= k and missed > 2.0**-200:  # later ranks add nothing, and subnormal chances would be slow
        total += formulas.first_hit_term(kind, k, rank, above, tied, hits, missed)
        missed *= formulas.miss_chance(rank, above, tied, hits)
        rank += 1.0
    return total


@step
def ranked_total(kind: int, k: float, room: Array, first: Any, stop: int) -> Any:
    """The total of a measure's terms over a range of hits that holds whole runs."""
    total = 0.0
    while first < stop:
        last = first + 1
        while last < stop and room[HIT_KEYS, last] == room[HIT_KEYS, first]:
            last += 1
        hits, above = float(last - first), float(first + room[THROUGH, first] - room[TIED, first])
        tied = hits + room[TIED, first]
        if above >= k:
            break
        ranks = range(int(above) + 1, int(min(above + tied, k)) + 1)
        if kind <= formulas.EXPONENTIAL_NDCG:
            discounts = 0.0
            for rank in ranks:
                discounts += _discount(rank)
            total += _run_gain(kind, room, first, last) / tied * discounts
        elif kind <= formulas.CAPPED_AVERAGE_PRECISION:
            for rank in ranks:
                total += formulas.precision_term(float(rank), above, tied, float(first), hits)
        elif kind <= formulas.RECALL:
            total += formulas.hits_within(k, above, tied, hits)
        else:
            return _first_hit_total(kind, k, above, tied, hits) if first == 0 else 0.0
        first = last
    return total


@step
def ideal_total(kind: int, k: float, room: Array, first: Any, stop: int) -> Any:
    """The DCG of a range of the ideal ranking, or 0 for a measure that needs none."""
    total = 0.0
    if kind <= formulas.EXPONENTIAL_NDCG:
        for place in range(first, int(min(float(stop), k))):
            total += _gain(kind, -room[IDEAL_KEYS, place], -room[IDEAL_KEYS, 0]) * _discount(place + 1)
    return total
