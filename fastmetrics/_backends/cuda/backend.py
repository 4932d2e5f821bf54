"""The CUDA back end's primitives, gathered into one object for each device."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from ..protocol import DeviceBackend
from ..view import Array, View
from . import (
    batches,
    bins,
    counts,
    groups,
    ids,
    labels,
    left_out,
    numbering,
    pairs,
    placements,
    queries,
    ranking,
    resampling,
    rows,
    selecting,
    staging,
    sums,
    within_groups,
)
from .downloading import download
from .launching import Gpu, partials_program


class _CudaBackend(Gpu):
    is_async = True
    sum_cells = sums.sum_cells
    sum_moments = sums.sum_moments
    sum_rows = rows.sum_rows
    select = selecting.select
    count_pairs = counts.count_pairs
    count_classes = counts.count_classes
    distinct = labels.distinct
    encode = labels.encode
    number_labels = numbering.number_labels
    look_up = labels.look_up
    rank_areas = ranking.rank_areas
    rank_curve = ranking.rank_curve
    rank_rows = placements.rank_rows
    rank_groups = groups.rank_groups
    rank_left_out = left_out.rank_left_out
    in_bundles = within_groups.in_bundles
    sum_segments = within_groups.sum_segments
    rank_steps = within_groups.rank_steps
    midranks = within_groups.midranks
    rank_queries = queries.rank_queries
    rank_groups_unchecked = groups.rank_groups_unchecked
    match_ids = ids.match_ids
    compare_pairs = pairs.compare_pairs
    sum_bins = bins.sum_bins
    classify = batches.classify
    append_scores = batches.append_scores
    top_class = batches.top_class
    draw = resampling.draw
    sweep_areas = resampling.sweep_areas
    sweep_curve = resampling.sweep_curve
    from_host = Gpu.upload

    def stage(self, views: Sequence[View | None], rows: int, batches: int) -> staging.Stage:
        return staging.Stage(self, views, rows, batches)

    def concatenate(self, arrays: Sequence[Array]) -> Array:
        return self.xp.concatenate(arrays)

    def to_host(self, array: Array) -> Array:
        return download(array)


@cache
def backend_on(cupy: Any, device: int) -> DeviceBackend:
    """The back end of a device. Raises whatever CuPy does if it cannot compile and load a kernel there."""
    with cupy.cuda.Device(device):
        backend = _CudaBackend(cupy, device)
        backend.kernel(partials_program(), "merge_partials").compile()
    return backend
