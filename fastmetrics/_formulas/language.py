"""The language in which per-row formulas are written.

A formula is a plain function of float64 scalars that returns a tuple. It uses arithmetic, comparisons, ``&``, ``|``,
``~``, NumPy's functions among `expressions.OPERATIONS`, and the quicker forms below. It branches only through `where`,
which evaluates both sides. It is traced once, and both back ends compile it from that trace.

A built-in formula validates by answering NaN for a bad row. A total that is not finite then sends the caller to look
for the culprit, so good data is read only once.
"""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, TypeVar

from numba.extending import register_jitable

from .._backends.cpu.compiler import INLINE as INLINE
from .expressions import Value, apply, arguments, as_number, digest_of, key_of, substitute

Terms = tuple[Value, ...]
Function = TypeVar("Function", bound=Callable[..., Any])

NAN = float("nan")
INFINITY = float("inf")


def shared(function: Function) -> Function:
    """Make a function callable from hand-written Numba kernels, as well as from formulas."""
    register_jitable(**INLINE)(function)
    return function


class Formula:
    """The traced results of a function of `arity` numbers: an element of each input, then any centres and parameters.

    The first `sums` results are weighted and added up. Of each of the `maxima` that follow, the largest magnitude is
    kept, whatever the weight, and NaN counts as the largest. Formulas that compute the same are equal, and their
    `digest` names their kernels.
    """

    def __init__(self, arity: int, sums: Iterable[Value], maxima: Iterable[Value] = ()) -> None:
        sums, maxima = tuple(sums), tuple(maxima)
        self.results = tuple(map(as_number, sums + maxima))
        self.arity, self.sums, self.maxima, self.terms = arity, len(sums), len(maxima), len(self.results)
        self.digest = digest_of(str(arity), str(self.sums), *map(key_of, self.results))

    def __call__(self, *values: Value) -> Terms:
        """The results for other arguments, which is how one formula is used in another."""
        return substitute(self.results, values)

    def split(self, *values: Value) -> tuple[Terms, Terms]:
        """The results for other arguments, as the sums and the maxima."""
        results = self(*values)
        return results[: self.sums], results[self.sums :]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)


def formula(sums: int, maxima: int = 0) -> Callable[[Callable[..., Terms]], Formula]:
    """Trace a function, which returns so many sums and then so many maxima."""

    def trace(function: Callable[..., Terms]) -> Formula:
        arity = function.__code__.co_argcount
        results = function(*arguments(arity))
        if len(results) != sums + maxima:
            raise TypeError(f"{function.__name__} has {len(results)} results, but declares {sums + maxima}.")
        return Formula(arity, results[:sums], results[sums:])

    return trace


class RowFormula(NamedTuple):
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
    comes first. A "class" formula that needs only that score has no cell terms.
    """

    reads: Literal["pair", "class", "rank", "discount"]
    cell: Formula
    row: Formula


def where(condition: Value, if_true: Value, if_false: Value) -> Value:
    """Choose between two numbers."""
    return apply("where", condition, if_true, if_false)


def floor(x: Value) -> Value:
    """The largest whole number that is not above x."""
    return apply("floor", x)


def exp(x: Value) -> Value:
    """The exponential."""
    return apply("exp", x)


def log(x: Value) -> Value:
    """The natural logarithm of a positive, finite x. Other arguments give an arbitrary value."""
    return apply("positive_log", x)


def log1p(x: Value) -> Value:
    """log(1 + x) for a finite x above -1. Other arguments give an arbitrary value."""
    return apply("positive_log1p", x)


def power(x: Value, exponent: Value) -> Value:
    """A positive, finite x to a power of at most 2**40 in size. Other arguments give an arbitrary value."""
    return apply("positive_power", x, exponent)


def log_ratio(a: Value, b: Value, gap: Value) -> Value:
    """log(a / b) for finite numbers above 2**-1000. `gap` is a - b, perhaps from before they were rounded."""
    return apply("log_ratio", a, b, gap)


def neg_log(probability: Value) -> Value:
    """Minus the logarithm of a number from 2**-60 to 1, or NaN for NaN.

    Where this is a whole term of a sum, a back end may multiply several rows' probabilities and take one logarithm.
    """
    return apply("neg_log", probability)


def reflect(x: Value) -> Value:
    """Reverse the order of the magnitudes, from 0 to infinity, without rounding. It is its own inverse.

    The largest reflection thus belongs to the smallest magnitude, which is how a maximum can find a minimum.
    """
    return apply("reflect", x)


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


def only_if(valid: Value, x: Value) -> Value:
    """x for a valid row, and NaN to report a bad one."""
    return where(valid, x, NAN)
