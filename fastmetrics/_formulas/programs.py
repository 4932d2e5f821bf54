"""Turns the `Program` of a user's function into formulas for its rows, and evaluates its steps on reduced values."""

from collections.abc import Callable
from math import frexp
from typing import Any

import numpy as np

from .expressions import Expression, Value, digest_of
from .language import Formula, Terms
from .numpy_operations import ROW_OPERATIONS, power_of_literal, power_of_parameter
from .tracing import REDUCTIONS, Program

_NUMBERS = ("constant", "option")
_LEAVES = (*_NUMBERS, "input")


def program_digest(program: Program) -> str:
    """A name for what a program computes. Whether a number was a literal or an option makes no difference."""
    return digest_of(*(repr(["constant" if step[0] == "option" else step[0], *step[1:]]) for step in program))


def require_program(program: Any) -> None:
    """Refuse stored steps that name anything but a known operation."""
    for operation, *_ in program:
        if operation not in ROW_OPERATIONS and operation not in (*_LEAVES, *REDUCTIONS):
            raise ValueError(f"This state is damaged: its formula has an unknown operation, {operation!r}.")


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
        if place not in self._values:
            self._values[place] = self._lowered(*self._program[place])
        return self._values[place]

    def _lowered(self, operation: str, *operands: Any) -> Value:
        if operation == "input":
            return Expression("argument", operands[0])
        if operation in _NUMBERS:
            self.params.append(float(operands[0]))
            return Expression("argument", self._inputs + len(self.params) - 1)
        kind, number = self._program[operands[-1]][:2]
        if operation == "divide" and kind == "constant" and abs(frexp(number)[0]) == 0.5:
            return self.value(operands[0]) / number  # the compiler multiplies by a power of two instead
        if operation == "power" and kind in _NUMBERS:
            quick = power_of_literal(self.value(operands[0]), number) if kind == "constant" else None
            return power_of_parameter(*map(self.value, operands)) if quick is None else quick
        return ROW_OPERATIONS[operation](*map(self.value, operands))


def row_formula(
    program: Program, place: int, inputs: int, terms: Callable[[Value], tuple[Terms, Terms]]
) -> tuple[Formula, tuple[float, ...]]:
    """A formula of the inputs, and its parameters. `terms` makes its sums and maxima from one step's value."""
    lowering = _Lowering(program, inputs)
    sums, maxima = terms(lowering.value(place))
    return Formula(inputs + len(lowering.params), sums, maxima), tuple(lowering.params)


def evaluate_reduced(program: Program, reduced: dict[int, Any]) -> Any:
    """A program's result, given the arrays that its reductions come to, by their places."""
    values = dict(reduced)

    def value_at(place: int) -> Any:
        if place not in values:
            operation, *operands = program[place]
            values[place] = operands[0] if operation in _NUMBERS else _function(operation)(*map(value_at, operands))
        return values[place]

    with np.errstate(all="ignore"):
        return np.asarray(value_at(len(program) - 1), np.float64)


def _function(operation: str) -> Callable[..., Any]:
    """NumPy's function, with truth values taken as numbers. Those that must stay truths were traced as logic."""
    return lambda *operands: getattr(np, operation)(*(np.asarray(operand, np.float64) for operand in operands))
