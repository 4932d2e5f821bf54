"""Runs a reduction, and finds the centres about which its moments are taken."""

from collections.abc import Sequence
from functools import partial
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from ..._backends.cpu.copying import by_slab, rows_where, side_by_side
from ..._backends.protocol import Centring, Groups, Params
from ..._backends.view import Array, View
from ..._formulas.language import Formula
from .totals import Layout, next_centres

MAX_CANCELLATION = 1 << 10  # moments about a centre lose this factor of their precision at most
MAX_RECENTRINGS = 3


class Reduction(NamedTuple):
    """The arguments of `Backend.sum_cells`, apart from the centres."""

    formula: Formula
    inputs: tuple[View, ...]
    weight: View | None
    params: Params
    groups: Groups | None = None

    def run(self, centres: Sequence[Array] = ()) -> Array:
        """The totals as (groups, columns, terms). Each of the centres has shape (1, columns) or (groups, columns)."""
        first, inputs, size = self.inputs[0], self.inputs, self.groups.size if self.groups else 1
        if self.groups and centres and len(centres[0]) > 1:
            by_row = (each.reshape(size, *first.shape[1:])[self.groups.codes.data] for each in centres)
            inputs, centres = inputs + tuple(View(each, "the centres", first.backend) for each in by_row), ()
        by_column = tuple([each[0] for each in centres])
        totals = first.backend.sum_cells(self.formula, inputs, self.weight, self.params, by_column, self.groups)
        return totals.reshape(size, -1, totals.shape[-1])

    def of_rows(self, rows: Any, groups: Groups | None = None) -> "Reduction":
        """The same reduction of a slice or an index of the rows."""

        def part(view: View) -> View:
            return view.holding((view.data if isinstance(rows, slice) else view.whole())[rows])

        return Reduction(
            self.formula, tuple(map(part, self.inputs)), self.weight and part(self.weight), self.params, groups
        )


def _means(totals: Array, centres: Sequence[Array], layout: Layout, xp: Any) -> list[Array]:
    pairs = zip(centres, layout.offsets, strict=True)
    return [next_centres(old, totals[..., place], totals[..., layout.weight], xp) for old, place in pairs]


@np.errstate(all="ignore")
def _cancels(totals: Array, layout: Layout) -> Array:
    """Whether each group has a sum of squares that overflowed, or is mostly due to an ill-chosen centre."""
    found = False
    for place, i, j in layout.products:
        if i == j:
            squares, offsets = totals[..., place], totals[..., layout.offsets[i]]
            spread = squares - offsets * (offsets / totals[..., layout.weight])
            has_overflowed = ~np.isfinite(squares) & ~np.isnan(offsets)  # a bad row spoils the offsets too
            found = found | ((abs(squares) > MAX_CANCELLATION * abs(spread)) | has_overflowed).any(axis=1)
    return found


def _recentre_groups(reduction: Reduction, layout: Layout, totals: Array, centres: list[Array], groups: Array) -> None:
    """Take the moments of some groups again about their means, in place. Only their rows are read."""
    assert reduction.groups is not None
    codes = reduction.groups.codes
    rows = rows_where(groups, codes.data)
    renumbered = (np.cumsum(groups, dtype=np.int32) - 1)[codes.data[rows]]
    means = _means(totals[groups], [each[groups] for each in centres], layout, np)
    totals[groups] = reduction.of_rows(rows, Groups(codes.holding(renumbered), len(means[0]))).run(means)
    for each, own in zip(centres, means, strict=True):
        each[groups] = own


def _mean_or_centre(centre: float, offsets: float, weight: float) -> float:
    """`shifted_means` of single numbers."""
    mean = centre + offsets / weight if weight else centre
    return mean if isfinite(mean) else centre


def _cancels_in(terms: list[float], layout: Layout) -> bool:
    """`_cancels` of a single column's terms."""
    weight = terms[layout.weight]
    for place, i, j in layout.products:
        if i == j and weight:
            squares, offsets = terms[place], terms[layout.offsets[i]]
            spread = squares - offsets * (offsets / weight)
            if abs(squares) > MAX_CANCELLATION * abs(spread):
                return True
    return False


