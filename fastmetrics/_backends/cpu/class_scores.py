"""Reads class scores of shape (images, classes, pixels) a cache-sized piece at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._formulas.language import at_least, exp, log1p
from ..view import Array, View
from .compiling import kernel
from .elements import widen
from .intrinsics import add_in_any_order, choose
from .pieces import MIN_PIECE_ROWS, Rows, is_direct, readable
from .ranking.keys import key_dtype, key_of

PIECE_CELLS = 1 << 17
BLOCK = 256  # pixels whose best scores are sought together
LOWEST = float(np.finfo(np.float64).min)
NOT_FINITE = -1


class Piece(NamedTuple):
    """The scores of some positions: pixels `low` to `high` of each image in `scores`."""

    positions: slice
    scores: Array
    low: int
    high: int

    def as_rows(self) -> Array:
        """The scores with a row for each position."""
        return frozen(self.scores[:, :, self.low : self.high].transpose(0, 2, 1).reshape(-1, self.scores.shape[1]))


def frozen(array: Array) -> Array:
    """A scratch array, typed as the kernels' inputs are so that they are not compiled again for it."""
    array = np.ascontiguousarray(array).view()
    array.setflags(write=False)
    return array


def score_pieces(scores: View, positions: Rows) -> Iterator[Piece]:
    """Cut a range of positions into runs of whole images, and parts of one image."""
    (start, stop), (_, classes, pixels) = positions, scores.shape
    most = max(MIN_PIECE_ROWS, PIECE_CELLS // classes)
    while start < stop:
        image, low = divmod(start, pixels)
        images = max(1, min(most, stop - start) // pixels) if low == 0 else 1
        width = min(pixels - low, most, stop - start)
        data = scores.data[image : image + images]
        if width < pixels and not is_direct(scores):
            data, low = data[:, :, low : low + width], 0  # it has to be converted, so take no more than the piece
        yield Piece(slice(start, start + images * width), readable(scores, data), low, low + width)
        start += images * width


@kernel
def _best_in_rows(scores: Array, keys: Array, best: Array) -> None:
    """Integer keys are compared, because a search for the largest float does not vectorise."""
    for row in range(np.uint64(len(scores))):
        lowest, bad = key_of(scores[row, 0], keys), False
        for column in range(scores.shape[1]):
            key, score = key_of(scores[row, column], keys), widen(scores[row, column])
            lowest, bad = choose(key < lowest, key, lowest), bad | (score - score != 0.0)
        first = np.int32(scores.shape[1])
        for column in range(scores.shape[1]):
            found = choose(key_of(scores[row, column], keys) == lowest, np.int32(column), np.int32(scores.shape[1]))
            first = choose(found < first, found, first)
        best[row] = NOT_FINITE if bad else min(first, scores.shape[1] - 1)


@kernel
def _best_in_planes(scores: Array, low: int, high: int, best: Array) -> None:
    tops, checks = np.empty(BLOCK), np.empty(BLOCK)
    for image in range(len(scores)):
        for start in range(low, high, BLOCK):
            size = min(BLOCK, high - start)
            chosen = best[image * (high - low) + start - low :]
            tops[:size], checks[:size] = -np.inf, 0.0
            for column in range(scores.shape[1]):
                plane = scores[image, column, start:]
                for i in range(size):
                    score = widen(plane[i])
                    chosen[i] = choose(score > tops[i], np.int32(column), chosen[i])
                    tops[i] = choose(score > tops[i], score, tops[i])
                    checks[i] += score - score
            for i in range(size):
                chosen[i] = choose(checks[i] == 0.0, chosen[i], np.int32(NOT_FINITE))


def best_classes(piece: Piece, scores: View) -> Array:
    """The first column with each position's highest score, or `NOT_FINITE` if any of its scores is not finite."""
    best = np.empty(piece.positions.stop - piece.positions.start, np.int32)
    if piece.scores.shape[2] == 1:
        _best_in_rows(piece.as_rows(), np.empty(0, key_dtype(scores)), best)
    else:
        _best_in_planes(piece.scores, piece.low, piece.high, best)
    return frozen(best)


@kernel
def _log_softmax(logits: Array, best: Array, shifted: Array, powers: Array) -> None:
    """The best score's 1 stays out of the sum, so that confident rows keep their digits and their order."""
    for row in range(np.uint64(len(logits))):
        top = widen(logits[row, max(0, best[row])])
        for column in range(logits.shape[1]):
            shifted[row, column] = at_least(widen(logits[row, column]) - top, LOWEST)
    flat_shifted, flat_powers = shifted.reshape(-1), powers.reshape(-1)
    for cell in range(flat_shifted.size):  # one long loop uses vectors however few the classes are
        flat_powers[cell] = exp(flat_shifted[cell])
    for row in range(np.uint64(len(logits))):
        powers[row, max(0, best[row])] = rest = 0.0
        for column in range(logits.shape[1]):
            rest = add_in_any_order(rest, powers[row, column])
        flat_powers[row] = rest
    for row in range(np.uint64(len(logits))):
        flat_powers[row] = log1p(flat_powers[row])
    for row in range(np.uint64(len(logits))):
        for column in range(logits.shape[1]):
            shifted[row, column] -= flat_powers[row]


def log_softmax(logits: Array, best: Array) -> Array:
    """The float64 log-softmax of some rows, given their `best_classes`."""
    shifted, powers = np.empty((2, *logits.shape))
    _log_softmax(logits, best, shifted, powers)
    return frozen(shifted)


@kernel
def _pick(scores: Array, columns: Array, picked: Array) -> None:
    for row in range(len(scores)):
        picked[row] = widen(scores[row, max(0, columns[row])])


def best_probabilities(scores: Array, best: Array, from_logits: bool) -> Array:
    """The probability of each row's best class, given the rows' `best_classes`."""
    picked = np.empty(len(best))
    _pick(log_softmax(scores, best) if from_logits else scores, best, picked)
    return np.exp(picked) if from_logits else picked
