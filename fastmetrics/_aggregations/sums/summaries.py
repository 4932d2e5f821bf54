"""Sums: the totals of a per-row formula, and centred moments made from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import isfinite
from typing import Any, Self

import numpy as np

from ..._backends.protocol import Params
from ..._backends.view import Array, View
from ..._errors import is_undefined_nan
from ..._formulas.language import Formula
from ..._inputs.checks import FINITE, require, require_some_weight
from ..scaling import has_no_zero
from ..vocabulary import Domain
from .totals import Layout, merge_stacked

#: The layouts of the moments of one value and of two: the weight, the offsets, their products, and the centres.
MOMENT_LAYOUTS = {
    1: Layout(3, offsets=(1,), products=((2, 0, 0),)),
    2: Layout(6, offsets=(1, 2), products=((3, 0, 0), (4, 1, 1), (5, 0, 1))),
}
_PRODUCT_PLACES = {(count, i, j): place for count, own in MOMENT_LAYOUTS.items() for place, i, j in own.products}


@dataclass(slots=True)
class Sums:
    """Host totals of shape (groups, columns, terms). The total weight comes first, and is not numbered as a term."""

    totals: Array
    layout: Layout

    @property
    def weight(self) -> Array:
        """The total weight of each group and column."""
        return self.totals[..., 0]

    def term(self, index: int = 0) -> Array:
        """One term's total for each group and column."""
        return self.totals[..., 1 + index]

    def terms(self) -> Array:
        """Each term's total for each group, in the only column."""
        return self.totals[:, 0, 1:].T

    def mean(self, index: int = 0) -> Array:
        """One term's weighted mean for each group and column."""
        total, weight = self.totals[..., 1 + index], self.totals[..., 0]
        return total / weight if weight.size == 1 and weight else safe_divide(total, weight)

    def __getitem__(self, groups: slice) -> Self:
        return type(self)(self.totals[groups], self.layout)

    def copy(self) -> Self:
        """The same sums in memory of their own."""
        return type(self)(self.totals.copy(), self.layout)

    def merge(self, others: Sequence[Self]) -> Self:
        """The sums of all the sets of rows."""
        entries = np.stack([each.totals for each in (self, *others)])
        return type(self)(merge_stacked(entries, self.layout)[0], self.layout)

    def pooled(self) -> Self:
        """The sums of all the columns' cells, as one column."""
        return type(self)(merge_stacked(self.totals.swapaxes(0, 1), self.layout).swapaxes(0, 1), self.layout)


class Moments(Sums):
    """Sums of one or two values' offsets from their centres, and of the products of those offsets."""

    def average(self, index: int = 0) -> Array:
        """A value's weighted mean for each group and column."""
        return self.totals[..., self.layout.sums + index] + self.mean(index)

    @np.errstate(invalid="ignore", over="ignore")
    def spread(self, first: int = 0, second: int = 0) -> Array:
        """The weighted sum of the products of two values' offsets from their means. By default, of squares."""
        place = _PRODUCT_PLACES[len(self.layout.offsets), first, second]
        return self.totals[..., place] - self.totals[..., 1 + first] * self.mean(second)


@cache
def plain_layout(sums: int) -> Layout:
    """The layout of so many sums, the weight included, and then any maxima."""
    return Layout(sums)


def plain_sums(totals: Array) -> Sums:
    """`Sums` of totals that have no maxima."""
    return Sums(totals, plain_layout(totals.shape[-1]))


def largest(value: float) -> Sums:
    """`Sums` of one group that hold a single maximum."""
    return Sums(np.array([[[0.0, value]]]), plain_layout(1))


def side_by_side(columns: Sequence[Any]) -> Any:
    """The summary of several outputs, from the `Sums` or the array of each."""
    if len(columns) == 1:
        return columns[0]
    if isinstance(columns[0], Sums):
        return type(columns[0])(np.concatenate([each.totals for each in columns], axis=1), columns[0].layout)
    return np.concatenate(columns, axis=1)


def safe_divide(part: Array, weight: Array) -> Array:
    """part / weight, for total weights that may have come to zero."""
    if has_no_zero(weight):
        return part / weight
    if not is_undefined_nan():
        raise ZeroDivisionError("The weights add up to zero, so there is no weighted mean.")
    return part / np.where(weight != 0, weight, np.nan)


def are_finite(totals: Array) -> bool:
    """Whether every host total is finite. For a single column plain floats are quicker, which small inputs notice."""
    if totals.size == totals.shape[-1]:
        return all(map(isfinite, totals.ravel().tolist()))
    return bool(np.isfinite(totals).all())


def check_totals(totals: Array, inputs: Sequence[View], weight: View | None, *domains: Domain) -> None:
    """Raise for the bad value that any odd host total points to. If there is none, valid values have overflowed."""
    if not are_finite(totals):
        require(FINITE, *inputs, weight)
        for domain in domains:
            for rule, view in zip(domain, inputs, strict=False):
                if rule is not None:
                    require(rule, view)
    if weight is not None and totals.flat[0] == 0:
        require_some_weight(weight)


def checked_sums(
    formula: Formula, totals: Array, inputs: Sequence[View], weight: View | None, domain: Domain = ()
) -> Sums:
    """A back end's totals of a formula, fetched and checked, as one group."""
    totals = inputs[0].backend.to_host(totals)
    if weight is not None or not are_finite(totals):
        check_totals(totals, inputs, weight, domain)
    return Sums(totals[None], plain_layout(1 + formula.sums))


def sum_cells(
    formula: Formula, inputs: tuple[View, ...], weight: View | None = None, params: Params = (), domain: Domain = ()
) -> Sums:
    """Reduce a formula down each column of its inputs, as one group."""
    return checked_sums(formula, inputs[0].backend.sum_cells(formula, inputs, weight, params), inputs, weight, domain)


def sum_vectors(
    formula: Formula, inputs: tuple[View, ...], weight: View | None = None, params: Params = ()
) -> list[float]:
    """The totals of a formula's terms over some vectors."""
    terms: list[float] = sum_cells(formula, inputs, weight, params).totals.ravel().tolist()
    return terms[1:]
