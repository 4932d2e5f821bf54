"""The formula language's primitives for Numba.

The C library's `log` and `exp` are calls, which stop a loop from using vectors. These are
branch-free arithmetic instead, good to 2 units in the last place.
"""

from math import factorial, sqrt
from typing import Any

import numpy as np
from numba.extending import overload

from ..._formulas import language
from ..._formulas.language import INLINE, at_least, at_most, shared
from .intrinsics import as_float64, as_int64, choose, multiply_add

MANTISSA_BITS, EXPONENT_BITS = 52, 11
EXPONENT_BIAS = 1023
SIGN, EXPONENT_AND_SIGN = -(2**63), -(2**MANTISSA_BITS)
INFINITY_BITS = int(np.float64(np.inf).view(np.int64))
SMALLEST_NORMAL = 2.0**-1022
SQRT_HALF_BITS = int(np.float64(sqrt(0.5)).view(np.int64))
# ln 2 in two parts. The first has few enough bits that its product with any exponent is exact.
LN2_HIGH = float.fromhex("0x1.62e42feep-1")
LN2_LOW = 1.9082149292705877e-10
# Adding this to a small number rounds it to a whole one, and leaves that integer in the low bits.
ROUNDER = 1.5 * 2.0**MANTISSA_BITS
ROUNDER_BITS = int(np.float64(ROUNDER).view(np.int64))
EXP_LIMIT = 800.0  # exp has reached 0 or infinity well before this

# (2 atanh(s) / s - 2) / s**2 as a polynomial in s**2, interpolated at the Chebyshev nodes of [0, 0.0405].
ATANH_FIT = (
    0.6666666666666696, 0.3999999999929388, 0.2857142884986201, 0.2222218112856853,
    0.18184697986234472, 0.1528157284825945, 0.15137730825316933,
)  # fmt: skip
# The Taylor series of (exp(x) - 1) / x, in two halves.
EXP_LOW, EXP_HIGH = (tuple(1.0 / factorial(k) for k in range(first, first + 7)) for first in (1, 8))
# (2**x - 1) / x, interpolated at the Chebyshev nodes of [-0.5, 0.5], in two parts.
EXP2_LOW = (0.6931471805599453, 0.24022650695910097, 0.0555041086648216, 0.009618129107606888)
EXP2_HIGH = (
    0.0013333558146416936, 0.0001540353044173605, 1.525273382983612e-05, 1.321544258792169e-06,
    1.0178062445845774e-07, 7.072585949269223e-09, 4.4549605981865186e-10,
)  # fmt: skip
MAX_POWER = 2.0**40  # its product with any exponent is still small enough for `ROUNDER`


@shared
def _four_terms(c: tuple[float, ...], x: float) -> float:
    return multiply_add(multiply_add(c[3], x, c[2]), x * x, multiply_add(c[1], x, c[0]))


@shared
def _seven_terms(c: tuple[float, ...], x: float) -> float:
    """A polynomial by Estrin's scheme, whose short chains let more rows be in flight than Horner's does."""
    high = multiply_add(c[6], x * x, multiply_add(c[5], x, c[4]))
    return multiply_add(high, (x * x) * (x * x), _four_terms(c, x))


@shared
def _power_of_two(exponent: int) -> float:
    return as_float64((exponent + EXPONENT_BIAS) << MANTISSA_BITS)


@shared
def _scaled(x: float, exponent: int) -> float:
    """x * 2**exponent, in two steps, which reach the subnormals and infinity."""
    half = exponent >> 1
    return x * _power_of_two(half) * _power_of_two(exponent - half)


@shared
def _as_float(exponent: int) -> float:
    """A small integer as a float. AVX2 has no vector int64 conversion."""
    return as_float64(exponent + ROUNDER_BITS) - ROUNDER


@shared
def _nearest_exponent(x: float) -> int:
    """The k for which x / 2**k lies between the square roots of 1/2 and 2."""
    return (as_int64(x) - SQRT_HALF_BITS) >> MANTISSA_BITS


@shared
def _log_of_parts(exponent: int, f: float) -> float:
    """log(2**exponent * (1 + f)) for a small f, by log(1 + f) = 2 atanh(f / (2 + f))."""
    s = f / (2.0 + f)
    tail_less_f = multiply_add(s * s, _seven_terms(ATANH_FIT, s * s), -f)
    k = _as_float(exponent)
    return multiply_add(k, LN2_HIGH, f + multiply_add(s, tail_less_f, k * LN2_LOW))


@shared
def _parts(x: float) -> tuple[int, float]:
    """The k and the small f for which a positive x is 2**k * (1 + f)."""
    subnormal = x < SMALLEST_NORMAL
    x = choose(subnormal, x * 2.0**MANTISSA_BITS, x)
    exponent = _nearest_exponent(x)
    mantissa = as_float64(as_int64(x) - (exponent << MANTISSA_BITS))
    return exponent - MANTISSA_BITS * subnormal, mantissa - 1.0


@shared
def positive_log(x: Any) -> Any:
    """See `language.log`."""
    return _log_of_parts(*_parts(x))


