"""Traces a user's NumPy function into a `Program`.

A function that branches on a reduced value is run once for each way through it, and its program chooses between their
results. A way that ends in an error is kept too, so that the error is raised for the data that would cause it.
"""

import dis
from collections.abc import Callable, Sequence
from traceback import walk_tb
from typing import Any, NamedTuple

import numpy as np

from . import numpy_functions  # noqa: F401  (registers NumPy's functions)
from .expressions import Expression, Leaf, Node, steps
from .programs import Program
from .recording import OF_USER, NotTraceable, Recording, located, recording
from .traced import ALL_CELLS, Cells, Term, Traced, is_rows, term_of

MAX_RUNS = 64


class NotOneResult(TypeError):
    """A function returns something that is no metric on either route."""


class Trace(NamedTuple):
    """A program, and what else its runs showed."""

    program: Program
    errors: dict[str, Exception]  #: by the text of their "fail" steps
    for_vectors: str | None  #: see `Recording`
    looks_for_nan: bool


class FailedRun(NotTraceable):
    """A run ended in an error, its ``__cause__``, for which the function or the stand-ins may be to blame."""

    depends_on_shape = False


def not_one_result(result: Any) -> NotOneResult:
    """The error for a function's result that is not a single number."""
    if is_rows(result) or isinstance(result, np.ndarray):
        return NotOneResult(
            "A metric must reduce its rows to one number, as with sum or mean, but it returned an array."
        )
    return NotOneResult(
        f"A metric must return one number, but it returned a {type(result).__name__}. For several results, give an "
        "evaluator a metric for each: they share one pass."
    )


def input_array(side: int) -> Traced:
    """The target (0) or the predictions (1), whose dtype is not known."""
    return Traced(Term(Leaf("input", side), "i", ALL_CELLS, frozenset([side])))


def column_array(leaf: Leaf) -> Traced:
    """A named column."""
    return Traced(Term(leaf, "i", Cells(of_columns=True), frozenset([None])))


def count_array(place: int) -> Traced:
    """One of the float64 arrays of a count metric."""
    return Traced(Term(Leaf("input", place), "f", ALL_CELLS))


def _program_of(result: Expression) -> Program:
    """Equal steps stay apart, so that the program's shape does not depend on the values of its options."""
    ordered = steps([result], key=id)
    places = {id(step): place for place, step in enumerate(ordered)}
    return [
        list(step.step) if isinstance(step, Leaf) else [step.operation, *map(places.get, map(id, step.operands))]
        for step in ordered
    ]


def _is_deliberate(error: Exception, run: Recording) -> bool:
    """Whether an error would be raised on real arrays too, because the function or a rule of NumPy's says so."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    assert last is not None
    is_raised = last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    return (is_raised and OF_USER in last.tb_frame.f_globals) or any(error is each for each in run.errors)


def _failed_run(error: Exception, run: Recording) -> FailedRun:
    frames = reversed(list(walk_tb(error.__traceback__)))
    failure = FailedRun(located(f"When it is traced, it raises {type(error).__name__}", frames))
    failure.depends_on_shape = run.for_vectors is not None
    return failure


class _Tracing:
    """All the runs of a function."""

    def __init__(self, function: Callable[[], Any], reduces: bool, weights: Expression | None) -> None:
        self._function, self._reduces, self._weights = function, reduces, weights
        self.runs: list[Recording] = []
        self.errors: dict[str, Exception] = {}

    def _result(self) -> Expression:
        result = self._function()
        if not self._reduces and not is_rows(result):
            raise NotTraceable("It does not work element by element.")
        if self._reduces and (is_rows(result) or isinstance(result, tuple | list | dict)):
            raise not_one_result(result)
        return term_of(result).value

    def _run(self, script: Sequence[bool]) -> tuple[Expression, Recording]:
        if len(self.runs) == MAX_RUNS:
            raise NotTraceable(f"Its conditions on reduced values give more than {MAX_RUNS} ways through it.")
        run = Recording(script, self._reduces, self._weights)
        self.runs.append(run)
        token = recording.set(run)
        try:
            result = self._result()
        except Exception as error:
            is_certain = not (run.refusal or run.decisions or run.for_vectors)
            if is_certain and isinstance(error, NotOneResult | NotTraceable):
                raise
            if run.refusal is None and not (run.decisions and _is_deliberate(error, run)):
                raise _failed_run(error, run) from error
            text = "" if run.refusal else f"{type(error).__name__}: {error}"
            self.errors[text], result = error, Leaf("fail", text)
        finally:
            recording.reset(token)
        if run.refusal is not None:
            raise run.refusal
        return result, run

    def explored(self, script: Sequence[bool] = ()) -> Expression:
        """The result of all the runs that start with some decisions."""
        result, run = self._run(script)
        conditions = [condition for condition, _ in run.decisions.values()]
        for number in reversed(range(len(script), len(conditions))):
            otherwise = self.explored([*script, *[True] * (number - len(script)), False])
            result = Node("branch", conditions[number], result, otherwise)
        return result


def trace(function: Callable[[], Any], reduces: bool, weights: Expression | None = None) -> Trace:
    """Trace a function that makes its own `Traced` arrays. Its result is one number if it `reduces`, or else one a row.

    For `weights`, see `Recording`.
    """
    tracing = _Tracing(function, reduces, weights)
    program = _program_of(tracing.explored())
    for_vectors = next(filter(None, (run.for_vectors for run in tracing.runs)), None)
    return Trace(program, tracing.errors, for_vectors, any(run.looks_for_nan for run in tracing.runs))
