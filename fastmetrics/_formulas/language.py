"""The small language in which per-row formulas are written.

A formula is a plain function of float64 scalars that returns a tuple. It uses arithmetic,
comparisons, ``&``, ``|``, ``abs``, the functions below and other `shared` functions. It branches
only through `where`, which evaluates both sides. Numba compiles it as it stands, the CUDA tracer
calls it on symbols, and it also runs on NumPy arrays.

Formulas validate by answering NaN for a bad row. A total that is not finite then sends the caller
to look for the culprit, so good data is read only once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from typing import Any, Literal, TypeVar

import numpy as np
from numba.extending import register_jitable

Value = Any  # a float, a truth value, a NumPy array of them or a Symbol
Terms = tuple[Value, ...]
Function = TypeVar("Function", bound=Callable[..., Any])

NAN = float("nan")
INFINITY = float("inf")
# Numba's options for a function that is only ever inlined into a loop.
INLINE = {"error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}


class Symbol:
    """A stand-in for a value, which records what is done to it."""

    def apply(self, primitive: str, arguments: Terms) -> "Symbol":
        """Record a call of the named primitive."""
        raise NotImplementedError


def shared(function: Function) -> Function:
    """Make a function callable from formulas and from compiled loops."""
    register_jitable(**INLINE)(function)
    return function


@dataclass(frozen=True, eq=False)
class Formula:
    """A function of one element of each input, then any centres and parameters.

    Its first `sums` results are weighted and added up. The `maxima` results that follow must not be
    negative; the largest of each is kept, whatever its weight, and NaN counts as the largest.
    """

    function: Callable[..., Terms]
    sums: int
    maxima: int = 0
    made_from: tuple[Any, ...] | None = None  #: see `derived`

    def __reduce__(self) -> tuple[Any, ...]:
        # By name, so that another process finds its own copy and the kernels compiled for that.
        return _find_formula, (self.function.__module__, self.function.__qualname__.split(".")[0], self.made_from)

    @property
    def terms(self) -> int:
        """The number of results."""
        return self.sums + self.maxima


def _find_formula(module: str, name: str, made_from: tuple[Any, ...] | None) -> Any:
    found = getattr(import_module(module), name)
    return found if made_from is None else found(*made_from)


def formula(sums: int, maxima: int = 0) -> Callable[[Callable[..., Terms]], Formula]:
    """Declare a function to be a `Formula`."""
    return lambda function: Formula(shared(function), sums, maxima)


@dataclass(frozen=True)
class RowFormula:
    """Two formulas for a matrix: `cell` is reduced along each row, and `row` over the rows.

    `reads` says what `cell` is given, before the parameters:

    - "pair": the target's cell and the prediction's.
    - "class": a score, the score of the row's true class, and its column minus that class's column.
    - "rank": the target's cell; how many of the row's scores are higher, and how many are equal
      (itself included); how many of each of those have a non-zero target; and how many cells of the
      whole row have one. Its terms must be zero for a cell whose target is, which may be skipped.
    - "discount": the target's cell; the mean discount of the positions that its score shares with
      its equals; and the discount of its position when the row is ranked by the target instead.

    `row` is given the reduced terms and then the parameters; for "class", the true class's score
    comes first.
    """

    reads: Literal["pair", "class", "rank", "discount"]
    cell: Formula
    row: Formula


def _primitive(on_numbers: Callable[..., Value]) -> Callable[..., Value]:
    """Declare a function that each back end implements in its own way."""

    @wraps(on_numbers)
    def call(*arguments: Value) -> Value:
        for argument in arguments:
            if isinstance(argument, Symbol):
                return argument.apply(on_numbers.__name__, arguments)
        return on_numbers(*arguments)

    return call


@_primitive
def where(condition: Value, if_true: Value, if_false: Value) -> Value:
    """Choose between two numbers."""
    return np.where(condition, if_true, if_false)


@_primitive
def floor(x: Value) -> Value:
    """The largest whole number that is not above x."""
    return np.floor(x)


@_primitive
def log(x: Value) -> Value:
    """The natural logarithm of a positive, finite x. Other arguments give an arbitrary value."""
    return np.log(x)


@_primitive
def log1p(x: Value) -> Value:
    """log(1 + x) for a finite x above -1. Other arguments give an arbitrary value."""
    return np.log1p(x)


@_primitive
def log_ratio(a: Value, b: Value, gap: Value) -> Value:
    """log(a / b) for finite numbers above 2**-1000. `gap` is a - b, perhaps from before they were rounded."""
    is_near = abs(gap) < 0.5 * b
    return np.where(is_near, np.log1p(np.where(is_near, gap, 0.0) / b), np.log(a) - np.log(b))


@_primitive
def neg_log(probability: Value) -> Value:
    """Minus the logarithm of a number from 2**-60 to 1, or NaN for NaN.

    It must be a whole term of a sum, and a formula may have only one, so that a back end can
    multiply several rows' probabilities and take one logarithm for them all.
    """
    return -np.log(probability)


@_primitive
def exp(x: Value) -> Value:
    """The exponential."""
    return np.exp(x)


@_primitive
def power(x: Value, exponent: Value) -> Value:
    """A positive, finite x to a power of at most 2**40 in size. Other arguments give an arbitrary value."""
    return np.power(x, exponent)


def weighed(terms: Terms, counts: Value, weight: Value) -> Terms:
    """Each term times a weight; or zeros, whatever the terms are, for a row that does not count."""
    return tuple(where(counts, term * weight, 0.0) for term in terms)


@shared
def at_least(x: Value, low: Value) -> Value:
    """The larger of two values. A NaN x stays NaN."""
    return where(x < low, low, x)


@shared
def at_most(x: Value, high: Value) -> Value:
    """The smaller of two values. A NaN x stays NaN."""
    return where(x > high, high, x)


@shared
def is_finite(x: Value) -> Value:
    """Whether x is neither NaN nor infinite."""
    return abs(x) < INFINITY


@shared
def only_if(valid: Value, x: Value) -> Value:
    """x for a valid row, and NaN to report a bad one."""
    return where(valid, x, NAN)


def derived(function: Callable[..., Terms], made_from: tuple[Any, ...], sums: int, maxima: int) -> Formula:
    """Declare a closure to be a formula. `made_from` holds the arguments of the cached function that made it.

    Those become part of its name, which keeps it apart from its siblings in the compile caches.
    """
    for part in made_from:
        name = f"{part.function.__module__}.{part.function.__qualname__}" if isinstance(part, Formula) else repr(part)
        function.__qualname__ += f"[{name}]"
    return Formula(shared(function), sums, maxima, made_from)
