"""The NumPy functions that a user's formula may apply to rows, written with the operations of `expressions`.

Each has NumPy's result for every argument, NaN, infinities and signed zeros included.
"""

from collections.abc import Callable
from functools import partial

from .expressions import COMPARISONS, FUNCTIONS, LOGIC, Value, apply
from .language import INFINITY, Terms, at_least, at_most, floor, is_finite, reflect, where


def _minimum(a: Value, b: Value) -> Value:
    return where((a < b) | (a != a), a, b)


def _maximum(a: Value, b: Value) -> Value:
    return where((a > b) | (a != a), a, b)


def extreme_with_number(operation: str, x: Value, number: Value) -> Value:
    """The minimum or maximum of x and a number that is not NaN, which is then a single instruction."""
    return at_least(x, number) if operation == "maximum" else at_most(x, number)


def _log_of_sum_of_exps(a: Value, b: Value) -> Value:
    """Equal infinities have no difference."""
    return _maximum(a, b) + apply("log1p", apply("exp", where(a == b, 0.0, -abs(a - b))))


def _sign(x: Value) -> Value:
    return where(x > 0.0, 1.0, where(x < 0.0, -1.0, abs(x)))


def _zero_signed_as(x: Value) -> Value:
    return where(apply("signbit", x), -0.0, 0.0)


def _quotient_and_remainder(a: Value, b: Value) -> Terms:
    """C's remainder has the sign of a. Python's and NumPy's has that of b, and their quotient rounds down to match."""
    remainder = apply("fmod", a, b)
    is_short = (remainder != 0.0) & ((b < 0.0) != (remainder < 0.0))
    near_whole = (a - remainder) / b - where(is_short, 1.0, 0.0)
    quotient = floor(near_whole) + where(near_whole - floor(near_whole) > 0.5, 1.0, 0.0)
    quotient = where(b == 0.0, a / b, where(near_whole == 0.0, _zero_signed_as(a / b), quotient))
    return quotient, where(remainder == 0.0, _zero_signed_as(b), where(is_short, remainder + b, remainder))


def power_of_literal(x: Value, exponent: float) -> Value | None:
    """x to one of the usual exponents, without the cost of a general power. None for any other."""
    square = x * x
    powers = {1.0: x, 2.0: square, 3.0: square * x, 4.0: square * square, -1.0: 1.0 / x, 0.5: apply("sqrt", x)}
    return powers.get(exponent)


def power_of_parameter(x: Value, exponent: Value) -> Value:
    """x to an exponent that is the same for every row. NumPy takes 0.5 as the root, which differs at -0.0 and -inf."""
    return where(exponent == 0.5, apply("sqrt", x), apply("power", x, exponent))


def largest_terms(x: Value) -> Terms:
    """Three maxima that give the largest x, since a back end keeps only the largest magnitude of each term.

    They are whether any x is not negative, the largest such, and the reflection of the negative x that is nearest to 0.
    """
    is_negative = apply("signbit", x) & (x == x)
    return ~is_negative, where(is_negative, 0.0, x), where(is_negative, reflect(x), 0.0)


def largest_of_terms(has_positive: Value, positive: Value, reflection: Value) -> Value:
    """The largest x, from the maxima of its `largest_terms`."""
    return where(has_positive != 0.0, positive, -reflect(reflection))


TRUTH_OPERATIONS = (
    *(name for name in COMPARISONS if name != "signbit"),
    *LOGIC,
    "logical_xor",
    "isnan",
    "isinf",
    "isfinite",
)
_AS_THEY_ARE = ("add", "subtract", "multiply", "divide", "negative", "absolute", "floor", "ceil", "rint", "where")

ROW_OPERATIONS: dict[str, Callable[..., Value]] = {
    **{name: partial(apply, name) for name in (*TRUTH_OPERATIONS, *_AS_THEY_ARE, *FUNCTIONS)},
    "logical_xor": lambda a, b: (a != 0.0) != (b != 0.0),
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == INFINITY,
    "isfinite": is_finite,
    "trunc": lambda x: where(x < 0.0, apply("ceil", x), floor(x)),
    "logaddexp": _log_of_sum_of_exps,
    "fmin": lambda a, b: where((a < b) | (b != b), a, b),
    "fmax": lambda a, b: where((a > b) | (b != b), a, b),
    "positive": partial(apply, "number"),
    "square": lambda x: x * x,
    "sign": _sign,
    "minimum": _minimum,
    "maximum": _maximum,
    "floor_divide": lambda a, b: _quotient_and_remainder(a, b)[0],
    "remainder": lambda a, b: _quotient_and_remainder(a, b)[1],
}
