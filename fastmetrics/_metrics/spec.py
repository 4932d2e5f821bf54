"""What a metric is: the summaries that it needs, and one function from those to its value.

Every summary has a leading group axis, so that one `finalize` serves a call, a stream, a million groups and each
resample of a bootstrap. No code outside a metric's own file knows its name.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from types import MappingProxyType, NoneType
from typing import Any, NamedTuple

import numpy as np

from .._aggregations.interface import Summarizer
from .._aggregations.needs import Aggregation
from .._aggregations.vocabulary import Kind, TaskInfo
from .._backends.view import Array
from .._errors import warn

#: The names along each axis of a value, where None numbers them. A tuple of results counts as an axis, and so do a
#: result's fields, which name themselves. A part of a tuple that is always None has the name None. A single number
#: has no axes.
Axes = tuple[Sequence[Any] | None, ...]
NUMBERED: Axes = (None,)

REGRESSION: tuple[Kind, ...] = ("regression",)
ONE_LABEL: tuple[Kind, ...] = ("binary", "multiclass")
CLASSIFICATION: tuple[Kind, ...] = (*ONE_LABEL, "multilabel")
MACRO_BY_DEFAULT = MappingProxyType({"average": "macro"})

#: The least and the greatest value that a metric can have.
Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-inf, inf)
FROM_0: Bounds = (0.0, inf)
FROM_1: Bounds = (1.0, inf)
UP_TO_1: Bounds = (-inf, 1.0)
SHARE: Bounds = (0.0, 1.0)
CORRELATION: Bounds = (-1.0, 1.0)


@dataclass(frozen=True)
class Records:
    """A result with several fields for each group, as an array for each field."""

    kind: type
    columns: Sequence[Array]

    def __getitem__(self, group: int) -> Any:
        """One group's result."""
        return self.kind(*[column.item(group) for column in self.columns])


class Metric(NamedTuple):
    """A metric with all its options, for one task.

    `finalize` is given the summary of each need. It returns an array whose first axis is the groups, a tuple of such
    arrays, `Records`, or a list with any value for each group.
    """

    needs: tuple[Aggregation, ...]
    finalize: Callable[..., Any]
    axes: Axes | None = ()  #: None for curves and text, which do not flatten into numbers
    no_weights: str | None = None  #: the error for a `sample_weight`, if it takes none
    identity: Any = None  #: what a saved state records of a user's formula, as Python builtins
    caution: str | None = None  #: a warning about the options, which whoever asked for the metric should issue
    bounds: Bounds | None = None  #: in place of its declaration's, if its options change them

    def announced(self) -> "Metric":
        """The metric, once any warning about its options has been issued."""
        if self.caution:
            warn(self.caution)
        return self

    def by_group(self, source: Summarizer) -> Any:
        """The metric's value in each group of a source."""
        return self.finalize(*source.summarize(self.needs))

    def of(self, source: Summarizer) -> Any:
        """The metric's value on a source that is one group."""
        return value_in_group(self.finalize(*source.summarize(self.needs)), 0)


def value_in_group(values: Any, group: int) -> Any:
    """One group's part of what a `finalize` returned."""
    if type(values) is np.ndarray and values.ndim == 1:
        return float(values.item(group))
    if isinstance(values, tuple):
        return tuple(value_in_group(part, group) for part in values)
    return None if values is None else values[group]


def _no_metric(task: TaskInfo, **options: Any) -> Metric:
    raise NotImplementedError("This metric is only ever called directly.")


_IMMUTABLE = frozenset([NoneType, bool, int, float, str])


@lru_cache(maxsize=256, typed=True)
def _remembered(declare: Callable[..., Metric], task: TaskInfo, /, **options: Any) -> Metric:
    return declare(task, **options)


class Declaration(NamedTuple):
    """How a public function becomes a `Metric`, and in which modes it works."""

    #: Takes a `TaskInfo` and the function's options by keyword. It raises `Unfit` if they do not suit each other.
    #: `score` remembers the result, so it must depend on nothing else, and must leave warnings to `Metric.caution`.
    declare: Callable[..., Metric] = _no_metric
    tasks: tuple[Kind, ...] = ()  #: the evaluators that take it
    otherwise: str = "it is for another kind of prediction"  #: why the others do not
    not_on_dask: str | None = None  #: why it does not take Dask collections, if it does not
    #: Options whose defaults differ in the evaluators of several classes or labels.
    defaults_for_many: Mapping[str, Any] = MappingProxyType({})
    #: Whether its `labels` say what the columns of the scores are, which an evaluator settles for itself.
    labels_are_columns: bool = False
    higher_is_better: bool | None = None  #: None if neither direction is, or if that is not known
    bounds: Bounds = UNBOUNDED  #: to which intervals are clipped
    is_maximum: bool = False  #: whether one row decides it, so that leaving rows out says nothing of its error

    def score(self, source: Summarizer, **options: Any) -> Any:
        """The value on the rows of a call."""
        task = source.task
        if task.classes is None and _IMMUTABLE.issuperset(map(type, options.values())):
            metric = _remembered(self.declare, task, **options)
        else:
            metric = self.declare(task, **options)
        if metric.caution:
            warn(metric.caution)
        return value_in_group(metric.finalize(*source.summarize(metric.needs)), 0)
