"""Totals the rows of a binary problem in bins of their probabilities."""

from functools import cache

import numpy as np

from ..protocol import BinaryLabels
from ..view import Array, View
from .downloading import download
from .launching import Gpu
from .programs import program

SHARED_BINS = 1024  # so up to 31 bins have a copy for each lane of a warp


@cache
def _program() -> str:
    return program("tables.cuh", "bins.cu", SHARED_BINS=SHARED_BINS)


def sum_bins(gpu: Gpu, labels: BinaryLabels, scores: View, weight: View | None, edges: Array) -> Array | None:
    """See `Backend.sum_bins`."""
    rows, bins = scores.shape[0], len(edges) + 1
    totals, invalid = gpu.xp.zeros((bins, 3), np.float64), gpu.xp.zeros(1, np.uint64)
    inputs = labels.view, scores, weight, rows, labels.positive, labels.negative or 0, labels.negative is not None
    table = gpu.upload(edges), bins, totals, invalid
    gpu.launch(_program(), "sum_bins", gpu.blocks_for(rows), *inputs, *table, cells=rows)
    return None if download(invalid)[0] else totals
