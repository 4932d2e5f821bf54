"""Small arrays on a kernel's stack, because kernels cannot allocate.

Sizes are constants, and contents start undefined, except in a record. An array lasts until the function that made it
returns, so a `step` must not return one. Anything over some tens of kilobytes belongs in an argument.
"""

from math import prod
from typing import Any

from numba import typeof, types
from numba.core import cgutils
from numba.extending import intrinsic

from .intrinsics import CACHE_LINE


def _on_stack(context: Any, builder: Any, kind: Any, shape: list[int]) -> Any:
    element = context.get_data_type(kind.dtype)
    itemsize = context.get_abi_sizeof(element)
    data = cgutils.alloca_once(builder, element, prod(shape))
    data.align = CACHE_LINE
    strides = [itemsize * prod(shape[axis + 1 :]) for axis in range(len(shape))]
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array,
        data=data,
        shape=[cgutils.intp_t(length) for length in shape],
        strides=[cgutils.intp_t(stride) for stride in strides],
        itemsize=itemsize,
        meminfo=None,
    )
    return array._getvalue()


def _constants(*sizes: Any) -> list[int] | None:
    if all(isinstance(size, types.IntegerLiteral) for size in sizes):
        return [size.literal_value for size in sizes]
    return None


@intrinsic(prefer_literal=True)
def local_vector(_: Any, size: Any, dtype: Any) -> Any:
    """A vector. `dtype` is a type such as ``np.float64``, or another array's dtype."""
    shape, kind = _constants(size), types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _on_stack(context, builder, kind, shape or [])

    return shape and (kind(size, dtype), generate)


@intrinsic(prefer_literal=True)
def local_matrix(_: Any, rows: Any, columns: Any, dtype: Any) -> Any:
    """A matrix in C order."""
    shape, kind = _constants(rows, columns), types.Array(dtype.dtype, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _on_stack(context, builder, kind, shape or [])

    return shape and (kind(rows, columns, dtype), generate)


@intrinsic(prefer_literal=True)
def local_vectors(_: Any, count: Any, size: Any) -> Any:
    """A tuple of float64 vectors, for `load` and `store`."""
    shape, kind = _constants(count, size), types.Array(types.float64, 1, "C")
    if shape is None:
        return None
    result = types.Tuple([kind] * shape[0])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_tuple(builder, result, [_on_stack(context, builder, kind, shape[1:]) for _ in result])

    return result(count, size), generate


def local_record(template: tuple[Any, ...]) -> Any:
    """Build a function that makes a named tuple of zeroed arrays, with the shapes and dtypes of a template's."""
    record = typeof(template)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fields = []
        for kind, like in zip(record, template, strict=True):
            field = _on_stack(context, builder, kind, list(like.shape))
            data = context.make_array(kind)(context, builder, field).data
            cgutils.memset(builder, data, cgutils.intp_t(like.nbytes), 0)
            fields.append(field)
        return context.make_tuple(builder, record, fields)

    @intrinsic
    def make(_: Any) -> Any:
        return record(), generate

    return make
