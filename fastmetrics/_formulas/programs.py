"""The `Program` of a user's function: a list of steps made of Python builtins, of which the last is the result.

A program is data. It can be stored, compared and sent to a worker, and running it runs none of the user's code. A step
is an operation's name and the places of the earlier steps that are its operands. These have other things instead:

    ["input", i]  ["column", name]      an array
    ["constant", x]  ["option", x]      a number
    ["is_integer", i]  ["width"]        whether an input is not of floats; how many cells a row has
    ["metric", name, options]           a built-in metric of the inputs
    ["fail", text]                      the error that a "branch" leads to
"""

from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from math import copysign, frexp, nan
from typing import Any

import numpy as np

from .dtypes import OfInput, boolean_steps, input_behind
from .dtypes import Program as Program
from .expressions import COMPARISONS, Expression, Value, digest_of
from .language import Formula, Terms, where
from .numpy_operations import ROW_OPERATIONS, extreme_with_number, power_of_literal, power_of_parameter

NUMBERS = ("constant", "option")
ARRAYS = ("input", "column")
LEAVES = (*NUMBERS, *ARRAYS, "is_integer", "width", "metric", "fail")
REDUCTIONS = ("sum", "mean", "var", "cov", "max", "min", "quantile")
#: The steps whose values come from all the rows together.
OF_ALL_ROWS = (*REDUCTIONS, "width", "metric")


def program_digest(program: Program) -> str:
    """A name for what a program computes. Whether a number was a literal or an option makes no difference."""
    return digest_of(*(repr(["constant" if step[0] == "option" else step[0], *step[1:]]) for step in program))


def step_name(program: Program, place: int, is_typed: bool = True) -> str:
    """A name for a step's value, which depends only on how that is computed.

    If it `is_typed`, the inputs' dtypes matter to it. So then do conversions, and whether a constant is boolean.
    """
    names: dict[int, str] = {}
    for each in leading_to(program, place):
        operation, *operands = program[each]
        if is_typed and operation in (*NUMBERS, "input") and (operation == "input" or isinstance(operands[0], bool)):
            names[each] = f"typed {operation} {operands[0]}"
        elif operation in LEAVES:
            names[each] = repr(float(operands[0])) if operation in NUMBERS else " ".join(map(str, program[each]))
        elif operation == "positive" and not is_typed:
            names[each] = names[operands[0]]
        else:
            names[each] = digest_of(operation, *(names[own] for own in operands))
    return names[place]


def reduction_name(program: Program, place: int, is_typed: bool = False) -> str:
    """What saved states call the sums behind a reduction. It never changes."""
    reduction, *operands = program[place]
    reduced = " and ".join(step_name(program, each, is_typed) for each in operands)
    if reduction == "min":
        return f"max of {digest_of('negative', reduced)}"
    return f"{'sum' if reduction == 'mean' else reduction} of {reduced}"


def require_program(program: Any) -> None:
    """Refuse stored steps that name anything but a known operation."""
    for operation, *_ in program:
        if operation not in ROW_OPERATIONS and operation not in (*LEAVES, *REDUCTIONS, *_BY_NUMPY):
            raise ValueError(f"This state is damaged: its formula has an unknown operation, {operation!r}.")


def operands_of(step: list[Any]) -> list[int]:
    """The places of the steps that a step is made from."""
    return [] if step[0] in LEAVES else step[1:]


def leading_to(program: Program, place: int, known: Container[int] = ()) -> list[int]:
    """The places of a step and of those that it is made from, in order, up to some that are known."""
    wanted, waiting = set(), [place]
    while waiting:
        each = waiting.pop()
        if each not in wanted and each not in known:
            wanted.add(each)
            waiting += operands_of(program[each])
    return sorted(wanted)


def stages_of(program: Program) -> list[int]:
    """For each step, how many passes over the rows come before its value is known. Quantiles are never in the first."""
    stages: list[int] = []
    for step in program:
        latest = max((stages[place] for place in operands_of(step)), default=0)
        stages.append(max(latest, step[0] == "quantile") + (step[0] in OF_ALL_ROWS))
    return stages


