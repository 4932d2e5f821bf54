"""Ranks scores by their integer keys, which CuPy orders with a radix sort.

Unweighted areas need only the keys (`areas.cu`). Weights and curves need each key's row too (`curve.cu`).
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..._formulas.ranking import precision_at, run_discordance, step_areas
from ..common import exact_discordance
from ..protocol import Areas, BinaryLabels, Curve
from ..view import View
from .downloading import download
from .labels import key_dtype
from .launching import Gpu, type_code
from .programs import BLOCK, key_type, program
from .sums import sum_cells
from .tracer import trace

LEADING_ENTRIES = 2  # of a curve: the padding and the origin


class Swept(NamedTuple):
    """A curve and its totals."""

    curve: Curve
    positives: float
    negatives: float
    has_negative_weight: bool


@cache
def _areas_program(key_size: int) -> str:
    rules = trace(run_discordance, "run_discordance", 3) + trace(precision_at, "precision_at", 2)
    return program("binary.cuh", "areas.cu", generated=key_type(key_size) + rules)


@cache
def curve_program(key_size: int) -> str:
    """The source of the kernels that make curves."""
    return program("binary.cuh", "curve.cu", generated=key_type(key_size), LEADING_ENTRIES=LEADING_ENTRIES)


def _expected(labels: BinaryLabels) -> tuple[int, int, bool]:
    """The positive label, the negative one, and whether any other is an error."""
    return labels.positive, labels.negative or 0, labels.negative is not None


def _counted_areas(gpu: Gpu, labels: BinaryLabels, scores: View) -> Areas | None:
    rows, source = scores.shape[0], _areas_program(scores.data.dtype.itemsize)
    keys, tallies = gpu.xp.empty(rows, key_dtype(scores.data)), gpu.xp.zeros(3, np.uint64)
    arguments = labels.view, scores, rows, *_expected(labels), keys, tallies
    gpu.launch(source, "split_keys", gpu.blocks_for(rows), *arguments, cells=rows)
    positives, negatives, invalid = download(tallies).tolist()
    if invalid:
        return None
    for part in (keys[:positives], keys[positives:]):
        if part.size > 1:
            part.sort()
    blocks = gpu.blocks_for(positives, BLOCK)
    partials = gpu.xp.empty((blocks, 1, 4), np.float64)
    gpu.launch(source, "add_areas", blocks, keys, positives, negatives, partials)
    discordance, precision_sum, low, high = download(gpu.merge_partials(partials, sums=4))[0].tolist()
    exact = exact_discordance(int(low) + (int(high) << 32), discordance)
    return Areas(float(positives), float(negatives), exact, precision_sum)


def _sorted_rows(
    gpu: Gpu, source: str, labels: BinaryLabels, scores: View, weight: View | None
) -> tuple[list[View | None], int, bool] | None:
    """The members of a kernel's `SortedRows`, their length, and whether any weight is negative."""
    xp, rows = gpu.xp, scores.shape[0]
    keys, tallies, blocks = xp.empty(rows, key_dtype(scores.data)), xp.zeros(4, np.uint64), gpu.blocks_for(rows)
    arguments = labels.view, scores, weight, rows, *_expected(labels), keys, tallies
    gpu.launch(source, "checked_keys", blocks, *arguments, cells=rows)
    invalid, negative_weights, weightless, weighted_with_last_key = download(tallies).tolist()
    if invalid:
        return None
    # Rows of zero weight sort last and are cut off, unless they tie with other rows. They then add nothing to that run.
    kept = rows if weighted_with_last_key else rows - weightless
    order = xp.argsort(keys, kind="stable")
    columns = xp.empty(kept, keys.dtype), xp.empty(kept, np.uint8), xp.empty(kept if weight else 0, np.float64)
    gpu.launch(source, "gather_rows", blocks, order, kept, keys, labels.view, labels.positive, weight, *columns)
    views = [View(column, scores.name, scores.backend) if column.size else None for column in columns]
    return views, kept, negative_weights > 0


def _sweep(gpu: Gpu, labels: BinaryLabels, scores: View, weight: View | None) -> Swept | None:
    source = curve_program(scores.data.dtype.itemsize)
    ordered = _sorted_rows(gpu, source, labels, scores, weight)
    return None if ordered is None else sweep_sorted(gpu, source, scores, *ordered)


def sweep_sorted(
    gpu: Gpu, source: str, scores: View, sorted_rows: list[View | None], rows: int, has_negative_weight: bool
) -> Swept:
    """The curve of rows that are in order. `scores` gives the dtype that their keys stand for."""
    blocks = gpu.blocks_for(rows)
    partials = gpu.xp.empty((blocks, 3), np.float64)
    gpu.launch(source, "size_curve", blocks, sorted_rows, rows, partials)
    bases = gpu.chain_partials(partials)
    positives, negatives, points = download(bases[-1]).tolist()
    threshold_dtype = scores.data.dtype if scores.data.dtype.itemsize == 8 else np.float64
    size = LEADING_ENTRIES + int(points) + 1
    curve = Curve(*(gpu.xp.zeros(size, dtype) for dtype in (threshold_dtype, np.float64, np.float64)))
    outputs = curve.scores.view(np.uint64), curve.tp, curve.fp
    gpu.launch(source, "write_curve", blocks, sorted_rows, rows, bases, type_code(scores), *outputs)
    return Swept(curve, positives, negatives, has_negative_weight)


def rank_areas(gpu: Gpu, labels: BinaryLabels, scores: View, weight: View | None) -> Areas | None:
    """See `Backend.rank_areas`."""
    if weight is None:
        return _counted_areas(gpu, labels, scores)
    swept = _sweep(gpu, labels, scores, weight)
    return None if swept is None else areas_of(gpu, swept, scores)


def areas_of(gpu: Gpu, swept: Swept, scores: View) -> Areas:
    """The areas under a weighted curve."""
    _, tp, fp = swept.curve
    # The step from the padding to the origin adds nothing, and spares an empty curve a case of its own.
    steps = tuple(View(totals, "the curve", scores.backend) for totals in (tp[:-2], fp[:-2], tp[1:-1], fp[1:-1]))
    _, discordance, precision_sum = download(sum_cells(gpu, step_areas, steps))[0].tolist()
    return Areas(swept.positives, swept.negatives, discordance, precision_sum, swept.has_negative_weight)


def rank_curve(gpu: Gpu, labels: BinaryLabels, scores: View, weight: View | None) -> Curve | None:
    """See `Backend.rank_curve`."""
    swept = _sweep(gpu, labels, scores, weight)
    return None if swept is None else swept.curve
