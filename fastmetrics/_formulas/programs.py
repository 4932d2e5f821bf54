"""Turns the `Program` of a user's function into formulas for its rows, and evaluates its steps with NumPy."""

from collections.abc import Callable, Container, Iterable, Mapping
from math import copysign, frexp
from types import MappingProxyType
from typing import Any

import numpy as np

from .expressions import Expression, Value, digest_of
from .language import Formula, Terms
from .numpy_operations import ROW_OPERATIONS, power_of_literal, power_of_parameter
from .tracing import LEAVES, NUMBERS, REDUCTIONS, Program

_NOTHING: Mapping[int, Any] = MappingProxyType({})


def program_digest(program: Program) -> str:
    """A name for what a program computes. Whether a number was a literal or an option makes no difference."""
    return digest_of(*(repr(["constant" if step[0] == "option" else step[0], *step[1:]]) for step in program))


def require_program(program: Any) -> None:
    """Refuse stored steps that name anything but a known operation."""
    for operation, *_ in program:
        if operation not in ROW_OPERATIONS and operation not in (*LEAVES, *REDUCTIONS):
            raise ValueError(f"This state is damaged: its formula has an unknown operation, {operation!r}.")


def _leading_to(program: Program, place: int, known: Container[int] = ()) -> list[int]:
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
    divisors that allow quicker arithmetic with the same result.
    """

    def __init__(self, program: Program, inputs: int) -> None:
        self._program, self._inputs = program, inputs
        self._values: dict[int, Value] = {}
        self.params: list[float] = []

    def value(self, place: int) -> Value:
        for each in _leading_to(self._program, place):
            if self._program[each][0] not in NUMBERS:
                self._values[each] = self._lowered(*self._program[each])
        return self._operand(place)

    def _operand(self, place: int) -> Value:
        """A step that has been lowered, or a number, which becomes a parameter on its first use."""
        if place not in self._values:
            self._values[place] = Expression("argument", self._inputs + len(self.params))
            self.params.append(_as_parameter(self._program[place][1]))
        return self._values[place]

    def _lowered(self, operation: str, *operands: Any) -> Value:
        if operation == "input":
            return Expression("argument", operands[0])
        kind, number = self._program[operands[-1]][:2]
        if operation == "divide" and kind == "constant" and abs(frexp(number)[0]) == 0.5:
            return self._operand(operands[0]) / number  # the compiler multiplies by a power of two instead
        if operation == "power" and kind in NUMBERS:
            quick = power_of_literal(self._operand(operands[0]), number) if kind == "constant" else None
            return power_of_parameter(*map(self._operand, operands)) if quick is None else quick
        return ROW_OPERATIONS[operation](*map(self._operand, operands))


def row_formula(
    program: Program, place: int, inputs: int, terms: Callable[[Value], tuple[Terms, Terms]]
) -> tuple[Formula, tuple[float, ...]]:
    """A formula of the inputs, and its parameters. `terms` makes its sums and maxima from one step's value."""
    lowering = _Lowering(program, inputs)
    sums, maxima = terms(lowering.value(place))
    return Formula(inputs + len(lowering.params), sums, maxima), tuple(lowering.params)


def evaluate(program: Program, *, inputs: Iterable[Any] = (), reduced: Mapping[int, Any] = _NOTHING) -> Any:
    """A program's result by NumPy, given its inputs, or else the values of its reductions by their places."""
    arrays, values, last = list(inputs), dict(reduced), len(program) - 1
    with np.errstate(all="ignore"):
        for place in _leading_to(program, last, reduced):
            operation, *operands = program[place]
            if operation in LEAVES:
                value = arrays[operands[0]] if operation == "input" else operands[0]
            else:
                value = getattr(np, operation)(*map(values.get, operands))
            values[place] = np.asarray(value, np.float64)  # truths that must stay truths were traced as logic
    return values[last]
