"""Holds a trace against the function that it came from.

A tracer is no array. A function can notice that, by `isinstance` or by catching a refusal, and take another path than
it takes on arrays. Only running it on arrays shows that.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .options import as_option
from .programs import evaluate
from .tracing import NUMBERS, Program, trace

Floats = NDArray[np.float64]

VERIFIED_VARIANTS = 16  # of programs that differ only in their numbers, so that a sweep over an option is not slowed
TOLERANCE, NOISE = 1e-6, 1e-12  # another path changes far more than the order of the additions does

#: Targets and predictions. A formula may be NaN on all but one kind: probabilities, positive values, or any values.
SOME_ROWS = (
    np.array([[0, 1, 1, 0, 1, 0, 1], [0.13, 0.91, 0.38, 0.62, 0.5, 0.004, 0.77]]),
    np.array([[0.7, 3, 12.5, 1, 240, 0.02, 5], [1.9, 3, 7.25, 0.3, 1310, 0.6, 4.6]]),
    np.array([[-2.5, 0, 4, -31, 0, 1, 0.4], [1.2, 0, -0.7, -18.5, 2, 0, 0.9]]),
)
#: tn, fp, fn and tp.
SOME_COUNTS = np.array(
    [
        [0, 11, 905, 0, 4, 0, 2.5, 6],
        [0, 3, 260, 2, 0, 0, 19, 0],
        [0, 5, 170, 7, 0, 1, 0.5, 8],
        [0, 2, 430, 0, 9, 3, 31, 0],
    ]
)


class UnlikeTrace(TypeError):
    """A function does something else on arrays than its trace says."""


def are_close(first: Floats, second: Floats) -> bool:
    """Whether two results are the same but for rounding."""
    if first.shape != second.shape:
        return False
    return first.tobytes() == second.tobytes() or np.allclose(first, second, TOLERANCE, NOISE, equal_nan=True)


class Tracer:
    """Traces one function, and checks each of its programs once."""

    def __init__(self, function: Callable[..., Any], samples: Sequence[Floats], reduces: bool) -> None:
        self._function, self._samples, self._reduces = function, samples, reduces
        self._verified: dict[tuple[object, ...], set[tuple[float, ...]]] = {}

    def program(self, options: Mapping[str, Any]) -> Program:
        """The function's program now. Tracing afresh is quick, and sees any global or closure that has changed."""
        marked = {name: as_option(value) for name, value in options.items()}
        program = trace(self._function, len(self._samples[0]), marked, self._reduces)
        steps = tuple("number" if step[0] in NUMBERS else tuple(step) for step in program)
        numbers = tuple(step[1] for step in program if step[0] in NUMBERS)
        verified = self._verified.setdefault(steps, set())
        if numbers not in verified and len(verified) < VERIFIED_VARIANTS:
            for sample in self._samples:
                self._verify(program, sample, marked)
            verified.add(numbers)
        return program

    @np.errstate(all="ignore")
    def _verify(self, program: Program, sample: Floats, options: Mapping[str, Any]) -> None:
        try:
            expected = np.asarray(self._function(*sample.copy(), **options), np.float64)
        except (ArithmeticError, AssertionError, ValueError):
            return  # these rows are outside the function's domain, so they show nothing
        found = evaluate(program, inputs=sample)
        if not are_close(found, expected.squeeze()):
            raise UnlikeTrace(
                f"This function cannot be compiled: on some sample rows it gives {expected}, but its trace gives "
                f"{found}. It is traced on stand-ins for arrays, so it must not test their type, catch a TypeError, "
                "draw random numbers, or change an array through another name. Leave that part out."
            )
