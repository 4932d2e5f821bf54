"""Puts rows in order with the array module's own sort, for the summaries that have no kernel of their own."""

from typing import Any

import numpy as np

from ..._backends.protocol import BinaryLabels, Groups
from ..._backends.view import Array, View
from ..areas.problems import group_sizes, leading_ones, unchanged
from ..rows import Column
from ..scaling import quotient
from ..sums.needs import JOINT_MOMENTS
from ..sums.passes import unguarded_sums
from ..sums.summaries import Sums


def order_within_groups(values: Array, groups: Groups | None, xp: Any) -> Array:
    """The places of the rows by group, and within each by rising value."""
    order = xp.argsort(values)
    return order if groups is None else order[xp.argsort(groups.codes.data[order], kind="stable")]


def _counted_midranks(values: View) -> View:
    """With every row as both a positive and a negative, its placement among the other class is its midrank."""
    backend, rows = values.backend, values.shape[0]
    twice = values.holding(backend.xp.concatenate([values.whole()] * 2))
    labels = BinaryLabels(View(leading_ones(rows, 2 * rows, backend), "the copies", backend), 1, 0)
    return View(unchanged(backend.rank_rows(labels, twice))[:rows], "the ranks", backend)


def _shares_of_groups(weights: Array, groups: Array, size: int) -> Array:
    """Each weight as a share of its group's, so that a light group is not lost in the running total of heavy ones."""
    return quotient(weights, np.bincount(groups, weights, size)[groups], 0.0)


def midranks(values: View, weight: View | None, groups: Groups | None) -> View:
    """Each row's midrank within its group, up to a shift and a scale. A row of weight w counts as w rows.

    Unweighted ranks without groups fall as the values rise; the others rise. Weighted ones are shares of their group.
    """
    if weight is None and groups is None:
        return _counted_midranks(values)
    backend, keys = values.backend, values.sort_keys()
    order = order_within_groups(keys, groups, backend.xp)
    keys, order = backend.to_host(keys[order]), backend.to_host(order)
    sizes = np.array([len(keys)]) if groups is None else group_sizes(groups)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    weights = np.ones(len(keys))
    if weight is not None:
        weights = _shares_of_groups(backend.to_host(weight.float64())[order], codes, len(sizes))
    starts = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]) | (codes[1:] != codes[:-1])))
    ties = np.add.reduceat(weights, starts)
    # Taking each group's total off at its first tie keeps the running total small, and with it the rounding.
    totals, steps = np.bincount(codes[starts], ties, len(sizes))[sizes > 0], ties.copy()
    steps[np.flatnonzero(np.diff(codes[starts])) + 1] -= totals[:-1]
    ranks = np.empty(len(keys))
    ranks[order] = np.repeat(np.cumsum(steps) - ties / 2, np.diff(starts, append=len(keys)))
    return View(backend.from_host(ranks), "the ranks", backend)


def joint_moments(column: Column, groups: Groups | None) -> Sums:
    """The `Moments` of a target and a prediction that have been checked."""
    return unguarded_sums((JOINT_MOMENTS,), column, {}, groups)[1][0]


def rank_moments(column: Column, groups: Groups | None) -> Sums:
    """The `Moments` of the midranks of one output's target and prediction."""
    true, predicted, weight = column
    return joint_moments((midranks(true, weight, groups), midranks(predicted, weight, groups), weight), groups)
