"""Ranks each segment once, for its areas without each bucket in turn. `_backends/left_out.py` has the method."""

import numpy as np

from ..._formulas.ranking import precision_at, run_discordance
from ..left_out import BUCKET_BITS, BUCKETS, MARK_BITS, POSITIVE, SEGMENT_SHIFT, LeftOutAreas, swept_areas
from ..protocol import BinaryLabels, Groups
from ..view import Array, View
from .compiling import kernel, step
from .elements import weight_at
from .intrinsics import choose
from .ordering import order_of, sort_in_place
from .pieces import Rows, even_split, pieces, split_rows
from .ranking.keys import key_dtype, key_of
from .scratch import local_vectors
from .threads import run_tasks

STRETCH_ROWS = 1 << 16
MAX_TASKS = 256


@kernel
def _write_keys(scores: Array, keys: Array) -> None:
    for row in range(keys.size):
        keys[row] = key_of(scores[row], keys)


def _keys(scores: View) -> Array:
    keys = np.empty(scores.shape, key_dtype(scores))

    def work(rows: Rows) -> None:
        start = rows[0]
        for (piece,) in pieces((scores,), rows):
            _write_keys(piece, keys[start : start + len(piece)])
            start += len(piece)

    run_tasks(work, split_rows(scores.shape))
    return keys


@kernel
def _write_words(ranks: Array, is_positive: Array, codes: Array, places: Array, words: Array) -> None:
    for row in range(words.size):
        place = places[np.uint32(codes[row])]
        marks = place & BUCKETS - 1 | is_positive[row] * POSITIVE
        words[row] = place >> BUCKET_BITS << SEGMENT_SHIFT | np.int64(ranks[row]) << MARK_BITS | marks


def _words(ranks: Array, is_positive: Array, codes: Array, places: Array) -> Array:
    words = np.empty(len(ranks), np.int64)

    def work(rows: Rows) -> None:
        own = slice(*rows)
        _write_words(ranks[own], is_positive[own], codes[own], places, words[own])

    run_tasks(work, split_rows(words.shape))
    return words


def _sorted_words(
    labels: BinaryLabels, scores: View, weight: View | None, codes: Array, places: Array
) -> tuple[Array, Array | None]:
    """The rows' words in order, and their weights. Where a word can hold all of a row, no row has to be looked up."""
    keys, is_positive = _keys(scores), (labels.view.values() == labels.positive).view(np.uint8)
    if keys.dtype == np.uint32 and weight is None:
        words = _words(keys, is_positive, codes, places)
        del keys, is_positive  # the sort needs room of its own
        return sort_in_place(words, MARK_BITS), None
    order = order_of(keys)
    keys, ranks = keys[order], np.zeros(len(keys), np.uint32)
    np.cumsum(keys[1:] != keys[:-1], out=ranks[1:])
    words = _words(ranks, is_positive[order], codes[order], places)
    if weight is None:
        return sort_in_place(words, MARK_BITS), None
    segments = (words >> SEGMENT_SHIFT).astype(np.min_scalar_type(places.max() >> BUCKET_BITS))
    by_segment = np.argsort(segments, kind="stable")  # NumPy takes a radix sort for such narrow integers
    return words[by_segment], weight.values()[order[by_segment]].astype(np.float64, copy=False)


@kernel
def _add_up(words: Array, weights: Array, edges: Array, totals: Array) -> None:
    for stretch in range(edges.size - 1):
        for row in range(np.uint64(edges[stretch]), np.uint64(edges[stretch + 1])):
            totals[stretch, np.uint8(words[row])] += weight_at(weights, row)


@step
def _add_to_the_others(lanes: Array, word: int, weight: float) -> None:
    bucket = word & BUCKETS - 1
    for lane in range(BUCKETS):
        lanes[lane] += choose(lane != bucket, weight, 0.0)


@kernel
def _sweep(words: Array, weights: Array, edges: Array, before: Array, scales: Array, areas: Array) -> None:
    fp, tp, fp_above, gains, discordance, precision_sum = local_vectors(6, BUCKETS)
    for stretch in range(edges.size - 1):
        row, stop, scale = edges[stretch], edges[stretch + 1], scales[stretch]
        for lane in range(BUCKETS):
            fp[lane], tp[lane] = before[stretch, 0, lane], before[stretch, 1, lane]
            discordance[lane] = precision_sum[lane] = 0.0
        while row < stop:
            run, end, marks = words[row] >> MARK_BITS, row + 1, words[row]
            while end < stop and words[end] >> MARK_BITS == run:
                end, marks = end + 1, marks | words[end]
            if not marks & POSITIVE:
                for tied in range(row, end):
                    _add_to_the_others(fp, words[tied], weight_at(weights, tied))
                row = end
                continue
            for lane in range(BUCKETS):
                fp_above[lane], gains[lane] = fp[lane], 0.0
            for tied in range(row, end):
                if words[tied] & POSITIVE:
                    _add_to_the_others(gains, words[tied], weight_at(weights, tied))
                else:
                    _add_to_the_others(fp, words[tied], weight_at(weights, tied))
            for lane in range(BUCKETS):
                tp[lane] += gains[lane]
                discordance[lane] += run_discordance(gains[lane], fp_above[lane] * scale, fp[lane] * scale)
                precision_sum[lane] += gains[lane] * precision_at(tp[lane], fp[lane])
            row = end
        for lane in range(BUCKETS):
            areas[stretch, 0, lane], areas[stretch, 1, lane] = discordance[lane], precision_sum[lane]


def _tasks(edges: Array) -> list[Rows]:
    """Ranges of stretches."""
    return even_split(len(edges) - 1, min(len(edges) - 1, MAX_TASKS, 1 + int(edges[-1]) // STRETCH_ROWS))


def rank_left_out(
    labels: BinaryLabels, scores: View, weight: View | None, cells: Groups, places: Array, above: Array | None = None
) -> LeftOutAreas:
    """See `Backend.rank_left_out`, and `swept_areas` for the rows `above` these."""
    words, weights = _sorted_words(labels, scores, weight, cells.codes.whole(), places)

    def add_up(edges: Array) -> Array:
        totals = np.zeros((len(edges) - 1, 2 * BUCKETS))
        run_tasks(lambda own: _add_up(words, weights, edges[own[0] : own[1] + 1], totals[own[0] :]), _tasks(edges))
        return totals.reshape(-1, 2, BUCKETS)

    def sweep(edges: Array, before: Array, scales: Array) -> Array:
        areas = np.empty(before.shape)

        def work(stretches: Rows) -> None:
            first, stop = stretches
            _sweep(words, weights, edges[first : stop + 1], before[first:], scales[first:], areas[first:])

        run_tasks(work, _tasks(edges))
        return areas

    segments = int(places.max() >> BUCKET_BITS) + 1
    return swept_areas(words, segments, STRETCH_ROWS, scores.backend, add_up, sweep, above)
