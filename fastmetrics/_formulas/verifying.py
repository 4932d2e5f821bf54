"""Holds a trace against the function that it came from.

A function may draw random numbers, or notice in some way that a `Traced` is no array. Only running it on arrays shows
that.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .programs import NUMBERS, Program
from .recording import NotTraceable

Floats = NDArray[np.float64]

VERIFIED_VARIANTS = 16  # of programs that differ only in their numbers, so that a sweep over an option is not slowed
TOLERANCE, NOISE = 1e-6, 1e-12  # another path changes far more than the order of the additions does

#: Targets and predictions. A formula may be NaN on all but one kind: probabilities, positive values, or any values.
SOME_ROWS = (
    np.array([[0, 1, 1, 0, 1, 0, 1], [0.13, 0.91, 0.38, 0.62, 0.5, 0.004, 0.77]]),
    np.array([[0.7, 3, 12.5, 1, 240, 0.02, 5], [1.9, 3, 7.25, 0.3, 1310, 0.6, 4.6]]),
    np.array([[-2.5, 0, 4, -31, 0, 1, 0.4], [1.2, 0, -0.7, -18.5, 2, 0, 0.9]]),
)
SOME_COLUMN = np.array([2, 0.5, 1, 3.25, 1, 7, 0.125])
#: tn, fp, fn and tp.
SOME_COUNTS = np.array(
    [
        [0, 11, 905, 0, 4, 0, 2.5, 6],
        [0, 3, 260, 2, 0, 0, 19, 0],
        [0, 5, 170, 7, 0, 1, 0.5, 8],
        [0, 2, 430, 0, 9, 3, 31, 0],
    ]
)


def are_close(first: Floats, second: Floats) -> bool:
    """Whether two results are the same but for rounding."""
    if first.shape != second.shape:
        return False
    return first.tobytes() == second.tobytes() or np.allclose(first, second, TOLERANCE, NOISE, equal_nan=True)


def require_close(found: Floats, expected: Floats) -> None:
    """Refuse a trace whose result on some sample rows is not the function's."""
    if not are_close(found, expected.squeeze()):
        raise NotTraceable(f"On some sample rows it gives {expected}, but its trace gives {found}.")


class Verified:
    """The programs of one function that have been held against it."""

    def __init__(self) -> None:
        self._numbers: dict[str, set[tuple[float, ...]]] = {}
        self._last: Program = []

    def once(self, program: Program, verify: Callable[[], None]) -> None:
        """Verify a program, unless that has been done."""
        if program == self._last:
            return
        steps = repr(["number" if step[0] in NUMBERS else step for step in program])
        numbers = tuple(step[1] for step in program if step[0] in NUMBERS)
        verified = self._numbers.setdefault(steps, set())
        if numbers not in verified and len(verified) < VERIFIED_VARIANTS:
            with np.errstate(all="ignore"):
                verify()
            verified.add(numbers)
        self._last = program
