"""Surveys class scores: finds each position's best class and, for logits, the two numbers that give its log-softmax.

A score of -inf is a masked class. A position is valid if its highest score is finite and none is NaN. Each search
takes NaN to be the highest of all, so that looking at the best score checks the others too.

The best score's 1 stays out of the sum of exponentials, so that confident rows keep their digits. The order of that
sum depends on the number of classes, and not on the strides.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from ..._formulas.language import INFINITY, INLINE, shared
from ..view import Array
from .class_scores import BLOCK, Block, Scores
from .compiling import kernel, step
from .elements import BFLOAT16, FLOAT16, widen
from .intrinsics import add_in_any_order, as_float64, as_int32, as_int64, choose, fetch_ahead, multiply_add
from .maths import EXP2_HIGH, EXP2_LOW, EXPONENT_BIAS, MANTISSA_BITS, ROUNDER, positive_log1p
from .scratch import local_vector

INVALID = -1
LOWEST = float(np.finfo(np.float64).min)
STRIP = 512  # scores of a wide row that are searched, or summed, by one vector loop
PLANE_PIXELS = 256  # neighbouring pixels whose best scores are sought together

# log2(e) in two parts, whose sum has twice the digits.
LOG2_E_HIGH, LOG2_E_LOW = float.fromhex("0x1.715476p0"), 1.9259629911266175e-08
# Exponentials are summed times 2**HEADROOM, so that those below the normal numbers need no step of their own.
HEADROOM = 64
SCALE_ROUNDER = ROUNDER + EXPONENT_BIAS + HEADROOM  # leaves the biased exponent of the scale in the low bits
VANISHING = -(EXPONENT_BIAS + HEADROOM) / LOG2_E_HIGH  # here that exponent is 0, which makes the scale 0.0
UNSCALE = 2.0**-HEADROOM
EXP2 = (1.0, *EXP2_LOW, *EXP2_HIGH)  # 2**x on [-0.5, 0.5], from the constant term up


@shared
def _scaled_exp(x: float) -> float:
    """exp(x) * 2**HEADROOM for x <= 0, and exactly 0 for -inf. It takes two thirds of the steps of any exp."""
    x = choose(x > VANISHING, x, VANISHING)
    rounded = multiply_add(x, LOG2_E_HIGH, SCALE_ROUNDER)
    r = multiply_add(x, LOG2_E_LOW, multiply_add(x, LOG2_E_HIGH, SCALE_ROUNDER - rounded))
    square, even, odd = r * r, EXP2[10], EXP2[11]
    for power in (8, 6, 4, 2, 0):
        even, odd = multiply_add(even, square, EXP2[power]), multiply_add(odd, square, EXP2[power + 1])
    return multiply_add(odd, r, even) * as_float64(as_int64(rounded) << MANTISSA_BITS)


@shared
def adjusted(score: float, shift: float, log_total: float) -> float:
    """A logit's log-softmax, or any other score as it is. A masked one becomes `LOWEST`."""
    return choose(score - shift > LOWEST, score - shift, LOWEST) - log_total


def _height(score: Any) -> Any:
    """An integer that rises with the score, and is highest for NaN. A search for the largest float uses no vectors."""


@overload(_height, strict=False, jit_options=INLINE)
def _height_of(score: Any) -> Any:
    def of_bits(kind: Any, infinity: int) -> Any:
        sign = np.iinfo(kind).min
        magnitudes, lowering = ~sign, infinity + sign

        def height(bits: Any) -> Any:
            magnitude = kind(bits & magnitudes)
            # This moves -inf to the lowest integer, so that the NaNs below it wrap round to the top.
            return kind(choose(kind(bits) < 0, kind(-magnitude), magnitude) + lowering)

        return shared(height)

    if score in (FLOAT16, BFLOAT16):
        of_16 = of_bits(np.int16, 0x7C00 if score == FLOAT16 else 0x7F80)
        return lambda score: of_16(score)
    if score == types.float32:
        of_32 = of_bits(np.int32, 0x7F800000)
        return lambda score: of_32(as_int32(score))
    of_64 = of_bits(np.int64, 0x7FF << MANTISSA_BITS)
    return lambda score: of_64(as_int64(widen(score)))


@step
def _first_highest(cells: Array, start: int, stop: int) -> Any:
    """The place of the first highest score in a range. Only the strip that holds it is read twice."""
    highest, winner = _height(cells[np.uint64(start)]), start
    for strip in range(start, stop, STRIP):
        height = highest
        for place in range(np.uint64(strip), np.uint64(min(strip + STRIP, stop))):
            other = _height(cells[place])
            height = choose(other > height, other, height)
        highest, winner = height, choose(height > highest, strip, winner)
    size = min(STRIP, stop - winner)
    last = first = np.int32(size - 1)
    for i in range(size):
        found = choose(_height(cells[np.uint64(winner + i)]) == highest, np.int32(i), last)
        first = choose(found < first, found, first)
    return winner + first


