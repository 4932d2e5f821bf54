"""Weighs the tuples that formulas return, and sums `neg_log` terms with few logarithms.

A `neg_log` stays a pair, its probability and its weight, until a kernel sets it aside or settles it.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from ..._formulas.language import INLINE, log, neg_log, weighed
from ..view import Array
from .compiling import step
from .elements import to_float
from .intrinsics import add_in_any_order

FACTORS = 16  # probabilities of at least 2**-60 whose product is still a normal number
MIN_MEAN = 2.0**-9  # each product rounds by 2**-53, which would show in a smaller mean loss
RUN = 384  # single logarithms are added up this many at a time, which bounds the rounding without vectors too

_PAIR = types.UniTuple(types.float64, 2)


@overload(neg_log, strict=False, jit_options=INLINE)
def _neg_log(probability: Any) -> Any:
    return lambda probability: (probability, 1.0)


@intrinsic
def _weigh_each(_: Any, terms: Any, counts: Any, weight: Any) -> Any:
    result = types.Tuple([_PAIR if kind == _PAIR else types.float64 for kind in terms])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def weigh(value: Any, kind: Any) -> Any:
            if kind != _PAIR:
                product = builder.fmul(to_float(context, builder, value, kind), arguments[2])
                return builder.select(arguments[1], product, product.type(0.0))
            probability, own = cgutils.unpack_tuple(builder, value, 2)
            pair = probability, builder.fmul(own, arguments[2])
            return context.make_tuple(builder, _PAIR, [builder.select(arguments[1], x, x.type(1.0)) for x in pair])

        values = cgutils.unpack_tuple(builder, arguments[0], len(terms))
        return context.make_tuple(builder, result, list(map(weigh, values, terms)))

    return result(terms, types.boolean, types.float64), generate


@overload(weighed, strict=False, jit_options=INLINE)
def _weighed(terms: Any, counts: Any, weight: Any) -> Any:
    return lambda terms, counts, weight: _weigh_each(terms, counts, weight)


@step
def _weighed_neg_log(probability: float, weight: float) -> float:
    return (probability - probability - log(probability)) * weight  # the difference carries a NaN past `log`


def set_aside(terms: Any, weight: float, aside: Array, index: int) -> Any:
    """The terms with 0 for any `neg_log`, and its place or else -1. Its pair goes to a column of `aside`."""


@overload(set_aside, strict=False, jit_options=INLINE)
def _set_aside(terms: Any, weight: Any, aside: Any, index: Any) -> Any:
    if _PAIR not in list(terms):
        return lambda terms, weight, aside, index: (terms, -1)
    place = list(terms).index(_PAIR)
    after = place + 1

    def move(terms: Any, weight: Any, aside: Any, index: Any) -> Any:
        aside[0, np.uint64(index)], aside[1, np.uint64(index)] = terms[place][0], terms[place][1] * weight
        return terms[:place] + (0.0,) + terms[after:], place

    return move


def settled(terms: Any) -> Any:
    """The terms with any `neg_log` as a number."""


@overload(settled, strict=False, jit_options=INLINE)
def _settled(terms: Any) -> Any:
    if _PAIR not in list(terms):
        return lambda terms: terms
    place = list(terms).index(_PAIR)
    after = place + 1
    return lambda terms: terms[:place] + (_weighed_neg_log(terms[place][0], terms[place][1]),) + terms[after:]


@step
def total_neg_log(aside: Array, size: int) -> float:
    """The sum of the first `size` pairs that were set aside."""
    probabilities, weights, total, is_weighted = aside[0], aside[1], 0.0, False
    for i in range(size):
        is_weighted |= weights[i] != 1.0
    stride = 0 if is_weighted else size // FACTORS
    for i in range(stride):
        product = 1.0
        for factor in range(FACTORS):
            product *= probabilities[np.uint64(i + factor * stride)]
        total = add_in_any_order(total, _weighed_neg_log(product, 1.0))
    done = stride * FACTORS
    if total < MIN_MEAN * done:
        total, done = 0.0, 0
    for start in range(done, size, RUN):
        subtotal = 0.0
        for i in range(np.uint64(start), np.uint64(min(start + RUN, size))):
            subtotal = add_in_any_order(subtotal, _weighed_neg_log(probabilities[i], weights[i]))
        total += subtotal
    return total
