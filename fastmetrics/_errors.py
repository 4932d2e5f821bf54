"""The package's warnings and errors."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import nan
from types import FrameType


class UndefinedMetricWarning(UserWarning):
    """A metric has no defined value on the data, so a stand-in value was returned."""

    __module__ = "fastmetrics"


class FallbackWarning(UserWarning):
    """Data on a device was copied to the host and evaluated on the CPU."""

    __module__ = "fastmetrics"


class OptionError(ValueError, TypeError):
    """An option has a bad type or value. Callers written for scikit-learn catch either base."""


class Unfit(ValueError):
    """A metric does not suit a task. The message gives the reason."""


class Undefined(ValueError):
    """The input is good, but a metric has no value on it. A training loop outlives this, unlike bad input."""


class NoRows(Undefined):
    """There is nothing to score: no rows, or none that counts."""


def input_changed() -> RuntimeError:
    """The error for an input that no longer holds what an earlier read of it found."""
    return RuntimeError(
        "An input changed during the call, so another thread or process is writing to it. Wait for that, or pass a "
        "copy."
    )


_held_advice: ContextVar[list[str] | None] = ContextVar("held_advice", default=None)


@contextmanager
def undefined_as_nan() -> Iterator[list[str]]:
    """Inside this, metrics do not warn, and a result that is wholly undefined is NaN.

    The list that it gives collects any advice which the caller should pass on once.
    """
    advice: list[str] = []
    token = _held_advice.set(advice)
    try:
        yield advice
    finally:
        _held_advice.reset(token)


def is_undefined_nan() -> bool:
    """Whether `undefined_as_nan` is in force."""
    return _held_advice.get() is not None


def undefined(stand_in: float) -> float:
    """What to return for a result that has no value."""
    return nan if is_undefined_nan() else stand_in


#: The second is the wrapper that keeps ``torch.compile`` out of a call.
_OWN_FRAMES = ("fastmetrics.", "torch._dynamo.eval_frame")


def warn(message: str, category: type[Warning] = UserWarning, *, is_advice: bool = False) -> None:
    """Issue a warning that points at the first caller outside this package."""
    held = _held_advice.get()
    if held is not None:
        held += [message] if is_advice else []
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_OWN_FRAMES):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
