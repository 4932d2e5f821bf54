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


_undefined_is_nan = ContextVar("undefined_is_nan", default=False)


@contextmanager
def undefined_as_nan() -> Iterator[None]:
    """Inside this, metrics do not warn, and a result that is wholly undefined is NaN."""
    token = _undefined_is_nan.set(True)
    try:
        yield
    finally:
        _undefined_is_nan.reset(token)


def is_undefined_nan() -> bool:
    """Whether `undefined_as_nan` is in force."""
    return _undefined_is_nan.get()


def undefined(stand_in: float) -> float:
    """What to return for a result that has no value."""
    return nan if is_undefined_nan() else stand_in


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the first caller outside this package."""
    if is_undefined_nan():
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("fastmetrics."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
