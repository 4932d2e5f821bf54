"""The CPU back end's primitives, gathered into one object."""

from typing import Any

import numpy as np

from ..protocol import Backend
from ..view import Array
from . import (
    bins,
    buffering,
    bundles,
    classifying,
    copying,
    counts,
    ids,
    labels,
    left_out,
    numbering,
    pairs,
    queries,
    resampling,
    rows,
    segment_sums,
    selecting,
    sums,
)
from .ranking import groups, placements, sweep, within_groups


class _CpuBackend:
    xp: Any = np
    is_async = False
    sum_cells = staticmethod(sums.sum_cells)
    sum_rows = staticmethod(rows.sum_rows)
    select = staticmethod(selecting.select)
    count_pairs = staticmethod(counts.count_pairs)
    count_classes = staticmethod(counts.count_classes)
    distinct = staticmethod(labels.distinct)
    encode = staticmethod(labels.encode)
    number_labels = staticmethod(numbering.number_labels)
    look_up = staticmethod(labels.look_up)
    rank_areas = staticmethod(sweep.rank_areas)
    rank_curve = staticmethod(sweep.rank_curve)
    classify = staticmethod(classifying.classify)
    append_scores = staticmethod(buffering.append_scores)
    top_class = staticmethod(classifying.top_class)
    draw = staticmethod(resampling.draw)
    sweep_areas = staticmethod(resampling.sweep_areas)
    sweep_curve = staticmethod(resampling.sweep_curve)
    rank_rows = staticmethod(placements.rank_rows)
    rank_groups = staticmethod(groups.rank_groups)
    rank_left_out = staticmethod(left_out.rank_left_out)
    in_bundles = staticmethod(bundles.in_bundles)
    sum_segments = staticmethod(segment_sums.sum_segments)
    concatenate = staticmethod(copying.concatenate)
    rank_steps = staticmethod(within_groups.rank_steps)
    midranks = staticmethod(within_groups.midranks)
    rank_queries = staticmethod(queries.rank_queries)
    match_ids = staticmethod(ids.match_ids)
    compare_pairs = staticmethod(pairs.compare_pairs)
    sum_bins = staticmethod(bins.sum_bins)

    def __reduce__(self) -> str:
        """Summaries travel between Dask workers with their back end, which must stay the one object."""
        return "CPU"

    def to_host(self, array: Array) -> Array:
        return array

    def from_host(self, array: Array) -> Array:
        return array


CPU: Backend = _CpuBackend()
