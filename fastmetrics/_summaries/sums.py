"""Sums: the totals of a per-row formula, and centred moments made from them."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite

import numpy as np

from .._backends.common import merge_totals
from .._backends.view import Array, View
from .._errors import is_undefined_nan
from .._formulas.language import Formula
from .._inputs.checks import FINITE, Rule, require, require_some_weight

MAX_CANCELLATION = 2.0**10  # moments about a centre lose this factor of their precision at most
MAX_RECENTRINGS = 3

Domain = tuple[Rule | None, ...]  # what a formula needs of each of its inputs, besides being finite


@dataclass(slots=True)
class Sums:
    """A formula's totals, on the host: for each column the total weight, and then the terms."""

    formula: Formula
    totals: Array

    @property
    def weight(self) -> float:
        """The total weight of the rows."""
        return float(self.totals[0, 0])

    @property
    def is_finite(self) -> bool:
        """Whether every total is finite, which shows that every row was valid."""
        if len(self.totals) == 1:
            return all(map(isfinite, self.totals.tolist()[0]))
        return bool(np.isfinite(self.totals).all())

    def term(self, index: int = 0) -> Array:
        """One term's total in each column."""
        return self.totals[:, 1 + index]

    def terms(self) -> list[float]:
        """The terms' totals in the only column."""
        return self.totals.tolist()[0][1:]

    def mean(self, index: int = 0) -> float:
        """One term's weighted mean in the only column."""
        return share(self.terms()[index], self.weight)

    def means(self, index: int = 0) -> Array:
        """One term's weighted mean in each column."""
        return share(self.term(index), self.totals[:, 0])

    def merge(self, other: "Sums") -> "Sums":
        """The sums of both sets of rows."""
        return Sums(self.formula, merge_totals(np.stack([self.totals, other.totals]), 1 + self.formula.sums, np))


def share(part: Array, weight: Array) -> Array:
    """part / weight, for total weights that may have come to zero."""
    if weight.all() if isinstance(weight, np.ndarray) else weight != 0:
        return part / weight
    if not is_undefined_nan():
        raise ZeroDivisionError("The weights add up to zero, so there is no weighted mean.")
    return part / np.where(weight != 0, weight, np.nan)


def checked_sums(
    formula: Formula, totals: Array, inputs: tuple[View, ...], weight: View | None, domain: Domain = ()
) -> Sums:
    """Fetch a back end's totals, and raise for the bad value that any odd total points to."""
    sums = Sums(formula, inputs[0].backend.to_host(totals))
    if not sums.is_finite:  # if nothing is found, valid values have overflowed
        require(FINITE, *inputs, weight)
        for rule, view in zip(domain, inputs, strict=False):
            if rule is not None:
                require(rule, view)
    if weight is not None and sums.weight == 0:
        require_some_weight(weight)
    return sums


def sum_cells(
    formula: Formula,
    inputs: tuple[View, ...],
    weight: View | None = None,
    params: tuple[float, ...] = (),
    domain: Domain = (),
    centres: Array | None = None,
) -> Sums:
    """Reduce a formula down each column of its inputs. `centres` is a host array."""
    backend = inputs[0].backend
    on_backend = () if centres is None else (backend.from_host(centres),)
    return checked_sums(formula, backend.sum_cells(formula, inputs, weight, params, on_backend), inputs, weight, domain)


@dataclass(slots=True)
class Moments:
    """Sums whose first two terms are a value's offsets from a centre, and their squares."""

    centres: Array
    sums: Sums

    @property
    def means(self) -> Array:
        """The value's mean in each column."""
        return self.centres + self.sums.means(0)

    @property
    def spread(self) -> Array:
        """The sum of squares about the mean in each column."""
        return self.sums.term(1) - self.sums.term(0) * self.sums.means(0)

    def about(self, centres: Array) -> "Moments":
        """The same moments about other centres."""
        shift, totals = self.centres - centres, self.sums.totals.copy()
        totals[:, 2] += shift * (2 * totals[:, 1] + shift * totals[:, 0])
        totals[:, 1] += shift * totals[:, 0]
        return Moments(centres, Sums(self.sums.formula, totals))

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows, about their joint mean so that nothing cancels later."""
        if other.sums.weight == 0 or self.sums.weight == 0:
            return self if other.sums.weight == 0 else other
        centres = self.means + (other.means - self.means) * other.sums.weight / (self.sums.weight + other.sums.weight)
        return Moments(centres, self.about(centres).sums.merge(other.about(centres).sums))


def centred(sums_about: Callable[[Array], Sums], guess: Array) -> Moments:
    """Take moments about a guess at the mean, and again about the mean found if too much cancels.

    One pass nearly always does. A constant value ends as its own centre, so its spread is exactly 0.
    """
    moments = Moments(guess, sums_about(guess))
    with np.errstate(invalid="ignore", over="ignore"):
        for _ in range(MAX_RECENTRINGS):
            if not (abs(moments.sums.term(1)) > MAX_CANCELLATION * abs(moments.spread)).any():
                break
            moments = Moments(moments.means, sums_about(moments.means))
    return moments
