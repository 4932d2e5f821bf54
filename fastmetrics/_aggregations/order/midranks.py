"""The moments of the ranks of a target and a prediction, for Spearman's correlation."""

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.protocol import BinaryLabels, Bundle, Groups, Segments
from ..._backends.view import Array, View
from ..._formulas.expressions import arguments
from ..._formulas.language import Formula
from ..areas.problems import leading_ones, unchanged
from ..rows import Column
from ..sums.needs import JOINT_MOMENTS
from ..sums.passes import unguarded_sums
from ..sums.summaries import MOMENT_LAYOUTS, Moments, Sums

LAYOUT = MOMENT_LAYOUTS[2]
_RANKS = arguments(2)
#: The mean of each group's midranks is 0, so their moments need no centre.
_ABOUT_ZERO = Formula(2, (*_RANKS, *(_RANKS[i] * _RANKS[j] for _, i, j in LAYOUT.products)))


def no_moments(groups: int) -> Array:
    """The totals of groups that have no rows."""
    return np.zeros((groups, 1, LAYOUT.sums + len(LAYOUT.offsets)))


def _counted_midranks(values: View) -> View:
    """With every row as both a positive and a negative, its placement among the other class is its midrank."""
    backend, rows = values.backend, values.shape[0]
    twice = values.holding(backend.concatenate([values.whole()] * 2))
    labels = BinaryLabels(View(leading_ones(rows, 2 * rows, backend), "the copies", backend), 1, 0)
    return View(unchanged(backend.rank_rows(labels, twice))[:rows], "the ranks", backend)


def _midranks(values: View, weight: View | None, segments: Segments | None) -> View:
    """`Backend.midranks`, up to a shift and a scale if there are no segments."""
    if weight is None and segments is None:
        return _counted_midranks(values)
    return View(values.backend.midranks(values, weight, segments), "the ranks", values.backend)


def shares_below(values: View, weight: View, groups: Groups) -> Array:
    """For each of some host rows, the share of its group's weight that has a lower value, with half of the ties."""
    shares = np.empty(values.shape[0])

    def fill(bundle: Bundle) -> None:
        _, (own_values, own_weight, rows), segments = bundle
        shares[rows.data] = (1 + CPU.midranks(own_values, own_weight, segments)) / 2

    CPU.in_bundles(fill, (values, weight, View(np.arange(len(shares)), "the rows", CPU)), groups)
    return shares


def joint_moments(column: Column, groups: Groups | None) -> Sums:
    """The `Moments` of a target and a prediction that have been checked."""
    return unguarded_sums((JOINT_MOMENTS,), column, {}, groups)[1][0]


def _moments_of(bundle: Bundle) -> Array:
    groups, (true, predicted, weight), segments = bundle
    backend, totals = true.backend, no_moments(len(groups))
    if not true.shape[0]:
        return totals
    ranks = _midranks(true, weight, segments), _midranks(predicted, weight, segments)
    if segments is None:
        return joint_moments((*ranks, weight), None).totals
    totals[:, 0, : LAYOUT.sums] = backend.to_host(backend.sum_segments(_ABOUT_ZERO, ranks, weight, (), (), segments))
    return totals


def rank_moments(column: Column, groups: Groups | None) -> Sums:
    """The `Moments` of the midranks of one output's target and prediction."""
    if groups is None:
        return Moments(_moments_of(Bundle(range(1), column, None)), LAYOUT)
    return Moments(CPU.concatenate(column[0].backend.in_bundles(_moments_of, column, groups)), LAYOUT)
