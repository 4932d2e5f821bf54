"""Finalizes an evaluator's metrics for all the rows together, under its `nan_policy`."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from math import nan
from typing import Any, NamedTuple

import numpy as np

from .._aggregations.sums.needs import DROPPED
from .._backends.view import Array
from .._engines.source import Summaries
from .._errors import Undefined, UndefinedMetricWarning, undefined_as_nan, warn
from .._metrics.spec import Metric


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


class Finishing(NamedTuple):
    """Some metrics, and what becomes of those that have no value."""

    metrics: Mapping[str, Metric]
    nan_policy: str = "raise"
    #: Whether a metric that is undefined gives NaN and a warning, in place of an error.
    outlives_undefined: bool = False

    def spoiled(self, source: Summaries) -> Array:
        """Whether each group's values are NaN because of a bad prediction. If any was dropped, this warns."""
        if self.nan_policy == "raise":
            return np.zeros(len(source.groups), bool)
        dropped = source.summarize([DROPPED])[0].weight[:, 0]
        if count := int(dropped.sum()):
            found = "1 prediction was" if count == 1 else f"{count:,} predictions were"
            outcome = "and left out" if self.nan_policy == "omit" else "so every value of their group is NaN"
            warn(f"{found} NaN or infinite, {outcome} (nan_policy={self.nan_policy!r}).", UndefinedMetricWarning)
        return (dropped > 0) & (self.nan_policy == "propagate")

    def _value(self, name: str, source: Summaries, outlives_undefined: bool) -> Any:
        try:
            return self.metrics[name].of(source)
        except Undefined as error:
            if not outlives_undefined:
                raise
            warn(f"{name} is NaN. {error}", UndefinedMetricWarning)
            return nan

    def _quietly(self, source: Summaries, outlives_undefined: bool) -> tuple[Any, ...]:
        with undefined_as_nan(), np.errstate(divide="ignore", invalid="ignore"):
            return tuple(self._value(name, source, outlives_undefined) for name in self.metrics)

    def values(self, source: Summaries) -> tuple[Any, ...]:
        """The value of each metric, on a source that is one group."""
        has_weight = (source.sizes.weights[0] != 0).tolist()
        if self.nan_policy != "raise" and self.spoiled(source)[0]:
            return all_nan(self._quietly(source, True)) if any(has_weight) else (nan,) * len(self.metrics)
        source.shared_pass.require_weight(source)
        if source.task.kind == "regression" and not all(has_weight):
            problem = f"No row counts for output {has_weight.index(False)}, so every value that depends on it is NaN."
            warn(problem, UndefinedMetricWarning)
            return self._quietly(source, self.outlives_undefined)
        return tuple([self._value(name, source, self.outlives_undefined) for name in self.metrics])
