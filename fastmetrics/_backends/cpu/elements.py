"""Reads array elements as float64, and reduces the tuples that formulas return."""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from ..._formulas.language import INLINE
from . import maths  # noqa: F401  (implements the formulas' primitives)
from .intrinsics import as_float32, choose

FLOAT16, BFLOAT16 = types.uint16, types.int16  # see `pieces`
MAGNITUDE = 2**63 - 1  # the bits of a float64 without its sign


def _from_float16(x: Any) -> Any:
    magnitude = np.int32(x & 0x7FFF)
    # Move the fields to float32's places and change the exponent's bias from 15 to 127. The
    # all-ones exponent of NaN and infinity needs that step twice to stay all ones.
    rebias = choose(magnitude >= 0x7C00, 2 * 112 << 23, 112 << 23)
    normal = as_float32(np.int32((magnitude << 13) + rebias))
    value = choose(magnitude < 0x0400, np.float32(magnitude) * np.float32(2.0**-24), normal)
    return np.float64(choose(x >= 0x8000, -value, value))


def _from_bfloat16(x: Any) -> Any:
    return np.float64(as_float32(np.int32(x << 16)))


def _widener(dtype: Any) -> Any:
    return {FLOAT16: _from_float16, BFLOAT16: _from_bfloat16}.get(dtype)


def widen(x: Any) -> Any:
    """An element as float64."""


@overload(widen, jit_options=INLINE)
def _widen(x: Any) -> Any:
    def convert(x: Any) -> Any:
        return np.float64(x)

    return _widener(x) or convert


def as_label(x: Any) -> Any:
    """An element as int64 if it is an integer, and otherwise as float64."""


@overload(as_label, strict=False, jit_options=INLINE)
def _as_label(x: Any) -> Any:
    is_integer = isinstance(x, types.Integer) and not _widener(x)
    return (lambda x: np.int64(x)) if is_integer else (lambda x: widen(x))


def weight_at(weights: Any, index: Any) -> Any:
    """A row's weight as float64, which is 1 if there are no weights."""


@overload(weight_at, strict=False, jit_options=INLINE)
def _weight_at(weights: Any, index: Any) -> Any:
    if weights == types.none:
        return lambda weights, index: 1.0
    return lambda weights, index: widen(weights[np.uint64(index)])


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, array, [index], boundscheck=context.enable_boundscheck)


def to_float(context: Any, builder: Any, value: Any, dtype: Any) -> Any:
    """A number as float64, in the ways that vectorise well."""
    double = ir.DoubleType()
    triple, _, features = context.codegen().magic_tuple()
    if isinstance(dtype, types.Boolean):
        return builder.select(value, double(1.0), double(0.0))
    if dtype != types.int64 or not triple.startswith("x86_64") or "+avx512dq" in features:
        return context.cast(builder, value, dtype, types.float64)
    # x86 converts these one by one unless it has AVX-512, so each half goes into a float's mantissa instead.
    word = value.type
    high = builder.xor(builder.lshr(value, word(32)), word(0x4530000080000000))  # 2**84 + 2**63 + the high half
    low = builder.or_(builder.and_(value, word(2**32 - 1)), word(0x4330000000000000))  # 2**52 + the low half
    high = builder.fsub(builder.bitcast(high, double), double(2.0**84 + 2.0**63 + 2.0**52))
    return builder.fadd(high, builder.bitcast(low, double))


@intrinsic
def load(_: Any, arrays: Any, index: Any) -> Any:
    """One element, as float64, from each of a tuple of vectors of any dtypes."""
    result = types.Tuple([types.float64] * len(arrays))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = []
        for kind, value in zip(arrays, cgutils.unpack_tuple(builder, arguments[0], len(arrays)), strict=True):
            element = builder.load(_address(context, builder, kind, value, arguments[1]))
            if widener := _widener(kind.dtype):
                values.append(context.compile_internal(builder, widener, types.float64(kind.dtype), [element]))
            else:
                values.append(to_float(context, builder, element, kind.dtype))
        return context.make_tuple(builder, result, values)

    return result(arrays, types.int64), generate


