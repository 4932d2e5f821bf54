"""Places each row among the rows of the other class."""

from functools import cache

import numpy as np

from ..protocol import BinaryLabels
from ..view import Array, View
from .downloading import download
from .labels import key_dtype
from .launching import Gpu
from .programs import key_type, program


@cache
def _program(key_size: int) -> str:
    return program("binary.cuh", "placements.cu", generated=key_type(key_size))


def marked_keys(gpu: Gpu, labels: BinaryLabels, scores: View) -> tuple[Array, Array, Array]:
    """Each row's key, a byte that says whether it is positive, and a count that is 0 unless some row is invalid."""
    xp, rows, source = gpu.xp, scores.shape[0], _program(scores.data.dtype.itemsize)
    keys, is_positive, invalid = (
        xp.empty(rows, key_dtype(scores.data)),
        xp.empty(rows, np.uint8),
        xp.zeros(1, np.uint64),
    )
    expected = labels.positive, labels.negative or 0, labels.negative is not None
    blocks = gpu.blocks_for(rows)
    gpu.launch(source, "mark_keys", blocks, labels.view, scores, rows, *expected, keys, is_positive, invalid)
    return keys, is_positive, invalid


def rank_rows(gpu: Gpu, labels: BinaryLabels, scores: View) -> Array | None:
    """See `Backend.rank_rows`."""
    keys, is_positive, invalid = marked_keys(gpu, labels, scores)
    if download(invalid)[0]:
        return None
    classes = keys[is_positive != 0], keys[is_positive == 0]
    for part in classes:
        if part.size > 1:
            part.sort()
    rows, source = keys.size, _program(keys.dtype.itemsize)
    placements = gpu.xp.empty(rows, np.int64)
    blocks = gpu.blocks_for(rows)
    gpu.launch(source, "place_rows", blocks, keys, is_positive, rows, *classes, classes[0].size, placements)
    return placements