def _centred_vector_totals(reduction: Reduction, layout: Layout, recentrings: int) -> Array:
    """`centred_totals` of host vectors without groups. On so few totals, plain floats are many times quicker."""
    formula, inputs, weight, params, _ = reduction
    add_up = inputs[0].backend.sum_cells
    first_row = tuple([view.holding(view.data[:1]) for view in inputs])
    zeros = (np.zeros(1),) * len(layout.offsets)
    (terms,) = add_up(formula, first_row, weight and weight.holding(weight.data[:1]), params, zeros).tolist()
    centres = [0.0] * len(zeros)
    for _ in range(1 + recentrings):
        for index, place in enumerate(layout.offsets):
            centres[index] = _mean_or_centre(centres[index], terms[place], terms[layout.weight])
        (terms,) = add_up(formula, inputs, weight, params, tuple([np.array([each]) for each in centres])).tolist()
        if not _cancels_in(terms, layout):
            break
    return np.array(terms + centres, ndmin=3)


def _moments_on_device(reduction: Reduction, layout: Layout, may_wait: bool, may_cancel: bool) -> Array:
    """A device chooses the centres itself, and reads a column again only if it has to."""
    backend = reduction.inputs[0].backend
    squares = tuple([place for place, i, j in layout.products if i == j])
    centring = Centring(layout.weight, layout.offsets, squares, MAX_CANCELLATION)
    totals = backend.sum_moments(*reduction[:4], centring)
    for _ in range(MAX_RECENTRINGS if may_cancel else 0):
        if may_wait:
            fetched = backend.to_host(totals)[None]
            if not _cancels(fetched, layout)[0]:
                return fetched
        totals = backend.sum_moments(*reduction[:4], centring, totals)
    return totals[None]


def _about_first_row(reduction: Reduction, layout: Layout) -> tuple[Array, list[Array]]:
    """The totals about the first row's values, and those centres for each group and column."""
    xp, columns = reduction.inputs[0].backend.xp, (*reduction.inputs[0].shape, 1)[1]
    zeros = [xp.zeros((1, columns))] * len(layout.offsets)
    centres = _means(reduction.of_rows(slice(1)).run(zeros), zeros, layout, xp)
    totals = reduction.run(centres)
    return totals, [xp.broadcast_to(each, totals.shape[:2]).copy() for each in centres] if reduction.groups else centres


def _with_centres(totals: Array, centres: list[Array], xp: Any) -> Array:
    parts = [totals, *(each[..., None] for each in centres)]
    return side_by_side(parts) if xp is np else xp.concatenate(parts, axis=-1)


def _recentred_on_host(reduction: Reduction, layout: Layout, totals: Array, centres: list[Array], rounds: int) -> Array:
    for _ in range(rounds):
        unsettled = np.concatenate(by_slab(partial(_cancels, layout=layout), totals))
        if not np.count_nonzero(unsettled):
            break
        if reduction.groups:
            _recentre_groups(reduction, layout, totals, centres, unsettled)
        else:
            centres = _means(totals, centres, layout, np)
            totals = reduction.run(centres)
    return _with_centres(totals, centres, np)


def _recentred_on_device(
    reduction: Reduction, layout: Layout, totals: Array, centres: list[Array], may_wait: bool, rounds: int
) -> Array:
    """The totals of groups, which the host needs in the end, and so loses no time by looking at."""
    backend = reduction.inputs[0].backend
    for _ in range(rounds):
        if may_wait:
            fetched = backend.to_host(_with_centres(totals, centres, backend.xp))
            if not _cancels(fetched, layout).any():
                return fetched
        centres = _means(totals, centres, layout, backend.xp)
        totals = reduction.run(centres)
    return _with_centres(totals, centres, backend.xp)


def centred_totals(reduction: Reduction, layout: Layout, may_wait: bool = True, may_cancel: bool = True) -> Array:
    """A reduction's totals, on its back end unless the host has fetched them, followed by the centres of any moments.

    Moments are taken about the first row's values, and again about the means if too much cancels. One pass nearly
    always does. A constant ends as its own centre, so its spread is exactly 0. If the host may not wait for a device,
    it cannot look, and the moments are taken again regardless.
    """
    if not layout.offsets:
        return reduction.run()
    backend, shape = reduction.inputs[0].backend, reduction.inputs[0].data.shape
    recentrings = MAX_RECENTRINGS if may_cancel else 0
    if backend.is_async and not reduction.groups:
        return _moments_on_device(reduction, layout, may_wait, may_cancel)
    if len(shape) == 1 and not reduction.groups:
        return _centred_vector_totals(reduction, layout, recentrings)
    with np.errstate(all="ignore"):
        totals, centres = _about_first_row(reduction, layout)
        if backend.is_async:
            return _recentred_on_device(reduction, layout, totals, centres, may_wait, recentrings)
        return _recentred_on_host(reduction, layout, totals, centres, recentrings)