def places_of_rows(program: Program) -> set[int]:
    """The places of the steps that may differ from row to row, or from batch to batch."""
    found: set[int] = set()
    for place, step in enumerate(program):
        is_made_of_rows = step[0] not in REDUCTIONS and not found.isdisjoint(operands_of(step))
        if step[0] in (*ARRAYS, "is_integer") or is_made_of_rows:
            found.add(place)
    return found


class _NegativeZero(float):
    """-0.0 as a parameter. Needs with equal parameters are answered once, so it must not equal 0.0."""

    __hash__ = float.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _NegativeZero)


def as_parameter(number: float) -> float:
    """A number as a formula's parameter."""
    return _NegativeZero(number) if number == 0 and copysign(1.0, number) < 0 else float(number)


class _Lowering:
    """Writes the steps of a program that are about rows as expressions.

    Every number becomes a parameter, so that new values compile nothing. The exceptions are literal exponents and
    divisors that allow quicker arithmetic with the same result. The `typed` inputs behave as NumPy's arrays of their
    dtypes do, in that booleans add up to a boolean and a number is rounded before it is compared with them. A
    prediction that is not typed is the sigmoid of a logit.
    """

    def __init__(self, program: Program, inputs: int, given: Sequence[int], typed: Collection[int]) -> None:
        self._program, self._typed, self._arrays = program, typed, inputs + len(given)
        self._booleans = boolean_steps(program, typed)
        self._values: dict[int, Value] = {place: Expression("argument", at) for at, place in enumerate(given, inputs)}
        self.params: list[float | OfInput] = []

    def value(self, place: int) -> Value:
        for each in leading_to(self._program, place, self._values):
            if self._program[each][0] not in NUMBERS:
                self._values[each] = self._lowered(*self._program[each])
            if self._program[each][0] == "add" and each in self._booleans:
                self._values[each] = self._boolean_sum(self._values[each], self._booleans[each])
        return self._operand(place)

    def _parameter(self, param: float | OfInput) -> Value:
        self.params.append(param)
        return Expression("argument", self._arrays + len(self.params) - 1)

    def _boolean_sum(self, total: Value, sides: Collection[int]) -> Value:
        """A sum that is at most 1 if some inputs are boolean."""
        is_capped = total > 1.0
        for side in sorted(sides):
            is_capped = is_capped & (self._parameter(OfInput(side, "is_boolean")) != 0.0)
        return where(is_capped, 1.0, total)

    def _is_integer(self, side: int) -> Value:
        if side not in self._typed:
            return False
        is_boolean = self._parameter(OfInput(side, "is_boolean")) != 0.0
        return is_boolean | (self._parameter(OfInput(side, "overflow_scale")) > 1.0)

    def _compared(self, place: int, other: int) -> Value:
        """One side of a comparison."""
        step, side = self._program[place], input_behind(self._program, other)
        if step[0] in NUMBERS and side is not None and side in self._typed:
            return self._parameter(OfInput(side, "rounded", float(step[1])))
        return self._operand(place)

    def _operand(self, place: int) -> Value:
        """A step that has been lowered, or a number, which becomes a parameter on its first use."""
        if place not in self._values:
            self._values[place] = self._parameter(as_parameter(self._program[place][1]))
        return self._values[place]

    def _number(self, place: int, kinds: Container[str] = NUMBERS) -> float:
        """A step's value if it is a number of some kinds, and otherwise NaN."""
        return float(self._program[place][1]) if self._program[place][0] in kinds else nan

    def _lowered(self, operation: str, *operands: Any) -> Value:
        if operation in LEAVES:
            return Expression("argument", operands[0]) if operation == "input" else self._is_integer(operands[0])
        if operation in COMPARISONS:
            return ROW_OPERATIONS[operation](self._compared(*operands), self._compared(*operands[::-1]))
        first, last, literal = operands[0], operands[-1], self._number(operands[-1], ["constant"])
        if operation == "divide" and abs(frexp(literal)[0]) == 0.5:
            return self._operand(first) / literal  # the compiler multiplies by a power of two instead
        if operation == "subtract" and self._typed == (0,) and self._number(first, ["constant"]) == 1:
            return 1.0 - self._operand(last)  # only with a literal 1 is the complement of a sigmoid seen to be one
        if operation == "power" and self._program[last][0] in NUMBERS:
            quick = power_of_literal(self._operand(first), literal)
            return power_of_parameter(*map(self._operand, operands)) if quick is None else quick
        if operation in ("minimum", "maximum"):
            for array, number in (operands, operands[::-1]):
                if self._number(number) == self._number(number):
                    return extreme_with_number(operation, self._operand(array), self._operand(number))
        return ROW_OPERATIONS[operation](*map(self._operand, operands))


