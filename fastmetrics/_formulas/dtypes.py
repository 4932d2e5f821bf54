"""Where a user's function depends on the dtypes of its arrays, although every formula computes in float64.

A trace is made before any array has been seen, and one evaluator may be given several dtypes. So each such dependence
becomes a parameter of the formula, which is filled in for each batch.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from .language import Terms, Value, formula, where
from .numpy_operations import TRUTH_OPERATIONS

#: See `programs`.
Program = list[list[Any]]

OVERFLOW_SCALE = 2.0**971  # its product with an integer is infinite from 2**53 on, where float64 starts to round

#: Operations whose result is boolean if their operands are. `where` takes its dtype from the last two.
_KEEP_BOOLEANS = ("add", "multiply", "minimum", "maximum", "absolute", "where")
_KEEP_DIGITS = ("absolute", "negative")


@dataclass(frozen=True)
class OfInput:
    """Stands for a parameter that depends on the dtype of the target (side 0) or of the predictions (side 1).

    - "rounded": `value` rounded to that dtype, if it is a float.
    - "is_boolean": 1 or 0.
    - "overflow_scale": for integers `OVERFLOW_SCALE`, and otherwise 1.
    """

    side: int
    asks: Literal["rounded", "is_boolean", "overflow_scale"]
    value: float = 0.0


@formula(sums=1)
def are_exact(true: Value, predicted: Value, true_scale: Value, predicted_scale: Value) -> Terms:
    """Nothing, for a finite row that has survived conversion to float64. Comparisons would cost far more."""
    return (true * true_scale * 0.0 + predicted * predicted_scale * 0.0,)


@formula(sums=1)
def integers_are_exact(true: Value, predicted: Value, true_scale: Value, predicted_scale: Value) -> Terms:
    """`are_exact` where floats need not be finite."""
    return are_exact(
        where(true_scale > 1.0, true, 0.0), where(predicted_scale > 1.0, predicted, 0.0), true_scale, predicted_scale
    )


def input_behind(program: Program, place: int) -> int | None:
    """The input whose own digits a step has, if there is one."""
    while program[place][0] in _KEEP_DIGITS:
        place = program[place][1]
    side: int | None = program[place][1] if program[place][0] == "input" else None
    return side


def boolean_steps(program: Program, typed: Collection[int]) -> dict[int, frozenset[int]]:
    """The steps that may be boolean, by their places, each with the inputs that have to be so for that."""
    found: dict[int, frozenset[int]] = {}
    for place, (operation, *operands) in enumerate(program):
        values = operands[1:] if operation == "where" else operands
        if operation == "input" and operands[0] in typed:
            found[place] = frozenset(operands)
        elif operation in TRUTH_OPERATIONS or (operation == "constant" and isinstance(operands[0], bool)):
            found[place] = frozenset()
        elif operation in _KEEP_BOOLEANS and all(value in found for value in values):
            found[place] = frozenset().union(*(found[value] for value in values))
    return found