@step
def _sum_scaled_exps(cells: Array, start: int, stop: int, shift: float, next_row: int) -> float:
    """The arithmetic hides the wait for the same columns of the next row, which are `next_row` places on."""
    total = 0.0
    for strip in range(start, stop, STRIP):
        size, subtotal = min(STRIP, stop - strip), 0.0
        fetch_ahead((cells,), strip + next_row, size)
        for place in range(np.uint64(strip), np.uint64(strip + size)):
            subtotal = add_in_any_order(subtotal, _scaled_exp(widen(cells[place]) - shift))
        total += subtotal
    return total


@step
def survey_wide(block: Block, count: int, scores: Scores, from_logits: bool) -> None:
    """Survey a block position by position, each while its scores are in the cache."""
    cells, next_row = scores.cells, scores.pixel_step if scores.pixels > 1 else scores.image_step
    for i in range(count):
        start, stop = block.places[i], block.places[i] + scores.classes
        best = _first_highest(cells, start, stop)
        top = widen(cells[np.uint64(best)])
        block.best[i] = best - start if abs(top) < INFINITY else INVALID
        if from_logits:
            rest = 0.0
            for low, high in ((start, best), (best + 1, stop)):
                rest += _sum_scaled_exps(cells, low, high, top, next_row)
            block.shifts[i], block.log_totals[i] = top, positive_log1p(rest * UNSCALE)


@shared
def _higher(score: float, column: int, top: float, best: Any) -> tuple[float, Any]:
    """The top score and its column, after one more column.

    A plain choice between an element and its replacement becomes a masked store, which is slow on AMD. So the column
    is kept as a maximum, since columns rise, and the score has 0.0 added.
    """
    score = choose(score < INFINITY, score, INFINITY)
    rival = choose(score > top, np.int32(column), np.int32(0))
    return choose(top > score, top, score) + 0.0, choose(rival > best, rival, best)


@step
def survey_narrow(block: Block, count: int, scores: Scores, from_logits: bool) -> None:
    """Survey a block class by class, in a copy that puts its positions side by side."""
    best, tops, log_totals, tile = block.best, block.shifts, block.log_totals, block.tile
    for i in range(count):
        best[i], tops[i], log_totals[i] = 0, -INFINITY, 0.0
    # Each column prefetches its share of the next block, which is one run of memory if the rows are dense.
    ahead, share_step = (BLOCK * scores.classes, BLOCK) if scores.class_step == 1 else (BLOCK, scores.class_step)
    for column in range(scores.classes):
        fetch_ahead((scores.cells,), block.places[0] + ahead + column * share_step, BLOCK)
        for i in range(count):
            tile[column, i] = widen(scores.cells[np.uint64(block.places[i] + column * scores.class_step)])
        for i in range(count):
            tops[i], best[i] = _higher(tile[column, i], column, tops[i], best[i])
    for i in range(count):
        best[i] = choose(abs(tops[i]) < INFINITY, best[i], np.int32(INVALID))
        tops[i] = choose(from_logits, tops[i], 0.0)
    if from_logits:
        for column in range(scores.classes):
            for i in range(count):
                log_totals[i] += _scaled_exp(choose(best[i] == np.int32(column), -INFINITY, tile[column, i] - tops[i]))
        for i in range(count):
            log_totals[i] = positive_log1p(log_totals[i] * UNSCALE)


@kernel
def best_in_planes(scores: Scores, out: Array) -> None:
    """Find only the best columns of some positions, where it is the pixels that are neighbours in memory."""
    tops, best, done = local_vector(PLANE_PIXELS, np.float64), local_vector(PLANE_PIXELS, np.int32), 0
    while done < out.size:
        image, pixel = (scores.first + done) // scores.pixels, (scores.first + done) % scores.pixels
        size = min(PLANE_PIXELS, out.size - done, scores.pixels - pixel)
        for i in range(size):
            best[i], tops[i] = 0, -INFINITY
        for column in range(scores.classes):
            start = scores.origin + image * scores.image_step + column * scores.class_step + pixel
            fetch_ahead((scores.cells,), start + PLANE_PIXELS, PLANE_PIXELS)
            for i in range(size):
                tops[i], best[i] = _higher(widen(scores.cells[np.uint64(start + i)]), column, tops[i], best[i])
        for i in range(size):
            out[np.uint64(done + i)] = choose(abs(tops[i]) < INFINITY, best[i], np.int32(INVALID))
        done += size
