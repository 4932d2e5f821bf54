"""Values that are NaN because of `nan_policy`, or because a training loop must outlive a metric that has none."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from math import nan
from typing import Any

from .._errors import UndefinedMetricWarning, warn


def all_nan(value: Any) -> Any:
    """A metric's value with NaN for each of its numbers. Text is NaN as a whole."""
    if isinstance(value, tuple):
        return tuple(map(all_nan, value))
    if isinstance(value, Mapping):
        return {name: all_nan(part) for name, part in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{field.name: all_nan(getattr(value, field.name)) for field in fields(value)})
    if value is None:
        return None
    return value.astype("float64") * nan if getattr(value, "ndim", 0) else nan


def warn_of_dropped(count: float, nan_policy: str) -> None:
    """Say what has become of some bad predictions, if there were any."""
    if not count:
        return
    found = "1 prediction was" if count == 1 else f"{count:,.0f} predictions were"
    outcome = "left out" if nan_policy == "omit" else "every value that depends on one is NaN"
    link = "" if nan_policy == "omit" else "so "
    warn(f"{found} NaN or infinite, and {link}{outcome} (nan_policy={nan_policy!r}).", UndefinedMetricWarning)
