"""Sorts the rows of a piece by key, in the cache.

Two radix passes on the leading bits nearly always settle the order, and an insertion sort mends the
rest. An item is a row's number within the piece, with the bits being sorted above it.
"""

from typing import Any

import numpy as np

from ...._formulas.language import shared
from ...view import Array
from ..compiling import step
from ..intrinsics import bit_length, choose
from .runs import ONE, Piece

# Each pass clears and adds up a counter for every digit, so a few rows are sorted by narrower digits.
MIN_DIGIT_BITS, MAX_DIGIT_BITS = 8, 11
DIGITS = 1 << MAX_DIGIT_BITS
NUMBER_BITS = 32
MOVES_PER_ROW = 8  # after this much insertion work, all the bits are radix-sorted instead


@shared
def row_of(item: Any, piece: Piece) -> Any:
    """Where an item's key is. The positives are numbered first."""
    number, positives = np.int64(np.uint32(item)), piece[3] - piece[2]
    return np.uint64(number + choose(number < positives, piece[2], piece[0] - positives))


@step
def _sort_window(
    keys: Array, piece: Piece, rows: int, low: Any, shift: int, digit_bits: int, items: Array, digits: Array
) -> None:
    """Stably sort the items by the two digits of their keys that start at bit `shift`."""
    second = np.uint64(1 << digit_bits)  # where the second digit's counters start
    mask = second - ONE
    for digit in range(second + second):
        digits[digit] = 0
    for i in range(rows):
        item = items[0, i]
        window = (keys[row_of(item, piece)] - low) >> np.uint64(shift)
        items[0, i] = window << np.uint64(NUMBER_BITS) | np.uint64(np.uint32(item))
        digits[window & mask] += 1
        digits[second + (window >> np.uint64(digit_bits) & mask)] += 1
    for turn in range(2):
        place, first = np.uint64(0), np.uint64(turn << digit_bits)
        for slot in range(first, first + second):
            digits[slot], place = place, place + digits[slot]
        for i in range(rows):
            item = items[turn, i]
            slot = first + (item >> np.uint64(NUMBER_BITS + turn * digit_bits) & mask)
            items[1 - turn, digits[slot]] = item
            digits[slot] += 1


@step
def _finish_by_insertion(keys: Array, piece: Piece, rows: int, items: Array) -> bool:
    """Put nearly sorted items in order. False if that takes too long."""
    moves = 0
    for i in range(rows):
        place, item = np.uint64(i), items[0, i]
        key = np.uint64(keys[row_of(item, piece)])
        while place > 0 and items[1, place - ONE] > key:
            items[0, place], items[1, place] = items[0, place - ONE], items[1, place - ONE]
            place -= ONE
            moves += 1
        items[0, place], items[1, place] = item, key
        if moves > MOVES_PER_ROW * rows:
            break
    return moves <= MOVES_PER_ROW * rows


@step
def sort_rows(keys: Array, piece: Piece, rows: int, low: Any, high: Any, items: Array, digits: Array) -> None:
    """Sort the piece's first `rows` rows, leaving their items in ``items[0]`` and keys in ``items[1]``."""
    for i in range(rows):
        items[0, i] = i
    bits = bit_length(high - low)
    digit_bits = min(max(bit_length(rows), MIN_DIGIT_BITS), MAX_DIGIT_BITS)
    lowest_bit = max(0, bits - 2 * digit_bits)
    while True:
        for shift in range(lowest_bit, bits, 2 * digit_bits):
            _sort_window(keys, piece, rows, low, shift, digit_bits, items, digits)
        if _finish_by_insertion(keys, piece, rows, items):
            return
        lowest_bit = 0
