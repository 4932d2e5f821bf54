"""Turns the `Program` of a user's function into formulas for its rows, and evaluates its steps with NumPy."""

from collections.abc import Callable, Collection, Container, Iterable, Mapping
from math import copysign, frexp
from types import MappingProxyType
from typing import Any

import numpy as np

from .dtypes import OfInput, boolean_steps, input_behind
from .expressions import COMPARISONS, Expression, Value, digest_of
from .language import Formula, Terms, where
from .numpy_operations import ROW_OPERATIONS, power_of_literal, power_of_parameter
from .tracing import LEAVES, NUMBERS, REDUCTIONS, Program

_NOTHING: Mapping[int, Any] = MappingProxyType({})


def program_digest(program: Program) -> str:
    """A name for what a program computes. Whether a number was a literal or an option makes no difference."""
    return digest_of(*(repr(["constant" if step[0] == "option" else step[0], *step[1:]]) for step in program))


def reduction_name(program: Program, place: int, is_typed: bool = False) -> str:
    """What saved states call the sums behind a reduction. It depends only on what is reduced, and never changes.

    If it `is_typed`, the inputs' dtypes matter to it. So then do conversions, and whether a constant is boolean.
    """
    (reduction, operand), names = program[place], {}
    for each in leading_to(program, operand):
        operation, *operands = program[each]
        if is_typed and operation in LEAVES and (operation == "input" or isinstance(operands[0], bool)):
            names[each] = f"typed {operation} {operands[0]}"
        elif operation in LEAVES:
            names[each] = f"input {operands[0]}" if operation == "input" else repr(float(operands[0]))
        elif operation == "positive" and not is_typed:
            names[each] = names[operands[0]]
        else:
            names[each] = digest_of(operation, *(names[own] for own in operands))
    if reduction == "min":
        return f"max of {digest_of('negative', names[operand])}"
    return f"{'sum' if reduction == 'mean' else reduction} of {names[operand]}"


def require_program(program: Any) -> None:
    """Refuse stored steps that name anything but a known operation."""
    for operation, *_ in program:
        if operation not in ROW_OPERATIONS and operation not in (*LEAVES, *REDUCTIONS):
            raise ValueError(f"This state is damaged: its formula has an unknown operation, {operation!r}.")


def leading_to(program: Program, place: int, known: Container[int] = ()) -> list[int]:
    """The places of a step and of those that it is made from, in order, up to some that are known."""
    wanted = {place}
    for earlier in range(place, -1, -1):
        if earlier in wanted and earlier not in known and program[earlier][0] not in LEAVES:
            wanted.update(program[earlier][1:])
    return sorted(each for each in wanted if each not in known)


class _NegativeZero(float):
    """-0.0 as a parameter. Needs with equal parameters are answered once, so it must not equal 0.0."""

    __hash__ = float.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _NegativeZero)


def _as_parameter(number: float) -> float:
    return _NegativeZero(number) if number == 0 and copysign(1.0, number) < 0 else float(number)


class _Lowering:
    """Writes the steps of a program that are about rows as expressions.

    Every number becomes a parameter, so that new values compile nothing. The exceptions are literal exponents and
    divisors that allow quicker arithmetic with the same result. The `typed` inputs behave as NumPy's arrays of their
    dtypes do, in that booleans add up to a boolean and a number is rounded before it is compared with them.
    """

    def __init__(self, program: Program, inputs: int, typed: Collection[int]) -> None:
        self._program, self._inputs, self._typed = program, inputs, typed
        self._booleans = boolean_steps(program, typed)
        self._values: dict[int, Value] = {}
        self.params: list[float | OfInput] = []

    def value(self, place: int) -> Value:
        for each in leading_to(self._program, place):
            if self._program[each][0] not in NUMBERS:
                self._values[each] = self._lowered(*self._program[each])
            if self._program[each][0] == "add" and each in self._booleans:
                self._values[each] = self._boolean_sum(self._values[each], self._booleans[each])
        return self._operand(place)

    def _parameter(self, param: float | OfInput) -> Value:
        self.params.append(param)
        return Expression("argument", self._inputs + len(self.params) - 1)

    def _boolean_sum(self, total: Value, sides: Collection[int]) -> Value:
        """A sum that is at most 1 if some inputs are boolean."""
        is_capped = total > 1.0
        for side in sorted(sides):
            is_capped = is_capped & (self._parameter(OfInput(side, "is_boolean")) != 0.0)
        return where(is_capped, 1.0, total)

    def _compared(self, place: int, other: int) -> Value:
        """One side of a comparison."""
        (kind, number, *_), side = self._program[place], input_behind(self._program, other)
        if kind in NUMBERS and side is not None and side in self._typed:
            return self._parameter(OfInput(side, "rounded", float(number)))
        return self._operand(place)

    def _operand(self, place: int) -> Value:
        """A step that has been lowered, or a number, which becomes a parameter on its first use."""
        if place not in self._values:
            self._values[place] = self._parameter(_as_parameter(self._program[place][1]))
        return self._values[place]

    def _lowered(self, operation: str, *operands: Any) -> Value:
        if operation == "input":
            return Expression("argument", operands[0])
        if operation in COMPARISONS:
            return ROW_OPERATIONS[operation](self._compared(*operands), self._compared(*operands[::-1]))
        kind, number = self._program[operands[-1]][:2]
        if operation == "divide" and kind == "constant" and abs(frexp(number)[0]) == 0.5:
            return self._operand(operands[0]) / number  # the compiler multiplies by a power of two instead
        if operation == "power" and kind in NUMBERS:
            quick = power_of_literal(self._operand(operands[0]), number) if kind == "constant" else None
            return power_of_parameter(*map(self._operand, operands)) if quick is None else quick
        return ROW_OPERATIONS[operation](*map(self._operand, operands))


def row_formula(
    program: Program,
    place: int,
    inputs: int,
    terms: Callable[[Value], tuple[Terms, Terms]],
    typed: Collection[int] = (),
) -> tuple[Formula, tuple[Any, ...]]:
    """A formula of the inputs, and its parameters. `terms` makes its sums and maxima from one step's value.

    The parameters are numbers, and an `OfInput` for each way in which the dtype of a `typed` input matters.
    """
    lowering = _Lowering(program, inputs, typed)
    sums, maxima = terms(lowering.value(place))
    return Formula(inputs + len(lowering.params), sums, maxima), tuple(lowering.params)


def evaluate(program: Program, *, inputs: Iterable[Any] = (), reduced: Mapping[int, Any] = _NOTHING) -> Any:
    """A program's result by NumPy, given its inputs, or else the values of its reductions by their places."""
    arrays, values, last = list(inputs), dict(reduced), len(program) - 1
    with np.errstate(all="ignore"):
        for place in leading_to(program, last, reduced):
            operation, *operands = program[place]
            if operation in LEAVES:
                value = arrays[operands[0]] if operation == "input" else operands[0]
            else:
                value = getattr(np, operation)(*map(values.get, operands))
            values[place] = np.asarray(value, np.float64)  # truths that must stay truths were traced as logic
    return values[last]
