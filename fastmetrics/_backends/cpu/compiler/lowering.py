"""Writes the commonest steps of a kernel in a few LLVM instructions each.

Numba's general code takes dozens of instructions for one element of an array, and a hundred for the head of a loop.
LLVM reduces them to the same machine code, but writing them in Python is most of the cost of a compilation.
"""

from collections import Counter
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.lowering import Lower

from .inference import TYPING


class LeanLower(Lower):
    """Numba's lowering, with short ways to index an array, loop over a range and keep a variable."""

    def init(self) -> None:
        """Let what is set once, in the first block, be a plain value. Numba would give it a place on the stack."""
        super().init()
        assigned = {label: block.find_insts(ir.Assign) for label, block in self.blocks.items()}
        times = Counter(step.target.name for steps in assigned.values() for step in steps)
        first_names = (step.target.name for step in assigned[self.firstblk])
        self._singly_assigned_vars |= {name for name in first_names if times[name] == 1}

    def _field(self, variable: Any, name: str) -> Any:
        model = self.context.data_model_manager[self.typeof(variable.name)]
        return self.builder.extract_value(self.loadvar(variable.name), model.get_field_position(name))

    def _as(self, variable: Any, kind: Any) -> Any:
        return self.context.cast(self.builder, self.loadvar(variable.name), self.typeof(variable.name), kind)

    def _struct(self, kind: Any, *fields: Any) -> Any:
        struct = self.context.get_constant_undef(kind)
        for position, field in enumerate(fields):
            struct = self.builder.insert_value(struct, field, position)
        return struct

    def _is_element(self, array: Any, index: Any) -> bool:
        """Whether an index picks one number from a contiguous array, with no check of its bounds."""
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        if not isinstance(kind, types.Array) or self.context.enable_boundscheck:
            return False
        parts = index_kind if isinstance(index_kind, types.BaseTuple) else [index_kind]
        is_plain = kind.layout == "C" and kind.aligned and isinstance(kind.dtype, types.Number)
        return is_plain and len(parts) == kind.ndim and all(isinstance(part, types.Integer) for part in parts)

    def _address(self, array: Any, index: Any) -> Any:
        """Where an element is. A negative index counts from the end, as in Python."""
        builder, kind, value = self.builder, self.typeof(index.name), self.loadvar(index.name)
        is_tuple = isinstance(kind, types.BaseTuple)
        parts = zip(kind, cgutils.unpack_tuple(builder, value), strict=True) if is_tuple else [(kind, value)]
        shape, offset = self._field(array, "shape"), None
        for axis, (part_kind, part) in enumerate(parts):
            place = self.context.cast(builder, part, part_kind, types.intp)
            length = builder.extract_value(shape, axis)
            if part_kind.signed:
                is_negative = builder.icmp_signed("<", place, place.type(0))
                place = builder.add(place, builder.select(is_negative, length, place.type(0)))
            offset = place if offset is None else builder.add(builder.mul(offset, length), place)
        return builder.gep(self._field(array, "data"), [offset])

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        """Read an element."""
        if not self._is_element(value, index):
            return super().lower_getitem(resty, expr, value, index, signature)
        element = self.builder.load(self._address(value, index))
        return self.context.cast(self.builder, element, signature.return_type, resty)

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        """Write an element."""
        if not self._is_element(target_var, index_var):
            return super().lower_setitem(target_var, index_var, value_var, signature)
        element = self._as(value_var, self.typeof(target_var.name).dtype)
        return self.builder.store(element, self._address(target_var, index_var))

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        """Apply an operator to two numbers. Numba first looks for forms with a constant, which only a power has."""
        signature = self.fndesc.calltypes[expr]
        has_constant = expr.static_rhs is not ir.UNDEFINED
        if has_constant or not all(isinstance(kind, types.Number | types.Boolean) for kind in signature.args):
            return super().lower_binop(resty, expr, op)
        function = TYPING.resolve_value_type(op)
        apply = self.context.get_function(function, TYPING.resolve_function_type(function, signature.args, {}))
        result = apply(self.builder, (self._as(expr.lhs, signature.args[0]), self._as(expr.rhs, signature.args[1])))
        return self.context.cast(self.builder, result, signature.return_type, resty)

    def _range(self, kind: Any, arguments: list[Any]) -> Any:
        zero, one = (self.context.get_constant(kind.dtype, number) for number in (0, 1))
        given = [self._as(argument, kind.dtype) for argument in arguments]
        start, stop, step = (zero, given[0], one) if len(given) == 1 else (*given, one)[:3]
        return self._struct(kind, start, stop, step)

    def _start_loop(self, kind: Any, numbers: Any) -> Any:
        """A range's iterator: the place of its next number, its stop and its step."""
        start, stop, step = (self._field(numbers, name) for name in ("start", "stop", "step"))
        return self._struct(kind, cgutils.alloca_once_value(self.builder, start), stop, step)

    def _next_in_loop(self, kind: Any, iterator: Any) -> Any:
        """An iterator's next number, and whether that is still in its range."""
        builder = self.builder
        place, stop, step = (self._field(iterator, name) for name in ("iter", "stop", "step"))
        number = builder.load(place)
        builder.store(builder.add(number, step, flags=["nsw"]), place)
        is_rising = builder.icmp_signed(">", step, step.type(0))
        is_below, is_above = builder.icmp_signed("<", number, stop), builder.icmp_signed(">", number, stop)
        return self._struct(kind, number, builder.select(is_rising, is_below, is_above))

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        """Lower the parts of a loop over a range. Numba lowers everything else."""
        if expr.op == "call" and getattr(self.typeof(expr.func.name), "typing_key", None) is range and not expr.vararg:
            return self._range(resty, expr.args)
        if expr.op == "getiter" and isinstance(resty, types.RangeIteratorType):
            return self._start_loop(resty, expr.value)
        if expr.op == "iternext" and isinstance(self.typeof(expr.value.name), types.RangeIteratorType):
            return self._next_in_loop(resty, expr.value)
        if expr.op in ("pair_first", "pair_second"):
            return self._field(expr.value, expr.op.removeprefix("pair_"))
        return super().lower_expr(resty, expr)
