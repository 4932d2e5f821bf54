"""A user's function of tp, fp, fn and tn as a `CountScore`: its trace where it has one, or else the function itself."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Number
from types import CellType, FunctionType
from typing import Any

import numpy as np

from ..._backends.protocol import Params
from ..._backends.view import Array
from ..._formulas.labels import row_score
from ..._formulas.language import RowFormula
from ..._formulas.programs import Program, evaluate, program_digest, row_formula
from ..._formulas.stand_ins import codes_in
from ..._formulas.verifying import SOME_COUNTS, are_close

_LACKING = "its formula gives NaN"


def _columns(outcomes: Array) -> Array:
    """A copy with a row for each of the four outcomes."""
    return np.array(outcomes.reshape(-1, 4).T, np.float64, order="C")


@dataclass(frozen=True)
class TracedScore:
    """A trace works element by element, and holds the numbers that the function read. It pickles as data."""

    name: str
    program: Program
    lacking = _LACKING

    def of(self, outcomes: Array) -> Array:
        """See `CountScore`."""
        return evaluate(self.program, _columns(outcomes)).reshape(outcomes.shape[:-1])

    def of_rows(self) -> tuple[str, RowFormula, Params]:
        """See `CountScore`."""
        formula, params = row_formula(self.program, [len(self.program) - 1], 4, lambda x: ((x,), ()))
        return f"formula {program_digest(self.program)}", row_score(formula), params


@dataclass(frozen=True)
class PlainScore:
    """A function that cannot be traced, as one that calls SciPy. It takes the outcomes in a `CountScore`'s order.

    Its arrays hold classes, groups or thresholds side by side, which a reduction would silently mix. So some elements
    are scored again beside only their twins. That also refuses an `if` while there is just one element.
    """

    name: str
    function: Callable[..., Any]
    on_samples: Array | None = None  #: what it gave for `SOME_COUNTS` when an evaluator was built
    lacking = _LACKING

    def _not_by_element(self, fault: str) -> TypeError:
        return TypeError(f"The {self.name} must work element by element, but {fault}.")

    def scores(self, counts: Array) -> Array:
        """The function's result for each row of a matrix of outcomes."""
        try:
            with np.errstate(divide="ignore", invalid="ignore"):
                scores = np.array(self.function(*_columns(counts)), np.float64)
        except ValueError as error:
            if "truth value of an array" not in str(error):
                raise
            raise self._not_by_element("it branches on its counts. Use np.where, np.minimum or np.maximum") from error
        if scores.shape != (len(counts),):
            raise self._not_by_element(f"it turned arrays of shape {(len(counts),)} into one of shape {scores.shape}")
        return scores

    def _checked_scores(self, counts: Array, places: tuple[int, ...]) -> Array:
        scores = self.scores(counts)
        for place in places:
            if not are_close(scores[[place]], self.scores(counts[[place, place]])[:1]):
                raise self._not_by_element(
                    "one element's result depends on the others. Use np.maximum(a, b) for np.max([a, b]), and "
                    "`average` to combine classes"
                )
        return scores

    def require_by_element(self) -> None:
        """Try the function on counts that differ widely, since those of a call may be too alike to show any mixing."""
        self._checked_scores(SOME_COUNTS.T, (1, 2, 6))

    def of(self, outcomes: Array) -> Array:
        """See `CountScore`."""
        if self.on_samples is not None and not are_close(self.scores(SOME_COUNTS.T), self.on_samples):
            raise ValueError(
                f"The {self.name} reads a value that has changed since the evaluator was built. Make that value an "
                "argument of the function, and bind it with functools.partial."
            )
        return self._checked_scores(outcomes.reshape(-1, 4), (-1,)).reshape(outcomes.shape[:-1])

    def of_rows(self) -> tuple[str, RowFormula, Params]:
        """See `CountScore`."""
        raise NotImplementedError("Only a trace can run inside a kernel.")


def closure_of(function: FunctionType) -> dict[str, Any]:
    """The variables of a function's closure that have a value by now."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            values[name] = cell.cell_contents
    return values


def constants_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The numbers and strings that a function reads from its closure and its module, by name."""
    if not isinstance(function, FunctionType):
        return {}
    names = [name for code in codes_in(function.__code__) for name in code.co_names]
    values = {name: function.__globals__.get(name) for name in names} | closure_of(function)
    return {name: value for name, value in values.items() if isinstance(value, Number | str)}


def with_constants(function: Callable[..., Any], constants: Mapping[str, Any]) -> Callable[..., Any]:
    """A copy of a function that reads what `constants_of` once found."""
    if not isinstance(function, FunctionType):
        return function
    code = function.__code__
    closure = zip(code.co_freevars, function.__closure__ or (), strict=True)
    cells = tuple(CellType(constants[name]) if name in constants else cell for name, cell in closure)
    copy = FunctionType(code, function.__globals__ | dict(constants), None, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy
