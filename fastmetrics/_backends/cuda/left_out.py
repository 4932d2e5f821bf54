"""Ranks each segment once, for its areas without each bucket in turn. `_backends/left_out.py` has the method."""

from functools import cache

import numpy as np

from ..._errors import input_changed
from ..._formulas.language import Terms, Value
from ..._formulas.ranking import precision_at, run_discordance
from ..left_out import BUCKET_BITS, BUCKETS, MARK_BITS, POSITIVE, SEGMENT_SHIFT, LeftOutAreas, swept_areas
from ..protocol import BinaryLabels, Groups
from ..view import Array, View
from .downloading import download
from .launching import Gpu
from .placements import marked_keys
from .programs import BLOCK, program
from .tracer import trace

STRETCH_ROWS = 1 << 13


def _run_areas(gain: Value, tp: Value, fp_above: Value, fp: Value, scale: Value) -> Terms:
    return run_discordance(gain, fp_above * scale, fp * scale), gain * precision_at(tp, fp)


@cache
def _program() -> str:
    rules = trace(_run_areas, "run_areas", 5)
    return program("left_out.cu", generated=rules, BUCKETS=BUCKETS, MARK_BITS=MARK_BITS, POSITIVE=POSITIVE)


def _sorted_words(gpu: Gpu, labels: BinaryLabels, scores: View, places: Array) -> tuple[Array, Array]:
    """The words of some rows in order, given each one's place, and that order."""
    xp, (keys, is_positive, invalid) = gpu.xp, marked_keys(gpu, labels, scores)
    if download(invalid)[0]:
        raise input_changed()
    order = xp.argsort(keys, kind="stable")
    order = order[xp.argsort(places[order] >> BUCKET_BITS, kind="stable")]
    keys, places = keys[order], places[order].astype(np.int64)
    ranks = xp.concatenate([xp.zeros(1, np.int64), xp.cumsum((keys[1:] != keys[:-1]).astype(np.int64))])
    marks = (places & BUCKETS - 1) + is_positive[order].astype(np.int64) * POSITIVE
    return (places >> BUCKET_BITS << SEGMENT_SHIFT) + (ranks << MARK_BITS) + marks, order


def rank_left_out(
    gpu: Gpu, labels: BinaryLabels, scores: View, weight: View | None, cells: Groups, places: Array
) -> LeftOutAreas:
    """See `Backend.rank_left_out`."""
    words, order = _sorted_words(gpu, labels, scores, gpu.upload(places.astype(np.int32))[cells.codes.data])
    weights = gpu.xp.empty(1) if weight is None else weight.float64()[order]

    def run(name: str, edges: Array, *arguments: Array) -> Array:
        stretches = len(edges) - 1
        results, blocks = gpu.xp.empty((stretches, 2, BUCKETS)), gpu.blocks_for(stretches * BUCKETS, BLOCK)
        gpu.launch(_program(), name, blocks, words, weights, weight is not None, edges, stretches, *arguments, results)
        return download(results)

    def add_up(edges: Array) -> Array:
        return run("add_up_buckets", edges)

    def sweep(edges: Array, before: Array, scales: Array) -> Array:
        return run("sweep_left_out", edges, gpu.upload(before), gpu.upload(scales))

    return swept_areas(words, int(places.max() >> BUCKET_BITS) + 1, STRETCH_ROWS, scores.backend, add_up, sweep)
