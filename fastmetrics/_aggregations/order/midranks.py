"""The moments of the ranks of a target and a prediction, for Spearman's correlation."""

import numpy as np

from ..._backends.protocol import BinaryLabels, Bundle, Groups
from ..._backends.view import Array, View
from ..areas.problems import leading_ones, unchanged
from ..rows import Column
from ..sums.needs import JOINT_MOMENTS
from ..sums.passes import unguarded_sums
from ..sums.summaries import MOMENT_LAYOUTS, Moments, Sums

LAYOUT = MOMENT_LAYOUTS[2]


def no_moments(groups: int) -> Array:
    """The totals of groups that have no rows."""
    return np.zeros((groups, 1, LAYOUT.sums + len(LAYOUT.offsets)))


def _counted_midranks(values: View) -> View:
    """With every row as both a positive and a negative, its placement among the other class is its midrank."""
    backend, rows = values.backend, values.shape[0]
    twice = values.holding(backend.xp.concatenate([values.whole()] * 2))
    labels = BinaryLabels(View(leading_ones(rows, 2 * rows, backend), "the copies", backend), 1, 0)
    return View(unchanged(backend.rank_rows(labels, twice))[:rows], "the ranks", backend)


def midranks(values: View, weight: View | None, groups: Groups | None) -> View:
    """`Backend.midranks`, up to a shift and a scale."""
    if weight is None and groups is None:
        return _counted_midranks(values)
    return View(values.backend.midranks(values, weight and weight.float64(), groups), "the ranks", values.backend)


def joint_moments(column: Column, groups: Groups | None) -> Sums:
    """The `Moments` of a target and a prediction that have been checked."""
    return unguarded_sums((JOINT_MOMENTS,), column, {}, groups)[1][0]


def _moments_of(bundle: Bundle) -> Array:
    groups, (true, predicted, weight), codes = bundle
    if not true.shape[0]:
        return no_moments(len(groups))
    return joint_moments((midranks(true, weight, codes), midranks(predicted, weight, codes), weight), codes).totals


def rank_moments(column: Column, groups: Groups | None) -> Sums:
    """The `Moments` of the midranks of one output's target and prediction."""
    if groups is None:
        return Moments(_moments_of(Bundle(range(1), column, None)), LAYOUT)
    return Moments(np.concatenate(column[0].backend.in_bundles(_moments_of, column, groups)), LAYOUT)