@intrinsic
def store(_: Any, arrays: Any, index: Any, values: Any) -> Any:
    """Write each of a tuple of numbers to its own float64 vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for position, (kind, value_kind) in enumerate(zip(arrays, values, strict=True)):
            address = _address(context, builder, kind, builder.extract_value(arguments[0], position), arguments[1])
            value = builder.extract_value(arguments[2], position)
            builder.store(to_float(context, builder, value, value_kind), address)

    return types.void(arrays, types.int64, values), generate


def _maximum(builder: Any, total: Any, term: Any) -> Any:
    """The larger of two values, compared as integers: that vectorises, and puts NaN on top."""
    word = ir.IntType(64)
    old, new = builder.bitcast(total, word), builder.and_(builder.bitcast(term, word), word(MAGNITUDE))
    return builder.bitcast(builder.select(builder.icmp_signed(">", new, old), new, old), total.type)


@intrinsic
def accumulate(_: Any, totals: Any, terms: Any, weight: Any, sums: Any) -> Any:
    """Fold a formula's terms into a tuple of totals, as `Formula` describes.

    Only these additions may be regrouped; the formula's own arithmetic stays as written.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        results = []
        for index, kind in enumerate(terms):
            total = builder.extract_value(arguments[0], index)
            term = to_float(context, builder, builder.extract_value(arguments[1], index), kind)
            if index < sums.literal_value:
                term = builder.fmul(term, arguments[2])
                results.append(builder.fadd(total, term, flags=("reassoc",)))
            else:
                results.append(_maximum(builder, total, term))
        return context.make_tuple(builder, totals, results)

    if isinstance(sums, types.IntegerLiteral) and len(totals) == len(terms):
        return totals(totals, terms, types.float64, sums), generate
    return None


@intrinsic
def store_spaced(_: Any, array: Any, index: Any, spacing: Any, values: Any) -> Any:
    """Write a tuple of numbers to one float64 vector, `spacing` apart.

    With a constant spacing the compiler can see that they never overlap, which lets it vectorise the loop around this.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, place, step, numbers = arguments
        for position, kind in enumerate(values):
            number = to_float(context, builder, builder.extract_value(numbers, position), kind)
            builder.store(number, _address(context, builder, array, vector, place))
            place = builder.add(place, step)

    return types.void(array, types.int64, types.int64, values), generate


@intrinsic
def with_constants(_: Any, values: Any, constants: Any) -> Any:
    """A tuple of floats, in which a tuple of constants takes the place of each, unless that constant is NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, each, len(values)) for each in arguments), strict=True)
        chosen = [builder.select(builder.fcmp_ordered("==", known, known), known, value) for value, known in pairs]
        return context.make_tuple(builder, values, chosen)

    return values(values, constants), generate


@intrinsic
def bits_of_maxima(_: Any, terms: Any, sums: Any) -> Any:
    """The bits of all the terms that follow the sums, joined by `or`. They are 0 only if each of those is 0.0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = ir.IntType(64)(0)
        for index in range(sums.literal_value, len(terms)):
            term = to_float(context, builder, builder.extract_value(arguments[0], index), terms[index])
            bits = builder.or_(bits, builder.bitcast(term, bits.type))
        return bits

    return (types.int64(terms, sums), generate) if isinstance(sums, types.IntegerLiteral) else None


def _raised_to(builder: Any, totals: Any, terms: Any) -> Any:
    """`_maximum` for vectors, by adding any rise. A choice would become a masked store, which is slow on Zen 3."""
    words = ir.VectorType(ir.IntType(64), totals.type.count)
    old, new = builder.bitcast(totals, words), builder.bitcast(terms, words)
    rise = builder.sub(builder.and_(new, words([MAGNITUDE] * words.count)), old)
    rise = builder.select(builder.icmp_signed(">", rise, words(None)), rise, words(None))
    return builder.bitcast(builder.add(old, rise), totals.type)


@intrinsic
def fold_adjacent(_: Any, totals: Any, place: Any, terms: Any, weight: Any, sums: Any, count: Any) -> Any:
    """Fold the first so many float64 terms into adjacent totals, as a vector of sums and one of maxima."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, first, values, factor = arguments[:4]

        def vector_of(values: list[Any]) -> Any:
            vector = ir.Constant(ir.VectorType(ir.DoubleType(), len(values)), None)
            for lane, value in enumerate(values):
                vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
            return vector

        def update(numbers: range, combine: Any) -> None:
            new = vector_of([builder.extract_value(values, number) for number in numbers])
            _address(context, builder, totals, target, builder.add(first, first.type(numbers[-1])))  # checks the bounds
            address = _address(context, builder, totals, target, builder.add(first, first.type(numbers[0])))
            address = builder.bitcast(address, new.type.as_pointer())
            builder.store(combine(builder.load(address, align=8), new), address, align=8)

        weights = vector_of([factor] * sums.literal_value)
        update(range(sums.literal_value), lambda old, new: builder.fadd(old, builder.fmul(new, weights)))
        if count.literal_value > sums.literal_value:
            update(range(sums.literal_value, count.literal_value), partial(_raised_to, builder))

    if isinstance(sums, types.IntegerLiteral) and isinstance(count, types.IntegerLiteral):
        return types.void(totals, types.int64, terms, types.float64, sums, count), generate
    return None
