"""Arrays of totals, whose last axis holds terms, and how they merge.

The terms are sums, then maxima, and then the centres about which any moments were taken. Raw sums of squares would
cancel, so moments are moved to the mean of all the rows before they are added.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._backends.protocol import Backend
from ..._backends.view import Array, on_host

CENTRING_ROUNDS = 3  # later rounds remove the rounding of the first, so that a constant is exactly its own mean
MAX_FALL = 2.0**30  # a mean that is this many times smaller than its centre is mostly the rounding of the offsets


class Layout(NamedTuple):
    """What the terms of some totals are."""

    sums: int
    weight: int = 0  #: the place of the total weight
    offsets: tuple[int, ...] = ()  #: for each centre, the place of the sum of the offsets from it
    products: tuple[tuple[int, int, int], ...] = ()  #: the place of each sum of products, and its two centres' numbers


class _Stack:
    """Entries along axis 0, which all merge into one."""

    def sum(self, entries: Array) -> Array:
        return entries.sum(axis=0, keepdims=True)

    def max(self, entries: Array) -> Array:
        return entries.max(axis=0)[None]

    def first(self, entries: Array) -> Array:
        return entries[:1]

    def for_each_entry(self, merged: Array) -> Array:
        return merged


class _Segments(_Stack):
    """Host entries in the order of their groups, which merge into one for each group."""

    def __init__(self, groups: Array) -> None:
        self.groups, self.starts = groups, np.flatnonzero(np.diff(groups, prepend=-1))

    def sum(self, entries: Array) -> Array:
        return np.add.reduceat(entries, self.starts)

    def max(self, entries: Array) -> Array:
        return np.maximum.reduceat(entries, self.starts)

    def first(self, entries: Array) -> Array:
        return entries[self.starts]

    def for_each_entry(self, merged: Array) -> Array:
        return merged[self.groups]


def shifted_means(centres: Array, offsets: Array, weights: Array, xp: Any) -> Array:
    """The means that offsets from some centres lead to. With no weight, or no finite mean, the centres."""
    means = centres + offsets / weights
    return xp.where(xp.isfinite(means), means, centres)


def next_centres(centres: Array, offsets: Array, weights: Array, xp: Any) -> Array:
    """Like `shifted_means`, where a centre may be that of other rows, on quite another scale.

    Each shift would then gain only 16 digits, or none after an overflow, so the search starts again from 0.
    """
    means = xp.where(weights != 0, centres + offsets / weights, centres)
    return xp.where(xp.isfinite(means) & (abs(means) >= abs(centres) / MAX_FALL), means, 0.0)


def _about_joint_means(entries: Array, layout: Layout, xp: Any, merging: _Stack) -> tuple[Array, Array]:
    """The entries' sums with their moments moved to the joint means, and those means."""
    sums = [entries[..., place] for place in range(layout.sums)]
    weights, first_centre = sums[layout.weight], entries.shape[-1] - len(layout.offsets)
    total_weights, shifts, all_means = merging.sum(weights), [], []
    move = next_centres if xp is np else shifted_means  # only groups, which the host merges, borrow their centres
    for centre, place in enumerate(layout.offsets, first_centre):
        means = merging.first(entries[..., centre])
        for _ in range(CENTRING_ROUNDS):
            shift = entries[..., centre] - merging.for_each_entry(means)
            means = move(means, merging.sum(sums[place] + weights * shift), total_weights, xp)
        shifts.append(entries[..., centre] - merging.for_each_entry(means))
        all_means.append(means)
    offsets = [sums[place] for place in layout.offsets]
    for place, i, j in layout.products:
        sums[place] = sums[place] + shifts[i] * offsets[j] + shifts[j] * (offsets[i] + shifts[i] * weights)
    for place, offset, shift in zip(layout.offsets, offsets, shifts, strict=True):
        sums[place] = offset + shift * weights
    return xp.stack(sums, axis=-1), xp.stack(all_means, axis=-1)


def _merged(entries: Array, layout: Layout, xp: Any, merging: _Stack) -> Array:
    sums, maxima = entries[..., : layout.sums], entries[..., layout.sums : entries.shape[-1] - len(layout.offsets)]
    with np.errstate(all="ignore"):
        sums, *centres = _about_joint_means(entries, layout, xp, merging) if layout.offsets else (sums,)
        return xp.concatenate([merging.sum(sums), merging.max(maxima), *centres], axis=-1)


def merge_stacked(entries: Array, layout: Layout, xp: Any = np) -> Array:
    """Merge totals along their first axis, which is kept with a length of 1. This never waits for a device."""
    return entries if len(entries) == 1 else _merged(entries, layout, xp, _Stack())


def merge_by_group(entries: Array, layout: Layout, groups: Array) -> Array:
    """Merge host totals along their first axis, by each entry's group. No group below the last may be without one."""
    if not groups.any():
        return merge_stacked(entries, layout)
    order = np.argsort(groups, kind="stable")
    return _merged(entries[order], layout, np, _Segments(groups[order]))


def merge_states(states: Sequence[Array], layout: Layout, numbers: Sequence[Array] | None, backend: Backend) -> Array:
    """The totals of several batches, as in `Accumulator.merge`. Those of groups are merged on the host."""
    if numbers is None:
        return merge_stacked(backend.xp.concatenate(states), layout, backend.xp)
    entries = [on_host(totals, backend) for totals in states]
    return merge_by_group(entries[0] if len(entries) == 1 else np.concatenate(entries), layout, np.concatenate(numbers))
