"""What is noted while a user's function runs once on stand-ins, besides the expressions that it builds."""

from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from itertools import pairwise
from linecache import getline
from os.path import basename
from traceback import walk_stack
from types import FrameType
from typing import NoReturn

from .expressions import Expression

#: A name among the globals of every function that runs on stand-ins, by which its frames are known.
OF_USER = "__runs_on_stand_ins__"
MAX_DECISIONS = 32  # in one run, which ends a loop whose condition is never met


class NotTraceable(TypeError):
    """A function does something that cannot be compiled. The message says what, and where."""


def located(operation: str, frames: Iterable[tuple[FrameType, int]]) -> str:
    """An operation with its place in the user's code, given the frames from the innermost on."""
    for frame, line in frames:
        if OF_USER in frame.f_globals:
            path = frame.f_code.co_filename
            source = getline(path, line).strip()
            return f"{operation} on line {line} of {basename(path)}" + (f": `{source}`." if source else ".")
    return f"{operation}."


def _library_called(frames: Sequence[tuple[FrameType, int]]) -> str | None:
    """The library whose Python code the user's has called, which says more than what that has done with the arrays."""
    for (inner, _), (outer, _) in pairwise(frames):
        if OF_USER in outer.f_globals:
            package = str(inner.f_globals.get("__name__")).partition(".")[0]
            return None if package in ("fastmetrics", "numpy") else package
    return None


class Recording:
    """One run. Its first conditions on reduced values come out as `script` says, and any others are true."""

    def __init__(self, script: Sequence[bool], reduces: bool, weights: Expression | None) -> None:
        self._script, self.reduces = script, reduces
        self.decisions: dict[str, tuple[Expression, bool]] = {}
        #: The first refusal, which counts even if the function catches it.
        self.refusal: NotTraceable | None = None
        #: The first operation that would mean something else if the inputs were matrices.
        self.for_vectors: str | None = None
        self.looks_for_nan = False
        #: The errors that were raised on behalf of NumPy or Python.
        self.errors: list[Exception] = []
        #: The function's own weights, if it may use them only as the engine would.
        self.weights = weights

    def decide(self, condition: Expression) -> bool:
        """Whether a condition holds in this run."""
        if condition.key not in self.decisions:
            number = len(self.decisions)
            if number == MAX_DECISIONS:
                refuse("too many conditions on reduced values")
            self.decisions[condition.key] = condition, self._script[number] if number < len(self._script) else True
        return self.decisions[condition.key][1]


recording: ContextVar[Recording] = ContextVar("recording")


def refuse(operation: str) -> NoReturn:
    """End the run, because of an operation that cannot be compiled."""
    frames = list(walk_stack(None))
    operation = _library_called(frames) or operation
    refusal, run = NotTraceable(f"It uses {located(operation, frames)}"), recording.get()
    run.refusal = run.refusal or refusal
    raise refusal


def assume_vectors(operation: str) -> None:
    """Note that the trace holds only if the inputs are vectors."""
    run = recording.get()
    run.for_vectors = run.for_vectors or f"It uses {located(operation, walk_stack(None))}"


def fail(error: Exception) -> NoReturn:
    """Raise what NumPy or Python would. The function may catch it."""
    recording.get().errors.append(error)
    raise error