def row_formula(
    program: Program,
    places: Sequence[int],
    inputs: int,
    terms: Callable[..., tuple[Terms, Terms]],
    typed: Collection[int] = (),
    given: Sequence[int] = (),
) -> tuple[Formula, tuple[Any, ...]]:
    """A formula of the inputs and of some `given` steps, and its parameters.

    `terms` makes its sums and maxima from the values of the steps at some places. The parameters are numbers, and an
    `OfInput` for each way in which the dtype of a `typed` input matters.
    """
    lowering = _Lowering(program, inputs, given, typed)
    sums, maxima = terms(*map(lowering.value, places))
    return Formula(inputs + len(given) + len(lowering.params), sums, maxima), tuple(lowering.params)


def _covariance(a: Any, b: Any) -> Any:
    return np.mean((a - np.mean(a)) * (b - np.mean(b)))


def _quantile(values: Any, q: Any) -> Any:
    present = values[values == values]
    return np.quantile(present, q.flat[0]) if len(present) else nan


#: The operations that NumPy has under no such name.
_BY_NUMPY: dict[str, Callable[..., Any]] = {
    "branch": np.where,
    "cov": _covariance,
    "quantile": _quantile,
    "python_round": np.vectorize(lambda number, digits: round(float(number), int(digits))),
}


def values_of(program: Program, place: int, known: Mapping[int, Any], inputs: Sequence[Any] = ()) -> dict[int, Any]:
    """By NumPy, the values of a step and of those that lead to it, given some of them, or the inputs as floats."""
    values = dict(known)
    with np.errstate(all="ignore"):
        for each in leading_to(program, place, known):
            operation, *operands = program[each]
            if operation in LEAVES:
                others = {"fail": nan, "is_integer": False}
                value = inputs[operands[0]] if operation == "input" else others.get(operation, operands[0])
            else:
                arrays = [values[own] for own in operands]
                if operation in REDUCTIONS:
                    arrays = [np.broadcast_to(array, inputs[0].shape) for array in arrays]
                value = (_BY_NUMPY.get(operation) or getattr(np, operation))(*arrays)
            values[each] = np.asarray(value, np.float64)  # truths that must stay truths were traced as logic
    return values


def evaluate(program: Program, inputs: Iterable[Any]) -> Any:
    """The result of a program that works element by element."""
    return values_of(program, len(program) - 1, {}, list(inputs))[len(program) - 1]


def outcome_of(program: Program, values: Mapping[int, Any]) -> tuple[Any, Any]:
    """From `values_of` the last step: the result, and the text of the "fail" step that is reached, or else None."""
    failures: dict[int, Any] = {}
    for place, (operation, *operands) in enumerate(program):
        if operation == "fail":
            failures[place] = np.array(operands[0], object)
        elif operation == "branch":
            failures[place] = np.where(values[operands[0]], *(failures.get(each) for each in operands[1:]))
    return values[len(program) - 1], np.asarray(failures.get(len(program) - 1))
