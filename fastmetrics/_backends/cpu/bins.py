"""Totals the rows of a binary problem in bins of their probabilities."""

import numpy as np

from ..protocol import BinaryLabels
from ..view import Array, View
from .compiling import kernel
from .elements import as_label, weight_at, widen
from .intrinsics import read_once
from .pieces import Rows, pieces, split_rows
from .ranking.slots import INVALID, label_arguments, row_flags
from .threads import run_tasks

BLOCK = 4096  # rows are added up in blocks, so that rounding errors hardly grow with their number
STEPS = 1 << 12  # of the index that starts each search; a power of two, so that scaling by it is exact


@kernel
def _add_rows(
    labels: Array, scores: Array, weights: Array, positive: int, negative: int, strict: bool,
    edges: Array, index: Array, block: Array, totals: Array,
) -> bool:  # fmt: skip
    """False for a bad row. ``index[i]`` is the bin of i / `steps`, and `block` starts and ends as zeros."""
    block_rows, steps = max(BLOCK, 4 * len(totals)), index.size - 2
    for start in range(0, scores.size, block_rows):
        rows = range(np.uint64(start), np.uint64(min(start + block_rows, scores.size)))
        valid = True
        for row in rows:
            flags = row_flags(as_label(labels[row]), scores[row], weight_at(weights, row), positive, negative, strict)
            valid &= (flags & INVALID == 0) & (widen(scores[row]) >= 0.0) & (widen(scores[row]) <= 1.0)
        if not valid:
            return False
        for row in rows:
            score, weight = widen(read_once(scores, row)), weight_at(weights, row)
            if not 0.0 <= score <= 1.0:  # it has changed since the check
                return False
            step = np.uint64(np.int64(score * steps))
            low, high = index[step], index[step + np.uint64(1)]
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if edges[middle] < score else (low, middle)
            place = np.uint64(low)
            block[place, 0] += weight
            block[place, 1] += weight * (as_label(labels[row]) == positive)
            block[place, 2] += weight * score
        for entry in range(len(totals)):
            for column in range(3):
                totals[entry, column] += block[entry, column]
                block[entry, column] = 0.0
    return True


def sum_bins(labels: BinaryLabels, scores: View, weight: View | None, edges: Array) -> Array | None:
    """See `Backend.sum_bins`."""
    steps, shape = min(STEPS, 1 << scores.shape[0].bit_length()), (len(edges) + 1, 3)
    index = np.searchsorted(edges, np.arange(steps + 2) / steps)
    arguments = *label_arguments(labels), np.ascontiguousarray(edges), index

    def work(rows: Rows) -> Array | None:
        block, totals = np.zeros(shape), np.zeros(shape)
        for piece in pieces((labels.view, scores, weight), rows):
            if not _add_rows(*piece, *arguments, block, totals):
                return None
        return totals

    partials = run_tasks(work, split_rows(scores.shape, 3 * shape[0]))
    return None if any(totals is None for totals in partials) else np.array(partials).sum(axis=0)
