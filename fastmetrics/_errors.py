"""The package's warnings and errors."""

import sys
import warnings
from types import FrameType


class UndefinedMetricWarning(UserWarning):
    """A metric has no defined value on the data, so a stand-in value was returned."""

    __module__ = "fastmetrics"


class FallbackWarning(UserWarning):
    """Data on a device was copied to the host and evaluated on the CPU."""

    __module__ = "fastmetrics"


class OptionError(ValueError, TypeError):
    """An option has a bad type or value. Callers written for scikit-learn catch either base."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the first caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("fastmetrics."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