@shared
def positive_log1p(x: Any) -> Any:
    """See `language.log1p`."""
    # (1 + x) / 2**k - 1, arranged so that 1 + x is never rounded. 2**-k itself may be subnormal.
    exponent = _nearest_exponent(1.0 + x)
    scale = 0.25 * _power_of_two(2 - exponent)
    return _log_of_parts(exponent, multiply_add(x, scale, scale - 1.0))


@shared
def log_ratio(a: Any, b: Any, gap: Any) -> Any:
    """See `language.log_ratio`."""
    # The difference of two floats' bits is their ratio's logarithm to within 0.09, so it gives the nearest power of
    # two without a division. With b scaled by that, log(a / b) = 2 atanh((a - b) / (a + b)) needs only one.
    shift = (as_int64(a) - as_int64(b) + (1 << MANTISSA_BITS - 1)) & EXPONENT_AND_SIGN
    quarter_b = as_float64(as_int64(b) + shift - (2 << MANTISSA_BITS))  # quarters cannot overflow when added
    s = choose(shift == 0, 0.25 * gap, multiply_add(a, 0.25, -quarter_b)) / multiply_add(a, 0.25, quarter_b)
    k = as_float64(np.int64(np.uint64(shift ^ SIGN) >> np.uint64(MANTISSA_BITS)) + ROUNDER_BITS) - (ROUNDER + 2048.0)
    rest = multiply_add(s * (s * s), _seven_terms(ATANH_FIT, s * s), k * LN2_LOW)
    return multiply_add(k, LN2_HIGH, multiply_add(s, 2.0, rest))


@shared
def exp(x: Any) -> Any:
    """The exponential of any number."""
    x = at_most(at_least(x, -EXP_LIMIT), EXP_LIMIT)
    rounded = multiply_add(x, 1.0 / (LN2_HIGH + LN2_LOW), ROUNDER)
    k, exponent = rounded - ROUNDER, as_int64(rounded) - ROUNDER_BITS
    remainder = multiply_add(k, -LN2_LOW, multiply_add(k, -LN2_HIGH, x))
    cube = remainder * remainder * remainder
    rest = multiply_add(_seven_terms(EXP_HIGH, remainder), cube * cube * remainder, _seven_terms(EXP_LOW, remainder))
    return _scaled(multiply_add(rest, remainder, 1.0), exponent)


@shared
def positive_power(x: Any, p: Any) -> Any:
    """See `language.power`."""
    # 2**(p * k + p * log2(1 + f)). Whole numbers leave each part before it is rounded, which keeps more digits
    # than exp(p * log(x)) does, and the first part's work overlaps the division.
    exponent, f = _parts(x)
    p = at_most(at_least(p, -MAX_POWER), MAX_POWER)
    k, s = _as_float(exponent), f / (2.0 + f)
    high = as_float64(as_int64(p) & -(1 << EXPONENT_BITS))  # its product with k is exact, fused or not
    first = multiply_add(high, k, ROUNDER)
    fraction = multiply_add(p - high, k, multiply_add(high, k, ROUNDER - first))
    log_over_s = multiply_add(s * s, _seven_terms(ATANH_FIT, s * s), 2.0)
    rest = multiply_add(s * (p / (LN2_HIGH + LN2_LOW)), log_over_s, fraction)
    second = rest + ROUNDER
    r = rest - (second - ROUNDER)
    whole = (as_int64(first) - ROUNDER_BITS) + (as_int64(second) - ROUNDER_BITS)
    whole = min(max(whole, 2 - 2 * EXPONENT_BIAS), 2 * EXPONENT_BIAS)
    growth = multiply_add(_seven_terms(EXP2_HIGH, r), (r * r) * (r * r), _four_terms(EXP2_LOW, r))
    return _scaled(multiply_add(growth, r, 1.0), whole)


@shared
def log(x: Any) -> Any:
    """The natural logarithm of any number, as NumPy has it."""
    outside = choose(x == 0.0, -np.inf, choose(x > 0.0, x, np.nan))
    return choose((x > 0.0) & (x < np.inf), positive_log(x), outside)


@shared
def log1p(x: Any) -> Any:
    """log(1 + x) of any number, as NumPy has it. Infinity and both zeros are their own results."""
    outside = choose(x == -1.0, -np.inf, choose(x > -1.0, x, np.nan))
    return choose((x > -1.0) & (x < np.inf) & (x != 0.0), positive_log1p(x), outside)


@shared
def neg_log(probability: Any) -> Any:
    """See `language.neg_log`. The difference is 0, or carries a NaN past the logarithm."""
    return probability - probability - positive_log(probability)


@shared
def reflect(x: Any) -> Any:
    """See `language.reflect`."""
    return as_float64(INFINITY_BITS - as_int64(abs(x)))


def _implement(primitive: Any, implementation: Any) -> None:
    """Let hand-written kernels call a function of the formula language."""
    overload(primitive, strict=False, jit_options=INLINE)(lambda *_: implementation)


_implement(language.where, lambda condition, if_true, if_false: choose(condition, if_true, if_false))
_implement(language.floor, lambda x: np.floor(x))
_implement(language.log, positive_log)
_implement(language.log1p, positive_log1p)
_implement(language.exp, exp)
