"""Machine operations that Numba does not offer, each written as a few lines of LLVM."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE = 64
ROWS_AHEAD = 512
LANES = 32  # of `count_below`
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _reinterpreter(result: Any) -> Any:
    @intrinsic
    def reinterpret(_: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(result))

        return (result(value), generate) if value.bitwidth == result.bitwidth else None

    return reinterpret


# The same bits as another type of the same width.
as_int32 = _reinterpreter(types.int32)
as_int64 = _reinterpreter(types.int64)
as_float32 = _reinterpreter(types.float32)
as_float64 = _reinterpreter(types.float64)


@intrinsic
def count_ones(_: Any, word: Any) -> Any:
    """The number of set bits."""
    return types.uint64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def bit_length(_: Any, word: Any) -> Any:
    """The number of bits needed to write an unsigned integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(_I64(64), builder.ctlz(arguments[0], cgutils.false_bit))

    return types.int64(types.uint64), generate


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    """The place of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.uint64), generate


@intrinsic
def high_product(_: Any, a: Any, b: Any) -> Any:
    """The high 64 bits of a product."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        return builder.trunc(builder.lshr(builder.mul(*(builder.zext(x, wide) for x in arguments)), wide(64)), _I64)

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, in one instruction where the processor has one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = ir.DoubleType()
        function = builder.module.declare_intrinsic("llvm.fmuladd", [double], ir.FunctionType(double, [double] * 3))
        return builder.call(function, arguments)

    return types.float64(types.float64, types.float64, types.float64), generate


@intrinsic
def add_in_any_order(_: Any, total: Any, term: Any) -> Any:
    """An addition that may be regrouped, which is what lets a summing loop use vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=("reassoc",))

    return types.float64(types.float64, types.float64), generate


@intrinsic
def choose(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose between two values without a branch, which random data would mispredict."""
    result = if_true if if_true == if_false else types.float64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))  # or LLVM makes it a branch again
        return chosen

    return result(types.boolean, result, result), generate


@intrinsic
def count_below(_: Any, keys: Any, start: Any, key: Any) -> Any:
    """How many of `LANES` unsigned keys are below another, in one comparison of vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, vector = (
            context.make_array(keys)(context, builder, arguments[0]).data,
            ir.VectorType(arguments[2].type, LANES),
        )
        lanes = builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer()), align=1)
        first = builder.insert_element(vector(None), arguments[2], _I32(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(_I32, LANES)(None))
        bits = builder.bitcast(builder.icmp_unsigned("<", lanes, repeated), ir.IntType(LANES))
        return builder.zext(builder.ctpop(bits), _I64)

    return types.uint64(keys, types.uint64, keys.dtype), generate


@intrinsic
def read_once(_: Any, array: Any, index: Any) -> Any:
    """An element of a vector, with one value however often it is used.

    LLVM may repeat a plain load, and another thread may write in between. A loop with this load uses no vectors.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, checked = context.make_array(array)(context, builder, arguments[0]), context.enable_boundscheck
        address = cgutils.get_item_pointer(context, builder, array, vector, [arguments[1]], boundscheck=checked)
        return builder.load_atomic(address, "unordered", array.dtype.bitwidth // 8)

    return array.dtype(array, types.int64), generate


def _emit_prefetch(builder: Any, element: Any, offset: Any) -> None:
    """Lines go to L2: on Zen 4 a burst of prefetches into L1 is slower than none at all."""
    address = builder.gep(builder.bitcast(element, cgutils.voidptr_t), [offset])
    kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
    for_reading, into_l2, is_data = _I32(0), _I32(2), _I32(1)
    function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
    builder.call(function, [address, for_reading, into_l2, is_data])


@intrinsic
def prefetch(_: Any, array: Any, index: Any, offset: Any) -> Any:
    """Start to load the cache line `offset` bytes past an element. Any address is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        _emit_prefetch(builder, builder.gep(data, [arguments[1]]), arguments[2])

    return types.void(array, types.int64, types.int64), generate


@intrinsic
def fetch_ahead(_: Any, arrays: Any, start: Any, count: Any) -> Any:
    """Start to load a range of elements from each of a tuple of arrays. None, or a range past the end, is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for kind, value in zip(arrays, cgutils.unpack_tuple(builder, arguments[0], len(arrays)), strict=True):
            if kind != types.none:
                first = builder.gep(context.make_array(kind)(context, builder, value).data, [arguments[1]])
                size = builder.mul(arguments[2], _I64(kind.dtype.bitwidth // 8))
                with cgutils.for_range_slice(builder, _I64(0), size, _I64(CACHE_LINE)) as (offset, _):
                    _emit_prefetch(builder, first, offset)

    return types.void(arrays, types.int64, types.int64), generate


@intrinsic
def fetch_row(_: Any, arrays: Any, row: Any) -> Any:
    """Start to load a later row of each of a tuple of arrays. None, or a row past the end, is harmless.

    This is for a loop that takes one row at a time. A burst of prefetches makes the processor wait for room, and
    then leaves the memory idle. A call every few rows keeps both busy.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for kind, value in zip(arrays, cgutils.unpack_tuple(builder, arguments[0], len(arrays)), strict=True):
            if kind != types.none:
                element = builder.gep(context.make_array(kind)(context, builder, value).data, [arguments[1]])
                _emit_prefetch(builder, element, _I64(ROWS_AHEAD * kind.dtype.bitwidth // 8))

    return types.void(arrays, types.int64), generate


@intrinsic
def copy_row(_: Any, sources: Any, row: Any, targets: Any, place: Any) -> Any:
    """Copy an element from each of a tuple of vectors to its fellow in another tuple. None is skipped."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def address(kind: Any, array: Any, index: Any) -> Any:
            vector = context.make_array(kind)(context, builder, array)
            return cgutils.get_item_pointer(context, builder, kind, vector, [index], boundscheck=checked)

        checked = context.enable_boundscheck
        for position, (source, target) in enumerate(zip(sources, targets, strict=True)):
            if source != types.none:
                element = builder.load(address(source, builder.extract_value(arguments[0], position), arguments[1]))
                builder.store(element, address(target, builder.extract_value(arguments[2], position), arguments[3]))

    return types.void(sources, types.int64, targets, types.int64), generate


@intrinsic
def take_ticket(_: Any, counter: Any) -> Any:
    """Atomically add one to the first element of an int64 array, and return its old value."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", data, _I64(1), "monotonic")

    return types.int64(counter), generate
